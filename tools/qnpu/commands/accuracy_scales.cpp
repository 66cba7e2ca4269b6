// `qnpu accuracy` for one scale, and for sweeps of scales and multiplier widths.
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "commands/accuracy.hpp"
#include "common.hpp"
#include "qnpu/io/files.hpp"
#include "qnpu/io/names.hpp"

namespace qnpu::tool {
namespace {

constexpr int scales_in_spread = 200;
constexpr int most_swept_scales = 10000;
/// About a minute's work.
constexpr double most_stairs = 0x1p29;

double real_argument(const char* option, const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0') {
    refuse(option, ": ", excerpt(text), " is not a number");
  }
  return number;
}

int whole_argument(const char* option, const std::string& text, int least, int most) {
  const double number = real_argument(option, text);
  if (!(number >= least && number <= most) || number != std::floor(number)) {
    refuse(option, ": ", excerpt(text), " must be a whole number from ", least, " to ", most);
  }
  return static_cast<int>(number);
}

int bits_argument(const char* option, const std::string& text) {
  return whole_argument(option, text, Arithmetic::least_bits, Arithmetic::most_bits);
}

MultiplierRule rule_argument(const char* option, const std::string& text) {
  const std::optional<MultiplierRule> rule = parse_multiplier_rule(text);
  if (!rule) {
    const auto& names = detail::multiplier_rule_names;
    refuse(option, ": unknown multiplier rule ", excerpt(text), "; the rules are ",
           comma_list({std::begin(names), std::end(names)}));
  }
  return *rule;
}

std::vector<std::string> colon_parts(const char* option, const std::string& text, std::size_t least,
                                     std::size_t most, const char* form) {
  std::vector<std::string> parts;
  std::istringstream stream(text + ':');
  for (std::string part; std::getline(stream, part, ':');) {
    parts.push_back(part);
  }
  if (parts.size() < least || parts.size() > most) {
    refuse(option, ": ", excerpt(text), " must have the form ", form);
  }
  return parts;
}

std::vector<double> scales_asked(const AccuracyArguments& arguments) {
  if (arguments.scales.empty() == arguments.sweep.empty()) {
    refuse("give one of --scale S, --sweep LOW:HIGH and a model");
  }
  std::vector<double> scales;
  for (const std::string& text : arguments.scales) {
    scales.push_back(real_argument("--scale", text));
  }
  if (!arguments.sweep.empty()) {
    const auto parts = colon_parts("--sweep", arguments.sweep, 2, 3, "LOW:HIGH or LOW:HIGH:COUNT");
    const double low = real_argument("--sweep", parts[0]);
    const double high = real_argument("--sweep", parts[1]);
    const int count =
        parts.size() > 2 ? whole_argument("--sweep", parts[2], 2, most_swept_scales) : 25;
    require(check_requantization({low}));
    require(check_requantization({high}));
    for (int i = 0; i < count; ++i) {
      const double along = static_cast<double>(i) / (count - 1);
      scales.push_back(std::pow(low, 1 - along) * std::pow(high, along));
    }
  }
  return scales;
}

/// 0 stands for the rule's own width.
std::vector<int> widths_asked(const AccuracyArguments& arguments) {
  if (arguments.bits.empty()) {
    if (arguments.truncated) {
      refuse("--truncated needs --bits");
    }
    return {0};
  }
  if (!arguments.rule.empty()) {
    refuse("give --rule or --bits, not both");
  }
  const auto parts = colon_parts("--bits", arguments.bits, 1, 2, "N or LOW:HIGH");
  const int first = bits_argument("--bits", parts.front());
  const int last = bits_argument("--bits", parts.back());
  std::vector<int> widths;
  for (int bits = std::min(first, last); bits <= std::max(first, last); ++bits) {
    widths.push_back(bits);
  }
  return widths;
}

std::vector<Arithmetic> schemes_asked(const AccuracyArguments& arguments,
                                      const Settings& settings) {
  Arithmetic shared;
  shared.truncates = arguments.truncated;
  shared.rule = settings.engine ? settings.engine->multiplier : shared.rule;
  shared.rule = arguments.rule.empty() ? shared.rule : rule_argument("--rule", arguments.rule);
  if (settings.engine || settings.rounding) {
    const RescaleRule product = settings.engine_or().product;
    shared.rounding = product.rounding;
    shared.formula = product.formula;
    return {shared};
  }
  std::vector<Arithmetic> schemes;
  for (const Rounding rounding : all_roundings) {
    shared.rounding = rounding;
    schemes.push_back(shared);
  }
  return schemes;
}

std::optional<Arithmetic> rival_asked(const AccuracyArguments& arguments) {
  if (arguments.against.empty()) {
    return std::nullopt;
  }
  if (const std::optional<Engine> engine = parse_engine(arguments.against)) {
    Arithmetic rival{engine->product.rounding, engine->multiplier};
    rival.formula = engine->product.formula;
    return rival;
  }
  const auto parts =
      colon_parts("--against", arguments.against, 1, 2, "SCHEME, SCHEME:RULE or SCHEME:BITS");
  Arithmetic rival{within("--against", [&] { return rounding_named(parts[0]); })};
  if (parts.size() > 1 && parts[1].find_first_of("0123456789") == 0) {
    rival.bits = bits_argument("--against", parts[1]);
  } else if (parts.size() > 1) {
    rival.rule = rule_argument("--against", parts[1]);
  }
  return rival;
}

class ScaleStudy {
 public:
  ScaleStudy(const AccuracyArguments& arguments, const Settings& settings)
      : scales_(scales_asked(arguments)),
        widths_(widths_asked(arguments)),
        schemes_(schemes_asked(arguments, settings)),
        rival_(rival_asked(arguments)),
        spread_(arguments.spread.empty() ? 0 : real_argument("--spread", arguments.spread)),
        metric_(metric_named(arguments.metric, metrics())) {
    if (!arguments.inputs.empty() || arguments.input_format.is_given()) {
      refuse("--input needs a model, and so do the options that describe it");
    }
    if (rival_ && spread_ != 0) {
      refuse("--against lists the accumulators of one scale, so it does not go with --spread");
    }
    task_.dtype = arguments.dtype.empty() ? task_.dtype : unpacked_dtype_named(arguments.dtype);
    if (!arguments.zero_point.empty()) {
      task_.zero_point = whole_argument("--zero-point", arguments.zero_point, -32768, 32767);
    }
    const auto rows = static_cast<double>(scales_.size() * widths_.size() * schemes_.size());
    const double staircases = rows * (spread_ != 0 ? scales_in_spread : 1) * (rival_ ? 3 : 1);
    if (const double most = most_stairs / (is_8_bit(task_.dtype) ? 256 : 65536);
        staircases > most) {
      refuse("that is ", staircases, " staircases, and the limit for ", name(task_.dtype), " is ",
             most, "; ask for fewer scales, widths or schemes");
    }
  }

  AccuracyStudy run() {
    std::vector<Record> records;
    for (const double scale : scales_) {
      task_.scale = scale;
      for (const int bits : widths_) {
        for (Arithmetic& arithmetic : schemes_) {
          arithmetic.bits = bits;
          show_progress(joined("row ", records.size() + 1, " of ",
                               scales_.size() * widths_.size() * schemes_.size()));
          records.push_back(measure(arithmetic));
        }
      }
    }
    return {records, text_of(records), is_sweep() ? sweep_plot(records) : error_plot()};
  }

 private:
  bool is_sweep() const { return scales_.size() > 1 || widths_.size() > 1; }

  /// Where there is a rival, the disagreement with it comes first, and so is the default.
  std::vector<Metric> metrics() const {
    std::vector<Metric> metrics = accuracy_metrics();
    if (rival_) {
      metrics.insert(metrics.begin(), {"disagreements",
                                       {"disagreement_share", "share", Shown::percent},
                                       {"Share that disagrees", true, true}});
    }
    return metrics;
  }

  std::string rival_name() const {
    return joined(rival_->scheme_name(), " (", rival_->multiplier_name(), ")");
  }

  Record measure(const Arithmetic& arithmetic) const {
    Record record;
    record.add("rounding", arithmetic.scheme_name()).add_real("scale", task_.scale);
    record.add_real("spread", spread_).add("dtype", name(task_.dtype));
    record.add("zero_point", task_.zero_point).add("multiplier", arithmetic.multiplier_name());
    record.add("bits", arithmetic.bits != 0 ? arithmetic.bits : mantissa_bits(arithmetic.rule));
    add_accuracy(record, require(spread_ == 0 ? measure_accuracy(task_, arithmetic)
                                              : measure_accuracy_near(task_, arithmetic, spread_,
                                                                      scales_in_spread)));
    if (rival_) {
      add_disagreement(record, require(find_disagreement(task_, arithmetic, *rival_)));
    }
    return record;
  }

  void add_disagreement(Record& record, const Disagreement& found) const {
    std::vector<std::string> objects;
    std::vector<std::string> phrases;
    for (const Dispute& dispute : found.smallest) {
      JsonObject object;
      object.add("accumulator", dispute.accumulator).add("code", dispute.left);
      objects.push_back(object.add("against", dispute.right).text());
      if (phrases.size() < 3) {
        phrases.push_back(
            joined(dispute.accumulator, " gives ", dispute.left, " vs ", dispute.right));
      }
    }
    record.add("against", rival_name()).add("disagreements", found.differing);
    record.add_real("disagreement_share",
                    static_cast<double>(found.differing) / static_cast<double>(found.accumulators));
    record.add("examples", {'[' + comma_list(objects) + ']'}, comma_list(phrases));
  }

  /// What all rows share.
  std::string conditions() const {
    std::string text = scales_.size() > 1 ? "" : joined("scale ", task_.scale, ", ");
    text += joined(name(task_.dtype), ", zero point ", task_.zero_point);
    if (widths_.size() == 1) {
      text += ", " + schemes_[0].multiplier_name() + " multiplier";
    } else if (schemes_[0].truncates) {
      text += ", truncated multipliers";
    }
    if (spread_ != 0) {
      text += joined(", mean of ", scales_in_spread, " scales within ", 100 * spread_, "%");
    }
    return is_sweep() && rival_ ? text + ", against " + rival_name() : text;
  }

  std::string text_of(const std::vector<Record>& records) const {
    std::vector<Column> columns;
    if (scales_.size() > 1) {
      columns.push_back({"scale", "scale", Shown::real});
    }
    if (widths_.size() > 1) {
      columns.push_back({"bits", "bits", Shown::count});
    }
    if (is_sweep() && schemes_.size() > 1) {
      return joined(metric_.axis.label, ": ", conditions(), "\n\n",
                    cross_table_of(records, columns, "rounding", metric_.column));
    }
    columns.push_back({"rounding", "rounding"});
    std::string text = "Errors in output steps: " + conditions() + "\n\n";
    text += table_of(records, with_accuracy_columns(columns));
    if (rival_) {
      columns.insert(columns.end(), {{"disagreements", "disagree", Shown::count},
                                     metrics().front().column,
                                     {"examples", "smallest accumulators"}});
      text += "\n\nAgainst " + rival_name() + "\n\n" + table_of(records, columns);
    }
    return text + near_tie_note();
  }

  static std::vector<Column> with_accuracy_columns(std::vector<Column> columns) {
    columns.push_back({"accumulators", "in range", Shown::count});
    columns.push_back({"misrounded", "misrounded", Shown::count});
    for (const Metric& metric : accuracy_metrics()) {
      columns.push_back(metric.column);
    }
    columns.push_back({"tie_rule", "ties go"});
    return columns;
  }

  /// Whoever types 0.3 should learn why even the best schemes then seem to do badly.
  std::string near_tie_note() const {
    if (is_sweep() || spread_ != 0) {
      return "";
    }
    const Accuracy best = require(measure_accuracy(task_, Rounding::single_round));
    if (best.misrounded_share < 1e-4) {
      return "";
    }
    return joined("\n\nAs a double the scale is ", std::setprecision(17), task_.scale,
                  ", which puts many products a hair from a tie.\n"
                  "For what is typical of scales near it, add --spread 0.01.");
  }

  Plot sweep_plot(const std::vector<Record>& records) const {
    const bool by_scale = scales_.size() > 1;
    Plot plot{metric_.axis.label + (by_scale ? ", by scale" : ", by multiplier width"),
              conditions(),
              {by_scale ? "Scale" : "Bits of the multiplier", by_scale},
              metric_.axis};
    for (const Record& record : records) {
      const bool names_width = by_scale && widths_.size() > 1;
      plot.add(record["rounding"].text + (names_width ? ", " + record["multiplier"].text : ""),
               {*record[by_scale ? "scale" : "bits"].number, *record[metric_.column.key].number});
    }
    return plot;
  }

  /// The errors around 0, where each scheme shows its pattern.
  Plot error_plot() const {
    constexpr std::int64_t most_dots = 240;
    const Interval range = require(accumulators_in_range(task_));
    const auto reach = static_cast<std::int64_t>(std::clamp(3 / task_.scale, 20.0, 0x1p31));
    const Interval shown{std::max(range.begin, -reach), std::min(range.end, reach + 1)};
    const detail::ExactScale scale(task_.scale);
    Plot plot{"Errors of accumulators near 0; beyond 0.5 is misrounded",
              conditions(),
              {"Accumulator"},
              {"Error, in steps"}};
    plot.is_scatter = true;
    for (const Arithmetic& arithmetic : schemes_) {
      const Requantizer requantizer(arithmetic);
      const Requantizer::Bound code_of = require(requantizer.bind(task_));
      detail::for_each_sample(shown, most_dots, [&](std::int64_t accumulator) {
        plot.add(arithmetic.scheme_name(),
                 {static_cast<double>(accumulator),
                  scale.error(code_of(accumulator) - task_.zero_point, accumulator)});
      });
    }
    return plot;
  }

  std::vector<double> scales_;
  std::vector<int> widths_;
  std::vector<Arithmetic> schemes_;
  std::optional<Arithmetic> rival_;
  double spread_;
  Metric metric_;
  Requantization task_;
};

}  // namespace

AccuracyStudy study_scales(const AccuracyArguments& arguments, const Settings& settings) {
  return ScaleStudy(arguments, settings).run();
}

}  // namespace qnpu::tool
