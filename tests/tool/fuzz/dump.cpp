// The .npy, .npz, text and raw readers. The first two bytes choose what the file is declared to be.
#include "qnpu/io/dump.hpp"

#include "qnpu/io/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace qnpu;
  using namespace qnpu::io;
  if (size < 2) {
    return 0;
  }
  const char* files[] = {"dump.npy", "dump.txt", "dump.bin", "dump"};
  const char* layouts[] = {"NHWC", "NCHW", "NHWC16", "NC4HW4", "NC1HWC0", "NHCWB16", "NHWCB"};
  TensorInfo expected{static_cast<DType>(data[0] / 4 % 8 % 6), {1, 4, 5, 3}, {0.05F, 3}};
  DumpFormat format;
  format.option = data[0] < 128 ? "--dump" : nullptr;
  if (data[1] % 8 > 0) {
    format.set_layout(layouts[data[1] % 8 - 1]);
  }
  if (const int type = data[1] / 8 % 8; type > 0 && type <= 6) {
    format.dtype = static_cast<DType>(type - 1);
  }
  format.is_real = data[1] >= 128;
  format.is_bits = data[1] / 64 == 1;
  try {
    const Bytes content = Bytes::copy_of({reinterpret_cast<const char*>(data) + 2, size - 2});
    const char* member = (data[0] & 32) != 0 ? "c_outputs_1" : "";
    const Stored stored = parse_stored(content, files[data[0] % 4], member, 60, mebibyte);
    if ((data[0] & 64) != 0) {
      expected.shape = stored.values.info().shape;
    }
    if (expected.shape.elements() > 0) {
      // Reading every byte shows a tensor that reaches past its file.
      static_cast<void>(conform(stored, expected, format).tensor.clone());
    }
  } catch (const BadInput&) {
    return 0;
  }
  return 0;
}
