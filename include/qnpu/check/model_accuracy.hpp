// Entry point: the accuracy of a model's layers, without Eigen.
#pragma once

#include "qnpu/accuracy/model.hpp"
