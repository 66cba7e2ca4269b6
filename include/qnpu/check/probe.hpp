// Entry point: the layer that identifies a device's arithmetic, without Eigen.
#pragma once

#include "qnpu/accuracy/probe.hpp"
