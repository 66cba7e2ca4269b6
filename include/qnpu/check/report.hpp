// What a check found, and its text.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/compare.hpp"
#include "qnpu/model/text.hpp"

namespace qnpu {

/// `close`: bytes differ, but the engine has no one result, and could have given every element.
enum class Verdict : std::uint8_t { match, mismatch, invalid, skipped, close };

constexpr bool passes(Verdict verdict) {
  return verdict == Verdict::match || verdict == Verdict::close;
}

inline Verdict verdict_of(const Comparison& found, const Tolerance& tolerance) {
  return found.is_close ? Verdict::close
                        : (found.passes(tolerance) ? Verdict::match : Verdict::mismatch);
}

namespace detail {

inline constexpr const char* verdict_names[] = {"match", "mismatch", "invalid", "skipped", "close"};

inline bool is_listed(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

inline void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!is_listed(names, name)) {
    names.push_back(name);
  }
}

}  // namespace detail

constexpr const char* name(Verdict verdict) {
  return detail::name_at(detail::verdict_names, verdict);
}

/// A sample of right values, each with the one that the kernel has in its place.
struct ValuePairs {
  struct Point {
    double right = 0;
    double used = 0;
  };

  std::string label;
  std::vector<Point> points = {};
};

struct DiagnosisEvidence {
  /// Of the output, in a few of the channels that differ.
  std::vector<ValuePairs> channels;
  /// Of the weights, less their zero point, where the cause is that the kernel used others.
  std::vector<ValuePairs> weights;
};

struct Diagnosis {
  /// The id of the first hypothesis that fits, or empty where none does.
  std::string cause;
  /// What that hypothesis says to change.
  std::string advice;
  /// The name of every hypothesis that fits. A fault under another rounding is "fault + rounding".
  std::vector<std::string> fits;
  /// The id of each fault that was found, of which `cause` is the first.
  std::vector<std::string> causes = {};
  /// Hypotheses that reproduce the output, where too little differs for that to mean anything.
  std::vector<std::string> unproven = {};
  /// Where nothing fits, the kinds of fault that were searched.
  std::vector<std::string> ruled_out = {};
  DiagnosisEvidence evidence = {};

  bool found() const { return !fits.empty(); }

  void add(const std::string& fault, const std::string& name, const std::string& sentence) {
    if (!found()) {
      cause = fault;
      causes = {fault};
      advice = sentence;
    }
    detail::add_once(fits, name);
  }
};

/// One side's distance from the real-valued result, in output steps.
struct RealError {
  double rms = 0;
  double largest = 0;
  /// Among the differing elements that were measured, how often this side was strictly nearer.
  std::int64_t nearer = 0;
};

struct TruthComparison {
  /// The errors cover this many evenly spaced elements: all of a small tensor.
  std::int64_t measured = 0;
  RealError expected;
  RealError actual;
};

struct CaseReport {
  Verdict verdict = Verdict::skipped;
  /// A few sentences: what differs and what to change, or why nothing was compared.
  std::string message;
  /// One for each output.
  std::vector<Comparison> outputs;
  /// Filled for a mismatch only, as is `truth`.
  Diagnosis diagnosis;
  std::optional<TruthComparison> truth;
  /// A sentence on a corner where the engine itself is undefined, or empty.
  std::string corner;
  /// For the probe, whatever the verdict: a sentence on the device's arithmetic. Where that is a
  /// known one, `diagnosis.fits` names it, and for a match `diagnosis.cause` stays empty.
  std::string arithmetic = {};
  /// The name that computes what was compared: with its release, where that is not the one that
  /// the bare name computes.
  std::string engine = {};
  /// The first release with that arithmetic, or empty for an engine without releases.
  std::string release = {};
  /// For an int16 layer that has no bias and names no accumulator: the one that was compared.
  std::string accumulator = {};

  std::int64_t elements() const {
    std::int64_t total = 0;
    for (const Comparison& output : outputs) {
      total += output.elements;
    }
    return total;
  }

  std::int64_t mismatches() const {
    std::int64_t total = 0;
    for (const Comparison& output : outputs) {
      total += output.mismatches;
    }
    return total;
  }

  double max_abs_diff() const {
    double largest = 0;
    for (const Comparison& output : outputs) {
      largest = detail::larger(largest, output.max_abs_diff);
    }
    return largest;
  }
};

inline CaseReport invalid_report(const Status& status) {
  CaseReport report;
  report.verdict = Verdict::invalid;
  report.message = status.message();
  return report;
}

namespace detail {

/// A cause that rests on fewer differing elements comes with a warning.
inline constexpr std::int64_t few_differences = 8;

inline std::string channel_list(const HeatMap& map) {
  constexpr int shown = 8;
  std::string text;
  int count = 0;
  for (std::int64_t i = 0; i < map.columns; ++i) {
    if (map.counts[static_cast<std::size_t>(i)] > 0 && count++ < shown) {
      text += (text.empty() ? "" : ", ") + std::to_string(i * map.bin);
      text += map.bin > 1 ? " to " + std::to_string((i + 1) * map.bin - 1) : "";
    }
  }
  return (count == 1 && map.bin == 1 ? "channel " : "channels ") + text +
         (count > shown ? ", ..." : "");
}

inline std::string place_text(const Comparison& found) {
  const Place& place = found.place;
  const std::string bytes =
      "bytes " + std::to_string(place.first_byte) + " to " + std::to_string(place.last_byte);
  switch (found.pattern) {
    case Pattern::image:
      return "only in image " + std::to_string(place.low[0]) + " of the batch (" + bytes + ")";
    case Pattern::box:
      return "only in the box from " + list_text(place.low) + " to " + list_text(place.high) +
             " (within " + bytes + ")";
    case Pattern::range:
      return "only in " + bytes + ", from " + list_text(found.first[0].coordinates) + " on";
    case Pattern::periodic:
      return "only at " + std::to_string(place.lanes) + " of every " +
             std::to_string(place.period) + " positions";
    case Pattern::border:
      return "only on the border";
    case Pattern::tail:
      return "only in the last " + channel_list(found.by_channel);
    case Pattern::channels:
      return "only in " + channel_list(found.by_channel);
    case Pattern::everywhere:
      return "all over the tensor";
    default:
      return "in no pattern";
  }
}

}  // namespace detail

/// One sentence.
inline std::string summary_of(const Comparison& found) {
  if (found.mismatches == 0) {
    return "All " + std::to_string(found.elements) + " elements are equal.";
  }
  const std::string size = found.max_abs_diff == detail::highest<double>
                               ? "some of them not finite"
                               : "by up to " + number_text(found.max_abs_diff, 4);
  return std::to_string(found.mismatches) + " of " + std::to_string(found.elements) +
         " elements differ, " + size + ", " + detail::place_text(found) + ".";
}

inline std::string summary_of(const Diagnosis& diagnosis) {
  if (!diagnosis.unproven.empty()) {
    return "Too little differs to name a cause: " + diagnosis.unproven[0] +
           " would give this output, but so might chance. qnpu probe --for writes a layer that "
           "settles it.";
  }
  if (!diagnosis.found()) {
    std::string searched;
    for (const std::string& step : diagnosis.ruled_out) {
      searched += (searched.empty() ? " Also ruled out as the only fault: " : ", ") + step;
    }
    return "No known fault, rounding or engine reproduces this output." + searched +
           (searched.empty() ? "" : ".");
  }
  constexpr std::size_t shown = 6;
  std::string others;
  for (std::size_t i = 1; i < detail::smaller(diagnosis.fits.size(), shown + 1); ++i) {
    others += (i == 1 ? " The same output also fits " : ", ") + diagnosis.fits[i];
  }
  return diagnosis.advice + others + (diagnosis.fits.size() > shown + 1 ? " and others" : "") +
         (others.empty() ? "" : ".");
}

inline std::string summary_of(const CaseReport& report) {
  std::string text;
  for (std::size_t i = 0; i < report.outputs.size(); ++i) {
    if (report.outputs.size() == 1) {
      text = summary_of(report.outputs[i]);
    } else if (report.outputs[i].mismatches > 0) {
      text += (text.empty() ? "Output " : " Output ") + std::to_string(i) + ": " +
              summary_of(report.outputs[i]);
    }
  }
  text = text.empty() ? "All outputs are equal." : text;
  if (report.verdict == Verdict::close) {
    text += " The engine has no one result here, and could give each of them.";
  } else if (report.verdict != Verdict::mismatch && report.mismatches() > 0) {
    text += " That is within the tolerance.";
  }
  if (passes(report.verdict) && !report.accumulator.empty()) {
    text += " That is with an " + report.accumulator + " accumulator.";
  }
  if (!report.arithmetic.empty()) {
    text += " " + report.arithmetic;
  } else if (report.verdict == Verdict::mismatch) {
    text += " " + summary_of(report.diagnosis);
    if (report.diagnosis.found() && report.mismatches() < detail::few_differences) {
      text += " With so few differences, that may be chance.";
    }
  }
  return report.corner.empty() ? text : text + " " + report.corner;
}

/// The histogram and the first differences, a line each.
inline std::vector<std::string> details_of(const Comparison& found) {
  constexpr int reach = Comparison::histogram_reach;
  std::vector<std::string> lines;
  std::string histogram;
  for (int step = -reach; step <= reach; ++step) {
    const int bin = step + reach;
    const std::int64_t count = found.histogram[static_cast<std::size_t>(bin)];
    if (count > 0 && step != 0) {
      const char* beyond = step == -reach ? " or less" : (step == reach ? " or more" : "");
      histogram += (histogram.empty() ? "" : ", ") + std::to_string(count) + " by " +
                   (step > 0 ? "+" : "") + std::to_string(step) + beyond;
    }
  }
  if (!histogram.empty()) {
    lines.push_back("differences: " + histogram);
  }
  for (const Difference& difference : found.first) {
    lines.push_back("at " + list_text(difference.coordinates) + ": expected " +
                    number_text(difference.expected) + ", got " + number_text(difference.actual));
  }
  return lines;
}

/// The same for each output, and both sides' errors against the real-valued result.
inline std::vector<std::string> details_of(const CaseReport& report) {
  std::vector<std::string> lines;
  for (const Comparison& output : report.outputs) {
    const std::vector<std::string> own = details_of(output);
    lines.insert(lines.end(), own.begin(), own.end());
  }
  const auto add_error = [&](const char* side, const RealError& error) {
    lines.push_back(std::string(side) + " against the real result: RMS " +
                    number_text(error.rms, 4) + ", largest " + number_text(error.largest, 4) +
                    " steps; nearer in " + std::to_string(error.nearer) + " differing elements");
  };
  if (report.truth) {
    add_error("engine", report.truth->expected);
    add_error("kernel", report.truth->actual);
  }
  return lines;
}

}  // namespace qnpu
