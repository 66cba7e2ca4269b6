#include "running.hpp"

#include <nanobind/stl/string.h>
#include <unistd.h>

#include <charconv>
#include <cmath>
#include <memory>

#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/io/thread_pool.hpp"

namespace qnpu::python {
namespace {

/// A thread's pool. After a fork its workers are in another process, and it is left alone.
class Workers {
 public:
  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { forget_if_forked(); }

  ThreadPool& at_least(int count) {
    forget_if_forked();
    if (!pool_ || pool_->threads() < count) {
      pool_ = std::make_unique<ThreadPool>(count);
    }
    return *pool_;
  }

 private:
  void forget_if_forked() {
    if (std::exchange(process_, getpid()) != process_) {
      [[maybe_unused]] const ThreadPool* abandoned = pool_.release();
    }
  }

  std::unique_ptr<ThreadPool> pool_;
  pid_t process_ = 0;
};

void append_real(std::string& text, double value) {
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\"";
    return;
  }
  char digits[32];
  text.append(digits,
              std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr);
}

}  // namespace

void append_json(std::string& text, nb::handle value, const char* key, int depth) {
  PyObject* object = value.ptr();
  const auto append_each = [&](const auto& items, const char* brackets, auto append) {
    text += brackets[0];
    for (const auto& item : items) {
      text += text.back() == brackets[0] ? "" : ",";
      append(item);
    }
    text += brackets[1];
  };
  if (depth > 8) {
    refuse(key, " is nested too deeply");
  } else if (value.is_none() || PyBool_Check(object)) {
    text += value.is_none() ? "null" : object == Py_True ? "true" : "false";
  } else if (PyLong_Check(object)) {
    text += std::to_string(integer_from(value, key));
  } else if (PyFloat_Check(object)) {
    append_real(text, real_from(value, key));
  } else if (PyUnicode_Check(object)) {
    text += json_string(text_from(value, key));
  } else if (PyDict_Check(object)) {
    append_each(nb::borrow<nb::dict>(value), "{}", [&](const auto& item) {
      text += json_string(text_from(item.first, key)) + ':';
      append_json(text, item.second, key, depth + 1);
    });
  } else if (PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object)) {
    append_each(value, "[]", [&](nb::handle item) { append_json(text, item, key, depth + 1); });
  } else if (nb::hasattr(value, "tolist")) {
    append_json(text, value.attr("tolist")(), key, depth + 1);
  } else {
    refuse_type(key, " cannot be a ", nb::inst_name(value).c_str());
  }
}

void PlanKey::add(const TensorInfo& tensor) {
  const QuantParams& quant = tensor.quant;
  const int kind = quant.is_list() ? 2 : static_cast<int>(quant.empty());
  const std::int32_t head[] = {
      static_cast<int>(tensor.dtype) << 8 | static_cast<int>(tensor.layout),
      tensor.shape.rank() << 8 | kind, detail::bit_cast<std::int32_t>(quant.scale()),
      quant.zero_point()};
  add(head, std::size(head));
  add(tensor.shape.begin(), tensor.shape.size());
  if (quant.is_list()) {
    const std::int64_t sizes[] = {quant.axis(), quant.block(), quant.scale_count(),
                                  quant.zero_point_count()};
    add(sizes, std::size(sizes));
    add(quant.scales(), static_cast<std::size_t>(quant.scale_count()));
    add(quant.zero_points(),
        quant.zero_points() != nullptr ? static_cast<std::size_t>(quant.zero_point_count()) : 0);
  }
}

EngineChoice::EngineChoice(nb::handle engine, nb::handle rounding) : is_given_(engine.is_valid()) {
  if (engine && PyDict_Check(engine.ptr())) {
    is_json_ = true;
    append_json(engine_, engine, "engine");
  } else if (engine) {
    const bool is_path = !PyUnicode_Check(engine.ptr()) && nb::hasattr(engine, "__fspath__");
    engine_ = text_from(is_path ? engine.attr("__fspath__")() : nb::borrow(engine), "engine");
  }
  if (rounding) {
    rounding_ = name(rounding_named(std::string(text_from(rounding, "rounding"))));
  }
}

Engine EngineChoice::engine_or(const Engine& fallback) const {
  const Engine chosen = !is_given_ ? fallback
                        : is_json_ ? parse_engine_text(engine_)
                                   : load_engine(engine_);
  return rounding_.empty() ? chosen : chosen.with_rounding(rounding_named(rounding_));
}

void EngineChoice::add_to(PlanKey& key) const {
  const bool kind[] = {is_given_, is_json_, rounding_.empty()};
  key.add(kind, std::size(kind));
  if (is_given_ || !rounding_.empty()) {
    key.add(engine_);
    key.add(rounding_);
  }
}

bool EngineChoice::is_file() const {
  return is_given_ && !is_json_ && !parse_engine(engine_);
}

Threads::Threads(nb::handle count) {
  constexpr std::int64_t most = 256;
  const std::int64_t given = count ? integer_from(count, "threads") : 1;
  if (given < 1 || given > most) {
    refuse("threads is ", given, ", and must be from 1 to ", most);
  }
  count_ = static_cast<int>(given);
}

void Threads::run(int count, Task task, void* context) {
  thread_local Workers workers;
  workers.at_least(count_).run(count, task, context);
}

LongCall::~LongCall() {
  if (saved_ == nullptr) {
    return;
  }
  try {
    PyEval_RestoreThread(saved_);
  } catch (...) {
    // At its exit, Python ends a daemon thread by unwinding it from here, which would abort the
    // process. So the thread waits for the end, as Python 3.14 makes it do.
    while (true) {
      pause();
    }
  }
}

}  // namespace qnpu::python
