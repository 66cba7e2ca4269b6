// What a command found, in the one form that the terminal, JSON and HTML reports share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/accumulated.hpp"
#include "qnpu/check/report.hpp"

namespace qnpu::tool {

inline constexpr const char* finding_statuses[] = {"match",   "close",       "mismatch",
                                                   "invalid", "unsupported", "skipped"};

/// Over a folder of samples. The finding's report is that of the worst.
struct SampleCounts {
  std::size_t count = 0;
  std::size_t compared = 0;
  std::vector<std::string> failed;
  std::int64_t mismatches = 0;
  double max_abs_diff = 0;
};

/// One case, one operator output of a model, or one pair of dumps.
struct Finding {
  std::string name;
  CaseReport report = {};
  /// The case's file and line.
  std::string place = {};
  std::string op = {};
  std::optional<std::size_t> tensor = std::nullopt;
  Shape shape = {};
  bool is_unsupported = false;
  /// Lines that explain one element.
  std::vector<std::string> explanation = {};
  /// Its message says something of how the files were read.
  bool has_remark = false;
  std::optional<SampleCounts> samples = std::nullopt;
  std::optional<AccumulatedError> accumulated = std::nullopt;
  /// Its cause is told at another layer.
  bool repeats_cause = false;
  /// An input had no dump, so qnpu's own result stood in.
  bool follows_gap = false;

  /// The tensor with its operator and shape, or else the name and place.
  std::string title() const;
  std::int64_t mismatches() const { return samples ? samples->mismatches : report.mismatches(); }
  double max_abs_diff() const { return samples ? samples->max_abs_diff : report.max_abs_diff(); }

  /// The verdict, or "unsupported".
  const char* status() const { return is_unsupported ? "unsupported" : qnpu::name(report.verdict); }
  bool needs_attention() const {
    return is_unsupported || report.verdict == Verdict::mismatch ||
           report.verdict == Verdict::invalid;
  }
  /// False for a plain match.
  bool is_worth_showing() const {
    return needs_attention() || has_remark || report.mismatches() > 0 || !report.corner.empty() ||
           !report.arithmetic.empty() || !explanation.empty();
  }
};

std::string json_line(const Finding& finding);

/// Indented, and broken between words.
void print_paragraph(const std::string& paragraph, std::size_t indent);

/// Prints a heading, the message and its details.
void print_finding(const Finding& finding);

/// Prints a row for each layer.
void print_layer_table(const std::vector<Finding>& findings);

/// One page that needs no other file. `lead` are the sentences that go first, and `figures`
/// is markup that follows them.
std::string html_page(const std::string& title, const std::vector<std::string>& lead,
                      const std::vector<Finding>& findings, const std::string& figures);

/// Gives the thread's `Transcript`, if it has one, the same page and the lines of `--json`.
void transcribe(const std::string& title, const std::vector<std::string>& lead,
                const std::vector<Finding>& findings, const std::string& figures);

}  // namespace qnpu::tool
