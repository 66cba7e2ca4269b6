#include "qnpu/backends/hiai_sdk.hpp"
#include "backends/helpers.hpp"

#include <graph/buffer.h>
#include <graph/model.h>

namespace qnpu::backends::hiai {
namespace {

constexpr TensorInfo image = {DType::float32, {1, 4, 6, 8}};

/// The model file, which must load again. It writes an operator's input as "producer:index".
std::string saved(const ge::Graph& graph) {
  ge::Model model("model", "1");
  model.SetGraph(graph);
  ge::Buffer buffer;
  EXPECT_EQ(model.Save(buffer), ge::GRAPH_SUCCESS);
  ge::Model loaded;
  EXPECT_EQ(loaded.Load(buffer.GetData(), buffer.GetSize()), ge::GRAPH_SUCCESS);
  EXPECT_TRUE(loaded.IsValid());
  return {reinterpret_cast<const char*>(buffer.GetData()), buffer.GetSize()};
}

std::string as_bytes(const std::vector<std::int32_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(std::int32_t)};
}

TEST(HiaiSdk, DescriptorsAndConstantsBecomeTheDdks) {
  const ge::TensorDesc desc = to_sdk(*to_desc(codes({1, 4, 6, 8}), BlockedLayout::nc1hwc0()));
  EXPECT_EQ(desc.GetShape().GetDims(), (std::vector<std::int64_t>{1, 8, 4, 6}));
  EXPECT_EQ(desc.GetFormat(), ge::FORMAT_NC1HWC0);
  EXPECT_EQ(desc.GetDataType(), ge::DT_INT8);
  EXPECT_EQ(to_sdk(DType::float16), ge::DT_FLOAT16);
  EXPECT_EQ(to_sdk(DType::boolean), ge::DT_BOOL);
  EXPECT_EQ(to_sdk(DType::int4), ge::DT_UNDEFINED);
  EXPECT_EQ(to_sdk(Format::ndhwc), ge::FORMAT_NDHWC);
  const std::int32_t values[] = {7, 8, 9};
  const ge::TensorPtr tensor =
      to_sdk(to_constant("table", TensorView(values, {3}))->constants.at(0));
  ASSERT_EQ(tensor->GetData().GetSize(), sizeof(values));
  EXPECT_EQ(std::memcmp(tensor->GetData().GetData(), values, sizeof(values)), 0);
}

TEST(HiaiSdk, ADataConstAndSliceGraphIsSavedAndLoaded) {
  const Options options{Placement::nchw};
  GraphBuilder builder;
  const auto input = *builder.add(*to_data("input", image, options));
  const Slice slice{{0, 1, -4, 3}, {1, 2, 3, -1}};
  const auto cut = *builder.add(*to_node("cut", slice, image, options), input);
  const ge::Graph graph = builder.build("graph", {cut.at(0).producer});

  const std::string file = saved(graph);
  for (const std::string& part : {as_bytes({0, 3, 1, 2}), as_bytes({1, 5, 2, 3})}) {
    EXPECT_NE(file.find(part), std::string::npos);
  }
  EXPECT_LT(file.find("input:0"), file.find("cut_offsets:0"));
  EXPECT_LT(file.find("cut_offsets:0"), file.find("cut_size:0"));
  EXPECT_NE(file.find("cut_size:0"), std::string::npos);
}

TEST(HiaiSdk, ASliceReadsTheNamedOutputOfASplit) {
  GraphBuilder builder;
  const auto input = *builder.add(*to_data("input", image));
  const auto halves = *builder.add(*to_node("fork", Split{3, SplitBy::sections, 2}, image), input);
  const Slice slice{{0, 0, 0, 0}, {1, 1, 1, 1}};
  const auto cut =
      *builder.add(*to_node("cut", slice, {DType::float32, {1, 4, 6, 4}}), {halves.at(1)});
  const std::string file = saved(builder.build("graph", {cut.at(0).producer}));
  EXPECT_NE(file.find("fork:1"), std::string::npos);
  EXPECT_EQ(file.find("fork:0"), std::string::npos);
}

TEST(HiaiSdk, EveryKindJoinsOneGraph) {
  const Options options{Placement::nchw};
  const std::vector<std::int8_t> filter(8 * 8, 3);
  const std::vector<std::int32_t> bias(8, 5);
  const std::vector<float> table(4 * 6 * 8);
  const std::int64_t sizes[] = {10, 6};
  const TensorInfo wide = {DType::float32, {1, 4, 6, 16}};
  const TensorInfo piece = {DType::float32, {1, 4, 6, 6}};
  const TensorInfo planes = {DType::float32, {1, 6, 6, 4}, {}, Layout::nchw};

  GraphBuilder builder;
  const auto add = [&](const Converted<Node>& node, const std::vector<Output>& inputs = {}) {
    EXPECT_TRUE(node.ok()) << node.errors().message();
    const auto outputs = builder.add(*node, inputs);
    EXPECT_TRUE(outputs.ok()) << outputs.status().message();
    return outputs->at(outputs->size() - 1);
  };
  Output last = add(to_data("input", image, options));
  last = add(to_node("conv", Conv2d{{}, {}, Activation::relu6}, codes(image.shape),
                     TensorView(filter, {8, 1, 1, 8}, {0.5F, 0}), TensorView(bias, {8})),
             {last});
  last = add(to_node("depthwise", DepthwiseConv2d{}, codes(image.shape),
                     TensorView(filter, {1, 1, 1, 8}, {0.5F, 0}), {}),
             {last});
  const Output constant = add(to_constant("table", TensorView(table, image.shape), options));
  last = add(to_node("join", Concat{3}, {image, image}, options), {last, constant});
  last = add(to_node("fork", Split{3, SplitBy::sizes, 1, sizes}, wide, options), {last});
  last = add(to_node("turn", Transpose{{0, 2, 1, 3}}, piece, options), {last});
  last = add(to_node("flat", Reshape{{1, -1}}, planes), {last});

  const std::string file = saved(builder.build("graph", {last.producer}));
  for (const char* part :
       {"input:0", "conv_filter:0", "conv_bias:0", "conv:0", "conv_activation:0",
        "depthwise_filter:0", "depthwise:0", "table:0", "join:0", "fork_size_splits:0",
        "fork_split_dim:0", "fork:1", "turn:0", "flat_shape:0", "SplitV", "Permute", "Reshape",
        "ConvolutionDepthwise"}) {
    EXPECT_NE(file.find(part), std::string::npos) << part;
  }
}

TEST(HiaiSdk, TheIndexingKindsAndAMatMulJoinOneGraph) {
  GraphBuilder builder;
  TensorInfo flowing = {DType::float32, {1, 2, 3, 4}, {}, Layout::nchw};
  Output last = builder.add(*to_data("input", flowing))->at(0);
  const auto append = [&](const Converted<Node>& node, std::vector<Output> more = {}) {
    ASSERT_TRUE(node.ok()) << node.errors().message();
    more.insert(more.begin(), last);
    last = builder.add(*node, more)->at(0);
    flowing = {last.desc.dtype,
               last.desc.shape,
               {},
               last.desc.shape.rank() == 4 ? Layout::nchw : Layout::any};
  };
  const std::int32_t rows[] = {1, 0};
  const std::vector<std::int8_t> matrix(3 * 2, 1);
  const Output indices = builder.add(*to_constant("rows", TensorView(rows, {2})))->at(0);
  append(to_node("a", ResizeBilinear{{6, 8}, /*align_corners=*/true}, flowing));
  append(to_node("b", ResizeNearest{{4, 4}}, flowing));
  append(to_node("c", MirrorPad{{{0, 0, 1, 1}, {0, 0, 1, 1}}}, flowing));
  append(to_node("d", StridedSlice{{0, 0, 0, 0}, {1, 2, 3, 6}, {1, 1, 2, 1}}, flowing));
  append(to_node("e", Tile{{1, 2, 1, 1}}, flowing));
  append(to_node("f", BroadcastTo{{2, 4, 3, 6}}, flowing));
  append(to_node("g", Gather{1}, flowing, {DType::int32, {2}}), {indices});
  append(to_node("h", TopK{2}, flowing));
  append(to_node("i", Reduce{ReduceKind::maximum, {0}}, flowing));
  append(to_node("j", Reduce{ReduceKind::minimum, {0}}, flowing));
  append(to_node("k", MatMul{false, true}, codes(flowing.shape),
                 TensorView(matrix, {3, 2}, {0.5F, 0})));
  append(to_node("l", ArgExtreme{}, flowing));

  const std::string file = saved(builder.build("graph", {last.producer}));
  for (const char* part :
       {"a_size:0", "b_size:0", "c_paddings:0", "REFLECT", "d_strides:0", "e_multiples:0",
        "f_shape:0", "rows:0", "h_k:0", "i_axes:0", "j_axes:0", "k_right:0", "l_axis:0"}) {
    EXPECT_NE(file.find(part), std::string::npos) << part;
  }
}

TEST(HiaiSdk, TakenNamesAndWrongInputsAreRefused) {
  GraphBuilder builder;
  const auto input = *builder.add(*to_data("cut_size", image));
  const Slice slice{{0, 0, 0, 0}, {1, 1, 1, 1}};
  EXPECT_TRUE(refused(builder.add(*to_node("cut", slice, image), input), "is taken"));
  EXPECT_TRUE(refused(builder.add(*to_node("other", slice, image, {Placement::nchw}), input),
                      "extent 4 on axis 1"));
  EXPECT_TRUE(refused(builder.add(*to_node("other", slice, image)), "was given 0"));
  EXPECT_TRUE(refused(builder.add(*to_data("", image)), "conversion that failed"));
}

}  // namespace
}  // namespace qnpu::backends::hiai
