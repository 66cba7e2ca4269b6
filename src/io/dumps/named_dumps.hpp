// Reads the dumps of an ONNX model as vendors write them: as real numbers in place of codes, and
// with the channels last.
#pragma once

#include <map>
#include <set>

#include "qnpu/io/dump.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::io {

/// ONNX Runtime merges equal QuantizeLinear nodes, unless they are outputs of its session. Where
/// the dumps show that they were, it has left the group before them in float.
void unfuse_repeated_quantizers(Model& model, const std::vector<bool>& is_dumped);

class NamedDumpReader {
 public:
  /// It sorts `dumps`, so that of a tensor's several those with the codes come first.
  NamedDumpReader(Model& model, std::vector<NamedDump>& dumps, const DumpFormat& format);

  /// The tensor that the dump is of.
  std::size_t tensor_of(const NamedDump& dump) const;
  bool has_shape(std::size_t tensor) const;
  /// A constant that is named as real numbers is compared as those.
  Tensor constant_of(const NamedDump& dump) const;
  /// A dump that lies between the codes shows that its layer ran in float, which is noted in the
  /// model.
  Dump read(const NamedDump& dump);

 private:
  void find_rows();
  TensorInfo image_of(const NamedDump& dump) const;
  void mark_unfused(std::size_t tensor, bool is_as_written);

  Model& model_;
  const DumpFormat& format_;
  std::map<std::size_t, Layer*> writers_;
  /// Tensors of three axes that are [batch, channels, width].
  std::set<std::size_t> rows_;
  /// By the dumps whose shapes tell.
  bool are_channels_last_ = false;
};

}  // namespace qnpu::io
