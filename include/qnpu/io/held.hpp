// Arrays and cases in memory that stand in for files.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/io/files.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::io {

/// While one lives, the readers on its thread find these paths here, and not on the disk. So a
/// program can hand its own arrays to whatever takes a path.
class Held {
 public:
  Held() : outer_(std::exchange(current(), this)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { current() = outer_; }

  /// As .npy files, or as an archive's members: "dumps.npz:9".
  std::map<std::string, Tensor> arrays;
  /// As files of one case.
  std::map<std::string, Case> cases;

  /// Null for a path that is not held.
  static const Tensor* array_at(const Path& path) { return find(&Held::arrays, path); }
  static const Case* case_at(const Path& path) { return find(&Held::cases, path); }

  /// Empty for an archive that is not held.
  static std::vector<std::string> members_of(const Path& archive) {
    std::vector<std::string> members;
    const std::string start = archive.string() + ':';
    if (current() != nullptr) {
      for (const auto& entry : current()->arrays) {
        if (entry.first.compare(0, start.size(), start) == 0) {
          members.push_back(entry.first.substr(start.size()));
        }
      }
    }
    return members;
  }

 private:
  static Held*& current() {
    static thread_local Held* held = nullptr;
    return held;
  }

  template <class T>
  static const T* find(std::map<std::string, T> Held::*kind, const Path& path) {
    if (current() == nullptr) {
      return nullptr;
    }
    const auto found = (current()->*kind).find(path.string());
    return found != (current()->*kind).end() ? &found->second : nullptr;
  }

  Held* outer_;
};

}  // namespace qnpu::io
