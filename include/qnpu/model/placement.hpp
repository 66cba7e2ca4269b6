// Tensors that need no memory of their own, since they are a run of another tensor's bytes. A layer
// whose tensors lie so has nothing left to move.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "qnpu/model/model.hpp"

namespace qnpu::detail {

class SharedPlaces {
 public:
  /// Some bytes into the tensor `home`, which owns its memory.
  struct Place {
    std::size_t home = 0;
    std::int64_t offset = 0;
  };

  SharedPlaces(const Model& model, const std::vector<Tensor>& tensors)
      : model_(model), tensors_(tensors), parents_(tensors.size()), is_state_(tensors.size()) {
    for (std::size_t i = 0; i < parents_.size(); ++i) {
      parents_[i].home = i;
    }
    for (const ModelState& state : model.states) {
      is_state_[state.read] = true;
    }
  }

  Place place_of(std::size_t tensor) const {
    Place place{tensor, 0};
    while (parents_[place.home].home != place.home) {
      place = {parents_[place.home].home, place.offset + parents_[place.home].offset};
    }
    return place;
  }

  /// Takes checked layers in order. True if this one's tensors now share their bytes.
  bool absorb(const Layer& layer) {
    const Operator& op = *layer.op;
    if (!std::all_of(layer.inputs.begin(), layer.inputs.end(),
                     [&](std::size_t input) { return can_share(input); })) {
      return false;
    }
    if (std::holds_alternative<Reshape>(op)) {
      parents_[layer.outputs[0]] = place_of(layer.inputs[0]);
      return true;
    }
    if (std::holds_alternative<Slice>(op)) {
      return absorb_slice(layer);
    }
    if (std::holds_alternative<Split>(op)) {
      return absorb_pieces(layer.inputs[0], layer.outputs);
    }
    return std::holds_alternative<Concat>(op) && can_move(layer.inputs) &&
           absorb_pieces(layer.outputs[0], layer.inputs);
  }

 private:
  const TensorInfo& info(std::size_t tensor) const { return tensors_[tensor].info(); }

  /// A state is overwritten when a run ends, and the outputs must outlast that.
  bool can_share(std::size_t tensor) const {
    return !tensors_[tensor].has_data() && !is_state_[tensor] && !is_packed(info(tensor).dtype);
  }

  /// Whether each fills a home of its own, which can then move.
  bool can_move(const std::vector<std::size_t>& pieces) const {
    std::vector<std::size_t> homes;
    for (const std::size_t piece : pieces) {
      homes.push_back(place_of(piece).home);
      // An input would keep the whole alive for ever.
      if (tensors_[homes.back()].bytes() != tensors_[piece].bytes() ||
          std::count(model_.inputs.begin(), model_.inputs.end(), homes.back()) != 0) {
        return false;
      }
    }
    std::sort(homes.begin(), homes.end());
    return std::adjacent_find(homes.begin(), homes.end()) == homes.end();
  }

  /// Whether a box of the shape `piece` is one run of the elements of `whole`.
  static bool is_one_run(const Shape& piece, const Shape& whole) {
    int axis = 0;
    while (axis < piece.rank() && piece[axis] == 1) {
      ++axis;
    }
    return axis == piece.rank() ||
           piece.product(axis + 1, piece.rank()) == whole.product(axis + 1, whole.rank());
  }

  bool absorb_slice(const Layer& layer) {
    const TensorInfo& whole = info(layer.inputs[0]);
    const Shape& piece = info(layer.outputs[0]).shape;
    const Result<DefinedCase> defined = define_case(case_of(model_, layer, tensors_));
    if (!defined || piece.elements() == 0 || !is_one_run(piece, whole.shape)) {
      return false;
    }
    const std::int64_t first = defined->definition.source(defined->operands(), 0).position;
    const Place place = place_of(layer.inputs[0]);
    parents_[layer.outputs[0]] = {place.home, place.offset + first * size_of(whole.dtype)};
    return true;
  }

  /// The pieces follow each other along one axis.
  bool absorb_pieces(std::size_t whole, const std::vector<std::size_t>& pieces) {
    const auto fits = [&](std::size_t piece) {
      return is_one_run(info(piece).shape, info(whole).shape) &&
             info(piece).quant == info(whole).quant;
    };
    if (!std::all_of(pieces.begin(), pieces.end(), fits)) {
      return false;
    }
    Place next = place_of(whole);
    for (const std::size_t piece : pieces) {
      parents_[place_of(piece).home] = next;
      next.offset += tensors_[piece].bytes();
    }
    return true;
  }

  const Model& model_;
  const std::vector<Tensor>& tensors_;
  /// A home is its own parent.
  std::vector<Place> parents_;
  std::vector<bool> is_state_;
};

}  // namespace qnpu::detail
