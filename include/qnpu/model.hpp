// Describing a model and running it. It uses the heap.
#pragma once

#include "qnpu/model/builder.hpp"
#include "qnpu/model/plan.hpp"
