#include "qnpu/io/json.hpp"

#include <nlohmann/json.hpp>
#include <vector>

#include "json_reader.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/stored.hpp"

namespace qnpu::io {
namespace {

/// Builds the document as nlohmann/json would, but stops at a limit and sees each number's text.
class GuardedBuilder : public nlohmann::json_sax<Json> {
 public:
  explicit GuardedBuilder(Json& root) : next_(&root) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(std::int64_t value) override { return put(value); }
  bool number_unsigned(std::uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string& text) override {
    return put(keeping_float32(value, text.c_str()));
  }
  bool string(std::string& value) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*count*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*count*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& key) override {
    if (open_.back()->contains(key)) {
      refuse("the key ", excerpt(key), " is given twice");
    }
    count_ += container_weight;
    next_ = &(*open_.back())[key];
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // Without the library's "[json.exception...] ", and the whole of a long token.
    const std::string_view message = error.what();
    refuse("not valid JSON: ", printable(message.substr(message.find(']') + 2, 300)));
  }

 private:
  /// A key, string, list or object takes about as much memory as this many numbers.
  static constexpr std::int64_t container_weight = 4;

  bool put(Json value) {
    count_ += value.is_number() ? 1 : container_weight;
    if (count_ > max_json_values) {
      refuse("it exceeds the limit of ", max_json_values, " JSON values; put large data in files");
    }
    if (!open_.empty() && open_.back()->is_array()) {
      next_ = &open_.back()->emplace_back();
    }
    *next_ = std::move(value);
    return true;
  }

  bool open(Json container) {
    if (open_.size() == max_json_depth) {
      refuse("it is nested deeper than the limit of ", max_json_depth, " levels");
    }
    put(std::move(container));
    open_.push_back(next_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Json* next_;
  std::vector<Json*> open_;
  std::int64_t count_ = 0;
};

std::string dumped(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

Json parse_json(std::string_view text) {
  if (text.size() > max_text_bytes) {
    refuse("it exceeds the limit of ", max_text_bytes / mebibyte, " MiB for one JSON value");
  }
  // The parser would take a zero byte for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    refuse("not valid JSON: it holds zero bytes, so it is binary or UTF-16");
  }
  Json root;
  GuardedBuilder builder(root);
  Json::sax_parse(text.data(), text.data() + text.size(), &builder, Json::input_format_t::json,
                  /*strict=*/true, /*ignore_comments=*/true);
  return root;
}

std::string json_excerpt(const Json& value) {
  constexpr std::size_t longest = 60;
  const std::string text = dumped(value);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

std::string json_string(std::string_view text) {
  return dumped(std::string(text));
}

std::string json_number(double value) {
  return dumped(value);
}

}  // namespace qnpu::io
