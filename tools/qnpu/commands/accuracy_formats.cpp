// `qnpu accuracy --formats WEIGHTS`: each format's bits and error, for each tensor and overall.
#include <algorithm>
#include <cstdlib>
#include <iomanip>

#include "commands/accuracy.hpp"
#include "common.hpp"
#include "qnpu/accuracy/formats.hpp"
#include "qnpu/io/format_archive.hpp"
#include "qnpu/io/weight_file.hpp"

namespace qnpu::tool {
namespace {

/// So many elements stay in the second-level cache while every format is tried on them.
constexpr std::int64_t piece_elements = 1 << 15;

struct Candidate {
  std::string label;
  Format format;
  FormatError overall = {};
};

std::vector<Candidate> candidates_of(const AccuracyArguments& arguments, const Settings& settings) {
  std::vector<Candidate> all;
  for (const std::string& typed : arguments.formats) {
    const std::size_t colon = typed.find(':');
    const Format format =
        format_named(typed.substr(0, colon),
                     colon == std::string::npos ? settings.library : typed.substr(colon + 1));
    if (std::none_of(all.begin(), all.end(),
                     [&](const Candidate& known) { return known.label == typed; })) {
      all.push_back({typed, format});
    }
  }
  for (const Format& listed : all_formats) {
    // Nobody stores weights in these without a scale.
    const bool is_bare = listed.scaling == Scaling::none &&
                         (is_packed(listed.element) || listed.element == DType::float8_e8m0fnu);
    const bool is_unsigned = listed.scaling == Scaling::given && !is_signed(listed.element);
    const Result<Format> format =
        find_format(listed.name, settings.library.empty() && is_unsigned ? "onnxruntime-nbits"
                                                                         : settings.library);
    if (arguments.formats.empty() && format && !is_bare) {
      all.push_back({listed.name, *format});
    }
  }
  if (all.empty()) {
    refuse("the engine ", excerpt(settings.library),
           " makes no format; `qnpu info` lists those that do");
  }
  return all;
}

/// Blocks lie along the last axis. Where that is as short as a convolution's taps, they lie along
/// all axes but the first.
std::int64_t row_length_of(const Shape& shape) {
  return shape.rank() > 2 && shape.last() < 16 ? shape.product(1, shape.rank()) : shape.last();
}

/// Calls `visit` with whole rows as float32, or with parts of a long one.
void for_each_piece(const StreamedTensor& tensor,
                    const std::function<void(const TensorView<const float>&)>& visit) {
  const DType dtype = tensor.info.dtype;
  const std::int64_t length = row_length_of(tensor.info.shape);
  const ByteStream stream = tensor.open();
  const Result<Format> cast = find_format(name(dtype));
  std::vector<float> reals(piece_elements);
  std::vector<double> stored(piece_elements);
  for (std::int64_t done = 0, total = tensor.info.shape.elements(); done < total;) {
    const std::int64_t columns = std::min(length - done % length, piece_elements);
    const Shape shape = {std::clamp<std::int64_t>(piece_elements / length, 1,
                                                  detail::divide_up(total - done, length)),
                         columns};
    const std::int64_t bytes = bytes_of(dtype, shape.elements());
    stream(dtype == DType::float32 ? reinterpret_cast<char*>(reals.data())
                                   : reinterpret_cast<char*>(stored.data()),
           static_cast<std::size_t>(bytes));
    if (cast) {
      require(dequantize(*cast, {{stored.data(), bytes}}, TensorView(reals, shape)));
    } else if (dtype == DType::float64) {
      std::transform(stored.begin(), stored.begin() + shape.elements(), reals.begin(),
                     detail::to_float<double>);
    }
    visit(TensorView(reals, shape));
    done += shape.elements();
  }
}

class FormatStudy {
 public:
  FormatStudy(const AccuracyArguments& arguments, const Settings& settings)
      : settings_(settings), candidates_(candidates_of(arguments, settings)) {}

  /// False for a tensor that is not finite.
  bool add(const StreamedTensor& tensor) {
    std::uint32_t largest = 0;
    for_each_piece(tensor, [&](const TensorView<const float>& piece) {
      for (std::int64_t i = 0, count = piece.elements(); i < count; ++i) {
        largest = std::max(largest, detail::bit_cast<std::uint32_t>(piece.data[i]) & 0x7fffffffU);
      }
    });
    if (largest >= detail::float_infinity) {
      return false;
    }
    const std::int64_t length = row_length_of(tensor.info.shape);
    std::vector<FormatError> errors(candidates_.size());
    std::vector<Status> outcomes(candidates_.size());
    const int parts = settings_.executor != nullptr ? settings_.executor->threads() : 1;
    for_each_piece(tensor, [&](const TensorView<const float>& piece) {
      for_each_part(settings_.executor, parts, [&](Part part) {
        for (auto i = static_cast<std::size_t>(part.index); i < errors.size();
             i += static_cast<std::size_t>(part.count)) {
          const Format& format = candidates_[i].format;
          if (outcomes[i] && (format.takes_short_blocks() || length % format.block == 0)) {
            const Result<FormatError> error =
                format_error(format, piece, detail::bit_cast<float>(largest), {{}, settings_.isa});
            errors[i] += *error;
            outcomes[i] = error.status();
          }
        }
      });
    });
    for (std::size_t i = 0; i < errors.size(); ++i) {
      require(outcomes[i]);
      errors[i].bits += errors[i].elements > 0 && candidates_[i].format.has_tensor_scale() ? 32 : 0;
      candidates_[i].overall += errors[i];
      by_tensor_.push_back(
          record_of(&tensor, candidates_[i], errors[i], tensor.info.shape.elements()));
    }
    elements_ += tensor.info.shape.elements();
    return true;
  }

  AccuracyStudy finish(const std::string& file) const {
    if (elements_ == 0) {
      refuse("it holds no tensor of finite real numbers");
    }
    AccuracyStudy study;
    study.plot = {"Error against size for each number format",
                  joined(Path(file).filename().string(), ": ", elements_, " weights"),
                  {"Bits per weight"},
                  {"RMS error over the weights' RMS", true, true}};
    study.plot.is_scatter = study.plot.is_one_panel = true;
    std::vector<Candidate> sorted = candidates_;
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const Candidate& left, const Candidate& right) {
                       return left.format.bits_per_element() < right.format.bits_per_element();
                     });
    std::vector<Record> overall;
    for (const Candidate& candidate : sorted) {
      const FormatError& error = candidate.overall;
      overall.push_back(record_of(nullptr, candidate, error, elements_));
      // Beside them the others would be crowded into a corner.
      const bool is_outlier = size_of(candidate.format.element) == 2 && sorted.size() > 8;
      if (error.elements > 0 && detail::is_finite(error.rms()) && error.rms() > 0 && !is_outlier) {
        study.plot.add("", {error.bits_per_weight(), error.relative_rms(), candidate.label});
      }
    }
    study.text = tables_by_tensor() + "Overall:\n" +
                 table_of(overall, {{"format", "format"},
                                    {"engine", "engine"},
                                    {"bits_per_weight", "bits per\nweight", Shown::real},
                                    {"relative_error", "relative\nerror", Shown::percent},
                                    {"rms_error", "RMS\nerror", Shown::real},
                                    {"max_error", "max\nerror", Shown::real},
                                    {"covered_share", "weights\ncovered", Shown::percent}}) +
                 "\n\nThe relative error is the RMS error over the weights' RMS. A format covers "
                 "no tensor whose rows\n"
                 "are not a multiple of its block, and has no error where a value overflows it.";
    study.records = by_tensor_;
    study.records.insert(study.records.end(), overall.begin(), overall.end());
    return study;
  }

 private:
  /// Without a tensor it stands for all.
  static Record record_of(const StreamedTensor* tensor, const Candidate& candidate,
                          const FormatError& error, std::int64_t offered) {
    const auto known = [&](double figure) {
      return error.elements > 0 && detail::is_finite(figure) ? std::optional(figure) : std::nullopt;
    };
    const auto rounded = [&](double figure) {
      return known(figure)
                 ? known(std::strtod(joined(std::setprecision(6), figure).c_str(), nullptr))
                 : std::nullopt;
    };
    Record record;
    record.add("tensor", JsonText{tensor != nullptr ? json_string(tensor->name) : "null"},
               tensor != nullptr ? tensor->name : "");
    record.add("format", candidate.label)
        .add("engine", candidate.format.engine)
        .add("elements", error.elements);
    record.add_real("covered_share",
                    static_cast<double>(error.elements) / static_cast<double>(offered));
    record.add_real("bits_per_weight", rounded(error.bits_per_weight()))
        .add_real("relative_error", rounded(error.relative_rms()));
    return record.add_real("rms_error", rounded(error.rms()))
        .add_real("max_error", rounded(error.largest));
  }

  /// A few formats at a time, so that the lines stay short.
  std::string tables_by_tensor() const {
    constexpr std::size_t columns = 6;
    std::string text;
    for (std::size_t first = 0;
         by_tensor_.size() > candidates_.size() && first < candidates_.size(); first += columns) {
      std::vector<Record> some;
      for (std::size_t i = 0; i < by_tensor_.size(); ++i) {
        if (i % candidates_.size() / columns == first / columns) {
          some.push_back(by_tensor_[i]);
        }
      }
      text += "Relative error of each tensor:\n" +
              cross_table_of(some, {{"tensor", "tensor"}}, "format",
                             {"relative_error", "", Shown::percent}, /*breaks_headings=*/false) +
              "\n\n";
    }
    return text;
  }

  const Settings& settings_;
  std::vector<Candidate> candidates_;
  std::vector<Record> by_tensor_;
  std::int64_t elements_ = 0;
};

}  // namespace

AccuracyStudy study_formats(const AccuracyArguments& arguments, const Settings& settings) {
  if (!(arguments.model + arguments.sweep + arguments.dtype + arguments.zero_point +
        arguments.rule + arguments.bits + arguments.spread + arguments.against + arguments.metric)
           .empty() ||
      !arguments.inputs.empty() || !arguments.scales.empty() || arguments.truncated ||
      arguments.input_format.is_given()) {
    refuse("--formats takes only --format, --tensors, --engine, --csv and --svg");
  }
  FormatStudy study(arguments, settings);
  return within(arguments.weights, [&] {
    const WeightFile file = open_weight_file(arguments.weights);
    std::vector<std::string> skipped = file.unreadable;
    std::size_t position = 0;
    bool is_any_chosen = false;
    for (const StreamedTensor& tensor : file.tensors) {
      show_progress(joined("tensor ", ++position, " of ", file.tensors.size()));
      if (tensor.name.find(arguments.tensors) == std::string::npos ||
          tensor.info.shape.elements() == 0) {
        continue;
      }
      is_any_chosen = true;
      if (!is_float(tensor.info.dtype) ||
          !within(excerpt(tensor.name), [&] { return study.add(tensor); })) {
        skipped.push_back(tensor.name);
      }
    }
    if (!is_any_chosen && !arguments.tensors.empty()) {
      refuse("no tensor's name holds ", excerpt(arguments.tensors));
    }
    if (!skipped.empty()) {
      print_warning(joined("left out ", skipped.size(),
                           skipped.size() == 1 ? " tensor" : " tensors",
                           " with other than finite real numbers, such as ", excerpt(skipped[0])));
    }
    return study.finish(arguments.weights);
  });
}

}  // namespace qnpu::tool
