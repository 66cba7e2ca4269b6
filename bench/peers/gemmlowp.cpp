// gemmlowp's matrix product, and TFLite's elementwise arithmetic as loops around its two AVX2
// fixed-point primitives.
#include <gemmlowp/fixedpoint/fixedpoint.h>
#include <gemmlowp/public/gemmlowp.h>
#include <immintrin.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <tuple>

#include "peers/peers.hpp"

namespace bench {
namespace {

constexpr std::size_t lanes = 8;

// A real factor below 1.
class Factor {
 public:
  explicit Factor(double real) {
    int exponent = 0;
    mantissa_ =
        static_cast<std::int32_t>(std::llround(std::ldexp(std::frexp(real, &exponent), 31)));
    right_shift_ = -exponent;
  }

  std::int32_t mantissa() const { return mantissa_; }
  int exponent() const { return -right_shift_; }

  __m256i operator()(__m256i values) const {
    const __m256i high =
        gemmlowp::SaturatingRoundingDoublingHighMul(values, _mm256_set1_epi32(mantissa_));
    return gemmlowp::RoundingDivideByPOT(high, right_shift_);
  }

 private:
  std::int32_t mantissa_;
  int right_shift_;
};

// Reads int8 codes less their zero point.
struct Codes {
  explicit Codes(const Tensor& tensor)
      : data(tensor.data<std::int8_t>()), zero_point(tensor.zero_point) {}

  __m256i operator[](std::size_t index) const {
    const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(data + index));
    return _mm256_sub_epi32(_mm256_cvtepi8_epi32(bytes), _mm256_set1_epi32(zero_point));
  }

  const std::int8_t* data;
  std::int32_t zero_point;
};

template <class Compute>
Call loop(const Tensor& output, Compute compute) {
  return [compute, codes = output.data<std::int8_t>(), count = output.count(),
          zero_point = static_cast<std::int16_t>(output.zero_point)] {
    const Compute local = compute;  // byte stores could alias the captured copy
    const __m256i offset = _mm256_set1_epi16(zero_point);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    for (std::size_t i = 0; i < count; i += 4 * lanes) {
      const __m256i low = _mm256_packs_epi32(local(i), local(i + lanes));
      const __m256i high = _mm256_packs_epi32(local(i + 2 * lanes), local(i + 3 * lanes));
      const __m256i bytes =
          _mm256_packs_epi16(_mm256_adds_epi16(low, offset), _mm256_adds_epi16(high, offset));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(codes + i),
                          _mm256_permutevar8x32_epi32(bytes, order));
    }
  };
}

Call requantize(const Tensor& input, const Tensor& output) {
  const Factor factor(static_cast<double>(input.scale()) / output.scale());
  if (input.type == Type::int8) {
    return loop(output, [factor, codes = Codes(input)](std::size_t i) { return factor(codes[i]); });
  }
  return loop(output, [factor, sums = input.data<std::int32_t>()](std::size_t i) {
    return factor(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(sums + i)));
  });
}

Call add(const Tensor& left, const Tensor& right, const Tensor& output) {
  constexpr int headroom = 20;
  const double common = 2.0 * std::max(left.scale(), right.scale());
  const Factor left_factor(left.scale() / common);
  const Factor right_factor(right.scale() / common);
  const Factor sum_factor(common / ((1 << headroom) * static_cast<double>(output.scale())));
  return loop(output, [=, lefts = Codes(left), rights = Codes(right)](std::size_t i) {
    return sum_factor(_mm256_add_epi32(left_factor(_mm256_slli_epi32(lefts[i], headroom)),
                                       right_factor(_mm256_slli_epi32(rights[i], headroom))));
  });
}

Call mul(const Tensor& left, const Tensor& right, const Tensor& output) {
  const Factor factor(left.scale() * right.scale() / output.scale());
  return loop(output, [factor, lefts = Codes(left), rights = Codes(right)](std::size_t i) {
    return factor(_mm256_mullo_epi32(lefts[i], rights[i]));
  });
}

// A fully connected layer or a 1x1 convolution, on uint8. gemmlowp packs the weights in each call.
Call matrix_product(const Workload& workload) {
  using gemmlowp::MapOrder;
  using gemmlowp::VectorShape;
  using Column = gemmlowp::VectorMap<const std::int32_t, VectorShape::Col>;
  const Tensor input = as_unsigned(workload.input());
  const Tensor weights = as_unsigned(workload.inputs[1]);
  std::vector<std::int32_t> mantissas;
  std::vector<std::int32_t> exponents;
  for (const double scale : weights.scales) {
    const Factor factor(input.scale() * scale / workload.output.scale());
    mantissas.push_back(factor.mantissa());
    exponents.push_back(factor.exponent());
  }
  const auto context = std::make_shared<gemmlowp::GemmContext>();
  return [=, &workload] {
    const auto channels = static_cast<int>(weights.shape.front());
    const auto depth = static_cast<int>(weights.shape.back());
    const int rows = static_cast<int>(input.count()) / depth;
    const gemmlowp::MatrixMap<const std::uint8_t, MapOrder::RowMajor> left(
        weights.data<std::uint8_t>(), channels, depth);
    const gemmlowp::MatrixMap<const std::uint8_t, MapOrder::ColMajor> right(
        input.data<std::uint8_t>(), depth, rows);
    gemmlowp::MatrixMap<std::uint8_t, MapOrder::ColMajor> result(
        workload.output.data<std::uint8_t>(), channels, rows);
    const gemmlowp::OutputStageBiasAddition<Column> bias{
        Column(workload.inputs[2].data<std::int32_t>(), channels)};
    const gemmlowp::OutputStageScaleInt32ByFixedPointAndExponentPC<VectorShape::Col> scale{
        Column(mantissas.data(), channels), Column(exponents.data(), channels),
        workload.output.zero_point + 128};
    gemmlowp::GemmWithOutputPipeline<std::uint8_t, std::uint8_t,
                                     gemmlowp::DefaultL8R8BitDepthParams>(
        context.get(), left, right, &result, -weights.zero_point, -input.zero_point,
        std::make_tuple(bias, scale, gemmlowp::OutputStageSaturatingCastToUint8{}));
  };
}

bool is_matrix_product(const Workload& workload) {
  return (workload.op == Op::fully_connected || workload.op == Op::conv2d) &&
         workload.window == 1 && workload.stride == 1 && workload.groups == 1 && !workload.nchw &&
         workload.output.type == Type::int8;
}

void add_gemmlowp(const Workload& workload, const Settings& /*settings*/, Contenders& contenders) {
  const Tensor& input = workload.input();
  const Tensor& other = workload.inputs.back();
  const Tensor& output = workload.output;
  if (is_matrix_product(workload)) {
    contenders.push_back({"gemmlowp", matrix_product(workload), Role::peer, true});
    return;
  }
  if (output.type != Type::int8 || input.type == Type::int16 || input.per_channel() ||
      other.shape != input.shape || output.count() % (4 * lanes) != 0) {
    return;
  }
  if (workload.op == Op::requantize) {
    contenders.push_back({"gemmlowp", requantize(input, output)});
  } else if (workload.op == Op::add) {
    contenders.push_back({"gemmlowp", add(input, other, output)});
  } else if (workload.op == Op::mul) {
    contenders.push_back({"gemmlowp", mul(input, other, output)});
  }
}

const bool registered = register_peer({"gemmlowp", "AVX2", add_gemmlowp});

}  // namespace
}  // namespace bench
