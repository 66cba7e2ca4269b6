// Rows of named values, and their text as JSON, as CSV and as a table for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common.hpp"
#include "qnpu/io/json.hpp"

namespace qnpu::tool {

class Record {
 public:
  struct Field {
    std::string key;
    std::string json;
    /// Empty for a missing value.
    std::string text;
    std::optional<double> number;
  };

  Record& add(const std::string& key, const std::string& text);
  Record& add(const std::string& key, std::int64_t count);
  /// A missing one is null in JSON and empty in CSV.
  Record& add_real(const std::string& key, std::optional<double> number);
  /// A value that JSON gives a structure, and the other forms a text.
  Record& add(const std::string& key, const JsonText& json, const std::string& text);

  /// An empty field for a key that was not added.
  const Field& operator[](const std::string& key) const;
  const std::vector<Field>& fields() const { return fields_; }
  std::string json() const;

 private:
  std::vector<Field> fields_;
};

/// The records must have the same keys. No text becomes a formula in a spreadsheet.
std::string csv_of(const std::vector<Record>& records);

enum class Shown : std::uint8_t { text, count, real, percent, steps, signed_steps };

struct Column {
  std::string key;
  /// It may have several lines.
  std::string heading;
  Shown shown = Shown::text;
};

/// Lines of aligned columns, without a last line end.
std::string table_of(const std::vector<Record>& records, const std::vector<Column>& columns);

/// A row for each value of the `rows` columns, and a column of `cell` for each value of `across`.
/// The records of one row must be neighbours. A heading may take a line for each word.
std::string cross_table_of(const std::vector<Record>& records, std::vector<Column> rows,
                           const std::string& across, const Column& cell,
                           bool breaks_headings = true);

}  // namespace qnpu::tool
