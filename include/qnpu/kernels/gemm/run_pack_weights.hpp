// Weights from any layout into panels.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/run_split.hpp"
#include "qnpu/kernels/gemm/run_weight_buffers.hpp"
#include "qnpu/kernels/gemm/run_winograd_transforms.hpp"

namespace qnpu::simd {

template <class Tier>
GemmTier gemm_tier() {
  GemmTier tier;
  tier.lanes = lanes_of<std::int32_t, Tier>;
  tier.tile_pixels = gemm::usual_tile_pixels<Tier>;
  tier.narrow_operands = gemm::narrow_operands<Tier>;
  tier.dot_depth = Traits<Tier>::dot_depth;
  tier.least_winograd_side = Traits<Tier>::least_winograd_side;
  tier.signed_inputs = gemm::has_signed_inputs<Tier>;
  return tier;
}

namespace gemm {

template <class Tier, class Stored, int Depth>
void pack_runs(Bundle& bundle, const Filter& filter, const GemmPass& pass) {
  const std::int64_t tap_stride = pass.columns.tap_step * filter.column_stride;
  const bool is_dense = tap_stride == filter.inputs * filter.input_stride;
  const std::int64_t taps_at_once = is_dense ? pass.taps_per_run : 1;
  WeightBuffers<Stored, buffer_weights> buffers;
  std::uint8_t* target = bundle.target;
  std::int64_t held = 0;
  const auto flush = [&] {
    for (Stored* buffer : buffers.of) {
      std::memset(buffer + held, 0, Depth * sizeof(Stored));
    }
    write_steps<Tier, Depth>(buffers, held, target, bundle.step_pitch);
    target += detail::divide_up(held, Depth) * bundle.step_pitch;
    held = 0;
  };
  const auto append = [&](std::int64_t first, std::int64_t count) {
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t taken = detail::smaller(count - done, buffer_weights - held);
      for (int i = 0; i < bundle_channels; ++i) {
        read_weights<Tier>(bundle.channels[i], first + done * filter.input_stride,
                           filter.input_stride, taken, buffers.of[i] + held);
      }
      done += taken;
      held += taken;
      if (held == buffer_weights) {
        flush();
      }
    }
  };
  for (std::int64_t row = 0; row < pass.rows.taps; ++row) {
    const std::int64_t first =
        filter.offset(0, pass.rows.filter_tap(row), pass.columns.tap_first, 0);
    for (std::int64_t run = 0; run < pass.columns.taps; run += pass.taps_per_run) {
      for (std::int64_t tap = run; tap < run + pass.taps_per_run; tap += taps_at_once) {
        append(first + tap * tap_stride, taps_at_once * filter.inputs);
      }
      flush();
    }
  }
}

template <class Tier, int Side>
void pack_subfilter(Bundle& bundle, const Filter& filter, const GemmPass& pass,
                    std::int64_t subfilter) {
  const std::int64_t across = pass.columns.subfilters();
  const std::int64_t first_step = subfilter * detail::divide_up(filter.inputs, 2);
  constexpr std::int64_t lanes = lanes_of<std::int16_t, Tier>;
  constexpr std::int64_t length = 32;
  constexpr int points = Side + 2;
  std::int64_t rows[3];
  std::int64_t columns[3];
  for (int tap = 0; tap < 3; ++tap) {
    rows[tap] = pass.rows.subfilter_tap(subfilter / across, tap);
    columns[tap] = pass.columns.subfilter_tap(subfilter % across, tap);
  }
  // [column][row]
  WeightBuffers<std::int16_t, length> buffers[points][points];
  for (std::int64_t first = 0; first < filter.inputs; first += length) {
    const std::int64_t count = detail::smaller(length, filter.inputs - first);
    const auto transform = [&](auto buffer_at) QNPU_INLINE_LAMBDA {
      for (std::int64_t i = 0; i < count; i += lanes) {
        Int16s<Tier> taps[points] = {load(Tier{}, buffer_at(0) + i), load(Tier{}, buffer_at(1) + i),
                                     load(Tier{}, buffer_at(2) + i)};
        WinogradTransforms<Tier, Side>::weights(taps);
        for_each_register<points>(
            [&](int j) QNPU_INLINE_LAMBDA { taps[j].store_unaligned(buffer_at(j) + i); });
      }
    };
    for (int i = 0; i < bundle_channels; ++i) {
      for (int tap = 0; tap < 9; ++tap) {
        const std::int64_t row = rows[tap / 3];
        const std::int64_t column = columns[tap % 3];
        std::int16_t* const buffer = buffers[tap % 3][tap / 3].of[i];
        if (row < pass.rows.taps && column < pass.columns.taps) {
          read_weights<Tier>(
              bundle.channels[i],
              filter.offset(0, pass.rows.filter_tap(row), pass.columns.filter_tap(column), first),
              filter.input_stride, count, buffer);
        } else {
          std::memset(buffer, 0, length * sizeof(*buffer));
        }
      }
      for (int row = 0; row < 3; ++row) {
        transform([&](int column) { return buffers[column][row].of[i]; });
      }
      for (int column = 0; column < points; ++column) {
        transform([&](int row) { return buffers[column][row].of[i]; });
      }
    }
    for (std::int64_t point = 0; point < pass.runs; ++point) {
      const std::int64_t step = point * pass.steps_per_run + first_step + first / 2;
      write_steps<Tier, 2>(buffers[point / points][point % points], count,
                           bundle.target + step * bundle.step_pitch, bundle.step_pitch);
    }
  }
}

template <class Tier, int Side>
void pack_points(Bundle& bundle, const Filter& filter, const GemmPass& pass) {
  for (std::int64_t i = 0; i < pass.rows.subfilters() * pass.columns.subfilters(); ++i) {
    pack_subfilter<Tier, Side>(bundle, filter, pass, i);
  }
}

template <class Tier>
void pack_ones(const GemmLayer& layer, const GemmPass& pass) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const std::int64_t run_length = pass.taps_per_run * layer.params.geometry.filter.inputs;
  const std::int64_t depth = layer.step().input_bytes / packed_size(layer.operands);
  const std::int64_t pitch = lanes * layer.step().weight_bytes;
  for (std::int64_t step = 0; step < pass.steps(); ++step) {
    const std::int64_t left = run_length - step % pass.steps_per_run * depth;
    for (std::int64_t i = 0; i < pitch; ++i) {
      // Any signs follow the batch.
      pass.ones[step * pitch + i] = i < lanes * depth && i % depth < left ? 1 : 0;
    }
  }
}

/// Fills in what a slot's sums start from, and returns the largest magnitude that they can reach.
template <class Tier>
std::int64_t pack_start(const GemmLayer& layer, const GemmPass& pass, std::int64_t slot,
                        const ChannelWeights& weights, std::int64_t bias) {
  const std::int64_t zero_point = layer.params.input_zero_point;
  const std::int64_t largest_input = detail::larger(highest_code(layer.input_dtype) - zero_point,
                                                    zero_point - lowest_code(layer.input_dtype));
  const std::int64_t correction = -layer.packed_zero_point * weights.sum;
  pass.corrections[slot] = correction;
  pass.starts[slot] = static_cast<std::int32_t>(detail::saturating_add(correction, bias));
  return detail::saturating_add(largest_input * weights.sum_of_magnitudes + 1,
                                detail::larger(bias, ~bias));
}

using PackBundle = void (*)(Bundle&, const Filter&, const GemmPass&);

template <class Tier>
PackBundle packer_for(const GemmLayer& layer) {
  if constexpr (constexpr int least = Traits<Tier>::least_winograd_side; least != 0) {
    if (layer.winograd_side != 0) {
      return layer.winograd_side == least ? pack_points<Tier, least> : pack_points<Tier, 4>;
    }
  }
  constexpr int narrow_depth = step_of<Tier, narrow_operands<Tier>>.weight_bytes;
  return layer.operands == Operands::int16 ? pack_runs<Tier, std::int16_t, 2>
                                           : pack_runs<Tier, std::int8_t, narrow_depth>;
}

}  // namespace gemm

template <class Tier>
std::int64_t pack_gemm_pass(const GemmLayer& layer, const GemmPass& pass, const void* weights) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::int64_t panel_slots = 2 * lanes;
  const ConvGeometry& geometry = layer.params.geometry;
  const std::int64_t outputs = geometry.outputs_per_group();
  const std::int64_t step_bytes = layer.step().weight_bytes;
  const bool splits = layer.operands == Operands::split_weights;
  const std::uint8_t flip = layer.params.weight_dtype == DType::uint8 ? 128 : 0;
  const gemm::PackBundle pack_bundle = gemm::packer_for<Tier>(layer);
  std::int64_t bound = 0;
  for (std::int64_t group = 0; group < geometry.groups; ++group) {
    for (std::int64_t first = 0; first < layer.slots_per_group; first += gemm::bundle_channels) {
      const std::int64_t slot = group * layer.slots_per_group + first;
      const std::int64_t within = first % panel_slots;
      gemm::Bundle bundle;
      bundle.target = pass.weights + (slot - within) * pass.steps() * step_bytes +
                      within * (splits ? gemm_step_bytes : step_bytes);
      bundle.step_pitch =
          detail::smaller(panel_slots, layer.slots_per_group - (first - within)) * step_bytes;
      std::int64_t biases[gemm::bundle_channels] = {};
      for (int i = 0; i < gemm::bundle_channels && first + i < outputs; ++i) {
        const std::int64_t index = group * outputs + first + i;
        const ChannelParams& channel = layer.channels[index];
        bundle.channels[i] = {
            static_cast<const std::uint8_t*>(weights) + index * geometry.filter.output_stride, flip,
            static_cast<std::int16_t>(channel.weight_zero_point - flip)};
        biases[i] = channel.bias;
      }
      pack_bundle(bundle, geometry.filter, pass);
      for (int i = 0; i < gemm::bundle_channels; ++i) {
        bound = detail::larger(
            bound, gemm::pack_start<Tier>(layer, pass, slot + i, bundle.channels[i], biases[i]));
      }
      if constexpr (gemm::pairs_bytes<Tier>) {
        // While the batch that this bundle ends is still cached.
        const std::int64_t before = first % lanes;
        if (splits && before + gemm::bundle_channels == lanes) {
          gemm::split_weights<Tier>(pass, slot - before, bundle.target - before * gemm_step_bytes,
                                    bundle.step_pitch);
        }
      }
    }
  }
  if (layer.window_factors != nullptr) {
    gemm::pack_ones<Tier>(layer, pass);
  }
  return bound;
}

}  // namespace qnpu::simd
