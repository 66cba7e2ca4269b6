// LSTM, GRU and RNN, which quantizers leave in float, as the steps of each turn.
#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

/// Each turn takes about twenty layers.
constexpr std::int64_t most_turns = 2048;

/// One direction. Its state and each of its gates are [batch, units].
class Recurrence {
 public:
  Recurrence(const Node& node, std::int64_t direction)
      : node_(node), direction_(direction), batch_(node.shape()[1]), units_(node.shape(2).last()) {
    const std::int64_t gates = node.shape(2)[1];
    recurrent_ = own_part(2);
    const std::size_t biases = node.has_input(3) ? own_part(3) : zeros({2 * gates});
    recurrent_bias_ = part(biases, 0, gates, gates);
    const std::size_t products = of(MatMul{false, true}, {node.plain(0), own_part(1)});
    from_input_ = of(Add{}, {products, part(biases, 0, 0, gates)});
    hidden = node.has_input(5) ? own_part(5) : zeros({batch_, units_});
    cell = node.has_input(6) ? own_part(6) : zeros({batch_, units_});
  }

  void turn(std::int64_t time) {
    const std::size_t given = node_.step(Reshape{{batch_, -1}}, part(from_input_, 0, time, 1));
    const std::size_t recalled =
        of(Add{}, {of(MatMul{false, true}, {hidden, recurrent_}), recurrent_bias_});
    const std::size_t sums = of(Add{}, {given, recalled});
    if (node_.stored.kind == "RNN") {
      hidden = of(Tanh{}, {sums});
    } else if (node_.stored.kind == "GRU") {
      update_gated(given, recalled, of(Sigmoid{}, {sums}));
    } else {
      // The gates are those of the input, the output and forgetting, and then the candidate.
      const std::size_t opened = of(Sigmoid{}, {sums});
      cell = of(Add{}, {of(Mul{}, {gate(opened, 2), cell}),
                        of(Mul{}, {gate(opened, 0), of(Tanh{}, {gate(sums, 3)})})});
      hidden = of(Mul{}, {gate(opened, 1), of(Tanh{}, {cell})});
    }
  }

  std::size_t hidden = 0;
  std::size_t cell = 0;

 private:
  /// The gates are those of the update and the reset, and then the candidate.
  void update_gated(std::size_t given, std::size_t recalled, std::size_t opened) {
    std::size_t reset = 0;
    if (node_.integer("linear_before_reset", 0) != 0) {
      reset = of(Mul{}, {gate(opened, 1), gate(recalled, 2)});
    } else {
      const std::size_t kept = of(Mul{}, {gate(opened, 1), hidden});
      reset = gate(of(Add{}, {of(MatMul{false, true}, {kept, recurrent_}), recurrent_bias_}), 2);
    }
    const std::size_t candidate = of(Tanh{}, {of(Add{}, {gate(given, 2), reset})});
    const std::size_t update = gate(opened, 0);
    const std::size_t rest = of(Sub{}, {node_.add_reals({}, {1}), update});
    hidden = of(Add{}, {of(Mul{}, {rest, candidate}), of(Mul{}, {update, hidden})});
  }

  std::size_t of(const Operator& op, const Indices& from) const {
    return node_.step(op, from, {DType::float32});
  }

  std::size_t zeros(const Shape& shape) const {
    return node_.step(BroadcastTo{shape}, node_.add_reals({}, {0}));
  }

  std::size_t part(std::size_t tensor, int axis, std::int64_t first, std::int64_t count) const {
    const Shape shape = node_.graph.info(tensor).shape;
    Slice slice{Dims::filled(shape.rank(), 0), shape};
    slice.begin[axis] = first;
    slice.size[axis] = count;
    return node_.step(slice, tensor);
  }

  std::size_t gate(std::size_t gates, std::int64_t index) const {
    return part(gates, 1, index * units_, units_);
  }

  /// Of an input whose first axis counts the directions.
  std::size_t own_part(std::size_t position) const {
    const Shape shape = node_.shape(position);
    const Integers rest(shape.begin() + checked_axis(1, shape.rank()), shape.end());
    return node_.step(Reshape{Dims::from(rest)}, part(node_.plain(position), 0, direction_, 1));
  }

  const Node& node_;
  std::int64_t direction_;
  std::int64_t batch_;
  std::int64_t units_;
  std::size_t recurrent_ = 0;
  std::size_t recurrent_bias_ = 0;
  std::size_t from_input_ = 0;
};

/// Joins the pieces into an output of this shape, if anything reads that.
void give_if_read(Node& node, std::size_t position, const Indices& pieces, const Shape& shape) {
  const std::vector<std::string>& labels = node.stored.outputs;
  if (position < labels.size() && !labels[position].empty() &&
      node.scope.readers.count(labels[position]) + node.scope.outputs.count(labels[position]) > 0) {
    node.write(Reshape{shape}, {node.step(Concat{0}, pieces, {DType::float32})},
               {node.output({DType::float32}, position)});
  }
}

}  // namespace

void recurrent(Node& node) {
  const Shape shape = node.shape();
  if (shape.rank() != 3 || node.shape(2).rank() != 3 || shape[0] == 0) {
    refuse("its input and its recurrent weights must have three axes, and it at least one turn");
  }
  if (node.dtype() != DType::float32 || node.has_input(4) || node.has_input(7) ||
      node.has("clip") || node.has("activations") || node.integer("layout", 0) != 0 ||
      node.integer("input_forget", 0) != 0 || shape[0] > most_turns) {
    throw Unsupported(joined("qnpu takes up to ", most_turns, " turns in float32, with time first,",
                             " the usual gates, and no lengths, peepholes or clip"));
  }
  const std::string order = node.text("direction", "forward");
  const std::int64_t directions = order == "bidirectional" ? 2 : 1;
  Indices all(static_cast<std::size_t>(shape[0] * directions));
  Indices hiddens;
  Indices cells;
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    Recurrence state(node, direction);
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      const std::int64_t time = order == "reverse" || direction == 1 ? shape[0] - 1 - i : i;
      state.turn(time);
      all[static_cast<std::size_t>(time * directions + direction)] = state.hidden;
    }
    hiddens.push_back(state.hidden);
    cells.push_back(state.cell);
  }
  const std::int64_t units = node.shape(2).last();
  give_if_read(node, 0, all, {shape[0], directions, shape[1], units});
  give_if_read(node, 1, hiddens, {directions, shape[1], units});
  give_if_read(node, 2, cells, {directions, shape[1], units});
}

}  // namespace qnpu::io::onnx
