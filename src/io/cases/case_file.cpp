// Finds the cases in a file: one, a list, or one a line.
#include "qnpu/io/case_file.hpp"

#include <nlohmann/json.hpp>

#include "cases/case_reader.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/held.hpp"
#include "qnpu/io/npz.hpp"

namespace qnpu::io {
namespace {

std::optional<Json> json_or_nothing(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

bool is_blank_or_comment(std::string_view line) {
  line = trimmed(line);
  return line.empty() || line[0] == '#' || line.substr(0, 2) == "//";
}

bool is_named_as_lines(const Path& path) {
  return extension_of(path) == ".jsonl" || extension_of(path) == ".ndjson";
}

/// Several lines that each start an object, whatever the file is called.
bool has_case_a_line(std::string_view text, const Path& path) {
  if (is_named_as_lines(path)) {
    return true;
  }
  std::string_view line;
  while (!text.empty() && is_blank_or_comment(line)) {
    line = take_line(text);
  }
  return !trimmed(text).empty() && json_or_nothing(line).has_value();
}

}  // namespace

void parse_cases(std::string_view text, const Path& path, const CaseReading& reading,
                 const CaseVisitor& visit) {
  const std::string file = path.string();
  if (is_npy(text) || is_npz(text)) {
    refuse(file, ": it is a dump, not a case file. Name it as a tensor's \"file\" in a case, or",
           " give two dumps to `qnpu compare`");
  }
  text = within(file, [&] { return utf8_text(text); });
  std::size_t count = 0;
  const auto add = [&](const std::string& place, const std::function<Json()>& source) {
    ++count;
    visit(case_entry(place, path, reading, source));
  };
  std::optional<Json> whole = json_or_nothing(text);
  if (whole && whole->is_array()) {
    for (Json& item : *whole) {
      add(joined(file, "[", count, "]"), [&] { return std::move(item); });
    }
  } else if (whole) {
    add(file, [&] { return std::move(*whole); });
  } else if (has_case_a_line(text, path)) {
    for (std::size_t number = 1; !text.empty(); ++number) {
      if (const std::string_view line = take_line(text); !is_blank_or_comment(line)) {
        add(joined(file, ":", number), [&] { return parse_json(line); });
      }
    }
  } else if (!trimmed(text).empty()) {
    add(file, [&] { return parse_json(text); });
  }
  if (count == 0) {
    refuse(file, ": it holds no case");
  }
}

void for_each_case(const Path& path, const CaseReading& reading, const CaseVisitor& visit) {
  if (const Case* held = Held::case_at(path)) {
    return visit({path.string(), path.string(), *held});
  }
  const std::int64_t limit = is_named_as_lines(path) ? max_file_bytes : max_text_bytes;
  const Bytes content = within(path.string(), [&] { return read_file(path, limit); });
  parse_cases(content.text(), path, reading, visit);
}

}  // namespace qnpu::io
