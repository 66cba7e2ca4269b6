// A subject from an operator's plan and its one-call form.
#pragma once

#include <memory>
#include <utility>

#include "qnpu/ops/plan.hpp"
#include "subjects/common.hpp"

namespace bench {

template <class Element>
qnpu::TensorView<Element> typed(const Tensor& tensor, qnpu::Layout layout = qnpu::Layout::any) {
  return view_of(tensor, layout).as<Element>();
}

// `create` and `one_call` take the options. `views` are the arguments of the plan's `run`.
template <class Create, class OneCall, class... Views>
Subject planned_subject(const Settings& settings, Create create, OneCall one_call,
                        const Views&... views) {
  const Variants options = variants_of(settings);
  auto created = create(options.tier);
  require(created.status());
  const auto plan = std::make_shared<decltype(created)>(std::move(created));
  const std::size_t scratch_bytes = (*plan)->scratch_bytes();
  const Buffer scratch = allocate(scratch_bytes);

  Subject subject;
  subject.reference = [=] { require(one_call(options.reference)); };
  subject.one_call = [=] { require(one_call(options.tier)); };
  subject.plan = [=] { keep(create(options.tier)); };
  subject.run = [=] { require((*plan)->run(views..., {scratch.get(), scratch_bytes})); };
  if (settings.threads > 1) {
    subject.threaded = [=] {
      require(qnpu::run_plan(**plan, options.threaded.executor, views...));
    };
  }
  return subject;
}

// Calls `make` with a zero of the tensor's type, which is int8, uint8 or int16.
template <class Make>
Subject with_code_type(const Tensor& tensor, Make make) {
  if (tensor.type == Type::uint8) {
    return make(std::uint8_t{});
  }
  return tensor.type == Type::int16 ? make(std::int16_t{}) : make(std::int8_t{});
}

}  // namespace bench
