// The report of --junit.
#pragma once

#include <string>
#include <vector>

#include "report/findings.hpp"

namespace qnpu::tool {

/// A test for each finding, and a failed one for each of `problems`.
std::string junit_report(const std::string& title, const std::vector<Finding>& findings,
                         const std::vector<std::string>& problems, bool allows_unsupported);

}  // namespace qnpu::tool
