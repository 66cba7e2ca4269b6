// The report of --accumulated, from the findings that have its figures.
#pragma once

#include <string>
#include <vector>

#include "qnpu/check/accumulated.hpp"
#include "report/findings.hpp"

namespace qnpu::tool {

/// The value of the key "accumulated".
std::string accumulation_json(const AccumulatedError& error);

/// A caption, and a row for each tensor.
std::string accumulation_table(const std::vector<Finding>& findings);

/// The plots and the table, for a page.
std::string accumulation_markup(const std::vector<Finding>& findings);

}  // namespace qnpu::tool
