// Case files, as docs/case-format.md describes them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/io/dump.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::io {

/// Whose elements a command needs. The others' `data` and `file` are not read.
enum class CaseData {
  none,    ///< nothing is validated beyond its form, and `outputs` may be left out
  inputs,  ///< a single output's shape may be left out
  all,
};

struct CaseReading {
  CaseData data = CaseData::all;
  /// These replace what the case says.
  std::optional<Engine> engine = std::nullopt;
  std::optional<Rounding> rounding = std::nullopt;
  /// For the files of the outputs.
  DumpFormat output_format = {};
  /// Whether a tensor may name a `file`.
  bool may_read_files = true;
};

struct CaseEntry {
  /// The file, and in a file of several cases the line.
  std::string place;
  /// The case's own, or else `place`.
  std::string name;
  /// Empty for a bad case, and then `error` says why.
  std::optional<Case> call = std::nullopt;
  std::string error = {};
  /// The scheme that replaced the engine's own in `call`.
  std::optional<Rounding> rounding = std::nullopt;
  /// What reading its files took, where the user should know.
  std::string note = {};
  /// The same, for where the case mismatches.
  std::string doubt = {};
};

using CaseVisitor = std::function<void(const CaseEntry&)>;

/// Visits each case in order, the bad ones too. It refuses only a file that cannot be read or that
/// holds no case.
void for_each_case(const Path& path, const CaseReading& reading, const CaseVisitor& visit);

/// The same for text that lies at `path`.
void parse_cases(std::string_view text, const Path& path, const CaseReading& reading,
                 const CaseVisitor& visit);

/// One line with inline data, which reads back as the same call. A tensor with no elements names
/// `missing_file`, if that is given.
std::string case_text(const std::string& label, const Case& call, std::optional<Rounding> rounding,
                      const std::string& note, const std::string& missing_file = {});

}  // namespace qnpu::io
