// The most that a file may hold or ask for. docs/tool.md states the same figures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu::io {

inline constexpr std::int64_t mebibyte = std::int64_t{1} << 20;

/// FlatBuffers address no more.
inline constexpr std::int64_t max_file_bytes = 2048 * mebibyte - 2;
/// One case, one map, or one dump written as text.
inline constexpr std::int64_t max_text_bytes = 256 * mebibyte;
inline constexpr std::size_t max_json_depth = 32;
inline constexpr std::int64_t max_json_values = std::int64_t{1} << 26;
inline constexpr std::int64_t max_tensor_bytes = 1024 * mebibyte;
/// All tensors of a case or a model together.
inline constexpr std::int64_t max_total_bytes = 4096 * mebibyte;
/// Tensors of a case or a model, and operators of a model.
inline constexpr std::size_t max_entries = std::size_t{1} << 16;
/// Multiply-adds, or other steps on one element, of a case or a model.
inline constexpr std::int64_t max_work = std::int64_t{1} << 38;

/// The bytes of a tensor, which must have a valid shape and lie within the limit.
std::int64_t checked_bytes(const TensorInfo& tensor);

/// About how many steps a call takes. It needs descriptions only.
std::int64_t work_of(const Case& call);

/// Adds up what a file asks for, and refuses it at a limit.
class Budget {
 public:
  void add_tensor(const TensorInfo& tensor);
  void add_work(const Case& call);

 private:
  std::int64_t bytes_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace qnpu::io
