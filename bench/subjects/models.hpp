// qnpu on a whole model, through the qnpu command.
#pragma once

#include <filesystem>

#include "harness/contender.hpp"

namespace bench {

// Adds qnpu with the share of its tensors that differ from the reference tier's, which are left
// in the folder `reference` as <tensor index>.npy.
void add_model_subject(const Workload& workload, const Settings& settings,
                       const std::filesystem::path& reference, Contenders& contenders);

}  // namespace bench
