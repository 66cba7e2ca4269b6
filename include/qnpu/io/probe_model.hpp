// The probe in the forms that devices load.
#pragma once

#include <string>

#include "qnpu/model/case.hpp"

namespace qnpu::io {

/// A .tflite file with the one convolution.
std::string probe_tflite(const Case& probe);

/// C arrays for firmware, with the scales also as TFLite's and CMSIS-NN's multipliers and shifts.
std::string probe_header(const Case& probe);

}  // namespace qnpu::io
