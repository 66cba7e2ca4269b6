// Finds the tensor that a dump is named after, in a model whose tensors have several names: any of
// an ONNX group's, as vendors spell them.
#pragma once

#include <map>
#include <set>

#include "qnpu/io/dump_list.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::io {

/// Tools replace the signs in a tensor's name to make a file name. This drops a ":0" too.
std::string loose_name(std::string text);
/// That, and the same where a tool keeps the ":0".
std::vector<std::string> loose_names(const std::string& name);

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

}  // namespace qnpu::io
