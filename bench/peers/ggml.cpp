// ggml, from the libggml-cpu that --ggml names. Packaged builds often lack its AVX2 code.
#include <dlfcn.h>

#include <map>
#include <stdexcept>

#include "peers/peers.hpp"

namespace bench {
namespace {

using RowFunction = void (*)(const void*, void*, std::int64_t);

// The start of ggml_type_traits.
struct TypeTraits {
  const char* name;
  std::int64_t block;
  std::int64_t interleave;
  std::size_t block_bytes;
  bool is_quantized;
  RowFunction to_float;
};

const std::map<std::string, int> type_numbers = {
    {"float16", 1},    {"gguf_q4_0", 2},    {"gguf_q4_1", 3},  {"gguf_q5_0", 6},  {"gguf_q5_1", 7},
    {"gguf_q8_0", 8},  {"gguf_q2_k", 10},   {"gguf_q3_k", 11}, {"gguf_q4_k", 12}, {"gguf_q5_k", 13},
    {"gguf_q6_k", 14}, {"gguf_iq4_nl", 20}, {"bfloat16", 30},  {"gguf_mxfp4", 39}};

template <class Function>
Function* function_of(const std::string& path, const char* name) {
  static void* const library = dlopen(path.c_str(), RTLD_NOW);
  void* const found = library != nullptr ? dlsym(library, name) : nullptr;
  if (found == nullptr) {
    throw std::runtime_error(path + " is no libggml-cpu: it has no " + name);
  }
  return reinterpret_cast<Function*>(found);
}

void add_ggml(const Workload& workload, const Settings& settings, Contenders& contenders) {
  const auto number = type_numbers.find(workload.format.name);
  if (settings.ggml.empty() || number == type_numbers.end()) {
    return;
  }
  const std::string& path = settings.ggml;
  const int type = number->second;
  function_of<void()>(path, "ggml_cpu_init")();
  const std::string name = function_of<int()>(path, "ggml_cpu_has_avx2")() +
                                       function_of<int()>(path, "ggml_cpu_has_neon")() !=
                                   0
                               ? "ggml"
                               : "ggml-scalar";
  const void* from = workload.input().data();
  void* to = workload.output.data();
  const bool quantizes = workload.op == Op::quantize_format;
  const Extents shape = (quantizes ? workload.input() : workload.output).shape;
  const auto add = [&](RowFunction convert) {
    contenders.push_back({name, [=, count = product(shape)] { convert(from, to, count); }});
  };
  const bool is_cast = workload.format.name.rfind("gguf", 0) != 0;
  if (!quantizes) {
    add(function_of<const TypeTraits*(int)>(path, "ggml_get_type_traits")(type)->to_float);
    if (is_cast) {
      add(function_of<void(const void*, void*, std::int64_t)>(
          path, type == 1 ? "ggml_cpu_fp16_to_fp32" : "ggml_cpu_bf16_to_fp32"));
    }
    return;
  }
  // The backend's own functions, but for IQ4_NL's, which leaves out the search.
  if (workload.format.name != "gguf_iq4_nl") {
    add(*function_of<const RowFunction*(int)>(path, "ggml_get_type_traits_cpu")(type));
  }
  using Quantize =
      std::size_t(int, const void*, void*, std::int64_t, std::int64_t, std::int64_t, const float*);
  auto* const quantize = function_of<Quantize>(path, "ggml_quantize_chunk");
  contenders.push_back({name, [=] { quantize(type, from, to, 0, shape[0], shape[1], nullptr); }});
}

const bool registered = register_peer({"ggml", "as --ggml names it", add_ggml});

}  // namespace
}  // namespace bench
