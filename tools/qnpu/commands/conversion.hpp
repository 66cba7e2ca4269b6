// From one dump to another: what the user says of each.
#pragma once

#include <cstdint>
#include <string>

#include "common.hpp"
#include "qnpu/engines/options.hpp"
#include "qnpu/io/files.hpp"

namespace qnpu::tool {

/// The options of `qnpu convert` as they were typed. An empty one was not given.
struct Conversion {
  struct Side {
    std::string layout;
    std::string type;
    std::string scale;
    std::string zero_point;
  };

  std::string file;
  std::string shape;
  std::string axis;
  Side from;
  Side to;
  std::int64_t multiplier = 1;
  double fill = 0;
  /// The file holds real values, although `from` describes codes.
  bool is_real = false;
  /// Its numbers are the bit patterns of the type of `from`.
  bool is_bits = false;
};

struct Converted {
  /// The elements in the file's order, with any padding.
  Tensor stored;
  /// The tensor that they stand for.
  Tensor described;
  std::string layout;
  std::string note;
  bool is_requantized = false;
};

Converted convert_dump(const Conversion& conversion, const Options& options);

}  // namespace qnpu::tool
