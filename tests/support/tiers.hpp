// The comparison of every vector tier with the reference.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "qnpu/ops/plan.hpp"
#include "support/dice.hpp"

namespace qnpu::test {

/// A copy that ends where its allocation does, so that AddressSanitizer sees any access past it,
/// and that starts `skew` elements off the allocator's alignment.
template <class T>
class Tight {
 public:
  Tight(const std::vector<T>& values, int skew)
      : storage_(std::make_unique<T[]>(values.size() + static_cast<std::size_t>(skew))),
        first_(storage_.get() + skew) {
    std::copy(values.begin(), values.end(), first_);
  }
  T* data() const { return first_; }

 private:
  std::unique_ptr<T[]> storage_;
  T* first_;
};

inline std::vector<Isa> vector_tiers() {
  std::vector<Isa> tiers;
  for (const Isa isa : all_isas) {
    if (isa != Isa::reference && is_available(isa)) {
      tiers.push_back(isa);
    }
  }
  return tiers;
}

template <class T>
::testing::AssertionResult same_bits(const T* actual, const std::vector<T>& expected) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::memcmp(actual + i, &expected[i], sizeof(T)) != 0) {  // NOLINT(bugprone-suspicious-*)
      return ::testing::AssertionFailure() << "element " << i << " of " << expected.size() << " is "
                                           << +actual[i] << ", and should be " << +expected[i];
    }
  }
  return ::testing::AssertionSuccess();
}

/// How many plans a test compared, and how many of them had a vector kernel.
struct Tally {
  int compared = 0;
  int in_vectors = 0;

  void expect_in_vectors(double least_share) const {
    EXPECT_GE(in_vectors, least_share * compared);
    EXPECT_EQ(compared > 0, !vector_tiers().empty());
  }
};

/// Runs the plan from `create(isa)` on every tier, in random parts and at random alignments, and at
/// times in place where `may_run_in_place`. `run(plan, input, output, scratch, part)` takes
/// pointers.
template <class Out, class In, class Create, class Run>
::testing::AssertionResult tiers_agree(Dice& cases, Tally& tally, const std::vector<In>& input,
                                       std::int64_t outputs, Create create, Run run,
                                       bool may_run_in_place = false) {
  // One draw, so that later cases do not depend on how many tiers the processor has.
  Dice dice(cases());
  std::vector<Out> expected(static_cast<std::size_t>(outputs));
  std::vector<Isa> tiers = vector_tiers();
  tiers.insert(tiers.begin(), Isa::reference);
  for (const Isa isa : tiers) {
    const auto plan = create(isa);
    if (!plan.ok()) {
      return ::testing::AssertionFailure() << name(isa) << ": " << plan.status().message();
    }
    const bool defines = isa == Isa::reference;
    const Tight<In> from(input, dice.between(0, 3));
    const Tight<Out> apart(std::vector<Out>(expected.size(), Out{77}), dice.between(0, 3));
    const bool in_place = may_run_in_place && !defines && dice.one_in(3);
    Out* to = in_place ? reinterpret_cast<Out*>(from.data()) : apart.data();
    // Last part first, so that one which writes past its end spoils the next.
    const int parts = defines || dice.one_in(2) ? 1 : dice.between(2, 7);
    for (int index = parts - 1; index >= 0; --index) {
      std::vector<std::uint8_t> scratch(plan->scratch_bytes(), 0xa5);
      EXPECT_TRUE(
          run(*plan, from.data(), to, Buffer{scratch.data(), scratch.size()}, Part{index, parts})
              .ok());
    }
    if (defines) {
      std::copy_n(to, outputs, expected.begin());
      continue;
    }
    ++tally.compared;
    tally.in_vectors += plan->isa() == isa ? 1 : 0;
    if (auto outcome = same_bits(to, expected); !outcome) {
      return outcome << " on " << name(isa) << " in " << parts << " parts"
                     << (in_place ? ", in place" : "") << ", from " << name(dtype_of<In>) << " to "
                     << name(dtype_of<Out>);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace qnpu::test
