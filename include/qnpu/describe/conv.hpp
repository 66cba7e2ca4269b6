// Entry point: the operators with weights and their geometry, for a kernel of your own.
#pragma once

#include "qnpu/spec/conv.hpp"
