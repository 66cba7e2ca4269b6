#include <Eigen/Core>
#include <algorithm>
#include <unsupported/Eigen/CXX11/Tensor>

#include "peers/peers.hpp"

namespace bench {
namespace {

template <class Element>
using Values = Eigen::Map<Eigen::Array<Element, Eigen::Dynamic, 1>>;

// A cast from float straight to int8 is not vectorised, so it goes through a block of int32.
void quantize(const Tensor& input, const Tensor& output) {
  constexpr Eigen::Index block = 512;
  const auto count = static_cast<Eigen::Index>(input.count());
  const auto zero_point = static_cast<float>(output.zero_point);
  alignas(64) std::int32_t storage[block];
  for (Eigen::Index start = 0; start < count; start += block) {
    const Eigen::Index length = std::min(block, count - start);
    const Values<float> reals(input.data<float>() + start, length);
    Values<std::int32_t> wide(storage, length);
    wide = ((reals / output.scale()).round() + zero_point).max(-128.F).min(127.F).cast<int>();
    Values<std::int8_t>(output.data<std::int8_t>() + start, length) = wide.cast<std::int8_t>();
  }
}

void dequantize(const Tensor& input, const Tensor& output) {
  const auto count = static_cast<Eigen::Index>(input.count());
  const Values<std::int8_t> codes(input.data<std::int8_t>(), count);
  Values<float>(output.data<float>(), count) =
      (codes.cast<int>() - input.zero_point).cast<float>() * input.scale();
}

struct Permutation {
  Extents shape;
  Extents order;
};

// Joins the axes that stay neighbours, as a careful user would.
Permutation merged(Permutation permutation) {
  Extents& shape = permutation.shape;
  Extents& order = permutation.order;
  for (std::size_t i = order.size(); i-- > 0;) {
    const std::int64_t axis = order[i];
    const bool follows = i > 0 && order[i - 1] + 1 == axis;
    if (follows) {
      shape[static_cast<std::size_t>(axis - 1)] *= shape[static_cast<std::size_t>(axis)];
    }
    if (follows || shape[static_cast<std::size_t>(axis)] == 1) {
      shape.erase(shape.begin() + axis);
      order.erase(order.begin() + static_cast<std::ptrdiff_t>(i));
      std::for_each(order.begin(), order.end(), [&](auto& other) { other -= other > axis; });
    }
  }
  return permutation;
}

// Axes of extent 1 in front make up the rank.
template <class Element, std::size_t Rank>
Call shuffle(const Permutation& permutation, Element* source, Element* target) {
  using Map = Eigen::TensorMap<Eigen::Tensor<Element, static_cast<int>(Rank), Eigen::RowMajor>>;
  const std::size_t added = Rank - permutation.shape.size();
  Eigen::array<Eigen::Index, Rank> from{};
  Eigen::array<Eigen::Index, Rank> to{};
  Eigen::array<Eigen::Index, Rank> order{};
  for (std::size_t i = 0; i < Rank; ++i) {
    from[i] = i < added ? 1 : permutation.shape[i - added];
    order[i] = static_cast<Eigen::Index>(
        i < added ? i : added + static_cast<std::size_t>(permutation.order[i - added]));
  }
  for (std::size_t i = 0; i < Rank; ++i) {
    to[i] = from[static_cast<std::size_t>(order[i])];
  }
  return [=] { Map(target, to) = Map(source, from).shuffle(order); };
}

template <class Element>
void add_transpositions(const Workload& workload, Contenders& contenders) {
  const Permutation permutation = merged({workload.input().shape, workload.permutation});
  auto* source = workload.input().data<Element>();
  auto* target = workload.output.data<Element>();
  const std::size_t rank = permutation.shape.size();
  if (rank == 2) {
    using Matrix = Eigen::Map<Eigen::Matrix<Element, Eigen::Dynamic, Eigen::Dynamic>>;
    const auto transpose = [=, rows = permutation.shape[0], columns = permutation.shape[1]] {
      Matrix(target, rows, columns) = Matrix(source, columns, rows).transpose();
    };
    contenders.push_back({"eigen", transpose});
    contenders.push_back({"eigen", shuffle<Element, 2>(permutation, source, target)});
  } else if (rank <= 4) {
    contenders.push_back({"eigen", shuffle<Element, 4>(permutation, source, target)});
  } else if (rank <= 6) {
    contenders.push_back({"eigen", shuffle<Element, 6>(permutation, source, target)});
  } else {
    contenders.push_back({"eigen", shuffle<Element, 8>(permutation, source, target)});
  }
}

void add_eigen(const Workload& workload, const Settings& /*settings*/, Contenders& contenders) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  if (input.per_channel() || output.per_channel()) {
    return;
  }
  if (workload.op == Op::quantize && output.type == Type::int8) {
    contenders.push_back({"eigen", [&] { quantize(input, output); }});
  } else if (workload.op == Op::dequantize && input.type == Type::int8) {
    contenders.push_back({"eigen", [&] { dequantize(input, output); }});
  } else if (!workload.permutation.empty() && input.type == output.type) {
    if (input.type == Type::float32) {
      add_transpositions<float>(workload, contenders);
    } else if (input.type == Type::int16) {
      add_transpositions<std::int16_t>(workload, contenders);
    } else {
      add_transpositions<std::int8_t>(workload, contenders);
    }
  }
}

// Eigen 5 dropped the leading "world" number from its version.
std::string version() {
  const std::string rest =
      std::to_string(EIGEN_MAJOR_VERSION) + "." + std::to_string(EIGEN_MINOR_VERSION);
  return EIGEN_MAJOR_VERSION >= 5 ? rest : "3." + rest;
}

const bool registered = register_peer({"eigen", version(), add_eigen});

}  // namespace
}  // namespace bench
