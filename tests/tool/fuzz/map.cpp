// The reader of --map files.
#include "io/error.hpp"
#include "io/pairing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace qnpu::tool;
  try {
    for (const MapEntry& entry : parse_map({reinterpret_cast<const char*>(data), size})) {
      relative_path("dumps", entry.file);
    }
  } catch (const BadInput&) {
    return 0;
  }
  return 0;
}
