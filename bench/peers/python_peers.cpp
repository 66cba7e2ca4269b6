#include "peers/python_peers.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* peer_names[] = {"tflite-reference", "tflite-optimized", "tflite-xnnpack",
                                      "onnxruntime",      "openvino",         "ml-dtypes",
                                      "pytorch",          "torchao"};

Json wanted_peers(const Settings& settings) {
  Json names = Json::array();
  for (const char* name : peer_names) {
    if (settings.wants(name)) {
      names.push_back(name);
    }
  }
  return names;
}

Json describe(const Tensor& tensor, const std::filesystem::path& file) {
  constexpr const char* types[] = {"int8", "uint8", "int16", "int32", "int64", "float32"};
  std::ofstream stream(file, std::ios::binary);
  if (!stream.write(tensor.data<char>(), static_cast<std::streamsize>(tensor.bytes())).flush()) {
    throw std::runtime_error("cannot write " + file.string());
  }
  return {{"dtype", types[static_cast<int>(tensor.type)]},
          {"shape", tensor.shape},
          {"scales", tensor.scales},
          {"zero_point", tensor.zero_point},
          {"axis", tensor.axis},
          {"file", file.string()}};
}

Json describe(const Workload& workload, const Tensor& expected,
              const std::filesystem::path& folder) {
  constexpr const char* ops[] = {
      "quantize",         "dequantize",       "requantize", "add",        "mul",
      "sigmoid",          "softmax",          "transpose",  "conv2d",     "depthwise_conv2d",
      "transpose_conv2d", "fully_connected",  "max_pool2d", "avg_pool2d", "mean",
      "quantize_format",  "dequantize_format"};
  Json inputs = Json::array();
  for (const Tensor& input : workload.inputs) {
    inputs.push_back(describe(input, folder / std::to_string(inputs.size())));
  }
  return {{"op", ops[static_cast<int>(workload.op)]},
          {"inputs", inputs},
          {"output", describe(expected, folder / "expected")},
          {"window", workload.window},
          {"stride", workload.stride},
          {"groups", workload.groups},
          {"padded", workload.padded},
          {"nchw", workload.nchw && workload.op != Op::transpose},
          {"permutation", workload.permutation}};
}

Json parse_reply(const std::string& line) {
  Json reply = Json::parse(line);
  if (reply.contains("error")) {
    throw std::runtime_error(reply["error"].get<std::string>());
  }
  return reply;
}

}  // namespace

bool PythonPeers::enabled() const {
  return !settings_.python.empty() && !wanted_peers(settings_).empty();
}

// A worker that a peer has crashed is replaced at the next request.
std::string PythonPeers::exchange(const std::string& request) {
  if (!worker_) {
    worker_.emplace(std::vector<std::string>{settings_.python, "-B", QNPU_BENCH_WORKER});
  }
  try {
    worker_->write_line(request);
    return worker_->read_line();
  } catch (const std::runtime_error&) {
    worker_.reset();
    throw;
  }
}

std::string PythonPeers::versions() {
  return enabled() ? parse_reply(exchange(R"({"do": "versions"})"))["versions"].get<std::string>()
                   : "";
}

double PythonPeers::enter(const std::string& request, std::int64_t fewest_calls,
                          Contenders& contenders) {
  const Json reply = parse_reply(exchange(request));
  const std::size_t first = contenders.size();
  for (const Json& entry : reply["contenders"]) {
    Contender contender{entry["name"]};
    const std::size_t index = contenders.size() - first;
    contender.time_remotely = [this, index, fewest_calls](std::int64_t calls) {
      const Json pass = {
          {"do", "time"}, {"index", index}, {"calls", std::max(calls, fewest_calls)}};
      return parse_reply(exchange(pass.dump()))["seconds"].get<double>();
    };
    if (contender.name == "overhead") {
      contender.role = Role::call_overhead;
    } else if (!entry["agreement"].is_null()) {
      contender.agreement = Agreement{entry["agreement"][0], entry["agreement"][1]};
    }
    if (!entry["overhead"].is_null()) {
      contender.overhead = first + entry["overhead"].get<std::size_t>();
    }
    contenders.push_back(contender);
  }
  return reply.value("multiply_adds", 0.0);
}

void PythonPeers::add(const Workload& workload, const Tensor& expected, Contenders& contenders) {
  // On fewer elements, their time would be lost in that of the call from Python.
  constexpr std::size_t fewest_elements = 256;
  if (enabled() && workload.input().count() >= fewest_elements &&
      (workload.op != Op::transpose || !workload.permutation.empty())) {
    const TemporaryFolder folder;
    const NumberFormat& format = workload.format;
    const Json request = {
        {"do", format.name.empty() ? "workload" : "format"},
        {"format", Json::array({format.name, format.engine, format.has_given_scales})},
        {"peers", wanted_peers(settings_)},
        {"workload", describe(workload, expected, folder.path())}};
    enter(request.dump(), 1, contenders);
  }
}

double PythonPeers::add_model(const Workload& workload, const std::filesystem::path& reference,
                              Contenders& contenders) {
  const Json request = {{"do", "model"},
                        {"peers", wanted_peers(settings_)},
                        {"folder", workload.model_folder},
                        {"reference", reference.string()}};
  return enabled() ? enter(request.dump(), fewest_model_runs, contenders) : 0;
}

}  // namespace bench
