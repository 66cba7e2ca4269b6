#include "qnpu/core/memory.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "qnpu/core/executor.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

TEST(Memory, ArraysAreAlignedAndWithinTheBlockAtAnyAlignment) {
  std::vector<unsigned char> bytes(400);
  for (std::size_t skew = 0; skew < 64; ++skew) {
    std::int32_t* second = nullptr;
    Block block;
    const Status status =
        Memory(bytes.data() + skew, 300).carve("test", block, [&](Carver& carver) {
          carver.take<char>(1);
          second = carver.take<std::int32_t>(32);
        });
    ASSERT_TRUE(test::succeeds(status));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(second) % 64, 0U);
    EXPECT_LE(reinterpret_cast<unsigned char*>(second + 32),
              bytes.data() + skew + block.buffer().bytes);
  }
}

TEST(Memory, ASizeThatOverflowsIsRefused) {
  std::vector<unsigned char> bytes(64);
  Block block;
  const Status status = Memory(bytes.data(), bytes.size()).carve("test", block, [](Carver& carver) {
    carver.take<std::int64_t>(INT64_MAX / 4);
    carver.take<std::int64_t>(INT64_MAX / 4);
  });
  EXPECT_TRUE(test::refuses(status, "was given 64"));
  EXPECT_TRUE(test::refuses(check_scratch("test", {}, 5), "5 bytes of scratch"));
}

TEST(Part, SharesTileTheWholeEvenly) {
  for (int count = 1; count < 9; ++count) {
    for (std::int64_t total = 0; total < 70; ++total) {
      std::int64_t next = 0;
      for (int index = 0; index < count; ++index) {
        const Interval share = Part{index, count}.of(total, 4);
        ASSERT_EQ(share.begin, next);
        ASSERT_TRUE(share.begin % 4 == 0 || share.size() == 0);
        ASSERT_LE(share.size(), total / count + 4);
        next = share.end;
      }
      ASSERT_EQ(next, total);
    }
  }
  EXPECT_TRUE(test::refuses(check_part("test", {2, 2}), "no part 2 of 2"));
}

}  // namespace
}  // namespace qnpu
