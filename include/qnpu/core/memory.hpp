// Where a plan keeps its tables and packed weights, and where a run keeps its scratch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "qnpu/core/integer.hpp"
#include "qnpu/core/status.hpp"

namespace qnpu {

/// Every array in a plan or in scratch starts on a cache line.
inline constexpr std::int64_t memory_alignment = 64;

/// The caller's bytes, at any alignment.
struct Buffer {
  void* data = nullptr;
  std::size_t bytes = 0;
};

namespace detail {

/// Where a block's first array starts.
inline unsigned char* aligned_start(void* block) {
  return static_cast<unsigned char*>(block) +
         (0 - reinterpret_cast<std::uintptr_t>(block)) % memory_alignment;
}

/// Cuts as a `Carver` does, in a fraction of the time, where one has already measured the arrays.
class UncheckedCarver {
 public:
  explicit UncheckedCarver(void* block) : next_(aligned_start(block)) {}

  template <class T>
  T* take(std::int64_t count) {
    T* const first = reinterpret_cast<T*>(next_);
    next_ += (count * std::int64_t{sizeof(T)} + memory_alignment - 1) & -memory_alignment;
    return first;
  }

 private:
  unsigned char* next_;
};

}  // namespace detail

/// Cuts aligned arrays out of one block. Without a block it only adds up their sizes.
class Carver {
 public:
  Carver() = default;
  explicit Carver(void* block) : base_(detail::aligned_start(block)) {}

  /// Uninitialized room for `count` trivial elements.
  template <class T>
  T* take(std::int64_t count) {
    return static_cast<T*>(take_bytes(count, std::int64_t{sizeof(T)}));
  }

  /// The size of a block at any alignment that holds all that was taken.
  std::size_t bytes() const {
    const std::int64_t total = used_ == 0 ? 0 : detail::saturating_add(used_, memory_alignment - 1);
    return static_cast<std::size_t>(
        detail::smaller<std::int64_t>(total, detail::highest<std::ptrdiff_t>));
  }

 private:
  /// Out of line: a plan takes many arrays, and a copy for each shows in the time to compile.
  QNPU_NOINLINE void* take_bytes(std::int64_t count, std::int64_t size) {
    const std::int64_t start = used_;
    // No block is that large, and sums of two do not overflow.
    constexpr std::int64_t most = detail::power_of_two(61);
    const std::int64_t bytes = detail::smaller(detail::saturating_multiply(count, size), most);
    used_ = detail::smaller((start + bytes + memory_alignment - 1) & -memory_alignment, most);
    return base_ != nullptr ? base_ + start : nullptr;
  }

  unsigned char* base_ = nullptr;
  std::int64_t used_ = 0;
};

/// The size of the block that `owner.carve(carver)` lays out.
template <class Owner>
std::size_t carved_bytes(const Owner& owner) {
  Carver carver;
  owner.carve(carver);
  return carver.bytes();
}

/// Memory that a plan holds: its own, which it frees, or the caller's.
class Block {
 public:
  using Release = void (*)(void*);

  Block() = default;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  Block(Block&& other) noexcept { *this = std::move(other); }
  Block& operator=(Block&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    std::swap(release_, other.release_);
    return *this;
  }
  ~Block() {
    if (release_ != nullptr) {
      release_(buffer_.data);
    }
  }

  Buffer buffer() const { return buffer_; }

 private:
  friend class Memory;

  Buffer buffer_;
  Release release_ = nullptr;
};

/// Where a plan gets its one block. The heap is linked in only by a call to `heap()`.
class Memory {
 public:
  /// The caller's bytes, which must outlive the plan.
  Memory(void* data, std::size_t bytes) : given_{data, data != nullptr ? bytes : 0} {}

  static Memory heap() {
    Memory memory(nullptr, 0);
    memory.allocate_ = [](std::size_t bytes) { return ::operator new(bytes, std::nothrow); };
    memory.release_ = ::operator delete;
    return memory;
  }

  /// Gives nothing, and notes how much was asked for. See `plan_bytes`.
  static Memory measuring(std::size_t* asked) {
    Memory memory(nullptr, 0);
    memory.asked_ = asked;
    return memory;
  }

  Result<Block> acquire(const char* subject, std::size_t bytes) const {
    return {std::in_place, [&](Block& block) { return acquire(subject, bytes, block); }};
  }

  /// Fills an empty `block`, and calls `lay_out(Carver&)` twice: to add up the sizes, and to hand
  /// out the pointers.
  template <class LayOut>
  Status carve(const char* subject, Block& block, LayOut&& lay_out) const {
    Carver sizes;
    lay_out(sizes);
    QNPU_TRY(acquire(subject, sizes.bytes(), block));
    Carver arrays(block.buffer().data);
    lay_out(arrays);
    return {};
  }

 private:
  Status acquire(const char* subject, std::size_t bytes, Block& block) const {
    if (asked_ != nullptr) {
      *asked_ = bytes;
    }
    if (bytes <= given_.bytes) {
      block.buffer_ = {given_.data, bytes};
      return {};
    }
    if (allocate_ == nullptr) {
      return {Code::buffer_too_small, subject, "the plan needs {} bytes, and was given {}", bytes,
              given_.bytes};
    }
    void* data = allocate_(bytes);
    if (data == nullptr) {
      return {Code::out_of_memory, subject, "cannot allocate {} bytes", bytes};
    }
    block.buffer_ = {data, bytes};
    block.release_ = release_;
    return {};
  }

  Buffer given_;
  void* (*allocate_)(std::size_t) = nullptr;
  Block::Release release_ = nullptr;
  std::size_t* asked_ = nullptr;
};

/// The bytes that `Plan::create(arguments..., memory)` needs. Pass the options too.
template <class Plan, class... Arguments>
Result<std::size_t> plan_bytes(const Arguments&... arguments) {
  std::size_t asked = 0;
  const Status status = Plan::create(arguments..., Memory::measuring(&asked)).status();
  if (!status.ok() && asked == 0) {
    return status;
  }
  return asked;
}

constexpr Status check_scratch(const char* subject, Buffer scratch, std::size_t needed) {
  const std::size_t given = scratch.data != nullptr ? scratch.bytes : 0;
  if (given < needed) {
    return {Code::buffer_too_small, subject, "the run needs {} bytes of scratch, and was given {}",
            needed, given};
  }
  return {};
}

}  // namespace qnpu
