#pragma once

// The one place that states the version: CMake and the Python package read it from here.
#define QNPU_VERSION_MAJOR 0
#define QNPU_VERSION_MINOR 2
#define QNPU_VERSION_PATCH 0

#define QNPU_DETAIL_QUOTE(text) #text
#define QNPU_DETAIL_DOTTED(first, second, third) \
  QNPU_DETAIL_QUOTE(first) "." QNPU_DETAIL_QUOTE(second) "." QNPU_DETAIL_QUOTE(third)

namespace qnpu {

/// The version as "major.minor.patch".
inline constexpr const char* version =
    QNPU_DETAIL_DOTTED(QNPU_VERSION_MAJOR, QNPU_VERSION_MINOR, QNPU_VERSION_PATCH);

}  // namespace qnpu
