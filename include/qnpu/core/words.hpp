// A short list of names, written as one text with spaces between them.
#pragma once

namespace qnpu {

class Words {
 public:
  constexpr Words(const char* text) : text_(text) {}

  constexpr const char* text() const { return text_; }
  constexpr bool empty() const { return *text_ == '\0'; }

  /// All but the first word.
  constexpr Words rest() const {
    const char* next = text_;
    while (*next != '\0' && *next++ != ' ') {
    }
    return next;
  }

  /// Whether both start with the same word.
  constexpr bool starts_as(Words other) const {
    const char* own = text_;
    const char* others = other.text_;
    for (; *own == *others && !is_end(*own); ++own) {
      ++others;
    }
    return is_end(*own) && is_end(*others);
  }

  /// The position of the first word of `wanted`, or -1.
  constexpr int find(Words wanted) const {
    int position = 0;
    for (Words left = *this; !left.empty(); left = left.rest(), ++position) {
      if (left.starts_as(wanted)) {
        return position;
      }
    }
    return -1;
  }

 private:
  static constexpr bool is_end(char letter) { return letter == ' ' || letter == '\0'; }

  const char* text_;
};

}  // namespace qnpu
