// A loop or a branch. Its subgraphs are models, so it exists only as a model's layer: it has no
// case file, and `all_operators` leaves it out. model/control.hpp makes one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "qnpu/engines/options.hpp"
#include "qnpu/spec/lstm_real.hpp"

namespace qnpu {

struct Subgraphs {
  /// It keeps the subgraphs' tensors, so only one thread may call it at a time.
  using Run = std::function<Status(Inputs, Outputs)>;

  std::function<Result<Run>(const Options&)> plan;
  std::vector<Shape> output_shapes;
  /// Whether any layer quantizes as it runs.
  bool is_hybrid = false;
};

struct ControlParams {
  const Subgraphs* subgraphs = nullptr;
  Engine engine;
  std::vector<TensorInfo> outputs;

  static constexpr Exact real = {};
  static constexpr std::size_t scratch_bytes() { return 0; }

  /// An `AnyPlan` tells why a run failed, which a definition cannot.
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    if (part.index == 0) {
      static_cast<void>(run_once(in, out));
    }
  }

  /// No layer inside has a dump, so the errors of float layers add up as in a recurrence.
  bool spread(const Operands& in, Span<Spread> elements, std::size_t output = 0) const {
    std::vector<std::vector<std::uint64_t>> memory;
    std::vector<AnyView> views;
    for (const TensorInfo& info : outputs) {
      views.emplace_back(memory.emplace_back(bytes_of(info) / 8 + 1).data(), info);
    }
    const AnyView& own = views[output];
    if (!is_float(own.dtype) || !run_once(in, views)) {
      return false;
    }
    spread_of_recurrence(elements, output, [&](auto emit) {
      for (std::int64_t i = 0; i < own.elements(); ++i) {
        emit(output, i, read_value(own.dtype, own.data, i), subgraphs->is_hybrid);
      }
    });
    return true;
  }

 private:
  Status run_once(const Operands& in, Outputs out) const {
    std::vector<AnyConstView> inputs;
    for (std::size_t i = 0; i < in.size(); ++i) {
      inputs.emplace_back(in[i].data(), in[i].info());
    }
    QNPU_LET(planned, subgraphs->plan({engine}));
    return planned(inputs, out);
  }
};

struct ControlFlow {
  /// It must outlive the operator, as the lists of other operators must.
  const Subgraphs* subgraphs = nullptr;

  static constexpr const char* name() { return "control_flow"; }
  static constexpr Port inputs[] = {{"an input", ports::any_type, Scales::unread, Port::variadic}};
  static constexpr Port outputs[] = {
      {"an output", ports::any_type, Scales::unread, Port::variadic}};
  static constexpr Signature signature = {inputs, outputs, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  Result<std::vector<Shape>> output_shapes(Inputs /*inputs*/) const {
    if (subgraphs == nullptr) {
      return invalid(name(), "it has no subgraphs");
    }
    return subgraphs->output_shapes;
  }

  Result<ControlParams> derive(Inputs given, Outputs results, const Engine& engine) const {
    QNPU_LET(shapes, output_shapes(given));
    if (shapes.size() != results.size()) {
      return invalid(name(), "there are {} outputs, and there must be {}", results.size(),
                     shapes.size());
    }
    return ControlParams{subgraphs, engine, {results.begin(), results.end()}};
  }
};

}  // namespace qnpu
