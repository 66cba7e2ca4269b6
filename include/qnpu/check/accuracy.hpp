// Entry point: the accuracy of one requantization, without Eigen.
#pragma once

#include "qnpu/accuracy/accuracy.hpp"
