// Moves and fills on rows of bytes, which may write past their end where the caller leaves room.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/gather.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// Bytes from `begin` on, of a buffer that stops at `end`.
template <class Byte>
struct Stretch {
  Byte* begin;
  Byte* end;
};
using Source = Stretch<const std::uint8_t>;
using Target = Stretch<std::uint8_t>;

/// A batch of `Lane` from as many codes, which are widened where they are narrower.
template <class Lane, class Code, class Tier>
QNPU_INLINE Batch<Lane, Tier> load_codes(Tier tag, const std::uint8_t* bytes) {
  const auto* codes = reinterpret_cast<const Code*>(bytes);
  if constexpr (sizeof(Lane) == sizeof(Code)) {
    return load(tag, codes);
  } else if constexpr (sizeof(Lane) == 2) {
    return load_as_int16(tag, codes);
  } else {
    return load_as_int32(tag, codes);
  }
}

template <class Tier>
QNPU_NOINLINE void store_last_bytes(Tier tag, std::uint8_t* target, Bytes<Tier> batch,
                                    std::int64_t room) {
  store_bytes(tag, target, batch, room);
}

/// Stores as much of a batch as there is room for.
template <class Tier>
QNPU_INLINE void store_within(Tier tag, std::uint8_t* target, Bytes<Tier> batch,
                              std::int64_t room) {
  if (QNPU_LIKELY(room >= lanes_of<std::uint8_t, Tier>)) {
    batch.store_unaligned(target);
  } else {
    store_last_bytes(tag, target, batch, room);
  }
}

/// Repeats `batch` over `bytes` bytes, and up to a batch more.
template <class Tier>
QNPU_INLINE void fill(Tier, std::uint8_t* target, std::int64_t bytes, Bytes<Tier> batch) {
  for (std::int64_t i = 0; i < bytes; i += lanes_of<std::uint8_t, Tier>) {
    batch.store_unaligned(target + i);
  }
}

/// A batch of one code of one or two bytes.
template <class Tier>
QNPU_INLINE Bytes<Tier> repeated_code(Tier, std::int32_t code, std::int64_t size) {
  return size == 1 ? Bytes<Tier>(static_cast<std::uint8_t>(code))
                   : reinterpret<std::uint8_t>(Int16s<Tier>(static_cast<std::int16_t>(code)));
}

/// The same work on several rows, which lie these many bytes apart.
struct Repeats {
  std::int64_t count = 1;
  std::int64_t target_step = 0;
  std::int64_t source_step = 0;
};

template <class Tier>
QNPU_INLINE void fill_rows(Tier tag, std::uint8_t* first, std::int64_t bytes, Bytes<Tier> batch,
                           Repeats rows) {
  for (std::int64_t row = 0; bytes > 0 && row < rows.count; ++row) {
    fill(tag, first + row * rows.target_step, bytes, batch);
  }
}

template <class Tier>
class Gatherer {
  using Shuffle = typename Traits<Tier>::ChannelShuffle;
  static constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;

 public:
  QNPU_INLINE explicit Gatherer(const Gather& gather) : gather_(gather) {
    const std::int64_t pixel = gather.pixel;
    const std::int64_t made = pixel * gather.copies;
    if (gather.copies == 1 && gather.source_step == pixel) {
      rows_ = each_row<&Gatherer::copy>;
    } else if (gather.copies == 1 && gather.source_step == 2 * pixel && pixel <= 8 &&
               8 % pixel == 0) {
      const Rows narrow =
          pixel == 1 ? each_row<&Gatherer::unzip<1>> : each_row<&Gatherer::unzip<2>>;
      const Rows wide = pixel == 4 ? each_row<&Gatherer::unzip<4>> : each_row<&Gatherer::unzip<8>>;
      rows_ = pixel <= 2 ? narrow : wide;
    } else if (Shuffle::permutes && 2 * made <= Shuffle::lane_bytes &&
               gather.source_step + pixel <= Shuffle::lane_bytes) {
      pixels_at_once_ = detail::smaller(Shuffle::lane_bytes / made,
                                        (Shuffle::lane_bytes - pixel) / gather.source_step + 1);
      rows_ = each_row<&Gatherer::permute>;
    } else if (gather.copies == 1 && pixel <= batch_bytes) {
      constexpr std::int64_t middle = detail::smaller<std::int64_t>(32, batch_bytes);
      rows_ = pixel <= 16       ? each_row<&Gatherer::move_each<16>>
              : pixel <= middle ? each_row<&Gatherer::move_each<middle>>
                                : each_row<&Gatherer::move_each<batch_bytes>>;
    }
  }

  /// Gathers `pixels` pixels of each row. What lies after them in the target may be overwritten.
  QNPU_INLINE void operator()(Target target, Source source, std::int64_t pixels,
                              const Repeats& repeats = {}) const {
    rows_(*this, target, source, pixels, repeats);
  }

 private:
  // Each method does as many pixels as it has room for, and returns how many.
  using Method = std::int64_t (Gatherer::*)(Target, Source, std::int64_t) const;
  using Rows = void (*)(const Gatherer&, Target, Source, std::int64_t, const Repeats&);

  template <Method Bulk>
  static QNPU_NOINLINE void each_row(const Gatherer& self, Target target, Source source,
                                     std::int64_t pixels, const Repeats& given) {
    const Repeats repeats = given;
    for (std::int64_t row = 0; row < repeats.count; ++row) {
      const Target to{target.begin + row * repeats.target_step, target.end};
      const Source from{source.begin + row * repeats.source_step, source.end};
      const std::int64_t done = (self.*Bulk)(to, from, pixels);
      if (done < pixels) {
        self.one_by_one(to, from, {done, pixels});
      }
    }
  }

  std::int64_t none(Target /*target*/, Source /*source*/, std::int64_t /*pixels*/) const {
    return 0;
  }

  std::int64_t copy(Target target, Source source, std::int64_t pixels) const {
    std::memcpy(target.begin, source.begin, static_cast<std::size_t>(pixels * gather_.pixel));
    return pixels;
  }

  /// Every other pixel of `Size` bytes.
  template <int Size>
  std::int64_t unzip(Target target, Source source, std::int64_t pixels) const {
    const std::int64_t room =
        detail::smaller<std::int64_t>(target.end - target.begin, (source.end - source.begin) / 2);
    const std::int64_t end = detail::smaller(pixels * Size, room - Shuffle::bytes + 1);
    std::int64_t at = 0;
    for (; at < end; at += Shuffle::bytes) {
      const auto* const bytes = reinterpret_cast<const std::byte*>(source.begin + 2 * at);
      const auto load_half = [bytes](std::int64_t half) QNPU_INLINE_LAMBDA {
        return Shuffle::load_lanes([=](std::int64_t lane) QNPU_INLINE_LAMBDA {
          return bytes + (2 * lane + half) * Shuffle::lane_bytes;
        });
      };
      auto even = load_half(0);
      auto odd = load_half(1);
      Shuffle::template unzip<Size>(even, odd);
      Shuffle::store(reinterpret_cast<std::byte*>(target.begin + at), even);
    }
    return at / Size;
  }

  /// One move of `Size` bytes for each pixel.
  template <std::int64_t Size>
  std::int64_t move_each(Target target, Source source, std::int64_t pixels) const {
    const std::int64_t pixel = gather_.pixel;
    const std::int64_t step = gather_.source_step;
    std::int64_t count = pixels;
    while (count > 0 && ((count - 1) * pixel + Size > target.end - target.begin ||
                         (count - 1) * step + Size > source.end - source.begin)) {
      --count;
    }
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(target.begin + i * pixel, source.begin + i * step, Size);
    }
    return count;
  }

  /// As many small pixels at a time as one lane holds.
  std::int64_t permute(Target target, Source source, std::int64_t pixels) const {
    std::int64_t done = 0;
    if constexpr (Shuffle::permutes) {
      const std::int64_t at_once = pixels_at_once_;
      const auto pattern = Shuffle::load_pattern(gather_.pattern);
      const std::int64_t source_step = at_once * gather_.source_step;
      const std::int64_t target_step = at_once * gather_.pixel * gather_.copies;
      const std::int64_t last_read = source.end - source.begin - Shuffle::lane_bytes;
      const std::int64_t last_write = target.end - target.begin - Shuffle::lane_bytes;
      for (std::int64_t read = 0, write = 0;
           done < pixels && read <= last_read && write <= last_write;
           done += at_once, read += source_step, write += target_step) {
        const auto permuted = Shuffle::permute(Shuffle::load_pattern(source.begin + read), pattern);
        std::memcpy(target.begin + write, &permuted, Shuffle::lane_bytes);
      }
    }
    return done;
  }

  QNPU_NOINLINE void one_by_one(Target target, Source source, Interval pixels) const {
    const std::int64_t pixel = gather_.pixel;
    const std::int64_t made = pixel * gather_.copies;
    const std::int64_t step = gather_.source_step;
    for (std::int64_t i = pixels.begin; i < pixels.end; ++i) {
      if (made == pixel) {
        move(target.begin + i * made, source.begin + i * step, pixel);
        continue;
      }
      std::int16_t code = source.begin[i * step];
      if (pixel == 2) {
        std::memcpy(&code, source.begin + i * step, sizeof(code));
      }
      fill(Tier{}, target.begin + i * made, made, repeated_code(Tier{}, code, pixel));
    }
  }

  static QNPU_INLINE void move(std::uint8_t* target, const std::uint8_t* source,
                               std::int64_t bytes) {
    if (bytes <= batch_bytes) {
      detail::copy_short<batch_bytes / 2>(target, source, static_cast<std::size_t>(bytes));
      return;
    }
    const std::int64_t last = bytes - batch_bytes;
    for (std::int64_t i = 0; i < last; i += batch_bytes) {
      load(Tier{}, source + i).store_unaligned(target + i);
    }
    load(Tier{}, source + last).store_unaligned(target + last);
  }

  const Gather& gather_;
  Rows rows_ = each_row<&Gatherer::none>;
  std::int64_t pixels_at_once_ = 0;
};

}  // namespace qnpu::simd
