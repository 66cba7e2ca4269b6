// Checks a model layer by layer, each on the vendor's own inputs, so that errors do not cascade.
#pragma once

#include <functional>
#include <vector>

#include "qnpu/check/check_case.hpp"
#include "qnpu/check/model_report.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// `dumps` has an entry for each of the model's tensors: the model's inputs and the vendor's
/// results, and a tensor without data elsewhere. Any one release of the model's engine may satisfy
/// it, the same for all layers. `progress` hears of each report as it is made.
QNPU_CHECKER_API Result<ModelReport> check_model(
    const Model& model, const std::vector<Tensor>& dumps, const CheckOptions& options = {},
    const std::function<void(const LayerReport&)>& progress = {});

}  // namespace QNPU_BUILD
}  // namespace qnpu

#ifndef QNPU_LINKED_CHECKER
#include "qnpu/check/check_model_body.hpp"
#endif
