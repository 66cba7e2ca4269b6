// Common faults that have no number to solve for, as changes to a trial. Unlike the estimators,
// they need only a few elements, and can be tried in a layer that has no dump.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/check/hypothesis.hpp"
#include "qnpu/check/trace.hpp"
#include "qnpu/kernels/copy/plan.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// The weights' geometry, where the operator is a convolution or fully connected.
inline std::optional<Filter> filter_in(const Trial& trial) {
  const std::vector<Tensor>& inputs = trial.call.inputs;
  const auto filter = inputs.size() > 1 ? filter_of(trial.call.op, inputs[1].info()) : std::nullopt;
  return filter && filter->ok() ? std::optional(**filter) : std::nullopt;
}

inline bool uses_weights(const Trial& trial) {
  return filter_in(trial).has_value();
}

/// Calls `change(member)` where the operator has that attribute, and returns whether it did.
template <class T, class Change>
bool change_attribute(Trial& trial, const char* key, Change change) {
  T* member = find_attribute<T>(trial.call.op, key);
  if (member != nullptr) {
    change(*member);
  }
  return member != nullptr;
}

/// A hypothesis that only sets a quirk.
template <class Field, class Value>
auto setting(Field Quirks::*field, Value value) {
  return [=](Trial& trial) {
    trial.quirks.*field = value;
    return true;
  };
}

inline void set_quant(Tensor& tensor, const QuantParams& quant) {
  TensorInfo info = tensor.info();
  info.quant = quant;
  tensor = tensor.described_as(info);
}

inline bool move_padding(Trial& trial) {
  return change_attribute<PaddingSpec>(trial, "padding", [](PaddingSpec& padding) {
    if (padding.mode == PaddingMode::same || padding.mode == PaddingMode::same_lower) {
      padding.mode =
          padding.mode == PaddingMode::same ? PaddingMode::same_lower : PaddingMode::same;
    }
    const Padding cells = padding.cells;
    padding.cells = {cells.bottom, cells.right, cells.top, cells.left};
  });
}

inline bool is_max_pool(const Trial& trial) {
  const auto* pool = std::get_if<Pool2d>(&trial.call.op);
  return pool != nullptr && pool->kind == PoolKind::maximum;
}

inline bool pad_with_code_zero(Trial& trial) {
  if (auto* pad = std::get_if<Pad>(&trial.call.op)) {
    pad->fill = 0;
    return true;
  }
  trial.quirks.pad_code = 0;
  const auto* pool = std::get_if<Pool2d>(&trial.call.op);
  return uses_weights(trial) || is_max_pool(trial) || (pool != nullptr && pool->count_include_pad);
}

inline bool toggle_pad_count(Trial& trial) {
  return change_attribute<bool>(trial, "count_include_pad", [](bool& counts) { counts = !counts; });
}

inline bool use_first_channel_scale(Trial& trial) {
  using List = Span<const std::int32_t>;
  const auto keep_first = [](List& list) {
    list = {list.data(), smaller<std::size_t>(list.size(), 1)};
  };
  bool changed = change_attribute<List>(trial, "multiplier", keep_first) &&
                 change_attribute<List>(trial, "shift", keep_first);
  for (std::vector<Tensor>* tensors : {&trial.call.inputs, &trial.call.outputs}) {
    for (Tensor& tensor : *tensors) {
      const QuantParams& quant = tensor.info().quant;
      if (quant.scale_count() > 1) {
        set_quant(tensor, QuantParams::per_channel(quant.axis(), quant.scales(), 1,
                                                   quant.zero_points(), quant.zero_point_count()));
        changed = true;
      }
    }
  }
  return changed;
}

inline bool flip_input_sign_bit(Trial& trial) {
  Tensor& input = trial.call.inputs[0];
  Result<Tensor> flipped = input.clone();
  if (!is_8_bit(input.info().dtype) || !flipped) {
    return false;
  }
  auto* bytes = static_cast<std::uint8_t*>(flipped->data());
  for (std::int64_t i = 0, count = input.elements(); i < count; ++i) {
    bytes[i] ^= 0x80U;
  }
  input = *flipped;
  return true;
}

/// Rearranges the weights. `wrong(filter)` gives strides for [O, H, W, I]; the kernel reads the
/// bytes by them or, with `stored`, the bytes were laid out by them and it reads as described.
template <class Wrong>
bool misread_weights(Trial& trial, bool stored, Wrong wrong) {
  const std::optional<Filter> filter = filter_in(trial);
  if (!filter) {
    return false;
  }
  Tensor& weights = trial.call.inputs[1];
  const Shape shape{filter->outputs, filter->size.height, filter->size.width, filter->inputs};
  const Strides right{filter->output_stride, filter->row_stride, filter->column_stride,
                      filter->input_stride};
  const Strides other = wrong(shape, right);
  bool differs = false;
  std::int64_t first = 0;
  for (int axis = 0; axis < 4; ++axis) {
    differs = differs || (shape[axis] > 1 && other[axis] != right[axis]);
    first -= other[axis] < 0 ? other[axis] * (shape[axis] - 1) : 0;
  }
  Result<Tensor> moved = differs && weights.elements() > 0 ? Tensor::allocate(weights.info())
                                                           : Result<Tensor>(Tensor{});
  if (!moved || !moved->has_data()) {
    return false;
  }
  if (is_packed(weights.info().dtype)) {
    Dims at = Dims::filled(4, 0);
    for (std::int64_t left = weights.elements(); left > 0; --left, next_coordinates(at, shape)) {
      const std::int64_t places[] = {offset_of(at, right), first + offset_of(at, other)};
      moved->set(places[stored ? 1 : 0], weights.get(places[stored ? 0 : 1]));
    }
  } else {
    const auto* from = static_cast<const std::uint8_t*>(weights.data());
    auto* to = static_cast<std::uint8_t*>(moved->data());
    CopyPlan::make(shape, stored ? right : other, stored ? other : right, 1, best_isa())
        .run(stored ? from : from + first, stored ? to + first : to);
  }
  weights = *moved;
  return true;
}

/// The strides of [O, H, W, I] when they lie in the order of `letters`.
inline Strides strides_in_order(const Shape& shape, std::string_view letters) {
  Strides strides = shape;
  std::int64_t step = 1;
  for (std::size_t i = letters.size(); i-- > 0;) {
    const int axis = axis_of(Layout::ohwi, letters[i]);
    strides[axis] = step;
    step *= shape[axis];
  }
  return strides;
}

inline void add_weight_layouts(std::vector<Hypothesis>& table) {
  const auto add = [&](const std::string& form, const std::string& advice, bool stored,
                       auto wrong) {
    table.push_back({"weight-layout", "weight-layout/" + form, advice,
                     [=](Trial& trial) { return misread_weights(trial, stored, wrong); }});
  };
  for (const bool stored : {false, true}) {
    for (const std::string order : {"HWIO", "OIHW", "OHWI", "IOHW"}) {
      const std::string matrix = order.find('O') < order.find('I') ? "OI" : "IO";
      std::string named = order;
      named.append(" (").append(matrix).append(" for a matrix)");
      add(stored ? "stored-" + order : order,
          stored
              ? "The weights reach the kernel as " + named +
                    ": hand them over in the layout that it reads."
              : "The kernel reads the weights as " + named + ": convert them to that layout first.",
          stored,
          [order](const Shape& shape, const Strides&) { return strides_in_order(shape, order); });
    }
    add("hw-swapped",
        "The kernel reads the weights with height and width swapped: exchange those axes.", stored,
        [](const Shape& shape, Strides strides) {
          strides[1] = strides[2];
          strides[2] *= shape[1];
          return strides;
        });
  }
  add("rotated", "The kernel reads the filter turned by 180 degrees: reverse its rows and columns.",
      false, [](const Shape&, const Strides& strides) {
        return Strides{strides[0], -strides[1], -strides[2], strides[3]};
      });
}

/// dequantize has no step to carry the quirk, so its input is described anew: as int32, whose
/// range holds a negated zero point.
inline bool scale_dequantized_zero_points(Trial& trial, std::int32_t factor) {
  Tensor& input = trial.call.inputs[0];
  TensorInfo info = input.info();
  if (!std::holds_alternative<Dequantize>(trial.call.op) || !is_activation_type(info.dtype)) {
    return false;
  }
  ListStore lists;
  info.dtype = DType::int32;
  info.quant = with_scaled_zero_points(info.quant, factor, lists);
  Result<Tensor> widened = Tensor::allocate(info);
  for (std::int64_t i = 0; widened && i < input.elements(); ++i) {
    widened->set(i, input.get(i));
  }
  input = *widened;
  return widened.ok();
}

inline void add_zero_points(std::vector<Hypothesis>& table) {
  const auto add = [&](const std::string& form, const char* advice, auto apply) {
    table.push_back({"zero-point", "zero-point/" + form, advice, apply});
  };
  for (const std::int32_t factor : {0, -1}) {
    const std::string form = factor == 0 ? "input-ignored" : "input-negated";
    const char* advice =
        factor == 0
            ? "The kernel takes the input zero point as 0: subtract it from every input code."
            : "The kernel adds the input zero point: subtract it, or pass it with the other sign.";
    add(form, advice, setting(&Quirks::input_zero_point_factor, factor));
    add(form, advice, [factor](Trial& trial) {
      trial.quirks.input_zero_point_factor = factor;
      trial.quirks.pad_code = trial.call.inputs[0].info().quant.zero_point();
      return uses_weights(trial);
    });
    add(form, advice,
        [factor](Trial& trial) { return scale_dequantized_zero_points(trial, factor); });
  }
  add("output-omitted", "The kernel does not add the output zero point: add it before the clamp.",
      setting(&Quirks::omits_output_zero_point, true));
  add("weights-ignored",
      "The kernel takes the weights' zero point as 0: subtract it from every weight.",
      [](Trial& trial) {
        if (uses_weights(trial)) {
          set_quant(trial.call.inputs[1], trial.call.inputs[1].info().quant.with_zero_point(0));
        }
        return uses_weights(trial);
      });
}

inline void add_overflows(std::vector<Hypothesis>& table) {
  for (const Overflow overflow :
       {Overflow::wraps, Overflow::wraps_after_activation, Overflow::wraps_at_type_limits}) {
    table.push_back({"wraparound", "wraparound",
                     "The kernel keeps the low bits of a result that is out of range: saturate "
                     "before narrowing.",
                     setting(&Quirks::overflow, overflow)});
  }
  table.push_back({"wraparound", "wraparound/int32",
                   "The accumulator or its left shift wraps in 32 bits, as it does in the engine's "
                   "own code: widen it, or choose a larger output scale.",
                   setting(&Quirks::overflow, Overflow::wraps_int32)});
  for (const Pairing pairing : {Pairing::channels, Pairing::flattened}) {
    table.push_back({"pair-saturation", "pair-saturation",
                     "The kernel adds pairs of products in saturating int16: widen before adding, "
                     "or keep the weights within 7 bits.",
                     [pairing](Trial& trial) {
                       trial.quirks.pairing = pairing;
                       return uses_weights(trial);
                     }});
  }
}

inline std::vector<Hypothesis> known_faults() {
  std::vector<Hypothesis> table = {
      {"signedness", "signedness/input",
       "The kernel gets its input in the other signedness, off by 128: flip the top bit or move "
       "the zero point.",
       flip_input_sign_bit},
      {"pad-value", "pad-value",
       "The kernel pads with the code 0: pad with the input's zero point.",
       [](Trial& trial) { return !is_max_pool(trial) && pad_with_code_zero(trial); }},
      {"pad-value", "pad-value",
       "The kernel pads with the code 0: leave the padding out of a maximum.",
       [](Trial& trial) { return is_max_pool(trial) && pad_with_code_zero(trial); }},
      {"pad-side", "pad-side",
       "The kernel puts the odd cell of padding on the other side: with SAME it goes after the "
       "image, with SAME_LOWER before.",
       move_padding},
      {"pad-count", "pad-count",
       "The average counts the padding differently: divide by the cells inside the image, unless "
       "count_include_pad is set.",
       toggle_pad_count},
      {"pad-count", "pad-count/code-zero",
       "The average divides by the whole window and takes the padding as the code 0: divide by the "
       "cells inside the image.",
       [](Trial& trial) {
         trial.quirks.pad_code = 0;
         return !is_max_pool(trial) && toggle_pad_count(trial);
       }},
      {"bias", "bias",
       "The kernel leaves out the bias: add it to the accumulator before the rescale.",
       [](Trial& trial) {
         std::vector<Tensor>& inputs = trial.call.inputs;
         if (!uses_weights(trial) || inputs.size() < 3) {
           return false;
         }
         // Zeros keep the bias's type, which selects the rescale.
         Tensor zeros = *inputs[2].clone();
         for (std::int64_t i = 0; i < zeros.elements(); ++i) {
           zeros.set(i, 0);
         }
         inputs[2] = zeros;
         return true;
       }},
      {"bias", "bias/unscaled",
       "The kernel adds the bias's codes as they are, although the bias has a scale of its own: "
       "rescale it to the input's scale times the weights'.",
       [](Trial& trial) {
         std::vector<Tensor>& inputs = trial.call.inputs;
         if (!uses_weights(trial) || inputs.size() < 3 || inputs[2].info().quant.empty()) {
           return false;
         }
         set_quant(inputs[2], {});
         return true;
       }},
      {"per-channel", "per-channel",
       "The kernel uses channel 0's scale for every channel: give each channel its own multiplier "
       "and shift.",
       use_first_channel_scale},
      {"activation", "activation",
       "The kernel leaves out the fused activation: clamp to its bounds, not just to the type's "
       "range.",
       [](Trial& trial) {
         return change_attribute<FusedActivation>(
             trial, "activation", [](FusedActivation& fused) { fused = Activation::none; });
       }},
  };
  add_zero_points(table);
  add_overflows(table);
  add_weight_layouts(table);
  return table;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
