// The parts of the extension module qnpu._core.
#pragma once

#include <nanobind/nanobind.h>

namespace qnpu::python {

void bind_tensor(nanobind::module_& module);
void bind_operators(nanobind::module_& module);
void bind_formats(nanobind::module_& module);
void bind_layouts(nanobind::module_& module);
void bind_parameters(nanobind::module_& module);
void bind_model(nanobind::module_& module);
void bind_commands(nanobind::module_& module);

}  // namespace qnpu::python
