// Reads the dumps of an ONNX model as vendors write them: as real numbers in place of codes, and
// with the channels last.
#pragma once

#include <map>
#include <set>

#include "qnpu/io/dump.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::io {

using LayersByOutput = std::map<std::size_t, Layer*>;

/// Marks the layers of `Model::unfused_groups` as run in float, where their dumps show that.
void unfuse_groups(Model& model, const std::vector<bool>& is_dumped);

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

  Model& model_;
  const DumpFormat& format_;
  LayersByOutput writers_;
  /// Tensors of three axes that are [batch, channels, width].
  std::set<std::size_t> rows_;
  /// By the dumps whose shapes tell.
  bool are_channels_last_ = false;
};

}  // namespace qnpu::io
