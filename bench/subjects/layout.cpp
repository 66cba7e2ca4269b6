#include "qnpu/layout.hpp"

#include "subjects/common.hpp"

namespace bench {
namespace {

qnpu::BlockedLayout blocked_layout(const Blocking& blocking) {
  if (blocking.kind == Blocking::Kind::channels) {
    return qnpu::BlockedLayout::channel_blocks(static_cast<int>(blocking.block));
  }
  return blocking.kind == Blocking::Kind::nhwcb ? qnpu::BlockedLayout::nhwcb()
                                                : qnpu::BlockedLayout::nhcwb16();
}

Subject blocked_conversion(const Workload& workload, const Settings& settings) {
  const auto image_view = [&](Tensor tensor) {
    const std::int64_t capacity = product(tensor.shape);
    tensor.shape = workload.blocking.plain_shape;
    qnpu::AnyView view = view_of(tensor, image_layout(workload));
    view.capacity = capacity;
    return view;
  };
  const qnpu::AnyConstView from = image_view(workload.input());
  const qnpu::AnyView to = image_view(workload.output);
  const qnpu::BlockedLayout layout = blocked_layout(workload.blocking);
  const bool packs = workload.blocking.packs;
  return one_call_subject(settings, [=](const qnpu::Options& options) {
    return packs ? qnpu::convert(from, qnpu::blocked(to, layout), options)
                 : qnpu::convert(qnpu::blocked(from, layout), to, options);
  });
}

Subject conversion(const Workload& workload, const Settings& settings) {
  if (workload.blocking.kind != Blocking::Kind::none) {
    return blocked_conversion(workload, settings);
  }
  const qnpu::AnyConstView source = view_of(workload.input());
  const qnpu::AnyView to = view_of(workload.output);
  qnpu::AnyConstView from = source;
  from.shape = to.shape;
  int axis = 0;
  for (const std::int64_t source_axis : workload.permutation) {
    from.strides[axis++] = source.strides[static_cast<int>(source_axis)];
  }
  Subject subject = one_call_subject(
      settings, [=](const qnpu::Options& options) { return qnpu::convert(from, to, options); });
  if (from.dtype == to.dtype) {
    const qnpu::Isa isa = *qnpu::resolve_isa("--isa", variants_of(settings).tier.isa);
    const auto make = [=] {
      return qnpu::CopyPlan::make(to.shape, from.strides, to.strides, qnpu::size_of(to.dtype), isa);
    };
    subject.one_call = subject.run;
    subject.plan = [make] { keep(make()); };
    subject.run = [=, plan = make()] { plan.run(from.data, to.data, {}); };
  }
  return subject;
}

const bool registered = register_subject({Op::transpose}, conversion);

}  // namespace
}  // namespace bench
