#include "harness/rows.hpp"

namespace bench {
namespace {

struct FormatRow {
  const char* format;
  const char* engine;
  // Of the packed codes and all scales, for 256 elements.
  std::int64_t bytes;
  bool has_given_scales = false;
};

// clang-format off
constexpr FormatRow format_table[] = {
    {"float16", "pytorch", 512},           {"bfloat16", "pytorch", 512},
    {"float8_e4m3fn", "pytorch", 256},     {"float8_e4m3fnuz", "pytorch", 256},
    {"float8_e5m2", "pytorch", 256},       {"float8_e5m2fnuz", "pytorch", 256},
    {"float6_e2m3fn", "ml-dtypes", 256},   {"float6_e3m2fn", "ml-dtypes", 256},
    {"float4_e2m1fn", "ml-dtypes", 256},
    {"float8_e4m3fn", "onnxruntime", 256, true},
    {"int4", "onnxruntime", 128, true},    {"int2", "onnxruntime", 64, true},
    {"uint4", "onnxruntime-nbits", 168},   {"uint4", "onnxruntime-nbits-symmetric", 160},
    {"mxfp8_e4m3", "torchao", 264},        {"mxfp8_e5m2", "torchao", 264},
    {"mxfp6_e2m3", "torchao", 264},        {"mxfp6_e3m2", "torchao", 264},
    {"mxfp4", "torchao", 136},             {"nvfp4", "torchao", 144},
    {"gguf_q8_0", "ggml", 272},            {"gguf_q8_0", "ggml-avx2", 272},
    {"gguf_q4_0", "ggml", 144},            {"gguf_q4_1", "ggml", 160},
    {"gguf_q5_0", "ggml", 176},            {"gguf_q5_1", "ggml", 192},
    {"gguf_mxfp4", "ggml", 136},           {"gguf_iq4_nl", "ggml", 144},
    {"gguf_q2_k", "ggml", 84},             {"gguf_q3_k", "ggml", 110},
    {"gguf_q4_k", "ggml", 144},            {"gguf_q5_k", "ggml", 176},
    {"gguf_q6_k", "ggml", 210},
};
// clang-format on

}  // namespace

Workloads format_rows() {
  constexpr std::int64_t columns = 1024;
  Workloads rows;
  for (const Op op : {Op::quantize_format, Op::dequantize_format}) {
    for (const FormatRow& entry : format_table) {
      const bool quantizes = op == Op::quantize_format;
      const std::string engine = entry.engine;
      // These are read as the row before them is.
      if (!quantizes && (engine == "ggml-avx2" || engine == "onnxruntime-nbits-symmetric")) {
        continue;
      }
      for (const std::int64_t count : {4, 4096}) {
        Workload row{"formats",
                     (quantizes ? "quantize " : "dequantize ") + std::string(entry.format) +
                         (entry.has_given_scales ? " blockwise " : " ") + engine +
                         (count == 4 ? " 4Ki" : " 4Mi"),
                     op};
        const Tensor reals{Type::float32, {count, columns}};
        const Tensor bytes{Type::uint8, {count * columns / 256 * entry.bytes}};
        row.inputs = {quantizes ? reals : bytes};
        row.output = quantizes ? bytes : reals;
        row.format = {entry.format, engine, entry.has_given_scales};
        rows.push_back(row);
      }
    }
  }
  return rows;
}

}  // namespace bench
