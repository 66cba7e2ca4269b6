// Studies a requantizer of one's own beside a built-in scheme.
#include <cstdint>
#include <cstdio>
#include <qnpu/check/accuracy.hpp>

int main() {
  const qnpu::Requantization task{0.0123456, qnpu::DType::int8, -5};

  // A datapath with a 12-bit multiplier: 3236 / 2^18, ties up, then the zero point.
  const auto datapath = [](std::int32_t accumulator) {
    return ((std::int64_t{accumulator} * 3236 + (1 << 17)) >> 18) - 5;
  };
  const auto own = qnpu::measure_accuracy(task, datapath);
  const auto versus = qnpu::find_disagreement(task, datapath, qnpu::Rounding::double_round);
  if (!own || !versus) {
    std::puts((own ? versus.status() : own.status()).message().c_str());
    return 1;
  }
  std::printf("%.3f%% misrounded, by up to %.4f steps (%s)\n", 100 * own->misrounded_share,
              own->max_error, name(own->evidence.basis));
  for (const qnpu::Dispute& dispute : versus->smallest) {
    std::printf("%d gives %d, and %d in TFLite\n", dispute.accumulator, dispute.left,
                dispute.right);
  }
  return own->evidence.is_exact() ? 0 : 1;
}
