// The formats by name, and the rules by which each library makes them.
#pragma once

#include <string_view>

#include "qnpu/core/status.hpp"
#include "qnpu/core/words.hpp"
#include "qnpu/formats/format.hpp"

namespace qnpu {
namespace detail {

constexpr Format element_format(DType element) {
  return {name(element), is_float(element) ? Scaling::none : Scaling::given, element};
}

constexpr Format gguf_format(const char* name, const GgufType& type) {
  return {name, Scaling::gguf, DType::uint8, type.elements, &type};
}

}  // namespace detail

/// With no library's rules yet.
inline constexpr Format all_formats[] = {
    detail::element_format(DType::float16),
    detail::element_format(DType::bfloat16),
    detail::element_format(DType::float8_e4m3fn),
    detail::element_format(DType::float8_e4m3fnuz),
    detail::element_format(DType::float8_e5m2),
    detail::element_format(DType::float8_e5m2fnuz),
    detail::element_format(DType::float8_e8m0fnu),
    detail::element_format(DType::float6_e2m3fn),
    detail::element_format(DType::float6_e3m2fn),
    detail::element_format(DType::float4_e2m1fn),
    detail::element_format(DType::int8),
    detail::element_format(DType::uint8),
    detail::element_format(DType::int4),
    detail::element_format(DType::uint4),
    detail::element_format(DType::int2),
    detail::element_format(DType::uint2),
    {"mxfp8_e4m3", Scaling::mx, DType::float8_e4m3fn},
    {"mxfp8_e5m2", Scaling::mx, DType::float8_e5m2},
    {"mxfp6_e2m3", Scaling::mx, DType::float6_e2m3fn},
    {"mxfp6_e3m2", Scaling::mx, DType::float6_e3m2fn},
    {"mxfp4", Scaling::mx, DType::float4_e2m1fn},
    {"mxint8", Scaling::mx, DType::int8},
    {"nvfp4", Scaling::nvfp4, DType::float4_e2m1fn, 16},
    detail::gguf_format("gguf_q8_0", gguf::q8_0),
    detail::gguf_format("gguf_q4_0", gguf::q4_0),
    detail::gguf_format("gguf_q4_1", gguf::q4_1),
    detail::gguf_format("gguf_q5_0", gguf::q5_0),
    detail::gguf_format("gguf_q5_1", gguf::q5_1),
    detail::gguf_format("gguf_mxfp4", gguf::mxfp4),
    detail::gguf_format("gguf_iq4_nl", gguf::iq4_nl),
    detail::gguf_format("gguf_q2_k", gguf::q2_k),
    detail::gguf_format("gguf_q3_k", gguf::q3_k),
    detail::gguf_format("gguf_q4_k", gguf::q4_k),
    detail::gguf_format("gguf_q5_k", gguf::q5_k),
    detail::gguf_format("gguf_q6_k", gguf::q6_k),
};

/// How one library makes some formats.
struct Library {
  const char* engine;
  /// A name that ends in `*` stands for all that start so.
  Words formats;
  FormatRules rules;
  /// `given` lets a cast take scales too. `range` and `symmetric` replace the format's own.
  Scaling scaling = Scaling::none;

  constexpr bool makes(std::string_view format) const {
    for (Words left = formats; !left.empty(); left = left.rest()) {
      const std::string_view text = left.text();
      const std::string_view word = text.substr(0, text.find(' '));
      if (word.back() == '*' ? format.substr(0, word.size() - 1) == word.substr(0, word.size() - 1)
                             : format == word) {
        return true;
      }
    }
    return false;
  }

  constexpr Format applied_to(Format format) const {
    format.engine = engine;
    format.rules = rules;
    format.takes_scales = scaling == Scaling::given;
    format.scaling = scaling > Scaling::given ? scaling : format.scaling;
    return format;
  }
};

namespace detail::library_rules {

inline constexpr FormatRules plain = {};
inline constexpr FormatRules cast = plain.with(OverflowRule::by_type);
inline constexpr FormatRules ort = plain.with(NanCode::filled, PowerRounding::up);
inline constexpr FormatRules nbits = plain.with(Ties::away, Division::reciprocal);
inline constexpr FormatRules torchao =
    plain.with(TinyScale::acts_as_normal, NonFinite::as_2_to_128, NanCode::filled);
inline constexpr FormatRules torchao_nvfp4 =
    plain.with(TinyScale::acts_as_normal, Division::reciprocal);
inline constexpr FormatRules by_sign = plain.with(NegativeZero::only_from_negatives);
inline constexpr FormatRules ggml =
    plain.with(Ties::up, Division::reciprocal, NegativeZero::dropped);
inline constexpr FormatRules ggml_mxfp4 =
    ggml.with(Ties::toward_zero, ScaleRule::floor_float_log, TinyScale::wraps_in_codes);

/// The first row with the engine and the format counts. A format's first row is its default.
inline constexpr Library rows[] = {
    {"ml-dtypes", "float16", cast.with(NanCode::payload)},
    {"ml-dtypes", "bfloat16 float*", cast},
    {"onnx", "float16", cast.with(NanCode::payload)},
    {"onnx", "bfloat16", cast},
    {"onnx", "float4*", plain.with(NegativeZero::lost_to_zero_point), Scaling::given},
    {"onnx", "float8_e4* float8_e5* float6* int* uint*", plain, Scaling::given},
    {"onnxruntime", "float16", cast.with(NanCode::quiet_payload)},
    {"onnxruntime", "bfloat16", cast},
    {"onnxruntime", "float8_e8m0fnu", ort},
    {"onnxruntime", "float8* int* uint*", ort, Scaling::given},
    {"onnxruntime-nosat", "float8_e8m0fnu", ort.with(OverflowRule::by_type)},
    {"onnxruntime-nosat", "float8* int* uint*", ort.with(OverflowRule::by_type_with_gaps),
     Scaling::given},
    {"onnxruntime-nbits", "uint*", nbits, Scaling::range},
    {"onnxruntime-nbits-symmetric", "uint*", nbits, Scaling::symmetric},
    {"pytorch", "float16", cast.with(NanCode::quiet_payload)},
    {"pytorch", "bfloat16", cast.with(NanCode::all_ones)},
    {"pytorch", "float8_e4m3fn", plain},
    {"pytorch", "float8*", cast.with(NanCode::filled, PowerRounding::nearest_to_magnitude)},
    // Up to this release e4m3fn did not saturate.
    {"pytorch@2.11", "float8_e4m3fn", cast},
    {"ocp", "mx*", plain.with(NonFinite::top_scale)},
    {"torchao", "mxfp*", torchao},
    {"torchao-ceil", "mxfp*", torchao.with(ScaleRule::ceil)},
    {"torchao-even", "mxfp*", torchao.with(ScaleRule::even)},
    {"torchao-rceil", "mxfp*",
     torchao.with(ScaleRule::rceil_float_log, TinyScale::acts_as_one, NonFinite::top_scale)},
    {"torchao", "nvfp4", torchao_nvfp4.with(TensorScale::multiplies)},
    {"torchao-one-level", "nvfp4", torchao_nvfp4},
    {"compressed-tensors", "mxfp8_e4m3", plain.with(ScaleRule::up_from_1_75)},
    {"compressed-tensors", "mxfp4", by_sign.with(ScaleRule::up_from_1_75)},
    {"compressed-tensors", "nvfp4", by_sign.with(TinyScale::zero_as_eighth, TensorScale::divides)},
    {"mlx", "mxfp8_e4m3", plain.with(ScaleRule::rceil, TinyScale::wraps)},
    {"mlx", "mxfp4", by_sign.with(ScaleRule::rceil, TinyScale::wraps)},
    {"mlx", "nvfp4", by_sign},
    {"ggml", "float16", cast},
    {"ggml", "bfloat16", cast.with(NanCode::quiet_payload)},
    {"ggml", "gguf_q8_0", ggml.with(Ties::away)},
    {"ggml", "gguf_mxfp4", ggml_mxfp4},
    {"ggml", "gguf*", ggml},
    {"ggml-avx2", "gguf_q8_0", ggml.with(Ties::even, Division::direct_reciprocal)},
    // Read from source.
    {"ggml-neon", "gguf_q8_0", ggml.with(Ties::even)},
    // The Python package.
    {"gguf", "gguf_q8_0", ggml.with(Ties::away)},
    {"gguf", "gguf_mxfp4", ggml_mxfp4},
    {"gguf", "gguf_q4_0 gguf_q5_0 gguf_q4_1 gguf_q5_1", ggml.with(NegativeZero::kept)},
};

}  // namespace detail::library_rules

inline constexpr const auto& all_libraries = detail::library_rules::rows;

/// A format as `engine` makes it. With no engine it follows the format's specification, or ggml for
/// GGUF, and a scale too small for its type does not wrap around. `has_scales` says that the caller
/// brings some, which makes ONNX the specification of a plain float type.
constexpr Result<Format> find_format(std::string_view name, std::string_view engine = {},
                                     bool has_scales = false) {
  for (const Format& format : all_formats) {
    if (name != format.name) {
      continue;
    }
    for (const Library& library : all_libraries) {
      const bool is_default =
          !has_scales || format.scaling != Scaling::none || library.scaling == Scaling::given;
      if ((engine.empty() ? is_default : engine == library.engine) && library.makes(name)) {
        Format found = library.applied_to(format);
        if (engine.empty() && found.rules.tiny == TinyScale::wraps_in_codes) {
          found.rules.tiny = TinyScale::clamps;
        }
        return found;
      }
    }
    return unsupported("find_format",
                       engine.empty() ? "{} takes no scales" : "that engine does not make {}",
                       format.name);
  }
  return invalid("find_format", "there is no format of that name");
}

}  // namespace qnpu
