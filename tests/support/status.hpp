// Assertions on a Status or a Result that show its message.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "qnpu/core/status.hpp"

namespace qnpu::test {

inline testing::AssertionResult succeeds(const Status& status) {
  return status.ok() ? testing::AssertionSuccess()
                     : testing::AssertionFailure() << status.message();
}

/// It failed, and its message holds `part`.
inline testing::AssertionResult refuses(const Status& status, const std::string& part) {
  if (!status.ok() && status.message().find(part) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "wanted an error with \"" << part << "\", got: " << status.message();
}

template <class T>
testing::AssertionResult succeeds(const Result<T>& result) {
  return succeeds(result.status());
}

template <class T>
testing::AssertionResult refuses(const Result<T>& result, const std::string& part) {
  return refuses(result.status(), part);
}

}  // namespace qnpu::test
