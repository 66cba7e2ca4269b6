// Einsum of two inputs, as a matrix product between transposes.
#include <algorithm>
#include <string>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

constexpr std::string_view ellipsis = "...";

bool has_letter(const std::string& term, char letter) {
  return term.find(letter) != std::string::npos;
}

/// With a digit for each axis that "..." stands for, counted from the last.
std::string spelled_out(std::string term, std::size_t rank) {
  if (const std::size_t dots = term.find(ellipsis); dots != std::string::npos) {
    const std::string digits = "543210";
    const std::size_t count = rank - std::min(rank, term.size() - ellipsis.size());
    term.replace(dots, ellipsis.size(),
                 digits.substr(digits.size() - std::min(count, digits.size())));
  }
  return term;
}

/// A tensor with a letter for each axis.
struct Lettered {
  std::size_t tensor;
  std::string letters;

  std::size_t in_order(const Node& node, const std::string& wanted) const {
    return wanted == letters ? tensor : node.step(order_for(wanted), tensor);
  }

  Transpose order_for(const std::string& wanted) const {
    Dims order;
    for (const char letter : wanted) {
      order.push_back(static_cast<std::int64_t>(letters.find(letter)));
    }
    return {order};
  }

  Shape extents(const Node& node, const std::string& wanted) const {
    Shape shape;
    for (const std::int64_t axis : order_for(wanted).perm) {
      shape.push_back(node.graph.info(tensor).shape[static_cast<int>(axis)]);
    }
    return shape;
  }
};

Shape followed_by(Shape shape, const Shape& more) {
  for (const std::int64_t extent : more) {
    shape.push_back(extent);
  }
  return shape;
}

}  // namespace

void einsum(Node& node) {
  std::string equation = node.text("equation", "");
  equation.erase(std::remove(equation.begin(), equation.end(), ' '), equation.end());
  const std::size_t comma = equation.find(',');
  const std::size_t arrow = equation.find("->");
  const std::string refusal =
      "qnpu takes the product of two floats with a stated output, and not " + excerpt(equation);
  if (node.inputs.size() != 2 || !is_float(node.dtype()) || arrow == std::string::npos ||
      comma > arrow) {
    throw Unsupported(refusal);
  }
  const Lettered left{node.plain(0), spelled_out(equation.substr(0, comma), node.shape().size())};
  const Lettered right{node.plain(1), spelled_out(equation.substr(comma + 1, arrow - comma - 1),
                                                  node.shape(1).size())};
  if (left.letters.size() != node.shape().size() || right.letters.size() != node.shape(1).size()) {
    refuse("its equation ", excerpt(equation), " does not fit the ranks of its inputs");
  }
  std::string result = equation.substr(arrow + 2);
  std::size_t dotted = 0;
  while (has_letter(left.letters + right.letters, static_cast<char>('0' + dotted)) && dotted < 6) {
    ++dotted;
  }
  result = spelled_out(result, result.size() + dotted - std::min(result.size(), ellipsis.size()));

  const auto those_of = [](const std::string& term, auto test) {
    std::string kept;
    std::copy_if(term.begin(), term.end(), std::back_inserter(kept), test);
    return kept;
  };
  const auto in_left = [&](char letter) { return has_letter(left.letters, letter); };
  const auto in_right = [&](char letter) { return has_letter(right.letters, letter); };
  const std::string batches =
      those_of(result, [&](char own) { return in_left(own) && in_right(own); });
  const std::string rows =
      those_of(result, [&](char own) { return in_left(own) && !in_right(own); });
  const std::string columns =
      those_of(result, [&](char own) { return !in_left(own) && in_right(own); });
  const std::string summed =
      those_of(left.letters, [&](char own) { return !has_letter(result, own); });
  // A letter that repeats within a term, or that is summed in one term alone, breaks one of these.
  const auto is_order_of = [](std::string wanted, const std::string& letters) {
    std::sort(wanted.begin(), wanted.end());
    return std::is_permutation(wanted.begin(), wanted.end(), letters.begin(), letters.end()) &&
           std::adjacent_find(wanted.begin(), wanted.end()) == wanted.end();
  };
  if (result.size() > max_rank || !is_order_of(batches + rows + summed, left.letters) ||
      !is_order_of(batches + summed + columns, right.letters) ||
      !is_order_of(batches + rows + columns, result)) {
    throw Unsupported(refusal);
  }
  const auto matrices = [&](const Lettered& side, const std::string& first,
                            const std::string& second) {
    const Shape shape =
        followed_by(side.extents(node, batches),
                    {side.extents(node, first).elements(), side.extents(node, second).elements()});
    return node.step(Reshape{shape}, side.in_order(node, batches + first + second));
  };
  const std::size_t product = node.step(
      MatMul{}, {matrices(left, rows, summed), matrices(right, summed, columns)}, {node.dtype()});
  const Shape shape = followed_by(
      followed_by(Lettered{product, batches}.extents(node, batches), left.extents(node, rows)),
      right.extents(node, columns));
  const Lettered whole{node.step(Reshape{shape}, product), batches + rows + columns};
  node.write(whole.order_for(result), {whole.tensor}, {node.output({node.dtype()})});
}

}  // namespace qnpu::io::onnx
