// From a depthwise tile's sums, still in the first-level cache, to output codes.
#pragma once

#include <cstdint>

#include "qnpu/kernels/common/run_gather.hpp"
#include "qnpu/kernels/common/run_slot_stages.hpp"
#include "qnpu/kernels/depthwise/job.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// One block at several places of the output. A block is two batches from pairs or four from quads,
/// and the packs undo the order of its words: one pack for pairs, and both for quads.
struct BlockSums {
  const std::int32_t* sums;
  std::int64_t count;
  /// The block's first slot in the tables.
  std::int64_t slot;
  /// Each goes to `output + targets[i]`.
  std::uint8_t* output;
  const std::ptrdiff_t* targets;
};

template <class Tier, int Batches, StageForm Form, std::int64_t CodeSize>
QNPU_NOINLINE void exact_epilogue(const DepthwiseJob& job, const BlockSums& given) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const BlockSums blocks = given;
  const VectorStage<Tier, Form> stage(job.stages.stage);
  const SlotStages stages = job.stages;
  // A row, or a strided pixel, may be shorter than a block.
  const std::int64_t bytes = detail::smaller(job.period, Batches * lanes) * CodeSize;
  for (std::int64_t index = 0; index < blocks.count; ++index) {
    Int32s<Tier> steps[Batches];
    QNPU_UNROLL
    for (int i = 0; i < Batches; ++i) {
      const Int32s<Tier> sums = load(tag, blocks.sums + (index * Batches + i) * lanes);
      steps[i] = Rescaler<Tier, Form>(stages, blocks.slot + i * lanes).steps(stage, sums);
    }
    std::uint8_t* const target = blocks.output + blocks.targets[index];
    if constexpr (CodeSize == 2) {
      const Int16s<Tier> codes = pack_int16(tag, stage.codes(steps[0]), stage.codes(steps[1]));
      store_within(tag, target, reinterpret<std::uint8_t>(codes), bytes);
    } else if constexpr (Batches == 4) {
      store_within(tag, target, stage.packed_bytes(steps[0], steps[1], steps[2], steps[3]), bytes);
    } else {
      const Bytes<Tier> twice = stage.packed_bytes(steps[0], steps[1], steps[0], steps[1]);
      store_piece<sizeof(twice) / 2, 0>(tag, target, order_packed(tag, twice), bytes);
    }
  }
}

/// `upper_bytes` in the order that a pack leaves, which on a batch of 16 bytes is the same.
template <class Tier>
QNPU_INLINE Int8s<Tier> packed_upper_bytes(Tier tag, Int16s<Tier> first, Int16s<Tier> second) {
  return sizeof(first) == 16 ? upper_bytes(tag, first, second)
                             : pack_int8(tag, first >> 8, second >> 8);
}

/// Bytes from the estimates of estimate.hpp, a batch at a time, for whole blocks or those that the
/// tier can mask. The few that lie too near a tie are then written again, exactly.
template <class Tier, int Batches, bool BySign>
QNPU_NOINLINE void estimated_epilogue(const DepthwiseJob& job, const BlockSums& given) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::int64_t blocks_at_once = 4 / Batches;
  const BlockSums blocks = given;
  const Estimator<Tier, Batches, BySign> estimator(job.stages, blocks.slot);
  std::uint8_t doubted[most_tile_blocks];
  std::int64_t doubts = 0;
  const std::int64_t period = job.period;
  std::int64_t index = 0;
  for (; index + blocks_at_once <= blocks.count; index += blocks_at_once) {
    const auto estimates = estimator.estimate([&](int i) QNPU_INLINE_LAMBDA {
      return load(tag, blocks.sums + (index * Batches + i) * lanes);
    });
    if (estimates.are_in_doubt()) {
      doubted[doubts++] = static_cast<std::uint8_t>(index);
    }
    const Bytes<Tier> codes =
        estimator.codes(packed_upper_bytes(tag, estimates.batches[0], estimates.batches[1]));
    if (Batches == 4 && Traits<Tier>::masks_stores && period < Batches * lanes) {
      store_bytes(tag, blocks.output + blocks.targets[index], codes, period);
    } else if constexpr (Batches == 4) {
      codes.store_unaligned(blocks.output + blocks.targets[index]);
    } else {
      store_halves(tag, blocks.output + blocks.targets[index],
                   blocks.output + blocks.targets[index + 1], order_packed(tag, codes));
    }
  }

  const auto settle = [&](std::int64_t first, std::int64_t count) QNPU_INLINE_LAMBDA {
    exact_epilogue<Tier, Batches, StageForm::general, 1>(
        job, {blocks.sums + first * Batches * lanes, count, blocks.slot, blocks.output,
              blocks.targets + first});
  };
  for (std::int64_t i = 0; i < doubts; ++i) {
    settle(doubted[i], blocks_at_once);
  }
  if (index < blocks.count) {
    settle(index, 1);
  }
}

using BlockEpilogue = void (*)(const DepthwiseJob&, const BlockSums&);

template <class Tier, int Batches>
QNPU_INLINE BlockEpilogue choose_block_epilogue(const DepthwiseJob& job) {
  if constexpr (Batches == 2) {
    if (job.output == DType::int16) {
      return job.stages.stage.form() == StageForm::one_bias
                 ? exact_epilogue<Tier, Batches, StageForm::one_bias, 2>
                 : exact_epilogue<Tier, Batches, StageForm::general, 2>;
    }
  }
  if (!job.uses_estimates) {
    return exact_epilogue<Tier, Batches, StageForm::general, 1>;
  }
  return job.stages.estimates_by_sign() ? estimated_epilogue<Tier, Batches, true>
                                        : estimated_epilogue<Tier, Batches, false>;
}

}  // namespace qnpu::simd
