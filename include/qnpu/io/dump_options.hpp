// Finds the option under which a model's dumps should have been read.
#pragma once

#include <optional>
#include <string>

#include "qnpu/check/check_model.hpp"
#include "qnpu/io/model_dumps.hpp"

namespace qnpu::io {

/// Where most of the first bad layer differs, it reads the dumps in other types and layouts. If one
/// of those makes the model pass, this gives the cause, and the change of options as the advice.
std::optional<Diagnosis> other_dump_options(const Path& model, const DumpSources& sources,
                                            const Engine& engine, const CheckOptions& options,
                                            const ModelReport& report);

}  // namespace qnpu::io
