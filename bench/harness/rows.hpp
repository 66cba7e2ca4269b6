// The lists of workloads.
#pragma once

#include <string>
#include <vector>

#include "harness/workload.hpp"

namespace bench {

using Workloads = std::vector<Workload>;

// The fixed table. `growth` multiplies each row's slowest axis.
Workloads standard_rows(std::int64_t growth = 1);

// Each number format in both directions, at 4Ki and 4Mi elements.
Workloads format_rows();

// One row for each subfolder that holds a model.tflite and an input.npy.
Workloads model_rows(const std::string& folder);

// Convolutions, fully connected layers and pools of random shapes.
Workloads random_layers(int count, unsigned seed);

// Permutations of rank 2 to 6, from 100 bytes to 100 MB.
Workloads random_layouts(int count, unsigned seed);

}  // namespace bench
