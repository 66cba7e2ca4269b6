// Each rounding scheme's speed beside its accuracy, and the time of the accuracy study itself.
#include <benchmark/benchmark.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "qnpu/accuracy/accuracy.hpp"
#include "qnpu/model/text.hpp"
#include "qnpu/quant.hpp"

namespace {

/// Input and output together fit a first-level cache, so that the arithmetic is what is timed.
constexpr std::size_t elements = 4096;

/// Takes accumulators from the whole range in which the true result fits int8.
void time_requantize(benchmark::State& state, qnpu::Rounding rounding, double nominal,
                     qnpu::Isa isa) {
  // A short decimal such as 0.3 has far more products near a tie than a real layer's scale.
  const double scale = qnpu::scales_near(nominal, 0.01, 1)[0];
  const qnpu::Interval range = qnpu::accumulators_in_range({scale}).value();
  std::mt19937 dice(1);
  std::uniform_int_distribution<std::int64_t> draw(range.begin, range.end - 1);
  std::vector<std::int32_t> input(elements);
  for (std::int32_t& accumulator : input) {
    accumulator = static_cast<std::int32_t>(draw(dice));
  }
  std::vector<std::int8_t> output(elements);
  const qnpu::Multiplier multiplier = qnpu::Arithmetic{rounding}.multiplier(scale);
  for ([[maybe_unused]] auto pass : state) {
    if (!qnpu::requantize(input.data(), output.data(), elements, multiplier, {rounding},
                          {qnpu::Engine::tflite(), isa})) {
      state.SkipWithError("requantize refused its arguments");
      return;
    }
    benchmark::DoNotOptimize(output.data());
    benchmark::ClobberMemory();
  }
  const qnpu::Accuracy accuracy = qnpu::measure_accuracy_near({nominal}, {rounding}).value();
  state.counters["misrounded%"] = 100 * accuracy.misrounded_share;
  state.counters["max_error"] = accuracy.max_error;
  state.counters["elements"] = {elements, benchmark::Counter::kIsIterationInvariantRate};
}

/// At this scale all 2^32 accumulators are in range, and they reach nearly every code.
void time_study(benchmark::State& state, qnpu::Rounding rounding) {
  for ([[maybe_unused]] auto pass : state) {
    benchmark::DoNotOptimize(qnpu::measure_accuracy({5.9e-8}, rounding)->misrounded);
  }
}

}  // namespace

int main(int argc, char** argv) {
  for (const qnpu::Isa isa : {qnpu::Isa::best, qnpu::Isa::reference}) {
    for (const double scale : {0.3, 0.003, 0.00003}) {
      for (const qnpu::Rounding rounding : qnpu::all_roundings) {
        const std::string label = std::string(isa == qnpu::Isa::best ? "vector/" : "reference/") +
                                  qnpu::number_text(scale) + "/" + name(rounding);
        benchmark::RegisterBenchmark(label.c_str(), time_requantize, rounding, scale, isa)
            ->MinTime(0.1);
      }
    }
  }
  for (const qnpu::Rounding rounding : qnpu::all_roundings) {
    const std::string label = std::string("study/") + name(rounding);
    benchmark::RegisterBenchmark(label.c_str(), time_study, rounding)->MinTime(0.1);
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
