// The list of model formats.
#include <fstream>
#include <utility>

#include "onnx/format.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/model/computable.hpp"
#include "tflite/format.hpp"
#include "tflite/signature.hpp"

namespace qnpu::io {
namespace {

#ifdef QNPU_NO_ONNX
Model refuse_onnx(const Bytes& /*content*/, const Path& /*path*/, const InputShapes& /*shapes*/) {
  refuse("this build reads no .onnx models; configure it with -DQNPU_ONNX=ON");
}
constexpr ModelFormat onnx_format = {".onnx", is_onnx, refuse_onnx,
                                     [] { return std::vector<std::string>(); }};
#else
constexpr ModelFormat onnx_format = {".onnx", is_onnx, parse_onnx, onnx_operators};
#endif

constexpr ModelFormat known_formats[] = {tflite_format, onnx_format};

const ModelFormat* format_of(std::string_view start, const Path& path) {
  const ModelFormat* named = nullptr;
  for (const ModelFormat& format : known_formats) {
    if (format.recognises(start.substr(0, ModelFormat::recognised_bytes))) {
      return &format;
    }
    named = extension_of(path) == format.extension ? &format : named;
  }
  return named;
}

/// TensorFlow 2.19 lacks a few kernels that LiteRT has, and a model that needs one is LiteRT's.
Model with_capable_engine(Model model) {
  if (model.engine.rules != Engine::tflite().rules) {
    return model;
  }
  const std::size_t gaps = computable_part(model).unsupported.size();
  if (gaps > 0) {
    const Engine older = std::exchange(model.engine, Engine::litert());
    model.engine = computable_part(model).unsupported.size() < gaps ? model.engine : older;
  }
  return model;
}

}  // namespace

Span<const ModelFormat> model_formats() {
  return known_formats;
}

bool is_model_file(const Path& path) {
  if (SignaturePath::of(path).key) {
    return true;
  }
  std::string start(ModelFormat::recognised_bytes, '\0');
  std::error_code error;
  // A pipe can be read only once.
  if (std::filesystem::is_regular_file(path, error)) {
    std::ifstream(path, std::ios::binary).read(start.data(), ModelFormat::recognised_bytes);
  }
  return format_of(start, path) != nullptr;
}

Model parse_model(const Bytes& content, const InputShapes& shapes, const Path& path) {
  const ModelFormat* format = format_of(content.text(), path);
  if (format == nullptr) {
    std::vector<std::string> extensions;
    for (const ModelFormat& known : known_formats) {
      extensions.emplace_back(known.extension);
    }
    refuse("it is no model (", comma_list(extensions), "): it starts with ",
           excerpt(content.text().substr(0, 32)));
  }
  return with_capable_engine(format->parse(content, path, shapes));
}

Model read_model(const Path& path, const InputShapes& shapes) {
  return within(path.string(),
                [&] { return parse_model(read_file(SignaturePath::of(path).file), shapes, path); });
}

}  // namespace qnpu::io
