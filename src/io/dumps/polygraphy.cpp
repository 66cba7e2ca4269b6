#include "dumps/polygraphy.hpp"

#include <nlohmann/json.hpp>

#include "dumps/latest_file.hpp"
#include "json_reader.hpp"
#include "qnpu/io/error.hpp"

// Release 22 of protobuf left its string functions to Abseil.
#ifndef QNPU_NO_ONNX
#include <google/protobuf/stubs/common.h>
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <absl/strings/escaping.h>
using absl::Base64Unescape;
#else
#include <google/protobuf/stubs/strutil.h>
using google::protobuf::Base64Unescape;
#endif
#endif

namespace qnpu::io {
namespace {

Bytes from_base64([[maybe_unused]] const std::string& text) {
#ifdef QNPU_NO_ONNX
  refuse("this build of qnpu reads no Polygraphy files; configure it with -DQNPU_ONNX=ON");
#else
  std::string bytes;
  if (!Base64Unescape(text, &bytes)) {
    refuse("its array is not in base64");
  }
  return Bytes::copy_of(bytes);
#endif
}

/// An array has the name of the nearest key above it that is not one of Polygraphy's own.
void collect_arrays(const Json& value, const std::string& label, PolygraphyArrays& arrays) {
  const auto array = value.find("array");
  if (array != value.end() && array->is_string()) {
    within(excerpt(label), [&] {
      if (!arrays.emplace(label, parse_npy(from_base64(array->get_ref<const std::string&>())))
               .second) {
        refuse("it is there twice; save one iteration of one runner");
      }
    });
    return;
  }
  const bool is_wrapper = value.contains("polygraphy_class") && value.contains("values");
  for (auto member = value.begin(); value.is_structured() && member != value.end(); ++member) {
    collect_arrays(*member, value.is_object() && !is_wrapper ? member.key() : label, arrays);
  }
}

}  // namespace

bool is_polygraphy(std::string_view text) {
  return text.find("\"polygraphy_class\"") != std::string_view::npos;
}

const PolygraphyArrays& polygraphy_arrays(const Path& file) {
  return latest_file<PolygraphyArrays>(file, [&] {
    const Bytes content = read_file(file, max_text_bytes);
    PolygraphyArrays arrays;
    if (is_polygraphy(content.text())) {
      collect_arrays(parse_json(utf8_text(content.text())), "", arrays);
    }
    return arrays;
  });
}

Stored polygraphy_array(const Path& file, const std::string& member) {
  const PolygraphyArrays& arrays = polygraphy_arrays(file);
  const auto found = member.empty() && arrays.size() == 1 ? arrays.begin() : arrays.find(member);
  if (found == arrays.end()) {
    refuse("it holds ", arrays.size(), " of Polygraphy's arrays",
           member.empty() ? "; name one as FILE.json:NAME" : ", and none is " + excerpt(member));
  }
  return found->second;
}

}  // namespace qnpu::io
