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
};

}  // namespace qnpu
