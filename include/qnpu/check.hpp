// Checking a kernel's output: compare, diagnose and explain, for one operator or a model; and the
// accuracy of requantization. It needs Eigen, and uses the heap.
#pragma once

#include "qnpu/accuracy/accuracy.hpp"
#include "qnpu/accuracy/model.hpp"
#include "qnpu/accuracy/probe.hpp"
#include "qnpu/check/check_case.hpp"
#include "qnpu/check/check_model.hpp"
#include "qnpu/check/corners.hpp"
#include "qnpu/check/explain.hpp"
#include "qnpu/check/simulate.hpp"
#include "qnpu/check/takes_rounding.hpp"
#include "qnpu/check/truth.hpp"
#include "qnpu/model/plan.hpp"
