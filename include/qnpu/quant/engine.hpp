// Entry point: the engines and scalar arithmetic, without tensors or xsimd.
#pragma once

#include "qnpu/engines/engine.hpp"
