// Checking a kernel's output: compare, diagnose and explain, for one operator or a model; and the
// accuracy of requantization. It needs Eigen, and uses the heap.
#pragma once

#include "qnpu/check/accuracy.hpp"
#include "qnpu/check/check_case.hpp"
#include "qnpu/check/check_model.hpp"
#include "qnpu/check/explain.hpp"
#include "qnpu/check/model_accuracy.hpp"
#include "qnpu/check/model_plan.hpp"
#include "qnpu/check/probe.hpp"
#include "qnpu/check/takes_rounding.hpp"
