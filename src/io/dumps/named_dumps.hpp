// The dumps of a model whose tensors have several names, as vendors write them for ONNX: named
// after any tensor of a group, as real numbers in place of codes, and with the channels last.
#pragma once

#include <map>
#include <set>

#include "qnpu/io/dump.hpp"
#include "qnpu/io/dump_list.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::io {

/// Tools replace the signs in a tensor's name to make a file name, and may keep or drop a ":0".
std::string loose_name(std::string text);

class NamedDumpFinder {
 public:
  /// It finds nothing in a model without further names.
  NamedDumpFinder(const Model& model, const Path& dumps);

  /// Null where no tensor has this very name.
  const OtherName* exactly(const std::string& label) const;
  /// Of a tensor's further names, the later stands for the later node.
  std::size_t position_of(const std::string& label) const { return positions_.at(label); }
  /// Empty where the dump's name fits no tensor, or several.
  std::optional<NamedDump> find(const FoundDump& dump) const;
  /// For what RKNN writes beside the dumps that count: a float model's, and twins as text.
  bool is_beside_snapshot(const FoundDump& dump) const;

 private:
  void add(const OtherName& label);
  const OtherName* loosely(const std::string& key) const;
  void read_snapshot(const Path& dumps);

  std::map<std::string, OtherName> by_name_;
  std::map<std::string, std::size_t> positions_;
  std::map<std::string, std::set<std::string>> by_loose_name_;
  /// RKNN's folder, its subfolder that counts, and the tensor's name for each file's stem.
  Path snapshot_;
  Path counted_;
  std::map<std::string, std::string> renamed_;
};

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
