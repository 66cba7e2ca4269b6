// Measurements as Markdown and as JSON.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "harness/measure.hpp"

namespace bench {

using Measurements = std::vector<Measurement>;

void print_table_head(std::ostream& out, const std::string& family, const Settings& settings);
void print_row(std::ostream& out, const Measurement& row, const Settings& settings, bool all_peers);

// For each family: the geometric mean and the floor of the speed-ups, and the worst gap to the
// limit.
void print_summary(std::ostream& out, const Measurements& rows);

void print_flatness_head(std::ostream& out);
void print_flatness(std::ostream& out, const Measurement& usual, const Measurement& large,
                    double growth);

void write_json(std::ostream& out, const Measurements& rows, const Settings& settings);

}  // namespace bench
