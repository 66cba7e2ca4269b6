#include "peers/python_peers.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* peer_names[] = {"tflite-reference", "tflite-optimized", "tflite-xnnpack",
                                      "onnxruntime"};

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
      "quantize",         "dequantize",      "requantize", "add",        "mul",
      "sigmoid",          "softmax",         "transpose",  "conv2d",     "depthwise_conv2d",
      "transpose_conv2d", "fully_connected", "max_pool2d", "avg_pool2d", "mean"};
  Json inputs = Json::array();
  for (const Tensor& input : workload.inputs) {
    inputs.push_back(describe(input, folder / std::to_string(inputs.size())));
  }
  return {{"op", ops[static_cast<int>(workload.op)]},
          {"inputs", inputs},
          {"output", describe(expected.buffer ? expected : workload.output, folder / "expected")},
          {"window", workload.window},
          {"stride", workload.stride},
          {"groups", workload.groups},
          {"padded", workload.padded},
          {"nchw", workload.nchw && workload.op != Op::transpose},
          {"permutation", workload.permutation}};
}

Role role_of(const std::string& name) {
  if (name == "qnpu") {
    return Role::qnpu;
  }
  if (name == "qnpu threads") {
    return Role::qnpu_threads;
  }
  return name == "overhead" ? Role::call_overhead : Role::peer;
}

Json parse_reply(const std::string& line) {
  Json reply = Json::parse(line);
  if (reply.contains("error")) {
    throw std::runtime_error(reply["error"].get<std::string>());
  }
  return reply;
}

}  // namespace

PythonPeers::PythonPeers(const std::string& interpreter) {
  std::string folder = (std::filesystem::temp_directory_path() / "qnpu-bench-XXXXXX").string();
  int down[2];
  int up[2];
  if (mkdtemp(folder.data()) == nullptr || pipe(down) != 0 || pipe(up) != 0 ||
      (child_ = fork()) < 0) {
    throw std::runtime_error("cannot start " + interpreter);
  }
  if (child_ == 0) {
    dup2(down[0], STDIN_FILENO);
    dup2(up[1], STDOUT_FILENO);
    close(down[1]);
    close(up[0]);
    close(up[1]);
    execlp(interpreter.c_str(), interpreter.c_str(), "-B", QNPU_BENCH_WORKER, nullptr);
    std::perror(interpreter.c_str());
    _exit(1);
  }
  std::signal(SIGPIPE, SIG_IGN);  // a child that has died is reported by `exchange`
  close(down[0]);
  close(up[1]);
  requests_ = fdopen(down[1], "w");
  replies_ = fdopen(up[0], "r");
  folder_ = folder;
}

PythonPeers::~PythonPeers() {
  std::fclose(requests_);
  std::fclose(replies_);
  waitpid(child_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

bool PythonPeers::wanted(const Settings& settings) {
  return !wanted_peers(settings).empty();
}

std::string PythonPeers::exchange(const std::string& request) {
  std::fprintf(requests_, "%s\n", request.c_str());
  std::fflush(requests_);
  std::string reply;
  for (int letter = std::fgetc(replies_); letter != '\n'; letter = std::fgetc(replies_)) {
    if (letter == EOF) {
      throw std::runtime_error("the Python peers' process has ended");
    }
    reply += static_cast<char>(letter);
  }
  return reply;
}

std::string PythonPeers::versions() {
  return parse_reply(exchange(R"({"do": "versions"})"))["versions"];
}

double PythonPeers::add(const Workload& workload, const Tensor& expected, const Settings& settings,
                        Contenders& contenders) {
  Json request = {{"peers", wanted_peers(settings)}};
  if (workload.op == Op::model) {
    request.update({{"do", "model"},
                    {"folder", workload.model_folder},
                    {"tool", settings.tool},
                    {"isa", settings.isa},
                    {"threads", settings.threads}});
  } else if (wanted(settings) && (workload.op != Op::transpose || !workload.permutation.empty())) {
    request.update({{"do", "workload"}, {"workload", describe(workload, expected, folder_)}});
  } else {
    return 0;
  }
  const Json reply = parse_reply(exchange(request.dump()));
  const std::size_t first = contenders.size();
  for (const Json& entry : reply["contenders"]) {
    Contender contender{entry["name"], {}, role_of(entry["name"])};
    contender.time_remotely = [this, index = contenders.size() - first](std::int64_t calls) {
      const Json pass = {{"do", "time"}, {"index", index}, {"calls", calls}};
      return parse_reply(exchange(pass.dump()))["seconds"].get<double>();
    };
    if (!entry["agreement"].is_null()) {
      contender.agreement = Agreement{entry["agreement"][0], entry["agreement"][1]};
    }
    if (!entry["overhead"].is_null()) {
      contender.overhead = first + entry["overhead"].get<std::size_t>();
    }
    contenders.push_back(contender);
  }
  return reply.value("multiply_adds", 0.0);
}

}  // namespace bench
