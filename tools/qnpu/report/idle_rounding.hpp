// Tells the user where the rounding scheme that they chose does nothing.
#pragma once

#include <set>
#include <string>

#include "common.hpp"
#include "qnpu/check/takes_rounding.hpp"
#include "qnpu/model/model.hpp"
#include "report/print.hpp"

namespace qnpu::tool {

/// Collects calls that ran under a chosen scheme, so that a whole file gets one warning.
class IdleRounding {
 public:
  void add(const Case& call) {
    if (!takes_rounding(call)) {
      operators_.insert(joined(name(call.op), " in ", call.engine.name));
    }
  }

  /// Nobody expects a scheme to change a model's reshapes and other moves, so they are left out.
  void add(const Model& model) {
    const std::vector<Tensor> tensors = tensors_of(model);
    for (const Layer& layer : model.layers) {
      const Case call = case_of(model, layer, tensors);
      if (const Result<DefinedCase> defined = define_case(call);
          layer.op && defined && !defined->definition.is_exact()) {
        add(call);
      }
    }
  }

  void warn() const {
    if (!operators_.empty()) {
      print_warning("the rounding scheme has no effect on " +
                    comma_list({operators_.begin(), operators_.end()}) +
                    "; only the engine sets that arithmetic");
    }
  }

 private:
  std::set<std::string> operators_;
};

}  // namespace qnpu::tool
