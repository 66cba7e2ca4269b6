// The number formats. A row's bytes hold the codes, then the scales, then the zero points.
#include "qnpu/formats.hpp"

#include <random>

#include "subjects/common.hpp"

namespace bench {
namespace {

Subject format_subject(const Workload& workload, const Settings& settings) {
  const bool quantizes = workload.op == Op::quantize_format;
  const Tensor& bytes = quantizes ? workload.output : workload.input();
  const Tensor& real_tensor = quantizes ? workload.input() : workload.output;
  const qnpu::AnyView reals = view_of(real_tensor);
  const auto count = static_cast<std::int64_t>(real_tensor.count());
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::generate_n(real_tensor.data<float>(), count, [&] { return normal(random); });

  qnpu::Format format = *qnpu::find_format(workload.format.name, workload.format.engine);
  format = workload.format.has_given_scales ? format.with_given_scales() : format;
  auto* next = bytes.data<std::uint8_t>();
  const auto take = [&next](std::int64_t size) {
    return qnpu::ByteRange<std::uint8_t>(std::exchange(next, next + size), size);
  };
  qnpu::FormatBuffers buffers;
  // ml_dtypes keeps a byte for each code.
  if (format.packs() && format.scaling != qnpu::Scaling::none) {
    buffers.packed = take(qnpu::bytes_of(format.element, count));
  } else {
    buffers.codes = take(format.code_bytes(count));
  }
  qnpu::FormatArrays given;
  if (workload.format.has_given_scales) {
    given = *qnpu::quantize_arrays(format, reals);
    const auto chosen = qnpu::detail::buffers_of<std::uint8_t>(given);
    buffers.scales = chosen.scales;
    buffers.zero_points = chosen.zero_points;
  } else {
    buffers.scales = take(format.scale_bytes(count));
    buffers.zero_points = take(format.zero_point_bytes(count));
  }
  if (next != bytes.data<std::uint8_t>() + bytes.bytes()) {
    throw std::runtime_error("the row's bytes are not the format's");
  }
  if (!quantizes) {
    require(qnpu::quantize(format, reals, buffers));
  }
  return one_call_subject(
      settings, [format, reals, buffers, quantizes, kept = given](const qnpu::Options& options) {
        qnpu::FormatBuffers out = buffers;
        return quantizes ? qnpu::quantize(format, reals, out, options)
                         : qnpu::dequantize(format, buffers, reals, options);
      });
}

const bool registered =
    register_subject({Op::quantize_format, Op::dequantize_format}, format_subject);

}  // namespace
}  // namespace bench
