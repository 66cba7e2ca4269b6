// non_max_suppression: the best boxes of a detector, less those that overlap a better one.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/spec/mover.hpp"

namespace qnpu {
namespace detail {

struct Candidate {
  float score;
  std::int32_t box;
  /// How many of the chosen boxes its score has been lowered for.
  std::int32_t compared;
};

/// A binary heap that moves its entries as libstdc++'s does. Quantized scores are often equal, and
/// those moves then decide which box the engine takes first.
class CandidateHeap {
 public:
  explicit CandidateHeap(Candidate* entries) : entries_(entries) {}

  std::int64_t size() const { return size_; }
  void push(Candidate entry) { raise(size_++, entry); }

  Candidate pop() {
    const Candidate best = entries_[0];
    std::int64_t hole = 0;
    --size_;
    for (std::int64_t child = 1; child < size_; hole = child, child = 2 * hole + 1) {
      child += child + 1 < size_ && !(entries_[child + 1].score < entries_[child].score) ? 1 : 0;
      entries_[hole] = entries_[child];
    }
    raise(hole, entries_[size_]);
    return best;
  }

 private:
  void raise(std::int64_t hole, Candidate entry) {
    for (; hole > 0 && entries_[(hole - 1) / 2].score < entry.score; hole = (hole - 1) / 2) {
      entries_[hole] = entries_[(hole - 1) / 2];
    }
    entries_[hole] = entry;
  }

  Candidate* entries_;
  std::int64_t size_ = 0;
};

/// The intersection over the union of two boxes, each given by two opposite corners.
inline float box_overlap(const float* one, const float* other) {
  float areas[2] = {1, 1};
  float shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const float lows[] = {smaller(one[axis], one[axis + 2]), smaller(other[axis], other[axis + 2])};
    const float highs[] = {larger(one[axis], one[axis + 2]), larger(other[axis], other[axis + 2])};
    areas[0] = times(areas[0], minus(highs[0], lows[0]));
    areas[1] = times(areas[1], minus(highs[1], lows[1]));
    shared =
        times(shared, larger(minus(smaller(highs[0], highs[1]), larger(lows[0], lows[1])), 0.0F));
  }
  return areas[0] <= 0 || areas[1] <= 0 ? 0 : over(shared, minus(plus(areas[0], areas[1]), shared));
}

}  // namespace detail

struct SuppressionParams {
  std::int64_t boxes = 0;
  float overlap_threshold = 0;
  float score_threshold = 0;
  /// `-1 / (2 sigma)`, or 0.
  float softness = 0;

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(boxes) * sizeof(detail::Candidate) + memory_alignment;
  }

  /// The first part does it all.
  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    if (part.index != 0) {
      return;
    }
    const auto* scores = static_cast<const float*>(in[1].data());
    detail::CandidateHeap heap(Carver(scratch).take<detail::Candidate>(boxes));
    for (std::int32_t box = 0; box < boxes; ++box) {
      if (scores[box] > score_threshold) {
        heap.push({scores[box], box, 0});
      }
    }
    auto* chosen = static_cast<std::int32_t*>(out[0].data);
    auto* chosen_scores = static_cast<float*>(out[1].data);
    const std::int64_t most = detail::smaller(heap.size(), out[0].elements());
    std::int32_t found = 0;
    while (found < most && heap.size() > 0) {
      detail::Candidate next = heap.pop();
      const float before = next.score;
      if (!survives(static_cast<const float*>(in[0].data()), chosen, found, next)) {
        continue;
      }
      if (next.score == before) {
        chosen_scores[found] = next.score;
        chosen[found++] = next.box;
      }
      // Even a chosen box goes back, so one without an area is chosen again.
      if (next.score > score_threshold) {
        heap.push(next);
      }
    }
    *static_cast<std::int32_t*>(out[2].data) = found;
    for (std::int64_t i = found; i < out[0].elements(); ++i) {
      chosen[i] = 0;
      chosen_scores[i] = 0;
    }
  }
  static constexpr Exact real = {};

 private:
  bool survives(const float* corners, const std::int32_t* chosen, std::int32_t found,
                detail::Candidate& next) const {
    using namespace detail;
    for (std::int32_t i = found - 1; i >= next.compared && next.score > score_threshold; --i) {
      const float overlap =
          box_overlap(corners + std::int64_t{4} * next.box, corners + std::int64_t{4} * chosen[i]);
      if (overlap >= overlap_threshold) {
        return false;
      }
      if (softness != 0) {
        next.score = times(next.score, opaque(std::exp(times(times(softness, overlap), overlap))));
      }
    }
    next.compared = found;
    return !is_nan(next.score);
  }
};

/// From boxes `[n, 4]` and their scores, to the chosen boxes' indices, their scores and their
/// number. Room that is left holds 0.
struct NonMaxSuppression {
  /// The most boxes to choose.
  std::int64_t count = 0;
  /// A box goes if its intersection over union with a chosen one reaches this.
  float overlap_threshold = 0.5F;
  /// Only higher scores count.
  float score_threshold = 0;
  /// Above 0, a smaller overlap lowers the score by a Gaussian of this variance.
  float sigma = 0;

  static constexpr const char* name() { return "non_max_suppression"; }
  static constexpr PortTypes int32 = {type_set<DType::int32>, "int32"};
  static constexpr Port inputs[] = {{"the boxes", ports::float32, Scales::unread},
                                    {"the scores", ports::float32, Scales::unread}};
  static constexpr Port outputs[] = {{"the indices", int32, Scales::unread},
                                     {"the kept scores", ports::float32, Scales::unread},
                                     {"the number", int32, Scales::unread}};
  static constexpr Signature signature = {inputs, outputs, {"by_heap", ""}};
  template <class List>
  void attributes(List& list) {
    list.required("count", count);
    list.optional("overlap_threshold", overlap_threshold);
    list.optional("score_threshold", score_threshold);
    list.optional("sigma", sigma);
  }
  static constexpr std::int64_t terms(Inputs given) { return 1 + given[1].elements(); }

  Result<std::vector<Shape>> output_shapes(Inputs /*given*/) const {
    QNPU_LET(list, detail::checked_output(name(), {count}));
    return std::vector<Shape>{list, list, Shape{}};
  }

  Result<SuppressionParams> derive(Inputs given, Outputs results, const Engine& engine) const {
    const std::int64_t boxes = given[1].elements();
    QNPU_TRY(check_same_shape(name(), "the boxes", given[0].shape, {boxes, 4}));
    QNPU_LET(shapes, output_shapes(given));
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      QNPU_TRY(check_same_shape(name(), outputs[i].role, results[i].shape, shapes[i]));
    }
    if (!(sigma >= 0) || !detail::fits<std::int32_t>(boxes)) {
      return invalid(name(), "sigma is {} and there are {} boxes, which is out of range", sigma,
                     boxes);
    }
    QNPU_TRY(choose_rule(engine, name(), signature.words, DType::float32).status());
    return SuppressionParams{boxes, overlap_threshold, score_threshold,
                             sigma > 0 ? detail::over(-0.5F, sigma) : 0};
  }
};

}  // namespace qnpu
