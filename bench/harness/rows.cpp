#include "harness/rows.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <random>
#include <utility>

#include "harness/builders.hpp"

namespace bench {
namespace {

constexpr Type i8 = Type::int8;
constexpr Type u8 = Type::uint8;
constexpr Type i16 = Type::int16;
constexpr Type i32 = Type::int32;
constexpr Type f32 = Type::float32;
constexpr std::int64_t kibi = 1024;

Workload extra(Workload workload) {
  workload.core = false;
  return workload;
}

void add_elementwise(Workloads& rows, std::int64_t growth) {
  for (const std::int64_t usual : {4 * kibi, 256 * kibi, 16 * kibi * kibi}) {
    const std::int64_t count = usual * growth;
    rows.push_back(unary(Op::quantize, f32, i8, {count}));
    rows.push_back(unary(Op::dequantize, i8, f32, {count}));
    rows.push_back(unary(Op::requantize, i32, i8, {count}));
    rows.push_back(unary(Op::requantize, i32, i8, {count / 64, 64}, true));
    rows.push_back(unary(Op::requantize, i8, i8, {count}));
    rows.push_back(binary(Op::add, i8, {count}, {count}));
    rows.push_back(binary(Op::mul, i8, {count}, {count}));
    rows.push_back(unary(Op::sigmoid, i8, i8, {count}));
  }
  const std::int64_t few = 64 * growth;
  rows.push_back(extra(unary(Op::quantize, f32, i8, {few})));
  rows.push_back(extra(unary(Op::dequantize, i8, f32, {few})));
  rows.push_back(extra(unary(Op::requantize, i32, i8, {few})));
  rows.push_back(extra(binary(Op::add, i8, {few}, {few})));
  const std::int64_t count = 256 * kibi * growth;
  rows.push_back(unary(Op::quantize, f32, i8, {count / 64, 64}, true));
  rows.push_back(unary(Op::dequantize, i8, f32, {count / 64, 64}, true));
  rows.push_back(binary(Op::add, i8, {count / 4, 4}, {4}));
  rows.push_back(binary(Op::add, i8, {count / 64, 64}, {64}));
  rows.push_back(extra(binary(Op::mul, i8, {count / 64, 64}, {64})));
  rows.push_back(extra(unary(Op::quantize, f32, u8, {count})));
  rows.push_back(extra(unary(Op::quantize, f32, i16, {count})));
  rows.push_back(extra(unary(Op::requantize, i16, i8, {count})));
  rows.push_back(extra(binary(Op::add, u8, {count}, {count})));
  rows.push_back(extra(binary(Op::add, i16, {count}, {count})));
  rows.push_back(extra(unary(Op::softmax, i8, i8, {growth, 1000})));
  rows.push_back(extra(unary(Op::softmax, i8, i8, {256 * growth, 128})));
  rows.push_back(extra(unary(Op::softmax, i8, i8, {1917 * growth, 21})));
}

Workload to_nhwc(Type input, Type output, Image image) {
  return transposition("NCHW>NHWC", input, output, {1, image.channels, image.height, image.width},
                       {0, 2, 3, 1});
}

Workload to_nchw(Type input, Type output, Image image) {
  return transposition("NHWC>NCHW", input, output, {1, image.height, image.width, image.channels},
                       {0, 3, 1, 2});
}

void add_layouts(Workloads& rows, std::int64_t growth) {
  for (Image image : {Image{224, 224, 3}, Image{1080, 1920, 3}, Image{56, 56, 64},
                      Image{13, 13, 255}, Image{7, 7, 1024}}) {
    image.height *= growth;
    for (const Type type : {i8, f32}) {
      rows.push_back(to_nhwc(type, type, image));
      rows.push_back(to_nchw(type, type, image));
    }
    rows.push_back(to_nhwc(f32, i8, image));
  }
  for (const Type type : {i8, f32}) {
    rows.push_back(transposition("OIHW>HWIO", type, type, {256 * growth, 256, 3, 3}, {2, 3, 1, 0}));
  }
  const Image cube{64 * growth, 64, 64};
  rows.push_back(to_nchw(i8, i8, cube));
  rows.push_back(to_nchw(f32, f32, cube));
  rows.back().misalignment = 16;
  rows.back().name += " misaligned";

  const Image picture{224 * growth, 224, 3};
  const Image features{56 * growth, 56, 64};
  rows.push_back(extra(to_nchw(i8, f32, picture)));
  rows.push_back(extra(to_nchw(i8, f32, features)));
  rows.push_back(extra(to_nhwc(i16, i16, features)));
  for (const Image small : {Image{4 * growth, 4, 4}, Image{16 * growth, 16, 16}}) {
    rows.push_back(extra(to_nhwc(i8, i8, small)));
    rows.push_back(extra(to_nchw(f32, f32, small)));
  }
  using Kind = Blocking::Kind;
  for (const bool packs : {true, false}) {
    rows.push_back(extra(blocked(i8, features, false, {Kind::nhwcb, 16, packs})));
    rows.push_back(extra(blocked(i8, features, false, {Kind::nhcwb16, 16, packs})));
    rows.push_back(extra(blocked(i8, features, true, {Kind::channels, 32, packs})));
    rows.push_back(extra(blocked(f32, features, true, {Kind::channels, 4, packs})));
    rows.push_back(extra(blocked(i8, picture, false, {Kind::channels, 4, packs})));
  }
}

void add_layers(Workloads& rows, std::int64_t growth) {
  constexpr Op conv = Op::conv2d;
  constexpr Op depthwise = Op::depthwise_conv2d;
  const Layer core[] = {
      {conv, {224, 224, 3}, 32, 3, 2},
      {conv, {56, 56, 64}, 64, 3},
      {conv, {14, 14, 512}, 512},
      {conv, {112, 112, 16}, 96},
      {conv, {96, 96, 1}, 8, 3, 2},
      {conv, {48, 48, 8}, 16},
      {conv, {56, 56, 17}, 17, 3},
      {depthwise, {112, 112, 32}, 32, 3},
      {depthwise, {14, 14, 512}, 512, 3},
      {depthwise, {48, 48, 8}, 8, 3},
      {Op::fully_connected, {1, 1, 1024}, 1000},
      {Op::fully_connected, {64, 1, 768}, 768},
      {Op::max_pool2d, {112, 112, 64}, 64, 3, 2},
      {Op::avg_pool2d, {112, 112, 64}, 64, 3, 2},
      {Op::avg_pool2d, {7, 7, 1024}, 1024, 7, 7},
      {Op::mean, {7, 7, 1024}, 1024},
  };
  const Layer others[] = {
      {conv, {28, 28, 32}, 64, 3, 1, u8},
      {conv, {28, 28, 32}, 64, 3, 1, i16},
      {conv, {28, 28, 32}, 64, 3, 1, i8, 1, true},
      {conv, {28, 28, 128}, 128, 3, 1, i8, 8},
      {Op::transpose_conv2d, {28, 28, 64}, 32, 4, 2},
      {depthwise, {112, 112, 96}, 96, 3, 2},
      {depthwise, {28, 28, 120}, 120, 5},
      {depthwise, {96, 96, 1}, 8, 3, 2},
      {depthwise, {56, 56, 64}, 64, 3, 1, u8},
      {depthwise, {56, 56, 64}, 64, 3, 1, i16},
      {depthwise, {56, 56, 64}, 64, 3, 1, i8, 1, true},
      {Op::fully_connected, {16, 1, 512}, 512, 1, 1, i16},
      {Op::max_pool2d, {56, 56, 24}, 24, 2, 2, u8},
      {Op::max_pool2d, {112, 112, 64}, 64, 3, 2, i8, 1, true},
      {Op::avg_pool2d, {56, 56, 64}, 64, 2, 2, i16},
  };
  for (Layer spec : core) {
    spec.input.height *= growth;
    rows.push_back(layer(spec));
  }
  for (Layer spec : others) {
    spec.input.height *= growth;
    rows.push_back(extra(layer(spec)));
  }
}

// Draws from the generator's own output, so that a seed gives the same rows with any library.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return random_() % bound; }
  double fraction() { return static_cast<double>(random_()) / 4294967296.0; }

  // Every order of magnitude is as likely as any other.
  std::int64_t between(double lowest, double highest) {
    return std::llround(lowest * std::pow(highest / lowest, fraction()));
  }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

 private:
  std::mt19937 random_;
};

Layer random_layer(Dice& dice) {
  const Op op =
      dice.one_of({Op::conv2d, Op::conv2d, Op::conv2d, Op::depthwise_conv2d, Op::depthwise_conv2d,
                   Op::fully_connected, Op::max_pool2d, Op::avg_pool2d});
  if (op == Op::fully_connected) {
    return {op, {dice.between(1, 128), 1, dice.between(16, 2048)}, dice.between(8, 2048)};
  }
  const Image input{dice.between(6, 160), dice.between(6, 160), dice.between(1, 512)};
  const std::int64_t stride = dice.one_of({1, 1, 2});
  if (op == Op::conv2d) {
    return {op, input, dice.between(2, 512), dice.one_of({1, 1, 3, 3, 5}), stride};
  }
  const bool pools = op != Op::depthwise_conv2d;
  return {op, input, input.channels, dice.one_of({3, 3, pools ? 2 : 5}), stride};
}

Workload random_layout(Dice& dice) {
  const Type type = dice.one_of({i8, i8, i16, f32, f32});
  const auto rank = dice.one_of<std::size_t>({2, 3, 3, 4, 4, 4, 5, 6});
  auto elements = static_cast<double>(dice.between(100, 1e8)) / static_cast<double>(size_of(type));
  Extents shape(rank);
  for (std::size_t left = rank; left > 0; --left) {
    const double even_share = std::pow(elements, 1.0 / static_cast<double>(left));
    const double extent = left == 1 ? elements : std::pow(even_share, 0.2 + 1.5 * dice.fraction());
    shape[left - 1] = std::max<std::int64_t>(std::llround(extent), 2);
    elements /= static_cast<double>(shape[left - 1]);
  }
  Extents permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  while (std::is_sorted(permutation.begin(), permutation.end())) {
    for (std::size_t i = rank - 1; i > 0; --i) {
      std::swap(permutation[i], permutation[dice.below(i + 1)]);
      std::swap(shape[i], shape[dice.below(i + 1)]);
    }
  }
  std::string name = "axes ";
  for (const std::int64_t axis : permutation) {
    name += std::to_string(axis);
  }
  return transposition(name, type, type, shape, permutation);
}

}  // namespace

Workloads standard_rows(std::int64_t growth) {
  Workloads rows;
  add_elementwise(rows, growth);
  add_layouts(rows, growth);
  add_layers(rows, growth);
  std::stable_partition(rows.begin(), rows.end(),
                        [](const Workload& row) { return row.family != "pools"; });
  return rows;
}

Workloads model_rows(const std::string& folder) {
  namespace fs = std::filesystem;
  Workloads rows;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if ((fs::exists(path / "model.tflite") || fs::exists(path / "model.onnx")) &&
        fs::exists(path / "input.npy")) {
      Workload row{"models", path.filename().string(), Op::model};
      row.model_folder = path.string();
      row.core = row.name == "person_detect" || row.name == "mobilenet_v2";
      rows.push_back(row);
    }
  }
  std::sort(rows.begin(), rows.end(),
            [](const Workload& left, const Workload& right) { return left.name < right.name; });
  return rows;
}

Workloads random_layers(int count, unsigned seed) {
  // The reference has to run each layer once.
  constexpr double most_multiply_adds = 2e8;
  Dice dice(seed);
  Workloads rows;
  while (static_cast<int>(rows.size()) < count) {
    const Workload row = extra(layer(random_layer(dice)));
    if (row.multiply_adds() <= most_multiply_adds) {
      rows.push_back(row);
    }
  }
  return rows;
}

Workloads random_layouts(int count, unsigned seed) {
  Dice dice(seed);
  Workloads rows;
  while (static_cast<int>(rows.size()) < count) {
    rows.push_back(extra(random_layout(dice)));
  }
  return rows;
}

}  // namespace bench
