// The regular ways in which a stage goes wrong. They need few elements, as they have no numbers to
// be solved for.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "qnpu/check/estimate/sums.hpp"

namespace qnpu::detail::estimate {

struct StageChange {
  Fault fault;
  std::function<void(Index, Channel&)> apply;
};

using StageChanges = std::vector<StageChange>;

inline Multiplier scaled_by(Multiplier multiplier, double factor) {
  return quantize_multiplier(multiplier.value() * factor, MultiplierRule::q31);
}

/// It reads the sums' stage, and keeps it alive.
class StagePatterns {
 public:
  explicit StagePatterns(const Sums& sums, bool only_rounds = false) : stage_(sums.stage) {
    if (stage_->rescales) {
      add_roundings();
    }
    if (is_float(stage_->dtype) || only_rounds) {
      return;
    }
    add_factors();
    add_other_channels();
    if (stage_->has_bias) {
      add_biases();
    }
    if (stage_->has_bias && sums.products) {
      add_folded_terms(*sums.products);
    }
    if (stage_->rescales) {
      add_widths();
    }
  }

  StageChanges widths;
  StageChanges scales;
  StageChanges biases;
  StageChanges roundings;

 private:
  /// A change that changes nothing is left out.
  void add(StageChanges& list, StageChange change) const {
    for (Index i = 0; i < stage_->channels.count(); ++i) {
      const ChannelParams& given = stage_->channels[i].params;
      Channel own = stage_->channels[i];
      change.apply(i, own);
      if (own.params.bias != given.bias || own.params.multiplier != given.multiplier ||
          own.params.real_bias != given.real_bias) {
        list.push_back(std::move(change));
        return;
      }
    }
  }

  template <class Apply>
  void add_scale(const char* form, const std::string& text, double bits, Apply apply) {
    add(scales, {{"scale", form,
                  "The kernel " + text + ": check each channel's multiplier and shift.", bits},
                 apply});
  }

  template <class Apply>
  void add_bias(const char* form, const std::string& text, double bits, Apply apply) {
    add(biases,
        {{"bias", form, "The kernel " + text + ": check how the bias is prepared and read.", bits},
         apply});
  }

  void add_factors() {
    for (int shift = -8; shift <= 8; ++shift) {
      add_scale("shift",
                "rescales by " + number_text(std::exp2(shift)) +
                    " times the right factor, so its shift is off by " +
                    std::to_string(std::abs(shift)),
                2 + choice_bits(std::abs(shift)),
                [shift](Index, Channel& own) { own.params.multiplier.shift += shift; });
    }
    add_scale("negated", "rescales by the negative of the right factor", 5,
              [](Index, Channel& own) { own.params.multiplier.mantissa *= -1; });
    const Stage& stage = *stage_;
    for (Index branch = -1; stage.rescales && branch < (stage.has_branches ? 2 : 0); ++branch) {
      const std::string place = branch < 0 ? "" : " " + stage.channels_text({branch});
      const Index offset = stage.input_zero_point - Index{stage.channels[0].output.zero_point};
      for (const bool copies : {false, true}) {
        add_scale("none",
                  copies ? "copies the codes of" + (branch < 0 ? " its input" : place) +
                               " without rescaling them"
                         : "does not rescale" + place,
                  3, [=](Index channel, Channel& own) {
                    if (branch < 0 || channel == branch) {
                      own.params.multiplier = times_one;
                      own.params.bias += copies ? offset : 0;
                    }
                  });
      }
    }
  }

  void add_other_channels() {
    const List<Channel>* given = &stage_->channels;
    const Index count = given->count();
    const auto add_source = [&](const std::string& text, double bits, auto source) {
      const auto other = [=](Index channel) {
        return (*given)[wrapped_index(source(channel), count)].params;
      };
      add_scale("other-channel", "rescales " + text, bits, [=](Index channel, Channel& own) {
        own.params.multiplier = other(channel).multiplier;
      });
      add_scale("other-shift", "shifts " + text + ", with the right mantissa", bits + 2,
                [=](Index channel, Channel& own) {
                  own.params.multiplier.shift = other(channel).multiplier.shift;
                });
      add_scale("other-mantissa", "multiplies " + text + ", with the right shift", bits + 2,
                [=](Index channel, Channel& own) {
                  own.params.multiplier.mantissa = other(channel).multiplier.mantissa;
                });
      add_bias("other-channel", "offsets " + text, bits, [=](Index channel, Channel& own) {
        own.params.bias = other(channel).bias;
        own.params.real_bias = other(channel).real_bias;
      });
    };
    const std::size_t first = scales.size();
    add_source("every channel as it should channel 0", 2, [](Index) { return 0; });
    if (scales.size() > first && !stage_->has_branches) {
      scales[first].fault.cause = "per-channel";
      scales[first].fault.form = "";
    }
    add_source("every channel as it should the last", 4, [](Index) { return -1; });
    add_source("the channels in reverse order", 4, [](Index channel) { return -1 - channel; });
    for (Index step = 1; step < smaller<Index>(count, 65); step *= 2) {
      const std::string size = std::to_string(step);
      const auto each = [&](const char* sign) {
        return std::string("each channel c as it should channel c ").append(sign).append(size);
      };
      add_source(each("+ "), 4, [step](Index channel) { return channel + step; });
      add_source(each("- "), 4, [step](Index channel) { return channel - step; });
      if (step > 1) {
        add_source(each("% "), 5, [step](Index channel) { return channel % step; });
        add_source(each("/ "), 6, [step](Index channel) { return channel / step; });
        add_source("each block of " + size + " channels as it should its first", 5,
                   [step](Index channel) { return channel / step * step; });
        add_source("each block of " + size + " channels in reverse order", 5,
                   [step](Index channel) { return channel ^ (step - 1); });
      }
    }
  }

  void add_biases() {
    const auto add_times = [&](const char* form, const std::string& text, double bits,
                               double factor) {
      add_bias(form, text, bits, [factor](Index, Channel& own) {
        own.params.bias = static_cast<Index>(
            clamped(std::floor(real(own.params.bias) * factor), -0x1p62, 0x1p62));
        own.params.real_bias = to_float(widen(own.params.real_bias) * factor);
      });
    };
    add_times("", "leaves out the bias", 1, 0);
    add_times("negated", "subtracts the bias", 3, -1);
    for (int shift = -8; shift <= 8; ++shift) {
      add_times("scaled", "adds " + number_text(std::exp2(shift)) + " times the bias",
                3 + choice_bits(std::abs(shift)), std::exp2(shift));
    }
    for (const int bits : {8, 16, 24}) {
      const std::string width = std::to_string(bits) + " bits";
      for (const bool wraps : {true, false}) {
        add_bias(
            "narrow",
            wraps ? "keeps the low " + width + " of the bias" : "saturates the bias to " + width, 5,
            [=](Index, Channel& own) { own.params.bias = narrowed(own.params.bias, bits, wraps); });
      }
    }
  }

  /// Kernels fold `-zero point x the sum of a filter` into the bias, so a wrong zero point shows
  /// there.
  void add_folded_terms(const Products& products) {
    // Most filters are never asked about, so each is summed when it first is.
    const auto known = std::make_shared<List<std::optional<Index>>>(stage_->channels.size());
    const auto total =
        std::make_shared<std::function<Index(Index)>>([known, products](Index filter) {
          if (!(*known)[filter]) {
            const Codes weights = products.filter(filter);
            (*known)[filter] = std::accumulate(weights.begin(), weights.end(), Index{0});
          }
          return (*known)[filter].value_or(0);
        });
    const Index given = products.zero_point;
    add_bias(
        "folded-term",
        "leaves out both the bias and the input zero point's term, which is often folded into it",
        4, [=](Index channel, Channel& own) { own.params.bias = given * (*total)(channel); });
    for (Index used = given - 255; used <= given + 255; ++used) {
      add(biases,
          {zero_point_fault("input", "the input", used, given), [=](Index channel, Channel& own) {
             own.params.bias += (given - used) * (*total)(channel);
           }});
    }
  }

  void add_widths() {
    for (int bits = 8; bits <= 32; ++bits) {
      for (const bool wraps : {false, true}) {
        for (int before = 0; before < (stage_->has_bias ? 2 : 1); ++before) {
          widths.push_back({accumulator_fault(bits, wraps, before != 0),
                            [=](Index, Channel& own) { own.narrow(bits, wraps, before != 0); }});
        }
      }
    }
  }

  void add_roundings() {
    const auto add_one = [&](const std::string& scheme, Rounding rounding, Formula formula) {
      const OutputStage& given = stage_->channels[0].output;
      if (rounding != given.rounding || formula != given.formula) {
        roundings.push_back({{"rounding", scheme, "It also rounds by " + scheme + ".", 4},
                             [=](Index, Channel& own) {
                               own.output.rounding = rounding;
                               own.output.formula = formula;
                             }});
      }
    };
    for (const Rounding rounding : all_roundings) {
      add_one(name(rounding), rounding, Formula::scheme);
    }
    add_one("floor", Rounding::truncate, Formula::floor);
  }

  std::shared_ptr<const Stage> stage_;
};

}  // namespace qnpu::detail::estimate
