// This program's operator new can be made to fail, to show what runs without the heap.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "qnpu/layout.hpp"
#include "qnpu/ops/conv.hpp"
#include "qnpu/quant.hpp"

namespace {
bool heap_is_closed = false;
int refused_allocations = 0;

void* allocate_unless_closed(std::size_t bytes) {
  refused_allocations += heap_is_closed ? 1 : 0;
  return heap_is_closed ? nullptr : std::malloc(bytes + 1);
}

/// The number of allocations that `body` asked for, all of which failed.
template <class Body>
int without_heap(Body body) {
  refused_allocations = 0;
  heap_is_closed = true;
  body();
  heap_is_closed = false;
  return refused_allocations;
}
}  // namespace

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate_unless_closed(bytes);
}
void* operator new(std::size_t bytes) {
  void* memory = allocate_unless_closed(bytes);
  if (memory == nullptr) {
    std::abort();
  }
  return memory;
}
void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace qnpu {
namespace {

TEST(WithoutHeap, CoreTypesAndTheirErrorsWork) {
  std::array<char, 100> text = {};
  EXPECT_EQ(without_heap([&] {
              const std::array<float, 3> scales = {1, 2, 3};
              std::array<std::int8_t, 8> codes = {};
              const TensorView view(codes, {2, 4}, QuantParams::per_channel(-1, scales),
                                    *parse_layout("OI"));
              check_info("example", "the input", view).format(text.data(), text.size());
            }),
            0);
  EXPECT_STREQ(text.data(), "example: the input has 3 scales for 4 channels");
}

TEST(WithoutHeap, ALayoutIsConvertedWithScalesPerChannel) {
  const std::array<float, 2> scales = {0.5F, 0.25F};
  const std::array<float, 4> reals = {1, 2, 3, 4};
  std::array<std::int8_t, 4> codes = {};
  const TensorView from(reals, {2, 2}, {}, Layout::oi);
  const TensorView to(codes, {2, 2}, QuantParams::per_channel(1, scales), Layout::io);
  EXPECT_EQ(without_heap([&] { EXPECT_TRUE(convert(from, to).ok()); }), 0);
  EXPECT_EQ(codes, (std::array<std::int8_t, 4>{2, 12, 4, 16}));
}

TEST(WithoutHeap, ATensorIsQuantized) {
  const std::array<float, 3> reals = {0.5F, -1, 100};
  std::array<std::int8_t, 3> codes = {};
  Status status;
  EXPECT_EQ(without_heap([&] {
              status = quantize(TensorView(reals, {3}), TensorView(codes, {3}, {0.5F, 1}));
            }),
            0);
  EXPECT_TRUE(status.ok());
  EXPECT_EQ(codes, (std::array<std::int8_t, 3>{2, -1, 127}));
}

TEST(WithoutHeap, APlanLivesInTheCallersMemoryOrReportsThatThereIsNone) {
  using Plan = ConvPlan<std::int8_t>;
  const std::array<std::int8_t, 2> values = {3, 4};
  std::array<std::int8_t, 1> result = {};
  const TensorView input(values, {1, 2}, {1, 0});
  const TensorView output(result, {1, 1}, {1, 0});
  static std::array<unsigned char, 1 << 16> memory;
  static std::array<unsigned char, 1 << 17> scratch;
  Status ran;
  Status too_small;
  EXPECT_EQ(without_heap([&] {
              const std::size_t bytes = *plan_bytes<Plan>(FullyConnected{}, input, input,
                                                          AnyConstView{}, output, Options{});
              too_small = Plan::create(FullyConnected{}, input, input, {}, output, {},
                                       {memory.data(), bytes - 1})
                              .status();
              const auto plan = Plan::create(FullyConnected{}, input, input, {}, output, {},
                                             {memory.data() + 1, bytes});
              ran = plan->run(input, output, {scratch.data(), scratch.size()});
            }),
            0);
  EXPECT_TRUE(ran.ok()) << ran.message();
  EXPECT_EQ(result[0], 25);
  EXPECT_EQ(too_small.code(), Code::buffer_too_small);
  EXPECT_EQ(without_heap([&] { ran = fully_connected(input, input, {}, output); }), 1);
  EXPECT_EQ(ran.code(), Code::out_of_memory);
}

}  // namespace
}  // namespace qnpu
