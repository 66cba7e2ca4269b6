// The reader of --map files.
#include "qnpu/io/error.hpp"
#include "qnpu/io/pairing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace qnpu::io;
  try {
    for (const MapEntry& entry : parse_map({reinterpret_cast<const char*>(data), size})) {
      relative_path("dumps", entry.file);
    }
  } catch (const BadInput&) {
    return 0;
  }
  return 0;
}
