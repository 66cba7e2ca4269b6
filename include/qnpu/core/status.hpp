// Errors as values: a code, static text and a few numbers, formatted only on demand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>

#include "qnpu/core/compiler.hpp"

namespace qnpu {

enum class Code : std::uint8_t {
  ok,
  invalid_argument,
  unsupported,  ///< well formed, but the engine or backend has no rule for it
  overflow,
  buffer_too_small,
  out_of_memory,
};

/// The outcome of a call. It holds pointers to its texts, so they must be static.
///
///     return invalid("conv2d", "stride {} must be positive", stride);
class [[nodiscard]] Status {
 public:
  static constexpr std::size_t max_values = 4;

  // Not defaulted, or `{}` would first fill it with zeros.
  constexpr Status() noexcept {}

  /// Each `{}` in `text` stands for the next value: a number or a static string.
  template <class... Values>
#ifdef QNPU_NO_MESSAGES
  QNPU_INLINE constexpr Status(Code code, const char* subject, const char* /*text*/, Values...)
      : Status(static_cast<unsigned>(code), subject, "refused (built with QNPU_NO_MESSAGES)",
               nullptr) {
  }
#else
  QNPU_INLINE constexpr Status(Code code, const char* subject, const char* text, Values... values)
      : Status(static_cast<unsigned>(code) | kinds_of<Values...> << 8, subject, text,
               std::initializer_list<Value>{stored(values)...}.begin()) {
    static_assert(sizeof...(Values) <= max_values);
  }
#endif

  constexpr bool ok() const {
    return code_ == Code::ok;
  }
  constexpr explicit operator bool() const {
    return ok();
  }
  constexpr Code code() const {
    return code_;
  }
  /// The operator or function that refused.
  constexpr const char* subject() const {
    return !ok() && cause_.error.subject != nullptr ? cause_.error.subject : "";
  }

  /// The same error under the name of the operator that ran into it.
  QNPU_CALL_FOR_SIZE constexpr Status in(const char* subject) const {
    Status renamed = *this;
    if (!ok()) {
      renamed.cause_.error.subject = subject;
    }
    return renamed;
  }

  /// Writes "subject: text" as snprintf does, and returns the length of the whole message.
  std::size_t format(char* buffer, std::size_t size) const {
    std::size_t length = 0;
    const auto append = [&](const char* format, auto value) {
      const bool has_room = length < size;
      length += static_cast<std::size_t>(std::snprintf(
          has_room ? buffer + length : nullptr, has_room ? size - length : 0, format, value));
    };
    if (ok()) {
      append("%s", "ok");
      return length;
    }
    append("%s: ", subject());
    const Error& error = cause_.error;
    std::size_t next = 0;
    for (const char* letter = error.text; *letter != '\0'; ++letter) {
      if (letter[0] != '{' || letter[1] != '}' || next == max_values) {
        append("%c", *letter);
        continue;
      }
      const Value& value = error.values[next];
      if (kind_at(next) == Kind::text) {
        append("%s", value.text);
      } else if (kind_at(next) == Kind::real) {
        append("%.9g", value.real);
      } else {
        append("%lld", static_cast<long long>(value.integer));
      }
      ++next;
      ++letter;
    }
    return length;
  }

  /// The message as a string. Unlike the rest of this class, it allocates.
  std::string message() const {
    std::string text(format(nullptr, 0), '\0');
    format(text.data(), text.size() + 1);
    return text;
  }

 private:
  enum class Kind : std::uint8_t { none, integer, real, text };

  union Value {
    std::int64_t integer;
    double real;
    const char* text;
    constexpr Value() : integer(0) {}
    constexpr explicit Value(std::int64_t value) : integer(value) {}
    constexpr explicit Value(double value) : real(value) {}
    constexpr explicit Value(const char* value) : text(value) {}
  };

  template <class T>
  static constexpr Kind kind_of = std::is_pointer_v<T>          ? Kind::text
                                  : std::is_floating_point_v<T> ? Kind::real
                                                                : Kind::integer;

  /// Two bits for each, the first lowest.
  static constexpr unsigned packed(std::initializer_list<Kind> kinds) {
    unsigned bits = 0;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      bits |= static_cast<unsigned>(kinds.begin()[i]) << 2 * i;
    }
    return bits;
  }
  template <class... Values>
  static constexpr unsigned kinds_of = packed({kind_of<Values>...});

  constexpr Kind kind_at(std::size_t index) const {
    return static_cast<Kind>(kinds_ >> 2 * index & 3);
  }

  /// Every error is made by this one function, which keeps each check short.
  QNPU_NOINLINE constexpr Status(unsigned code_and_kinds, const char* subject, const char* text,
                                 const Value* values)
      : code_(static_cast<Code>(code_and_kinds & 255)),
        kinds_(static_cast<std::uint8_t>(code_and_kinds >> 8)),
        cause_({subject, text, {}}) {
    for (std::size_t i = 0; kind_at(i) != Kind::none; ++i) {
      cause_.error.values[i] = values[i];
    }
  }

  template <class T>
  static constexpr Value stored(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return Value(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      return Value(static_cast<double>(value));
    } else {
      return Value(static_cast<std::int64_t>(value));
    }
  }

  struct Error {
    const char* subject;
    const char* text;
    Value values[max_values];
  };

  /// A union, so that a success, which nearly every check returns, writes no more than its code.
  union Cause {
    char none;
    Error error;
    constexpr Cause() : none(0) {}
    constexpr explicit Cause(const Error& given) : error(given) {}
  };

  Code code_ = Code::ok;
  std::uint8_t kinds_ = 0;
  Cause cause_;
};

template <class... Values>
constexpr Status invalid(const char* subject, const char* text, Values... values) {
  return {Code::invalid_argument, subject, text, values...};
}

template <class... Values>
constexpr Status unsupported(const char* subject, const char* text, Values... values) {
  return {Code::unsupported, subject, text, values...};
}

template <class... Values>
constexpr Status overflowed(const char* subject, const char* text, Values... values) {
  return {Code::overflow, subject, text, values...};
}

namespace detail {
/// A check passes an error on by this call, which is shorter than the copy.
QNPU_COLD QNPU_NOINLINE constexpr Status passed_on(const Status& error) {
  return error;
}
}  // namespace detail

/// A value, or the reason why there is none. After an error the value is `T{}`.
template <class T>
class [[nodiscard]] Result {
 public:
  constexpr Result(const T& value) : value_(value) {}
  constexpr Result(T&& value) : value_(std::move(value)) {}
  QNPU_CALL_FOR_SIZE constexpr Result(const Status& error) : status_(detail::passed_on(error)) {}
  /// The outcome of `fill(value)`, which spares a large value its moves. After an error the value
  /// is as `fill` left it.
  template <class Fill>
  constexpr Result(std::in_place_t, Fill fill) {
    status_ = fill(value_);
  }

  constexpr bool ok() const { return status_.ok(); }
  constexpr explicit operator bool() const { return ok(); }
  constexpr const Status& status() const { return status_; }

  constexpr const T& value() const& { return value_; }
  constexpr T& value() & { return value_; }
  constexpr T value() && { return std::move(value_); }
  constexpr const T& operator*() const& { return value_; }
  constexpr T& operator*() & { return value_; }
  constexpr T operator*() && { return std::move(value_); }
  constexpr const T* operator->() const { return &value_; }
  constexpr T* operator->() { return &value_; }

  /// The same outcome, with an error under the name of the operator that ran into it.
  constexpr Result in(const char* subject) && {
    status_ = status_.in(subject);
    return std::move(*this);
  }

 private:
  Status status_;
  T value_{};
};

}  // namespace qnpu

// Without the hint, GCC takes what follows several checks for rare, and makes it small and slow.

/// Returns a failed `Status` to the caller.
#define QNPU_TRY(...)                                                                         \
  do {                                                                                        \
    if (const ::qnpu::Status qnpu_status = (__VA_ARGS__); QNPU_UNLIKELY(!qnpu_status.ok())) { \
      return ::qnpu::detail::passed_on(qnpu_status);                                          \
    }                                                                                         \
  } while (false)

/// Declares `name` as the value of a `Result`, or returns its error to the caller.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define QNPU_LET(name, ...)                 \
  auto name##_result = __VA_ARGS__;         \
  if (QNPU_UNLIKELY(!name##_result.ok())) { \
    return name##_result.status();          \
  }                                         \
  auto& name = name##_result.value()
// NOLINTEND(bugprone-macro-parentheses)
