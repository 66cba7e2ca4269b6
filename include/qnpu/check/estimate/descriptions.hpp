// Other descriptions of a call, for any operator: the listed hypotheses beside another fault, the
// scales and zero points of its tensors, and the roles of its operands and axes.
#pragma once

#include <string>
#include <utility>
#include <variant>

#include "qnpu/check/estimate/attributes.hpp"
#include "qnpu/check/estimate/bisect.hpp"
#include "qnpu/check/faults.hpp"

namespace qnpu::detail::estimate {
inline namespace QNPU_BUILD {

class DescriptionCandidates {
 public:
  DescriptionCandidates(const Sums& sums, const Sample& sample, const Observed& observed,
                        const RunOptions& options, const Propose& propose)
      : sums_(sums),
        call_(sums.trial->call),
        sample_(sample),
        observed_(observed),
        options_(options),
        propose_(propose) {}

  void run(const Hypotheses& listed) const {
    // Alone, the roundings have been tried. The stage tries those of a rescale by itself.
    const bool may_round = !sums_.stage->rescales &&
                           sums_.faults.size() + observed_.faults.size() > 0 &&
                           sample_.base().direct <= real(sample_.positions().count());
    for (const Hypothesis& row : listed.roundings) {
      if (Trial trial = *sums_.trial; may_round && row.apply(trial)) {
        add({row.cause, row.name, row.advice, 4}, trial);
      }
    }
    for (const Hypothesis& row : listed.faults) {
      // The other estimators cover these, and more cheaply.
      const Words after_sum = "bias activation wraparound";
      const Words in_products = "weight-layout zero-point pad-value pad-side per-channel";
      const auto is_in = [&](const Words& words) { return words.find(row.cause.c_str()) >= 0; };
      if (Trial trial = *sums_.trial;
          !is_in(after_sum) && !(sums_.products && is_in(in_products)) && row.apply(trial)) {
        const std::size_t slash = row.name.find('/');
        add({row.cause, slash == std::string::npos ? "" : row.name.substr(slash + 1), row.advice,
             2},
            trial);
      }
    }
    AttributeCandidates(sums_, sample_, options_, propose_).run();
    if (sums_.products) {
      return;
    }
    for (std::size_t input = 0; input < smaller<std::size_t>(call_.inputs.size(), 4); ++input) {
      if (!call_.inputs[input].info().quant.empty()) {
        zero_points(input);
        scales(&Case::inputs, input, input_role(call_, input));
      }
    }
    if (!call_.outputs[0].info().quant.empty() && !sums_.stage->rescales) {
      scales(&Case::outputs, 0, "the output");
    }
    operands();
    other_axes();
  }

 private:
  using Side = std::vector<Tensor> Case::*;

  Result<Sums> made(const Fault& fault, const Trial& trial) const {
    return sums_of(trial, sums_.faults + Faults{fault}, options_);
  }

  void add(const Fault& fault, const Trial& trial) const {
    if (const Result<Sums> sums = made(fault, trial)) {
      propose_(*sums);
    }
  }

  Trial with_quant(Side side, std::size_t index, const QuantParams& quant) const {
    Trial trial = *sums_.trial;
    set_quant((trial.call.*side)[index], quant);
    return trial;
  }

  void zero_points(std::size_t input) const {
    const QuantParams& quant = call_.inputs[input].info().quant;
    const Index given = quant.zero_point();
    const auto with = [&](Index used) {
      return made(
          zero_point_fault("input", input_role(call_, input), used, given),
          with_quant(&Case::inputs, input, quant.with_zero_point(static_cast<std::int32_t>(used))));
    };
    List<Index> likely = {0,
                          -given,
                          call_.inputs[0].info().quant.zero_point(),
                          call_.inputs.back().info().quant.zero_point(),
                          call_.outputs[0].info().quant.zero_point(),
                          given - 1,
                          given + 1};
    const Index step = given > 0 ? -8 : 8;
    List<double> multiples;
    if (is_float(sums_.stage->dtype)) {
      // Floats are compared by their bits, so least squares is of no use. Their zero points are
      // few.
      for (Index used = -128; used < 256 && call_.outputs[0].elements() <= 1 << 14; ++used) {
        likely.push_back(used);
      }
    } else if (const Result<Sums> moved = with(given + step)) {
      multiples = sample_.multiples_of(*moved);
    }
    for (const Index used : values_near(given, step, multiples, likely)) {
      if (const Result<Sums> sums = with(used)) {
        propose_(*sums);
      }
    }
  }

  void scales(Side side, std::size_t index, const std::string& role) const {
    const QuantParams& quant = (call_.*side)[index].info().quant;
    const double given = widen(quant.scale());
    if (quant.is_per_channel()) {
      for (int axis = 0; axis < call_.inputs[0].info().shape.rank(); ++axis) {
        add({"per-channel", "axis",
             "The kernel takes the scales of " + role + " along axis " + std::to_string(axis) +
                 ": they follow axis " + std::to_string(quant.axis()) + ".",
             4},
            with_quant(side, index, quant.with_axis(axis)));
      }
      return;
    }
    const auto with = [&](double used, double bits) {
      return made({"scale", side == &Case::inputs ? "input" : "output",
                   "The kernel takes the scale of " + role + " as " + number_text(used, 5) +
                       ", which is " + number_text(used / given, 4) + " times the right one.",
                   bits},
                  with_quant(side, index, {to_float(used), quant.zero_point()}));
    };
    for (const double used :
         {given * 2, given / 2, given * 4, given / 4, widen(call_.inputs[0].info().quant.scale()),
          widen(call_.inputs.back().info().quant.scale()),
          widen(call_.outputs[0].info().quant.scale())}) {
      if (const Result<Sums> sums = with(used, 5); sums && used != given) {
        propose_(*sums);
      }
    }
    solve_scale([&](double factor) {
      return with(given * factor, 8 + choice_bits(observed_.elements.count()));
    });
  }

  /// By bisection on the whole output. Each element's way is the one that it takes under a nudge.
  template <class With>
  void solve_scale(With with) const {
    constexpr Index most_for_whole_runs = 1 << 16;
    const Result<DefinedCase> defined = define_case(call_);
    if (!defined || defined->definition.has_source() ||
        (!defined->definition.has_step() && observed_.elements.count() > most_for_whole_runs)) {
      return;
    }
    const auto code = [](const Sums& sums, Index position, bool is_clamped) {
      const Term term = sums.term(position);
      return is_clamped ? sums.stage->code(term) : sums.stage->steps(term);
    };
    const Result<Sums> less = with(0.8);
    const Result<Sums> more = with(1.25);
    Result<Sums> tried = sums_;
    std::optional<Index> made_for;
    const Index reach = factor_reach / 4;
    const auto found =
        !less || !more
            ? std::nullopt
            : bisect(-reach, reach, observed_.elements.count(), [&](Index guess, Index i) {
                if (made_for != guess) {
                  made_for = guess;
                  tried = with(factor_of(guess));
                }
                if (!tried) {
                  return guess > 0 ? -sure_direction : sure_direction;
                }
                const int direction = direction_to(
                    observed_.elements[i], static_cast<std::int32_t>(code(*tried, i, true)));
                const double slope =
                    direction == 0 ? 0 : code(*more, i, false) - code(*less, i, false);
                return slope > 0 ? direction : (slope < 0 ? -direction : 0);
              });
    if (found && tried) {
      propose_(*tried);
    }
  }

  void operands() const {
    if (call_.inputs.size() != 2) {
      return;
    }
    Trial trial = *sums_.trial;
    std::swap(trial.call.inputs[0], trial.call.inputs[1]);
    add({"attribute", "operands", "The kernel takes its two inputs in the other order.", 3}, trial);
    trial = *sums_.trial;
    if (const auto* sum = std::get_if<Add>(&call_.op)) {
      trial.call.op = Sub{sum->activation};
      add({"attribute", "kind", "The kernel subtracts its second input: it should add it.", 3},
          trial);
    } else if (const auto* difference = std::get_if<Sub>(&call_.op)) {
      trial.call.op = Add{difference->activation};
      add({"attribute", "kind", "The kernel adds its second input: it should subtract it.", 3},
          trial);
    }
    const QuantParams& first = call_.inputs[0].info().quant;
    const QuantParams& second = call_.inputs[1].info().quant;
    for (const bool scales : {false, true}) {
      trial =
          with_quant(&Case::inputs, 0,
                     {(scales ? second : first).scale(), (scales ? first : second).zero_point()});
      set_quant(trial.call.inputs[1],
                {(scales ? first : second).scale(), (scales ? second : first).zero_point()});
      add({scales ? "scale" : "zero-point", "swapped",
           std::string("The kernel gives each input the other's ") +
               (scales ? "scale." : "zero point."),
           4},
          trial);
    }
    // A vector that is spread along another axis.
    const int rank = call_.outputs[0].info().shape.rank();
    for (int axis = 0; axis < rank && call_.inputs[1].elements() > 1; ++axis) {
      TensorInfo info = call_.inputs[1].info();
      info.shape = call_.outputs[0].info().shape;
      for (int i = 0; i < rank; ++i) {
        info.shape[i] = i == axis ? info.shape[i] : 1;
      }
      if (info.shape.elements() <= call_.inputs[1].elements()) {
        trial = *sums_.trial;
        trial.call.inputs[1] = call_.inputs[1].described_as(info);
        add({"attribute", "broadcast",
             "The kernel spreads its second input along axis " + std::to_string(axis) + ".", 5},
            trial);
      }
    }
  }

  /// An operator that works on whole rows, such as softmax, may have taken another axis for them.
  void other_axes() const {
    const Shape& shape = call_.outputs[0].info().shape;
    const Result<DefinedCase> defined = define_case(call_);
    if (!defined || defined->definition.has_step() || defined->definition.has_source() ||
        call_.inputs.size() != 1 || call_.inputs[0].info().shape != shape ||
        is_packed(call_.inputs[0].info().dtype)) {
      return;
    }
    for (int axis = 0; axis + 1 < shape.rank(); ++axis) {
      const std::string number = std::to_string(axis);
      along_rows(shape[axis], shape.product(axis + 1, shape.rank()), "along axis " + number);
      along_rows(shape.product(axis, shape.rank()), 1, "over all axes from " + number + " on");
    }
  }

  void along_rows(Index length, Index inner, const std::string& text) const {
    const auto in_rows = [=](Index position) {
      return (position / inner / length * inner + position % inner) * length +
             position / inner % length;
    };
    Case rows = call_;
    const Index count = call_.inputs[0].elements();
    for (Tensor* tensor : {rows.inputs.data(), rows.outputs.data()}) {
      const Result<Tensor> fresh =
          Tensor::allocate({tensor->info().dtype, {count / length, length}, tensor->info().quant});
      if (!fresh || tensor->info().quant.is_per_channel()) {
        return;
      }
      *tensor = *fresh;
    }
    for (Index i = 0; i < count; ++i) {
      rows.inputs[0].set(in_rows(i), call_.inputs[0].get(i));
    }
    if (const Result<std::vector<Tensor>> outputs = run_case(rows, options_)) {
      Sums own = plain_sums(
          sums_,
          [in_rows, output = (*outputs)[0]](Index i) {
            return code_at(output.info().dtype, output.data(), in_rows(i));
          },
          all_codes(sums_.stage->dtype));
      own.faults.push_back(
          {"attribute", "axis", "The kernel works " + text + ": it should along the last.", 4});
      own.is_beyond_trial = true;
      propose_(own);
    }
  }

  const Sums& sums_;
  const Case& call_;
  const Sample& sample_;
  const Observed& observed_;
  const RunOptions& options_;
  const Propose& propose_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail::estimate
