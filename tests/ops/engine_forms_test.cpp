// Every engine's form of each operator runs on a vector kernel, and gives its definition's bytes.
#include <functional>
#include <string>

#include "ops/definition_support.hpp"
#include "qnpu/model/text.hpp"
#include "support/dice.hpp"

namespace qnpu {
namespace {

class EngineForms : public testing::Test {
 protected:
  /// Draws a call in a type of codes.
  using Draw = std::function<Case(DType)>;

  /// The rounds take int8, uint8 and int16 in turn. An engine that refuses a call is passed over.
  void hold_every_engine_to(const Draw& draw, int rounds = 6) {
    int taken = 0;
    for (const Engine& engine : all_engines) {
      for (int round = 0; round < rounds; ++round) {
        Case call = draw(static_cast<DType>(round % 3));
        call.engine = engine;
        call.engine.in_double = UsesDouble::never;
        if (define_case(call)) {
          ++taken;
          EXPECT_TRUE(test::kernels_follow_definition(call, random_))
              << engine.name << ' ' << name(call.inputs[0].info().dtype)
              << list_text(call.inputs[0].info().shape);
        }
      }
    }
    EXPECT_GT(taken, 2 * rounds);
  }

  QuantParams quant(DType dtype) {
    return {dice_.scale(-5, -3), is_8_bit(dtype) ? static_cast<std::int32_t>(dice_.between(
                                                       lowest_code(dtype), highest_code(dtype)))
                                                 : 0};
  }

  Tensor codes(DType dtype, const Shape& shape) {
    return test::tight_random_tensor({dtype, shape, quant(dtype)}, random_);
  }

  Case call_of(const Operator& op, const std::vector<Tensor>& inputs, DType dtype,
               const QuantParams& own) {
    const std::vector<AnyConstView> views = views_of(inputs);
    return {op, inputs, {Tensor({dtype, infer_shapes(op, views)->at(0), own})}};
  }

  Shape image() {
    return {dice_.between(1, 2), dice_.between(2, 6), dice_.between(2, 6), dice_.between(1, 40)};
  }

  test::Dice dice_{14};
  std::mt19937 random_{static_cast<unsigned>(dice_.bits())};
};

TEST_F(EngineForms, QuantizeAtTiesAndDequantize) {
  hold_every_engine_to([&](DType dtype) {
    const QuantParams own = quant(dtype);
    Tensor reals = *Tensor::allocate({DType::float32, {dice_.between(1, 700)}});
    for (std::int64_t i = 0; i < reals.elements(); ++i) {
      const double special = dice_.among({0.0, 1e38, -1e38, std::nan("")});
      reals.set(i,
                dice_.one_in(50) ? special : 0.5 * dice_.between(-600, 600) * double{own.scale()});
    }
    return call_of(Quantize{}, {reals}, dtype, own);
  });
  hold_every_engine_to([&](DType dtype) {
    return call_of(Dequantize{}, {codes(dtype, image())}, DType::float32, {});
  });
}

TEST_F(EngineForms, OfOneCode) {
  for (const Operator& op : {Operator(Requantize{}), Operator(LeakyRelu{0.2F})}) {
    hold_every_engine_to(
        [&](DType dtype) { return call_of(op, {codes(dtype, {700})}, dtype, quant(dtype)); },
        /*rounds=*/2);
  }
}

TEST_F(EngineForms, OfTwoCodes) {
  for (const Operator& op : {Operator(Add{}), Operator(Sub{})}) {
    hold_every_engine_to([&](DType dtype) {
      const Shape shape = {dice_.between(1, 30), dice_.between(1, 90)};
      const Shape other = dice_.among({shape, shape, Shape{shape[1]}, Shape{shape[0], 1}});
      return call_of(op, {codes(dtype, shape), codes(dtype, other)}, dtype, quant(dtype));
    });
  }
}

TEST_F(EngineForms, OfSoftmax) {
  hold_every_engine_to([&](DType dtype) {
    const Shape shape =
        dice_.among({Shape{70, dice_.between(1, 40)}, Shape{3, dice_.between(300, 2100)}});
    const DType output = dice_.one_in(4) ? DType::int16 : dtype;
    const QuantParams own =
        dtype == DType::int16
            ? QuantParams{0x1p-15F, 0}
            : QuantParams{is_8_bit(output) ? 0x1p-8F : 0x1p-16F, bounds_of(output).low};
    return call_of(Softmax{}, {codes(dtype, shape)}, output, own);
  });
}

TEST_F(EngineForms, OfAverages) {
  hold_every_engine_to([&](DType dtype) {
    return call_of(Mean{{1, 2}, true}, {codes(dtype, image())}, dtype, quant(dtype));
  });
  hold_every_engine_to([&](DType dtype) {
    const Tensor input = codes(dtype, image());
    const Pool2d op{
        PoolKind::average, {dice_.between(1, 3), 2}, {1, dice_.between(1, 2)}, PaddingMode::same};
    return call_of(op, {input}, dtype, input.info().quant);
  });
}

TEST_F(EngineForms, OfSumsAndLogSoftmax) {
  hold_every_engine_to([&](DType dtype) {
    return call_of(Reduce{ReduceKind::sum, {1}}, {codes(dtype, image())}, dtype, quant(dtype));
  });
  hold_every_engine_to([&](DType dtype) {
    return call_of(LogSoftmax{}, {codes(dtype, image())}, dtype, {0x1p-4F, bounds_of(dtype).high});
  });
}

TEST_F(EngineForms, OfResizes) {
  hold_every_engine_to(
      [&](DType dtype) {
        const Tensor input = codes(dtype == DType::int16 ? DType::int8 : dtype, image());
        const Size2 size{dice_.between(1, 9), dice_.between(1, 20)};
        const int mode = dice_.between(0, 2);
        const Operator op = dice_.one_in(4) ? Operator(ResizeNearest{size, mode == 1, mode == 2})
                                            : Operator(ResizeBilinear{size, mode == 1, mode == 2});
        return call_of(op, {input}, input.info().dtype, input.info().quant);
      },
      9);
}

TEST_F(EngineForms, OfTables) {
  hold_every_engine_to(
      [&](DType dtype) {
        return call_of(Lookup{},
                       {codes(dtype, image()), codes(dtype, {is_8_bit(dtype) ? 256 : 513})},
                       is_8_bit(dtype) ? dtype : DType::int32, {});
      },
      3);
}

}  // namespace
}  // namespace qnpu
