// The parts of the contract that no listed operator may need, on an operator of the test's own.
#include <gtest/gtest.h>

#include "qnpu/model.hpp"
#include "qnpu/model/control.hpp"
#include "qnpu/ops/definition_plan.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

/// `input x gain + offset + table[0]`, with an optional input in the middle.
struct Affine {
  Span<const std::int64_t> gains;

  struct Params {
    Span<const std::int64_t> gains;
    Step step(const Operands& in, std::int64_t position) const {
      return Step::of_code(in[0].steps(position) * gains[0] + (in.has(1) ? in[1][0] : 0) +
                           in[2][0]);
    }
    static constexpr Exact real = {};
  };

  static constexpr const char* name() { return "affine"; }
  static constexpr Port inputs[] = {ports::any_input[0],
                                    {"the offset", ports::codes, Scales::any, Port::optional},
                                    {"the table", ports::codes, Scales::any, Port::constant}};
  static constexpr Signature signature = {inputs, ports::any_output, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("gains", gains);
  }
  static std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static Result<std::vector<Shape>> output_shapes(Inputs given) {
    return std::vector{given[0].shape};
  }
  Result<Params> derive(Inputs /*inputs*/, Outputs /*outputs*/, const Engine& /*engine*/) const {
    return Params{gains};
  }
};

TEST(DefinitionPlan, KeepsPositionsListsAndConstants) {
  const std::vector<std::int8_t> codes = {1, 2};
  std::vector<std::int8_t> result(2);
  std::vector<std::int8_t> table = {10};
  std::vector<std::int64_t> gains = {3};
  std::vector<std::int32_t> zero_points = {1, 0};
  const std::vector<float> scales = {1, 1};
  const AnyConstView inputs[] = {
      TensorView(codes, {2}, QuantParams::per_channel(0, scales, zero_points)),
      {},
      TensorView(table, {1})};
  const AnyView outputs[] = {TensorView(result, {2})};
  Affine op{gains};
  ASSERT_TRUE(check_ports("affine", Affine::signature, inputs, outputs).ok());
  detail::DefinitionPlan plan;
  ASSERT_TRUE(plan.prepare("affine", &op, operator_info<Affine>, inputs, outputs, {}).ok());
  table[0] = 0;
  gains[0] = 0;
  zero_points[0] = 0;
  ASSERT_TRUE(plan.run(inputs, outputs, {}, {}).ok());
  EXPECT_EQ(result, (std::vector<std::int8_t>{10, 16}));

  const AnyConstView aliased[] = {TensorView(result, {2}), {}, {}};
  EXPECT_TRUE(test::refuses(plan.run(aliased, outputs, {}, {}), "overlaps the input"));
}

TEST(Ports, TakeBlocksOnlyWhereTheySaySo) {
  const std::vector<float> scales = {1, 2, 3, 4};
  const TensorInfo blocked{DType::int4, {2, 3}, QuantParams::per_channel(1, scales).in_blocks(2)};
  const Port port{"the input", ports::any_type, Scales::blocks};
  EXPECT_TRUE(check_any_port("op", port, blocked).ok());
  EXPECT_TRUE(test::refuses(check_any_port("op", ports::any_input[0], blocked), "by blocks"));
  EXPECT_TRUE(test::refuses(check_any_port("op", port, {DType::int4, {2, 5}, blocked.quant}),
                            "4 scales and 1 zero points for 6 blocks"));
  const Tensor tensor = test::tensor_of(blocked, {1, -1, 1, 7, -8, 1});
  std::vector<double> reals;
  for (std::int64_t i = 0; i < 6; ++i) {
    reals.push_back(Elements(tensor.info(), tensor.data()).real(i));
  }
  EXPECT_EQ(reals, (std::vector<double>{1, -1, 2, 21, -24, 4}));
}

TEST(PackedTypes, MoveByTheirDefinition) {
  const Case call{Transpose{{1, 0}},
                  {test::tensor_of({DType::int4, {3, 3}}, {1, 2, 3, -4, -5, -6, 7, -8, 0})},
                  {Tensor({DType::int4, {3, 3}})}};
  const Tensor moved = run_case(call).value().at(0);
  ASSERT_EQ(moved.bytes(), 5);
  const auto* bytes = static_cast<const std::uint8_t*>(moved.data());
  EXPECT_EQ(std::vector<int>(bytes, bytes + 5), (std::vector<int>{0xc1, 0x27, 0x8b, 0xa3, 0x00}));
}

/// Adds each input to those of the earlier runs.
Model running_total() {
  const TensorInfo info{DType::int8, {1}, {1.0F, 5}};
  ModelBuilder builder;
  const std::size_t input = builder.add_tensor("input", Tensor(info));
  const std::size_t before = builder.add_tensor("before", Tensor(info));
  const std::size_t after = builder.add_tensor("after", Tensor(info));
  EXPECT_TRUE(builder.add_layer({Add{}, {input, before}, {after}}).ok());
  Model& model = builder.model;
  model.inputs = {input};
  model.outputs = {after};
  model.states = {{before, after}};
  return model;
}

TEST(ModelState, IsCarriedFromRunToRun) {
  const Model model = running_total();
  const std::size_t input = model.inputs[0];
  const std::size_t after = model.outputs[0];
  ModelPlan plan = *ModelPlan::create(model);
  *plan.mutable_view(input).as<std::int8_t>().data = 7;
  for (const int total : {7, 9, 11}) {
    ASSERT_TRUE(plan.run().ok());
    EXPECT_EQ(plan.tensor(after).get(0), total);
  }
  plan.reset_state();
  ASSERT_TRUE(plan.run().ok());
  EXPECT_EQ(plan.tensor(after).get(0), 7);
}

TEST(ModelState, IsRefusedInASubgraph) {
  const Model callee = running_total();
  Model caller;
  caller.tensors = {callee.tensors[0], callee.tensors[2]};
  caller.layers = {{make_call(callee, caller.lists), {0}, {1}}};
  caller.inputs = {0};
  caller.outputs = {1};
  EXPECT_TRUE(test::refuses(ModelPlan::create(caller), "a subgraph may not keep state"));
}

TEST(OutputsOfOneCall, MayTouchButNotOverlap) {
  std::int8_t codes[6] = {1, 2, 3, 4, 5, 6};
  std::int8_t room[8] = {};
  const auto pair = [](std::int8_t* first) { return AnyView(first, TensorInfo{DType::int8, {2}}); };
  const auto split_to = [&](int first, int second, int third) {
    return run_operator(Split{0, SplitBy::sections, 3}, {{codes, TensorInfo{DType::int8, {6}}}},
                        {pair(room + first), pair(room + second), pair(room + third)});
  };
  EXPECT_TRUE(test::refuses(split_to(0, 6, 1), "outputs 0 and 2 overlap"));
  EXPECT_TRUE(test::refuses(split_to(0, 4, 4), "outputs 1 and 2 overlap"));
  EXPECT_EQ(std::count(room, room + 8, 0), 8);
  EXPECT_TRUE(split_to(4, 0, 2).ok());

  float reals[2] = {1, 2};
  float results[2] = {};
  EXPECT_TRUE(
      test::refuses(run_operator(DynamicQuantize{}, {{reals, TensorInfo{DType::float32, {2}}}},
                                 {{results, TensorInfo{DType::uint8, {2}}},
                                  {results + 1, TensorInfo{DType::float32, {}}},
                                  {results + 1, TensorInfo{DType::uint8, {}}}},
                                 {Engine::onnxruntime()}),
                    "outputs 1 and 2 overlap"));

  Model same;
  same.tensors.assign(2, {"", Tensor({DType::int8, {2}})});
  same.inputs = same.outputs = {0, 1};
  const ControlFlow call = make_call(same, same.lists);
  EXPECT_TRUE(test::refuses(
      run_operator(call, {pair(codes), pair(codes + 2)}, {pair(room), pair(room + 1)}),
      "outputs 0 and 1 overlap"));
  EXPECT_TRUE(test::refuses(
      run_operator(call, {pair(codes), pair(codes + 2)}, {pair(codes + 2), pair(room)}),
      "overlaps an input"));
}

}  // namespace
}  // namespace qnpu
