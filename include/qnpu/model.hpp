// Describing a model and running it. It uses the heap.
#pragma once

#include "qnpu/model/plan.hpp"
