// A Python call of any operator: its arguments, its outputs and its plan.
#pragma once

#include <memory_resource>
#include <string>
#include <vector>

#include "qnpu/model/case.hpp"
#include "running.hpp"

namespace qnpu::python {

/// An operator as a Python function.
struct Function {
  explicit Function(const Operator& usual);

  Operator op;
  Ports input_ports;
  Ports output_ports;
  /// The keyword of each input port, such as "first_input".
  std::vector<std::string> inputs;
  std::vector<std::string> attributes;
  /// Whether its first arguments after the input are `scale`, `zero_point` and `dtype`.
  bool is_quantize;
  /// Whether an attribute has the name of one of the `usual_keywords`.
  bool hides_usual_keyword = false;
};

const Function& function_named(std::string_view text);

/// The keywords that every operator takes. An attribute of the same name comes first.
struct Keywords : Description {
  nb::handle engine;
  nb::handle rounding;
  nb::handle threads;
  nb::handle out;
};

/// `quantize` takes the first three by position too.
inline constexpr std::pair<std::string_view, nb::handle Keywords::*> common_keywords[] = {
    {"scale", &Keywords::scale},     {"zero_point", &Keywords::zero_point},
    {"dtype", &Keywords::dtype},     {"out", &Keywords::out},
    {"engine", &Keywords::engine},   {"rounding", &Keywords::rounding},
    {"threads", &Keywords::threads}, {"axis", &Keywords::axis},
    {"block", &Keywords::block},     {"layout", &Keywords::layout}};

/// So many of them are arguments of every function, which spares a usual call a dictionary.
inline constexpr std::size_t usual_keywords = 4;

/// It points to the arguments.
class Call {
 public:
  /// `usual` has a value or None for each of `usual_keywords`.
  Call(const Function& function, const nb::tuple& values, const nb::dict& keywords,
       std::initializer_list<nb::handle> usual = {});

  /// The results: `out` itself, or new ones.
  nb::object run();

  /// With `out` as the outputs that a kernel gave, which are only read. It shares their elements.
  Case as_case();

 private:
  using Handles = std::pmr::vector<nb::handle>;

  struct Planned {
    Case call;
    AnyPlan plan;
    std::string key;
    /// Without elements.
    std::vector<AnyView> outputs = {};
  };

  void read_keyword(std::string_view key, nb::handle value, Handles& inputs);
  void read_inputs(const Handles& inputs);
  /// Real numbers have no scale, so that which `dequantize` is given belongs to its input.
  void describe_codes();
  void read_outputs(Operand (*read)(nb::handle));
  /// What the keywords and `out` say of an output, without the operator.
  Tensor requested(std::size_t output) const;
  Case described(const EngineChoice& engine) const;
  AnyPlan plan_of(const Case& call);
  std::shared_ptr<const Planned> planned();
  void compute(const Planned& chosen);

  /// The lists of a usual call need no heap.
  std::array<std::byte, 4096> buffer_;
  std::pmr::monotonic_buffer_resource memory_{buffer_.data(), buffer_.size()};

  const Function& function_;
  Keywords given_;
  /// The members of a JSON object.
  std::string attributes_;
  std::pmr::vector<Operand> inputs_{&memory_};
  std::pmr::vector<Operand> outputs_{&memory_};
  /// It owns the lists of `describe_codes`.
  Tensor codes_;
  /// The entries of `out`.
  std::pmr::vector<nb::object> destinations_{&memory_};
  /// Whatever the inputs came from, since a list may change while the GIL is released.
  nb::tuple listed_;
};

}  // namespace qnpu::python
