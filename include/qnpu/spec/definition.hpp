// What an operator's `derive` returns, with its type erased: the definition of one checked call.
//
// That struct defines the output in one of four ways:
//
//     Step step(const Operands& in, std::int64_t position) const;      // one element's arithmetic
//     Source source(const Operands& in, std::int64_t position) const;  // the element to copy
//     void run(const Operands& in, Outputs out, Part, void* scratch) const;
//     InDouble in_double;                                              // from `real` alone
//
// With `run` it also has `std::size_t scratch_bytes() const`, and may have a `step` that explains
// its first output. It then says what the true result is, and which multipliers a rounding scheme
// reaches:
//
//     double real(const Operands& in, std::int64_t position) const;
//     template <class Visit> void for_each_rescale(const Operands& in, Visit visit) const;
//
// or, in place of both, `static constexpr Exact real = {};`. With `in_double` it has only
// `real`, before any activation, and may have `double margin_factor(const Operands& in) const`.
//
// Where an engine's kernel has more than one right result, it may say which are right, for each
// element of the first output; false means that this call has only one. `in_double` implies it.
//
//     bool spread(const Operands& in, Span<Spread> elements) const;
//
// With a third parameter, the position of an output, it says so for each output.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/memory.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/spread.hpp"
#include "qnpu/spec/step.hpp"

namespace qnpu {
namespace detail {

template <class Params, class = void>
inline constexpr bool defines_step = false;
template <class Params>
inline constexpr bool defines_step<Params, std::void_t<decltype(std::declval<const Params&>().step(
                                               std::declval<const Operands&>(), 0))>> = true;

template <class Params, class = void>
inline constexpr bool defines_run = false;
template <class Params>
inline constexpr bool defines_run<Params, std::void_t<decltype(&Params::scratch_bytes)>> = true;

template <class Params, class = void>
inline constexpr bool defines_source = false;
template <class Params>
inline constexpr bool defines_source<Params, std::void_t<decltype(&Params::source)>> = true;

template <class Params, class = void>
inline constexpr bool defines_in_double = false;
template <class Params>
inline constexpr bool defines_in_double<Params, std::void_t<decltype(Params::in_double)>> = true;

template <class Params, class = void>
inline constexpr bool has_margin_factor = false;
template <class Params>
inline constexpr bool has_margin_factor<Params, std::void_t<decltype(&Params::margin_factor)>> =
    true;

template <class Params, class = void>
inline constexpr bool defines_spread = false;
template <class Params>
inline constexpr bool defines_spread<Params, std::void_t<decltype(&Params::spread)>> = true;

template <class Params, class = void>
inline constexpr bool is_exact = false;
template <class Params>
inline constexpr bool
    is_exact<Params, std::enable_if_t<std::is_same_v<decltype(&Params::real), const Exact*>>> =
        true;

/// Its address tells the type, with no need of RTTI.
template <class Params>
inline char type_tag = 0;

}  // namespace detail

/// It may point to the lists of the operator and the tensors that it was derived from.
class Definition {
 public:
  Definition() = default;

  template <class Params>
  static Definition of(Params derived) {
    Definition made;
    made.tag_ = &detail::type_tag<Params>;
    made.params_ = std::make_shared<const Params>(std::move(derived));
    made.bind_output<Params>();
    if constexpr (detail::defines_spread<Params>) {
      made.spread_ = [](const void* params, const Operands& in, Span<Spread> elements,
                        std::size_t output) {
        const Params& own = *static_cast<const Params*>(params);
        if constexpr (std::is_invocable_v<decltype(&Params::spread), const Params&, const Operands&,
                                          Span<Spread>, std::size_t>) {
          return own.spread(in, elements, output);
        } else {
          return output == 0 && own.spread(in, elements);
        }
      };
    }
    if constexpr (!detail::is_exact<Params> && !detail::defines_in_double<Params>) {
      made.real_ = [](const void* params, const Operands& in, std::int64_t position) {
        return static_cast<const Params*>(params)->real(in, position);
      };
      made.rescales_ = [](const void* params, const Operands& in, std::vector<Rescale>& list) {
        static_cast<const Params*>(params)->for_each_rescale(
            in, [&](const Rescale& rescale) { list.push_back(rescale); });
      };
    }
    return made;
  }

  /// Operators whose `derive` gives the same type are one family, with one kernel and its faults.
  template <class Params>
  const Params* params_if() const {
    return tag_ == &detail::type_tag<Params> ? static_cast<const Params*>(params_.get()) : nullptr;
  }

  bool has_step() const { return step_ != nullptr; }
  Step step(const Operands& in, std::int64_t position) const {
    return step_(params_.get(), in, position);
  }

  bool has_source() const { return source_ != nullptr; }
  Source source(const Operands& in, std::int64_t position) const {
    return source_(params_.get(), in, position);
  }

  bool is_exact() const { return real_ == nullptr; }
  /// The first output's element as a real number, held within the activation's range.
  double real(const Operands& in, std::int64_t position) const {
    return real_(params_.get(), in, position);
  }

  /// Descriptions are enough, though a bound then leaves out the bias.
  std::vector<Rescale> rescales(const Operands& in) const {
    std::vector<Rescale> list;
    if (rescales_ != nullptr) {
      rescales_(params_.get(), in, list);
    }
    return list;
  }

  /// For each of an output's `count` elements. Empty where the engine has one result.
  std::vector<Spread> spread(const Operands& in, std::int64_t count, std::size_t output = 0) const {
    std::vector<Spread> elements(spread_ != nullptr ? static_cast<std::size_t>(count) : 0);
    if (spread_ != nullptr && !spread_(params_.get(), in, elements, output)) {
      elements.clear();
    }
    return elements;
  }

  std::size_t scratch_bytes() const { return scratch_bytes_; }

  /// The plain loop that defines the bytes of one part of dense outputs.
  void run(const Operands& in, Outputs out, Part part = {}, void* scratch = nullptr) const {
    if (run_ != nullptr) {
      return run_(params_.get(), in, out, part, scratch);
    }
    const AnyView& output = out[0];
    const Interval range = part.of(output.elements(), memory_alignment);
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      if (has_step()) {
        // A step's bounds are int32, so they do not apply to a type that goes beyond it.
        const Step made = step(in, i);
        const bool is_wide = !detail::fits<std::int32_t>(highest_code(output.dtype));
        write_code(output.dtype, output.data, i, is_wide ? made.unclamped : made.code());
      } else if (const Source from = source(in, i); from.position >= 0) {
        copy_element(in[from.input], from.position, output, i);
      } else {
        write_value(output.dtype, output.data, i, from.fill);
      }
    }
  }

 private:
  template <class Params>
  void bind_output() {
    static_assert(detail::defines_step<Params> || detail::defines_source<Params> ||
                  detail::defines_in_double<Params> || detail::defines_run<Params>);
    if constexpr (detail::defines_step<Params>) {
      step_ = [](const void* params, const Operands& in, std::int64_t position) {
        return static_cast<const Params*>(params)->step(in, position);
      };
    } else if constexpr (detail::defines_source<Params>) {
      source_ = [](const void* params, const Operands& in, std::int64_t position) {
        return static_cast<const Params*>(params)->source(in, position);
      };
    } else if constexpr (detail::defines_in_double<Params>) {
      bind_in_double<Params>();
    }
    if constexpr (detail::defines_run<Params>) {
      run_ = [](const void* params, const Operands& in, Outputs out, Part part, void* scratch) {
        static_cast<const Params*>(params)->run(in, out, part, scratch);
      };
      scratch_bytes_ = params_if<Params>()->scratch_bytes();
    }
  }

  template <class Params>
  void bind_in_double() {
    run_ = [](const void* params, const Operands& in, Outputs out, Part part, void* /*scratch*/) {
      const Params& own = *static_cast<const Params*>(params);
      const Interval range = part.of(out[0].elements(), memory_alignment);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        write_value(out[0].dtype, out[0].data, i, own.in_double.stored(own.real(in, i), i));
      }
    };
    real_ = [](const void* params, const Operands& in, std::int64_t position) {
      const Params& own = *static_cast<const Params*>(params);
      return within(own.in_double.range, own.real(in, position));
    };
    spread_ = [](const void* params, const Operands& in, Span<Spread> elements,
                 std::size_t /*output*/) {
      const Params& own = *static_cast<const Params*>(params);
      double factor = 1;
      if constexpr (detail::has_margin_factor<Params>) {
        factor = own.margin_factor(in);
      }
      own.in_double.spread([&](std::int64_t i) { return own.real(in, i); }, elements, factor);
      return true;
    };
  }

  const char* tag_ = nullptr;
  std::shared_ptr<const void> params_;
  Step (*step_)(const void*, const Operands&, std::int64_t) = nullptr;
  Source (*source_)(const void*, const Operands&, std::int64_t) = nullptr;
  void (*run_)(const void*, const Operands&, Outputs, Part, void*) = nullptr;
  double (*real_)(const void*, const Operands&, std::int64_t) = nullptr;
  void (*rescales_)(const void*, const Operands&, std::vector<Rescale>&) = nullptr;
  bool (*spread_)(const void*, const Operands&, Span<Spread>, std::size_t) = nullptr;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace qnpu
