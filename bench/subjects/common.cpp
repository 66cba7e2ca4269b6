#include "subjects/common.hpp"

#include "qnpu/io/thread_pool.hpp"
#include "qnpu/simd/tier.hpp"

namespace bench {

std::string resolve_isa(const std::string& name) {
  const std::optional<qnpu::Isa> wanted = qnpu::parse_isa(name.empty() ? "best" : name);
  if (!wanted) {
    throw std::runtime_error("--isa: there is no tier " + name + "; `qnpu info` lists them");
  }
  const qnpu::Result<qnpu::Isa> isa = qnpu::resolve_isa("--isa", *wanted);
  require(isa.status());
  return qnpu::name(*isa);
}

qnpu::AnyView view_of(const Tensor& tensor, qnpu::Layout layout) {
  using qnpu::DType;
  constexpr DType types[] = {DType::int8,  DType::uint8, DType::int16,
                             DType::int32, DType::int64, DType::float32};
  qnpu::QuantParams quant;
  if (tensor.per_channel()) {
    quant = qnpu::QuantParams::per_channel(tensor.axis, tensor.scales, tensor.zero_point);
  } else if (!tensor.scales.empty()) {
    quant = {tensor.scale(), tensor.zero_point};
  }
  return {tensor.data(),
          {types[static_cast<int>(tensor.type)], qnpu::Shape::from(tensor.shape), quant, layout},
          product(tensor.shape)};
}

qnpu::Layout image_layout(const Workload& workload) {
  return workload.nchw ? qnpu::Layout::nchw : qnpu::Layout::nhwc;
}

Variants variants_of(const Settings& settings) {
  static qnpu::io::ThreadPool pool(settings.threads);
  Variants variants;
  // A user names no tier, and the shortest calls gain from that.
  const qnpu::Isa isa = *qnpu::parse_isa(settings.isa);
  variants.tier.isa = isa == qnpu::best_isa() ? qnpu::Isa::best : isa;
  variants.reference.isa = qnpu::Isa::reference;
  variants.threaded = variants.tier;
  variants.threaded.executor = &pool;
  return variants;
}

}  // namespace bench
