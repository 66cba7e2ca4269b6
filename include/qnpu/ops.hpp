// Every operator, as a plan and as one call.
#pragma once

#include "qnpu/ops/any_plan.hpp"
#include "qnpu/ops/binary.hpp"
#include "qnpu/ops/conv.hpp"
#include "qnpu/ops/join.hpp"
#include "qnpu/ops/mean.hpp"
#include "qnpu/ops/move.hpp"
#include "qnpu/ops/pool.hpp"
#include "qnpu/ops/softmax.hpp"
#include "qnpu/ops/unary.hpp"
#include "qnpu/quant.hpp"
