// Random tensors, and the comparison of every tier with the reference.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "qnpu/ops/plan.hpp"

namespace qnpu::elementwise_test {

class Draw {
 public:
  /// `--gtest_random_seed=N` gives other cases.
  explicit Draw(unsigned seed)
      : random_(seed + 100 * static_cast<unsigned>(GTEST_FLAG_GET(random_seed))) {}

  std::int32_t bits() { return static_cast<std::int32_t>(random_()); }
  int between(int low, int high) {
    return low + static_cast<int>(random_() % static_cast<unsigned>(high - low + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }

  template <class T, std::size_t Count>
  T among(const T (&choices)[Count]) {
    return choices[random_() % Count];
  }

  /// Around 2^low to 2^high. One in three has few digits, which makes ties.
  float scale(int low, int high) {
    const int digits = one_in(3) ? between(0, 2) : 23;
    return std::ldexp(static_cast<float>((1 << digits) + between(0, (1 << digits) - 1)),
                      between(low, high) - digits);
  }

  /// Of every magnitude, with the two ends of the type more often than the others.
  template <class Code>
  Code code() {
    if (one_in(16)) {
      return one_in(2) ? detail::lowest<Code> : detail::highest<Code>;
    }
    return static_cast<Code>(
        sizeof(Code) == 1 ? bits() : static_cast<Code>(bits()) >> between(0, 8 * sizeof(Code) - 4));
  }

  template <class Code>
  std::vector<Code> codes(std::int64_t count) {
    std::vector<Code> drawn(static_cast<std::size_t>(count));
    for (Code& element : drawn) {
      element = code<Code>();
    }
    return drawn;
  }

  /// Wide types mostly have none.
  template <class Code>
  std::int32_t zero_point() {
    return sizeof(Code) > 1 && !one_in(4) ? 0 : code<Code>();
  }

  /// An engine of the table, or TFLite with any scheme or formula.
  Engine engine() {
    if (one_in(2)) {
      return among(all_engines);
    }
    const Engine changed = Engine::tflite().with_rounding(among(all_roundings));
    const Formula formula = among({Formula::floor, Formula::fp64_even_biased, Formula::fp64_away});
    return one_in(6) ? changed.with_last_rounding(Rounding::double_round, formula) : changed;
  }

 private:
  std::mt19937 random_;
};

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

/// Runs `create(options)` on every tier, in random parts and at random alignments, and in place
/// where it may be. `run(plan, input, output, part)` takes pointers. Skips what `create` refuses.
template <class Out, class In, class Create, class Run>
::testing::AssertionResult tiers_agree(Draw& draw, Tally& tally, const Engine& engine,
                                       const std::vector<In>& input, std::int64_t outputs,
                                       Create create, Run run) {
  const auto reference = create(Options{engine, Isa::reference});
  if (!reference.ok()) {
    return ::testing::AssertionSuccess();
  }
  std::vector<Out> expected(static_cast<std::size_t>(outputs));
  EXPECT_TRUE(run(*reference, input.data(), expected.data(), Part{}).ok());
  constexpr bool alike =
      sizeof(In) == sizeof(Out) && std::is_integral_v<In> && std::is_integral_v<Out>;
  for (const Isa isa : vector_tiers()) {
    const auto plan = create(Options{engine, isa});
    EXPECT_TRUE(plan.ok());
    ++tally.compared;
    tally.in_vectors += plan->isa() == isa ? 1 : 0;
    const Tight<In> from(input, draw.between(0, 3));
    const Tight<Out> apart(std::vector<Out>(expected.size(), Out{77}), draw.between(0, 3));
    const bool in_place = alike && input.size() == expected.size() && draw.one_in(3);
    Out* to = in_place ? reinterpret_cast<Out*>(from.data()) : apart.data();
    // Last part first, so that one which writes past its end spoils the next.
    const int parts = draw.one_in(2) ? 1 : draw.between(2, 7);
    for (int index = parts - 1; index >= 0; --index) {
      EXPECT_TRUE(run(*plan, from.data(), to, Part{index, parts}).ok());
    }
    if (auto outcome = same_bits(to, expected); !outcome) {
      return outcome << " on " << name(isa) << " for " << engine.name << " with "
                     << name(engine.product.rounding) << (in_place ? ", in place" : "") << ", from "
                     << name(dtype_of<In>) << " to " << name(dtype_of<Out>);
    }
  }
  return ::testing::AssertionSuccess();
}

/// The same for a plan from one tensor to one of its shape.
template <template <class...> class Plan, class Out, class... Types, class In, class Op>
::testing::AssertionResult unary_tiers_agree(Draw& draw, Tally& tally, const Engine& engine,
                                             const Op& op, const std::vector<In>& input,
                                             const Shape& shape, const QuantParams& from,
                                             const QuantParams& to) {
  const auto create = [&](const Options& options) {
    return Plan<Types...>::create(op, {dtype_of<In>, shape, from}, {dtype_of<Out>, shape, to},
                                  options);
  };
  const auto run = [&](const auto& plan, const In* source, Out* target, Part part) {
    return plan.run({source, shape}, {target, shape}, {}, part);
  };
  return tiers_agree<Out>(draw, tally, engine, input, shape.elements(), create, run);
}

}  // namespace qnpu::elementwise_test
