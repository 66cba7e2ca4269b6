#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "peers/peers.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace bench {
namespace {

#if defined(__x86_64__)
constexpr std::size_t line_bytes = 64;
constexpr int rounds = 4096;
constexpr int chains = 12;  // enough independent sums to hide the instruction's latency

// The empty asm statements keep each product from being hoisted and each sum from being dropped.
__attribute__((target("avx512f,avx512vnni"))) void multiply_add_avx512() {
  __m512i sums[chains] = {};
  __m512i codes = _mm512_set1_epi32(1);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (__m512i& sum : sums) {
      sum = _mm512_dpbusd_epi32(sum, codes, codes);
      asm volatile("" : "+v"(sum));
    }
  }
}

// The form on bytes saturates pair sums, so exact code cannot always use it.
template <bool OnBytes>
__attribute__((target("avx2"))) void multiply_add_avx2() {
  __m256i sums[chains] = {};
  __m256i codes = _mm256_set1_epi32(1);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (__m256i& sum : sums) {
      const __m256i pairs = OnBytes ? _mm256_maddubs_epi16(codes, codes) : codes;
      sum = _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, codes));
      asm volatile("" : "+x"(sum), "+x"(codes));
    }
  }
}

struct Span {
  std::byte* data;
  std::size_t lines;  // cache lines for each step
};

// Reads the inputs and writes the output side by side, a few cache lines at a time.
template <bool BypassCache>
__attribute__((target("avx2"))) void stream(std::array<Span, 2> inputs, Span output,
                                            std::size_t steps) {
  for (std::size_t step = 0; step < steps; ++step) {
    __m256i low = _mm256_setzero_si256();
    __m256i high = low;
    for (Span& input : inputs) {
      for (std::size_t i = 0; i < input.lines; ++i, input.data += line_bytes) {
        const auto* halves = reinterpret_cast<const __m256i*>(input.data);
        low = _mm256_or_si256(low, _mm256_loadu_si256(halves));
        high = _mm256_or_si256(high, _mm256_loadu_si256(halves + 1));
      }
    }
    for (std::size_t i = 0; i < output.lines; ++i, output.data += line_bytes) {
      auto* halves = reinterpret_cast<__m256i*>(output.data);
      if constexpr (BypassCache) {
        _mm256_stream_si256(halves, low);
        _mm256_stream_si256(halves + 1, high);
      } else {
        _mm256_storeu_si256(halves, low);
        _mm256_storeu_si256(halves + 1, high);
      }
    }
  }
  if constexpr (BypassCache) {
    _mm_sfence();
  }
}

// Over the workload's own buffers. What a whole number of steps leaves out is added pro rata.
void add_streams(const Workload& workload, Contenders& contenders) {
  constexpr std::size_t lines_of_smaller_side = 4;
  constexpr std::size_t large_output = 4 << 20;
  const Tensor& output = workload.output;
  const std::size_t steps =
      std::min(workload.input().bytes(), output.bytes()) / line_bytes / lines_of_smaller_side;
  if (steps == 0 || workload.has_weights() || !__builtin_cpu_supports("avx2")) {
    return;
  }
  std::size_t covered = 0;
  std::size_t total = 0;
  const auto span_of = [&](const Tensor& tensor) {
    const Span span{tensor.buffer.get(), tensor.bytes() / line_bytes / steps};
    covered += span.lines * line_bytes * steps;
    total += tensor.bytes();
    return span;
  };
  const Span other = workload.inputs.size() > 1 ? span_of(workload.inputs[1]) : Span{};
  const std::array<Span, 2> sources = {span_of(workload.input()), other};
  const Span target = span_of(output);
  Contender loop{"loads and stores", [=] { stream<false>(sources, target, steps); },
                 Role::copy_limit};
  loop.repeats = static_cast<double>(total) / static_cast<double>(covered);
  contenders.push_back(loop);
  if (output.bytes() >= large_output && workload.misalignment == 0) {
    loop.run = [=] { stream<true>(sources, target, steps); };
    contenders.push_back(loop);
  }
}
#endif

}  // namespace

void add_copy_limits(const Workload& workload, Contenders& contenders) {
  const std::size_t written = workload.output.bytes();
  std::size_t read = 0;
  for (const Tensor& input : workload.inputs) {
    read += input.bytes();
  }
  const std::size_t copied = (read + written) / 2;
  const Buffer source = allocate(std::max(read, copied));
  const Buffer target = allocate(std::max(written, copied));
  contenders.push_back(
      {"memcpy", [=] { std::memcpy(target.get(), source.get(), copied); }, Role::copy_limit});
  if (read != written) {
    // The source holds zeros, so the search reads all of it.
    const auto read_then_write = [=] {
      benchmark::DoNotOptimize(std::memchr(source.get(), 1, read));
      std::memset(target.get(), 1, written);
    };
    contenders.push_back({"memchr and memset", read_then_write, Role::copy_limit});
  }
#if defined(__x86_64__)
  add_streams(workload, contenders);
#endif
}

void add_arithmetic_limit([[maybe_unused]] double multiply_adds,
                          [[maybe_unused]] const Settings& settings,
                          [[maybe_unused]] Contenders& contenders) {
#if defined(__x86_64__)
  const auto add_peak = [&](void (*loop)(), int products_per_step) {
    Contender peak{"multiply-add peak", loop, Role::arithmetic_limit};
    peak.repeats = multiply_adds / (rounds * chains * products_per_step);
    contenders.push_back(peak);
  };
  if (multiply_adds > 0 && (settings.isa == "avx512" || settings.isa == "avx512-vnni")) {
    add_peak(multiply_add_avx512, 64);
  } else if (multiply_adds > 0 && settings.isa == "avx2") {
    add_peak(multiply_add_avx2<false>, 16);
    add_peak(multiply_add_avx2<true>, 32);
  }
#endif
}

}  // namespace bench
