// A seeded operator with weights, and the comparison of each vector tier with the reference.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <set>
#include <tuple>
#include <vector>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/ops/conv.hpp"
#include "support/engines.hpp"
#include "support/tiers.hpp"

namespace qnpu::test {

enum class Codes { uniform, extremes, lowest, highest };

/// What a test fixes of a layer's numbers. The dice choose the rest.
struct Recipe {
  Engine engine = Engine::tflite();
  Codes inputs = Codes::uniform;
  Codes weights = Codes::uniform;
  DType weight_dtype = DType::int8;
  bool has_weight_zero_points = false;
  /// Otherwise, how far they all lie above the middle code.
  std::int32_t weight_zero_offset = 0;
  bool borrows_weights = false;
  /// The largest bias, as a multiple of a typical sum.
  double bias_gain = 1;
  /// The multipliers, as a multiple of those that fill the output's range.
  double scale_gain = 1;
};

struct Shapes {
  Shape input;
  Shape weights;
  Layout weight_layout = Layout::any;
  Layout input_layout = Layout::nhwc;
  Layout output_layout = Layout::nhwc;
};

template <class T>
std::vector<T> random_codes(Dice& dice, std::int64_t count, DType dtype, Codes kind) {
  const std::int64_t low = lowest_code(dtype);
  const std::int64_t high = highest_code(dtype);
  std::vector<T> codes(static_cast<std::size_t>(count));
  for (T& code : codes) {
    const bool is_low = kind == Codes::lowest || (kind == Codes::extremes && dice.one_in(2));
    code = static_cast<T>(kind == Codes::uniform ? dice.between(low, high) : is_low ? low : high);
  }
  return codes;
}

/// The matrix multiply of a plan, or null if it has another kernel.
template <class In, class Out>
struct GemmOf : ConvPlan<In, Out> {
  static const simd::GemmLayer* layer(const ConvPlan<In, Out>& plan) {
    return (plan.*&GemmOf::kernel_).gemm_layer();
  }
};

/// The tier, the operands and the side of Winograd's squares of each matrix multiply that a test
/// has held to the reference.
inline std::set<std::tuple<Isa, simd::Operands, std::int64_t>> products_compared;
/// The same for the steps that their tiles take at once.
inline std::set<std::pair<Isa, std::int64_t>> folds_compared;
/// The tiers on which one of them left padding out, and whether by taps or by regions.
inline std::set<std::pair<Isa, bool>> edges_compared;
/// The tiers on which one of them had blocks to read in place.
inline std::set<Isa> in_place_compared;

/// Every buffer has its exact size, so that AddressSanitizer sees any stray access.
template <class In, class Out>
class RandomLayer {
 public:
  template <class Op>
  RandomLayer(Dice& dice, const Op& op, const Shapes& shapes, const Recipe& recipe)
      : dice_(dice), engine_(recipe.engine), borrows_weights_(recipe.borrows_weights) {
    input_ = {dtype_of<In>, shapes.input, {0.5F, zero_point(dtype_of<In>)}, shapes.input_layout};
    TensorInfo weights{recipe.weight_dtype, shapes.weights, {}, shapes.weight_layout};
    const Result<ConvGeometry> geometry = geometry_of(op, input_, weights);
    EXPECT_TRUE(geometry.ok());
    Image image = geometry->output;
    image.is_nchw = shapes.output_layout == Layout::nchw;
    output_ = {
        dtype_of<Out>, image.shape(), {0.25F, zero_point(dtype_of<Out>)}, shapes.output_layout};
    input_codes_ = random_codes<In>(dice, input_.shape.elements(), dtype_of<In>, recipe.inputs);
    weight_codes_ =
        random_codes<std::uint8_t>(dice, weights.shape.elements(), weights.dtype, recipe.weights);

    const auto depth = static_cast<double>(geometry->filter.depth());
    const bool is_level = recipe.inputs >= Codes::lowest && recipe.weights >= Codes::lowest;
    const double typical_sum =
        (sizeof(In) == 1 ? 1e4 : 2e6) * (is_level ? 3 * depth : std::sqrt(depth));
    const double multiplier = recipe.scale_gain * (sizeof(Out) == 1 ? 60 : 15000) / typical_sum;
    weights.quant = choose_weight_quant(geometry->filter, recipe, multiplier / 2);
    weights_ = {weight_codes_.data(), weights};
    choose_bias(image.channels, typical_sum * recipe.bias_gain);
  }

  void set_input_zero_point(std::int32_t code) { input_.quant = {input_.quant.scale(), code}; }

  /// Sets each input to `steps_at(index)` above the zero point, as far as the type reaches.
  template <class StepsAt>
  void set_inputs(StepsAt steps_at) {
    for (std::size_t i = 0; i < input_codes_.size(); ++i) {
      input_codes_[i] = detail::saturate<In>(input_.quant.zero_point() + steps_at(i));
    }
  }

  /// For a transposed convolution, whose output size is the caller's choice.
  Shape& output_shape() { return output_.shape; }

  template <class Op>
  Result<ConvPlan<In, Out>> plan(const Op& op, Isa isa,
                                 const Memory& memory = Memory::heap()) const {
    return ConvPlan<In, Out>::create(op, input_, weights_, bias_, output_,
                                     {engine_, isa, nullptr, borrows_weights_}, memory);
  }

  /// Runs the parts last first, into an output that holds `background`.
  std::vector<Out> run(const ConvPlan<In, Out>& made, int parts, Out background = 0) const {
    std::vector<Out> codes(static_cast<std::size_t>(output_.shape.elements()), background);
    for (int i = parts - 1; i >= 0; --i) {
      run_part(made, {i, parts}, codes);
    }
    return codes;
  }

  void run_part(const ConvPlan<In, Out>& made, Part part, std::vector<Out>& codes) const {
    std::vector<std::uint8_t> scratch(made.scratch_bytes(), 0xa5);
    EXPECT_TRUE(made.run({input_codes_, input_.shape}, {codes, output_.shape},
                         {scratch.data(), scratch.size()}, part)
                    .ok());
  }

  /// Whether the only block of a pointwise layer is multiplied as `Operands::small_bytes`. Its
  /// packed input, which leads the scratch, is then the inputs less their zero point.
  template <class Op>
  bool runs_as_small_bytes(const Op& op, Isa isa) const {
    const auto made = plan(op, isa);
    std::vector<Out> codes(static_cast<std::size_t>(output_.shape.elements()));
    std::vector<std::uint8_t> scratch(made->scratch_bytes(), 0xa5);
    EXPECT_TRUE(made->run({input_codes_, input_.shape}, {codes, output_.shape},
                          {scratch.data(), scratch.size()})
                    .ok());
    return GemmOf<In, Out>::layer(*made)->small_pass != nullptr &&
           std::equal(input_codes_.begin(), input_codes_.end(),
                      Carver(scratch.data()).take<std::uint8_t>(0),
                      [&](In code, std::uint8_t packed) {
                        return code - input_.quant.zero_point() == packed;
                      });
  }

  template <class Op>
  void expect_tiers_match(const Op& op) const {
    const auto reference = plan(op, Isa::reference);
    ASSERT_TRUE(reference.ok());
    const std::vector<Out> expected = run(*reference, 1);
    // Short parts and long ones take different loops, which must agree on whose each pixel is.
    if (expected.size() < 1000) {
      ASSERT_EQ(run(*reference, 7, 77), expected) << "the reference in parts";
    }
    for (const Isa isa : vector_tiers()) {
      std::size_t bytes = 0;
      static_cast<void>(plan(op, isa, Memory::measuring(&bytes)));
      std::vector<std::uint8_t> memory(bytes, 0x5a);
      const auto made = plan(op, isa, {memory.data(), bytes});
      ASSERT_TRUE(made.ok());
      ASSERT_EQ(made->isa(), isa);
      if (const simd::GemmLayer* layer = GemmOf<In, Out>::layer(*made)) {
        products_compared.emplace(isa, layer->operands, layer->winograd_side);
        if (layer->by_taps || layer->passes->is_cut()) {
          edges_compared.emplace(isa, layer->by_taps);
        }
        for (std::int64_t i = 0; i < layer->passes->region_count; ++i) {
          const simd::GemmPass& region = layer->passes->regions[i];
          if (region.reads_in_place && region.blocks.count() > 1) {
            in_place_compared.insert(isa);
          }
        }
        folds_compared.emplace(isa, layer->passes->fold);
      }
      const int parts = dice_.among({1, 1, 2, 3, 7});
      ASSERT_EQ(run(*made, parts, 77), expected)
          << name(isa) << ", " << engine_.name << ", " << parts << " parts";
    }
  }

 private:
  std::int32_t zero_point(DType dtype) const {
    if (dtype == DType::int16) {
      return 0;
    }
    const std::int64_t low = lowest_code(dtype);
    return static_cast<std::int32_t>(
        dice_.among({low, low + 255, low + 128, dice_.between(low, low + 255)}));
  }

  QuantParams choose_weight_quant(const Filter& filter, const Recipe& recipe, double scale) {
    const std::int64_t count = dice_.one_in(4) ? 1 : filter.outputs;
    const std::int32_t middle = recipe.weight_dtype == DType::uint8 ? 128 : 0;
    // Scales with few digits put many results on a tie.
    const bool has_ties = dice_.one_in(4);
    for (std::int64_t i = 0; i < count; ++i) {
      const double spread = static_cast<double>(dice_.between(300, 2000)) / 1000;
      scales_.push_back(static_cast<float>(
          has_ties ? std::exp2(std::floor(std::log2(scale * spread))) : scale * spread));
      zero_points_.push_back(recipe.has_weight_zero_points ? zero_point(recipe.weight_dtype)
                                                           : middle + recipe.weight_zero_offset);
    }
    return count == 1 ? QuantParams(scales_[0], zero_points_[0])
                      : QuantParams::per_channel(filter.output_axis, scales_, zero_points_);
  }

  void choose_bias(std::int64_t channels, double largest) {
    for (std::int64_t i = 0; i < channels; ++i) {
      const auto bias = dice_.between(-std::llround(largest), std::llround(largest));
      wide_biases_.push_back(bias);
      biases_.push_back(detail::saturate<std::int32_t>(bias));
      real_biases_.push_back(static_cast<float>(bias) * scales_[0] / 3);
    }
    if (dice_.one_in(8)) {
      return;
    }
    if (test::has_rule(engine_, "conv2d", "float_bias rounded_bias") && !dice_.one_in(4)) {
      bias_ = TensorView(real_biases_, {channels});
    } else if (sizeof(In) == 2 && !dice_.one_in(4)) {
      bias_ = TensorView(wide_biases_, {channels});
    } else {
      bias_ = TensorView(biases_, {channels});
    }
  }

  Dice& dice_;
  Engine engine_;
  bool borrows_weights_;
  TensorInfo input_;
  TensorInfo output_;
  AnyConstView weights_;
  AnyConstView bias_;
  std::vector<In> input_codes_;
  std::vector<std::uint8_t> weight_codes_;
  std::vector<float> scales_;
  std::vector<std::int32_t> zero_points_;
  std::vector<std::int32_t> biases_;
  std::vector<std::int64_t> wide_biases_;
  std::vector<float> real_biases_;
};

}  // namespace qnpu::test
