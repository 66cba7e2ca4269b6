// What every plan and one-call form accepts besides its tensors.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/core/isa.hpp"
#include "qnpu/engines/engine.hpp"

namespace qnpu {

/// Only the engine changes a result.
///
///     quantize(reals, codes, {Engine::onnxruntime()});
struct Options {
  Engine engine = Engine::tflite();
  Isa isa = Isa::best;
  /// Lets a one-call form use several threads. A plan is run by `Part` instead.
  Executor* executor = nullptr;
  /// The weights outlive the plan and stay unchanged, so it need not copy them out of flash.
  bool borrow_weights = false;
  /// The same holds for any other input whose elements `AnyPlan::create` is given, so that it may
  /// pack one, such as the right side of a matmul.
  bool borrow_given_inputs = false;
};

}  // namespace qnpu
