// The tensors that an operator takes and gives, by position, and the checks that follow from them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/span.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/engines/choose.hpp"

namespace qnpu {

using Inputs = Span<const AnyConstView>;
using Outputs = Span<const AnyView>;

/// Stands for an optional tensor that is left out, as `AnyConstView{}` does.
inline constexpr TensorInfo no_tensor = {DType::int32, {0}};

constexpr bool is_absent(const TensorInfo& tensor) {
  return tensor.shape.given_rank() == 1 && tensor.shape[0] == 0;
}

/// The types that a port takes, and how a message lists them.
struct PortTypes {
  TypeSet set;
  const char* text;
};

/// The quantization that a port takes.
enum class Scales : std::uint8_t {
  unread,       ///< the operator checks what it uses
  any,          ///< none, one, or one a channel
  at_most_one,  ///< a zero point alone will do
  one,
  one_or_channels,
  blocks,  ///< one, one a channel, or one a block
};

struct Port {
  enum Flag : std::uint8_t {
    /// Left out, it keeps its position, as `no_tensor`. The last ones may simply be dropped.
    optional = 1,
    /// A plan needs its elements when it is made, and does not read them again.
    constant = 2,
    /// The last port may stand for any number of tensors.
    variadic = 4,
    /// A model carries its operator's n-th such output into the n-th such input of the next run.
    state = 8,
  };

  /// As messages name it, such as "the input".
  const char* role;
  PortTypes types;
  Scales scales;
  int flags = 0;

  constexpr bool is(Flag flag) const { return (flags & flag) != 0; }
  /// The role without its article.
  constexpr const char* name() const { return Words(role).rest().text(); }
};

using Ports = Span<const Port>;

/// The port of the tensor at a position that `check_arity` allows.
constexpr const Port& port_at(Ports ports, std::size_t position) {
  return ports[detail::smaller(position, ports.size() - 1)];
}

struct Signature {
  Ports inputs;
  Ports outputs;
  Vocabulary words;
};

/// What many operators share.
namespace ports {

inline constexpr PortTypes any_type = {every_type, "any type"};
inline constexpr PortTypes bytes = {type_set<DType::int8, DType::uint8>, "int8 or uint8"};
inline constexpr PortTypes codes = {bytes.set | type_set<DType::int16>, "int8, uint8 or int16"};
inline constexpr PortTypes wide_codes = {codes.set | type_set<DType::int32>,
                                         "int8, uint8, int16 or int32"};
inline constexpr PortTypes indices = {type_set<DType::int32, DType::int64>, "int32 or int64"};
inline constexpr PortTypes float32 = {type_set<DType::float32>, "float32"};

inline constexpr Port scaled_input[] = {{"the input", codes, Scales::one}};
inline constexpr Port scaled_output[] = {{"the output", codes, Scales::one}};
inline constexpr Port coded_input[] = {{"the input", codes, Scales::at_most_one}};
inline constexpr Port coded_output[] = {{"the output", codes, Scales::at_most_one}};
inline constexpr Port float_input[] = {{"the input", float32, Scales::unread}};
inline constexpr Port float_output[] = {{"the output", float32, Scales::unread}};
inline constexpr Port any_input[] = {{"the input", any_type, Scales::any}};
inline constexpr Port any_output[] = {{"the output", any_type, Scales::any}};

/// For an operator that is the same in every engine.
inline constexpr Vocabulary no_rules = {"", ""};

}  // namespace ports

constexpr Status check_port_type(const char* subject, const Port& port, DType dtype) {
  if (!contains(port.types.set, dtype)) {
    return unsupported(subject, "{} is {}, and must be {}", port.role, name(dtype),
                       port.types.text);
  }
  return {};
}

/// It refuses blocks, which no typed plan takes. `check_ports` lets them through where they may be.
QNPU_NOINLINE constexpr Status check_port(const char* subject, const Port& port,
                                          const TensorInfo& tensor) {
  if (port.is(Port::optional) && is_absent(tensor)) {
    return {};
  }
  QNPU_TRY(check_port_type(subject, port, tensor.dtype));
  if (port.scales == Scales::unread) {
    return check_shape(subject, port.role, tensor.shape);
  }
  QNPU_TRY(check_info(subject, port.role, tensor));
  if (port.scales == Scales::at_most_one || port.scales == Scales::one) {
    QNPU_TRY(check_per_tensor(subject, port.role, tensor));
  }
  return port.scales >= Scales::one ? check_has_scale(subject, port.role, tensor) : Status{};
}

namespace detail {

QNPU_NOINLINE constexpr Status check_each_port(const char* subject, const Signature& signature,
                                               std::initializer_list<const TensorInfo*> inputs,
                                               const TensorInfo& output) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    QNPU_TRY(check_port(subject, signature.inputs[i], *inputs.begin()[i]));
  }
  return check_port(subject, signature.outputs[0], output);
}

}  // namespace detail

// The numbers that an engine derives for an operator, once its tensors have passed their ports.

template <class Op>
constexpr auto derive(const Op& op, const TensorInfo& input, const TensorInfo& output,
                      const Engine& engine) -> decltype(op.derive(input, output, engine)) {
  QNPU_TRY(detail::check_each_port(op.name(), Op::signature, {&input}, output));
  return op.derive(input, output, engine);
}

template <class Op>
constexpr auto derive(const Op& op, const TensorInfo& first, const TensorInfo& second,
                      const TensorInfo& output, const Engine& engine)
    -> decltype(op.derive(first, second, output, engine)) {
  QNPU_TRY(detail::check_each_port(op.name(), Op::signature, {&first, &second}, output));
  return op.derive(first, second, output, engine);
}

template <class Op>
constexpr auto derive(const Op& op, const TensorInfo& first, const TensorInfo& second,
                      const TensorInfo& third, const TensorInfo& output, const Engine& engine)
    -> decltype(op.derive(first, second, third, output, engine)) {
  QNPU_TRY(detail::check_each_port(op.name(), Op::signature, {&first, &second, &third}, output));
  return op.derive(first, second, third, output, engine);
}

// The shape of an operator's output, from the inputs that it cannot do without.

template <class Op>
constexpr auto output_shape(const Op& op, const TensorInfo& input)
    -> decltype(op.output_shape(input)) {
  return op.output_shape(input);
}

template <class Op>
constexpr auto output_shape(const Op& op, const TensorInfo& first, const TensorInfo& second)
    -> decltype(op.output_shape(first, second)) {
  return op.output_shape(first, second);
}

}  // namespace qnpu
