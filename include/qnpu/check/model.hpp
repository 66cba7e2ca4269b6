// Entry point: describing a model, without the checker.
#pragma once

#include "qnpu/model/model.hpp"
