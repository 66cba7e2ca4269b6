// The .onnx reader, whatever the bytes start with. A small model is also planned and run.
#include "run_model.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  qnpu::io::read_and_run(data, size, "no-such-folder/model.onnx");
  return 0;
}
