// Every reason why a backend cannot take an operator, so that one run shows them all.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/core/status.hpp"

namespace qnpu::backends {

class Errors {
 public:
  /// Keeps a failure, once however many checks run into it, and returns whether `status` is ok.
  bool check(const Status& status) {
    if (!status.ok() && messages_.insert(status.message()).second) {
      failures_.push_back(status);
    }
    return status.ok();
  }

  /// The value of a result, which is `T{}` once its failure has been kept.
  template <class T>
  T take(Result<T> result) {
    check(result.status());
    return std::move(result).value();
  }

  bool empty() const { return failures_.empty(); }
  const std::vector<Status>& list() const { return failures_; }

  /// One line an error.
  std::string message() const {
    std::string text;
    for (const Status& failure : failures_) {
      text += (text.empty() ? "" : "\n") + failure.message();
    }
    return text;
  }

 private:
  std::vector<Status> failures_;
  std::set<std::string> messages_;
};

/// A descriptor, or all the reasons why there is none. After an error the value is `T{}`.
template <class T>
class [[nodiscard]] Converted {
 public:
  Converted(T value, Errors errors) : errors_(std::move(errors)) {
    if (ok()) {
      value_ = std::move(value);
    }
  }

  bool ok() const { return errors_.empty(); }
  explicit operator bool() const { return ok(); }
  const Errors& errors() const { return errors_; }

  const T& operator*() const& { return value_; }
  T operator*() && { return std::move(value_); }
  const T* operator->() const { return &value_; }

 private:
  Errors errors_;
  T value_{};
};

}  // namespace qnpu::backends
