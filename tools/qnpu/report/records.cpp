#include "report/records.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "common.hpp"

namespace qnpu::tool {
namespace {

std::string csv_cell(const Record::Field& field) {
  if (field.number || field.text.empty()) {
    return field.text;
  }
  const bool looks_like_formula = field.text.find_first_of("=+-@\t\r") == 0;
  const std::string text = (looks_like_formula ? "'" : "") + field.text;
  return text.find_first_of(",;\"\r\n") == std::string::npos ? text
                                                             : joined(std::quoted(text, '"', '"'));
}

std::string shown_value(const Record::Field& field, Shown shown) {
  if (!field.number || shown == Shown::text || shown == Shown::count) {
    return field.text.empty() ? "-" : printable(field.text);
  }
  const double number = *field.number;
  if (shown == Shown::real) {
    return joined(std::setprecision(6), number);
  }
  if (shown == Shown::percent) {
    // A share that is small but not 0 must not read as 0.
    const bool is_tiny = number > 0 && number < 5e-7;
    return is_tiny ? joined(std::scientific, std::setprecision(0), 100 * number, '%')
                   : joined(std::fixed, std::setprecision(4), 100 * number, '%');
  }
  if (shown == Shown::steps) {
    return joined(std::fixed, std::setprecision(4), number);
  }
  return joined(std::fixed, std::showpos, std::setprecision(5),
                std::fabs(number) < 5e-6 ? 0.0 : number);
}

/// The heading's lines, which end on the same line as the others', and then the cells.
std::vector<std::string> column_cells(const std::vector<Record>& records, const Column& column,
                                      std::size_t heading_lines) {
  std::vector<std::string> cells;
  std::istringstream heading(column.heading);
  for (std::string line; std::getline(heading, line);) {
    cells.push_back(line);
  }
  cells.insert(cells.begin(), heading_lines - cells.size(), "");
  for (const Record& record : records) {
    cells.push_back(shown_value(record[column.key], column.shown));
  }
  return cells;
}

}  // namespace

Record& Record::add(const std::string& key, const std::string& text) {
  return add(key, {json_string(text)}, text);
}

Record& Record::add(const std::string& key, std::int64_t count) {
  const std::string text = std::to_string(count);
  fields_.push_back({key, text, text, static_cast<double>(count)});
  return *this;
}

Record& Record::add_real(const std::string& key, std::optional<double> number) {
  const std::string text = number ? json_number(*number) : "";
  fields_.push_back({key, number ? text : "null", text, number});
  return *this;
}

Record& Record::add(const std::string& key, const JsonText& json, const std::string& text) {
  fields_.push_back({key, json.text, text, std::nullopt});
  return *this;
}

const Record::Field& Record::operator[](const std::string& key) const {
  static const Field missing{};
  const auto found = std::find_if(fields_.begin(), fields_.end(),
                                  [&](const Field& field) { return field.key == key; });
  return found == fields_.end() ? missing : *found;
}

std::string Record::json() const {
  JsonObject object;
  for (const Field& field : fields_) {
    object.add(field.key, JsonText{field.json});
  }
  return object.text();
}

std::string csv_of(const std::vector<Record>& records) {
  std::string text;
  const auto add_line = [&](const Record& record, const auto& cell_of) {
    for (const Record::Field& field : record.fields()) {
      text += cell_of(field) + ',';
    }
    text.back() = '\n';
  };
  for (const Record& record : records) {
    if (text.empty()) {
      add_line(record, [](const Record::Field& field) { return field.key; });
    }
    add_line(record, csv_cell);
  }
  return text;
}

std::string table_of(const std::vector<Record>& records, const std::vector<Column>& columns) {
  std::size_t heading_lines = 1;
  for (const Column& column : columns) {
    const auto breaks = std::count(column.heading.begin(), column.heading.end(), '\n');
    heading_lines = std::max(heading_lines, static_cast<std::size_t>(breaks) + 1);
  }
  std::vector<std::string> lines(heading_lines + records.size());
  for (const Column& column : columns) {
    const std::vector<std::string> cells = column_cells(records, column, heading_lines);
    std::size_t width = 0;
    for (const std::string& cell : cells) {
      width = std::max(width, cell.size());
    }
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string gap(width - cells[i].size(), ' ');
      lines[i] += (column.shown == Shown::text ? cells[i] + gap : gap + cells[i]) + "  ";
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "" : "\n") + line.substr(0, line.find_last_not_of(' ') + 1);
  }
  return text;
}

std::string cross_table_of(const std::vector<Record>& records, std::vector<Column> rows,
                           const std::string& across, const Column& cell, bool breaks_headings) {
  std::vector<Record> merged;
  std::vector<Column> added;
  for (const Record& record : records) {
    const std::string& label = record[across].text;
    if (merged.empty() || label == added.front().key) {
      merged.push_back(record);
    }
    if (merged.size() == 1) {
      std::string heading;
      for (const char letter : label) {
        heading += letter == '_' && breaks_headings ? "_\n" : std::string(1, letter);
      }
      added.push_back({label, heading, cell.shown});
    }
    merged.back().add_real(label, record[cell.key].number);
  }
  rows.insert(rows.end(), added.begin(), added.end());
  return table_of(merged, rows);
}

}  // namespace qnpu::tool
