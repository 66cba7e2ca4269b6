#include "harness/workload.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>

namespace bench {
namespace {

constexpr std::size_t page_bytes = 4096;

// Larger tensors repeat the values at this period, which is a prime.
constexpr std::size_t random_period = 262147;

template <class Element, class Distribution>
void fill(const Tensor& tensor, Distribution distribution, std::mt19937& random) {
  auto* values = tensor.data<Element>();
  const std::size_t count = tensor.count();
  std::generate_n(values, std::min(count, random_period),
                  [&] { return static_cast<Element>(distribution(random)); });
  for (std::size_t done = random_period; done < count; done += random_period) {
    std::copy_n(values, std::min(random_period, count - done), values + done);
  }
}

void fill(const Tensor& tensor, bool is_weights, std::mt19937& random) {
  using Integers = std::uniform_int_distribution<int>;
  switch (tensor.type) {
    case Type::int8:
      return fill<std::int8_t>(tensor, Integers(is_weights ? -127 : -128, 127), random);
    case Type::uint8:
      return fill<std::uint8_t>(tensor, Integers(0, 255), random);
    case Type::int16:
      return fill<std::int16_t>(tensor, Integers(-32767, 32767), random);
    case Type::int32:
      return fill<std::int32_t>(tensor, Integers(-40000, 40000), random);
    case Type::int64:
      return fill<std::int64_t>(tensor, Integers(-40000, 40000), random);
    case Type::float32:
      return fill<float>(tensor, std::uniform_real_distribution<float>(-6, 6), random);
  }
}

}  // namespace

std::size_t size_of(Type type) {
  constexpr std::size_t sizes[] = {1, 1, 2, 4, 8, 4};
  return sizes[static_cast<int>(type)];
}

std::int64_t product(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies<>());
}

Buffer allocate(std::size_t bytes, std::size_t misalignment) {
  constexpr std::size_t cache_line = 64;
  std::size_t room = bytes + page_bytes;
  const auto storage = std::make_shared<std::vector<std::byte>>(room);
  void* start = storage->data();
  std::align(cache_line, bytes, start, room);
  return {storage, static_cast<std::byte*>(start) + misalignment};
}

Tensor as_unsigned(const Tensor& tensor) {
  if (tensor.type == Type::uint8) {
    return tensor;
  }
  Tensor shifted = tensor;
  shifted.type = Type::uint8;
  shifted.zero_point += 128;
  shifted.buffer = allocate(tensor.bytes());
  const auto* codes = tensor.data<std::int8_t>();
  std::transform(codes, codes + tensor.count(), shifted.data<std::uint8_t>(),
                 [](std::int8_t code) { return static_cast<std::uint8_t>(code + 128); });
  return shifted;
}

double Workload::multiply_adds() const {
  if (!has_weights()) {
    return 0;
  }
  const Tensor& walked = op == Op::transpose_conv2d ? input() : output;
  const std::int64_t positions =
      product(walked.shape) / (nchw ? walked.shape[1] : walked.shape.back());
  return static_cast<double>(positions * product(inputs[1].shape));
}

Image image_of(const Workload& workload, const Tensor& tensor) {
  const Extents& shape = tensor.shape;
  return workload.nchw ? Image{shape[2], shape[3], shape[1]} : Image{shape[1], shape[2], shape[3]};
}

Margins margins(const Workload& workload, std::int64_t extent, std::int64_t steps) {
  const std::int64_t reach = (steps - 1) * workload.stride + workload.window;
  const std::int64_t total = std::max<std::int64_t>(reach - extent, 0);
  return {total / 2, total - total / 2};
}

void materialize(Workload& workload) {
  std::mt19937 random(1);
  for (std::size_t i = 0; i < workload.inputs.size(); ++i) {
    Tensor& input = workload.inputs[i];
    input.buffer = allocate(input.bytes(), workload.misalignment);
    fill(input, workload.has_weights() && i == 1, random);
  }
  // Random floats almost never hit a tie, so a peer that rounds ties another way would pass as
  // exact.
  const bool quantizes = !workload.inputs.empty() && workload.input().type == Type::float32 &&
                         !workload.output.scales.empty();
  if (quantizes) {
    *workload.input().data<float>() = workload.output.scale() / 2;
  }
  workload.output.buffer = allocate(workload.output.bytes(), workload.misalignment);
}

}  // namespace bench
