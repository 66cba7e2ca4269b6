#pragma once

#include <vector>

#include "harness/contender.hpp"

namespace bench {

// Each contender's microseconds for the workload: the minimum over passes that take turns, so
// that a change of the clock or of the machine's load reaches all of them alike.
std::vector<double> time_in_turns(const Contenders& contenders, const Settings& settings);

}  // namespace bench
