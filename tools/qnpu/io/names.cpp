#include "io/names.hpp"

#include "io/error.hpp"

namespace qnpu::tool {

Engine engine_named(const std::string& text) {
  std::string names;
  for (const Engine& engine : all_engines) {
    if (text == engine.name) {
      return engine;
    }
    names += (names.empty() ? "" : ", ") + std::string(engine.name);
  }
  refuse("unknown engine ", excerpt(text), "; the engines are ", names);
}

Rounding rounding_named(const std::string& text) {
  const std::optional<Rounding> rounding = parse_rounding(text);
  if (!rounding) {
    refuse("unknown rounding ", excerpt(text), "; the schemes are ", names_of(all_roundings));
  }
  return *rounding;
}

DType dtype_named(const std::string& text) {
  const std::optional<DType> dtype = parse_dtype(text);
  if (!dtype || *dtype > DType::float32) {
    refuse("unknown dtype ", excerpt(text), "; the types are int8, uint8, int16, int32, int64,",
           " float32");
  }
  return *dtype;
}

}  // namespace qnpu::tool
