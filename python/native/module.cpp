#include "module.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/table.hpp"
#include "qnpu/version.hpp"

NB_MODULE(_core, module) {
  using namespace qnpu;
  using namespace qnpu::python;
  import_numpy();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const BadInput& error) {
      const std::string_view text = error.what();  // it may quote a file's bytes
      const nb::object message = nb::steal(
          PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
      PyErr_SetObject(PyExc_ValueError, message.ptr());
    }
  });
  // Objects that a program still holds when it ends are no news to its user.
  nb::set_leak_warnings(false);

  const auto list_names = [&](const char* key, const auto& values) {
    nb::list names;
    for (const auto& value : values) {
      names.append(name(value));
    }
    module.attr(key) = nb::tuple(names);
  };
  module.attr("__version__") = version;
  module.attr("isa") = name(require(resolve_isa("qnpu", Isa::best)));
  module.attr("engines") = nb::tuple(nb::cast(engine_names()));
  list_names("roundings", all_roundings);
  list_names("operators", all_operators());

  bind_tensor(module);
  bind_formats(module);
  bind_operators(module);
  bind_layouts(module);
  bind_parameters(module);
  bind_model(module);
  bind_commands(module);
}
