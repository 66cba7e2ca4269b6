// What the two forms of `qnpu run` share: cases, and a model.
#pragma once

#include <string>
#include <vector>

#include "commands/arguments.hpp"
#include "qnpu/model/plan.hpp"

namespace qnpu::tool {

struct RunArguments {
  std::string file;
  std::vector<std::string> inputs;
  std::string out;
  std::int64_t repeat = 1;
  bool profile = false;
  bool allow_unsupported = false;
  FormatArguments input_format{"--input"};
};

/// The shortest of `repeat` runs, each from the plan's first state.
double best_microseconds(ModelPlan& plan, std::int64_t repeat);

void print_run_output(const std::string& title, const Tensor& tensor, const Settings& settings);
void print_run_time(const std::string& label, double best, std::int64_t repeat,
                    const Settings& settings);

Exit run_model_file(const RunArguments& arguments, const Settings& settings);

}  // namespace qnpu::tool
