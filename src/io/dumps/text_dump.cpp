// Dumps written as text.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/stored.hpp"

namespace qnpu::io {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

constexpr const char* hex_hint = "; if it is hex, write 0x before each number";

bool is_not_line_end(char letter) {
  return letter != '\n' && letter != '\r';
}

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_separator(char letter) {
  constexpr std::string_view separators = " ,\t\r\n;[](){}\"'`|\f\x1a";
  return !is_digit(letter) && separators.find(letter) != nowhere;
}

std::string_view take_word(std::string_view& line) {
  const auto first = std::find_if_not(line.begin(), line.end(), is_separator);
  line.remove_prefix(static_cast<std::size_t>(first - line.begin()));
  const auto stop = std::find_if(line.begin(), line.end(), is_separator);
  const std::string_view word = line.substr(0, static_cast<std::size_t>(stop - line.begin()));
  line.remove_prefix(word.size());
  return word;
}

bool is_error_cell(std::string_view text) {
  constexpr std::string_view cells[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"};
  return std::any_of(std::begin(cells), std::end(cells),
                     [&](std::string_view cell) { return text.substr(0, cell.size()) == cell; });
}

/// Blanks out C comments, and all from a # or // to the line's end. Line numbers stay.
std::string without_comments(std::string_view content) {
  std::string text(content);
  for (std::size_t at = text.find_first_of("#/"); at != nowhere;
       at = text.find_first_of("#/", at)) {
    std::size_t stop = 0;
    if (text.compare(at, 2, "/*") == 0) {
      stop = std::min(text.find("*/", at + 2), text.size() - 2) + 2;
    } else if ((text[at] == '#' && !is_error_cell(std::string_view(text).substr(at))) ||
               text.compare(at, 2, "//") == 0) {
      stop = std::min(text.find_first_of("\r\n", at), text.size());
    } else {
      ++at;
    }
    for (; at < stop; ++at) {
      text[at] = text[at] == '\n' || text[at] == '\r' ? text[at] : ' ';
    }
  }
  return text;
}

/// Collects numbers as int64 while all are whole, and as doubles from the first that is not.
class NumberList {
 public:
  NumberList(bool is_c, bool has_octal) : is_c_(is_c), has_octal_(has_octal) {}

  bool empty() const { return wholes_.empty() && reals_.empty(); }

  /// False if the word is no number.
  bool add(std::string_view word) {
    word.remove_prefix(word.size() > 1 && word[0] == '+' && word[1] != '-' ? 1 : 0);
    return add_whole(word) || add_real(word);
  }

  Stored finish(bool labelled_real) const {
    if (labelled_real || !reals_.empty()) {
      const auto form = labelled_real ? Stored::Form::reals : Stored::Form::numbers;
      return {form, reals_.empty() ? flat(std::vector<double>(wholes_.begin(), wholes_.end()))
                                   : flat(reals_)};
    }
    return {has_hex_ ? Stored::Form::hex : Stored::Form::numbers, flat(wholes_)};
  }

  /// The first number whose value depends on its being octal, or nothing.
  const std::string& octal() const { return octal_; }

 private:
  template <class T>
  static Tensor flat(const std::vector<T>& values) {
    const TensorInfo info{dtype_of<T>, {static_cast<std::int64_t>(values.size())}};
    return require(Tensor::copy_of({values.data(), info}));
  }

  bool add_whole(std::string_view word) {
    while (is_c_ && word.size() > 1 && std::string_view("uUlL").find(word.back()) != nowhere) {
      word.remove_suffix(1);
    }
    const char* end = word.data() + word.size();
    const bool is_hex = word.substr(0, 2) == "0x" || word.substr(0, 2) == "0X";
    const std::string_view digits = word.substr(word[0] == '-' ? 1 : 0);
    const int base = has_octal_ && digits.size() > 1 && digits[0] == '0' ? 8 : 10;
    std::int64_t value = 0;
    std::uint64_t pattern = 0;
    const auto parsed = is_hex ? std::from_chars(word.data() + 2, end, pattern, 16)
                               : std::from_chars(word.data(), end, value, base);
    // A float32 keeps the sign of "-0".
    if (parsed.ec != std::errc() || parsed.ptr != end || word == "-0") {
      return false;
    }
    if (base == 8 && !is_hex && (value > 7 || value < -7) && octal_.empty()) {
      octal_ = word;
    }
    has_hex_ = has_hex_ || is_hex;
    value = is_hex ? static_cast<std::int64_t>(pattern) : value;
    check_room();
    if (reals_.empty()) {
      wholes_.push_back(value);
    } else {
      reals_.push_back(static_cast<double>(value));
    }
    return true;
  }

  bool add_real(std::string_view word) {
    const std::string text(word);
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const std::string_view suffix = word.substr(static_cast<std::size_t>(end - text.c_str()));
    // Outside C, "1f" is more likely hex without its prefix.
    const bool may_have_suffix = is_c_ || word.find('.') != nowhere;
    if (end == text.c_str() ||
        !(suffix.empty() || (may_have_suffix && (suffix == "f" || suffix == "F")))) {
      return false;
    }
    if (std::isinf(value) && std::any_of(word.begin(), word.end(), is_digit)) {
      return false;
    }
    if (reals_.empty()) {
      reals_.assign(wholes_.begin(), wholes_.end());
      wholes_ = {};
    }
    check_room();
    reals_.push_back(keeping_float32(value, text.c_str()));
    return true;
  }

  void check_room() const {
    if (wholes_.size() + reals_.size() >= max_json_values) {
      refuse("it exceeds the limit of ", max_json_values, " values in a text file");
    }
  }

  bool is_c_;
  bool has_octal_;
  bool has_hex_ = false;
  std::string octal_;
  std::vector<std::int64_t> wholes_;
  std::vector<double> reals_;
};

/// Blanks out all but the one initializer of a C file.
void keep_initializer(std::string& text, std::size_t open) {
  std::size_t close = open;
  for (int depth = 1; depth > 0; depth += text[close] == '{' ? 1 : -1) {
    close = text.find_first_of("{}", close + 1);
    if (close == nowhere) {
      refuse("the file is cut short: the C array has no closing brace");
    }
  }
  const std::size_t other = text.find('{', close);
  if (other != nowhere) {
    refuse("the file holds more than one C array; keep one a file");
  }
  text.resize(close);
  std::replace_if(text.data(), text.data() + open, is_not_line_end, ' ');
}

/// The brace of "= {", or else of a file that starts with one.
std::size_t initializer_start(std::string_view text) {
  for (std::size_t open = text.find('{'); open != nowhere; open = text.find('{', open + 1)) {
    const std::size_t before = open == 0 ? nowhere : text.find_last_not_of(" \t\r\n", open - 1);
    if (before == nowhere || text[before] == '=' || text[before] == ']') {
      return open;
    }
  }
  return nowhere;
}

/// Removes Arm NN's "name, Type :" and returns the type.
std::optional<std::string_view> take_label(std::string_view& text) {
  std::string_view rest = text;
  const std::string_view line = take_line(rest);
  const std::size_t colon = line.rfind(':');
  const std::size_t comma = colon == nowhere ? nowhere : line.rfind(',', colon);
  if (comma == nowhere) {
    return std::nullopt;
  }
  const std::string_view type = trimmed(line.substr(comma + 1, colon - comma - 1));
  for (const std::string_view start : {"Float", "QAsymm", "QSymm", "Signed", "Boolean"}) {
    if (type.substr(0, start.size()) == start) {
      text.remove_prefix(colon + 1);
      return type;
    }
  }
  return std::nullopt;
}

/// Between tabs or semicolons, "1,5" may be one number or two.
void check_commas(std::string_view line) {
  if (line.find_first_of(";\t") == nowhere) {
    return;
  }
  for (std::size_t at = line.find(',', 1); at != nowhere; at = line.find(',', at + 1)) {
    if (at + 1 < line.size() && is_digit(line[at - 1]) && is_digit(line[at + 1]) &&
        trimmed(line).find_first_of(";\t") != nowhere) {
      refuse(excerpt(line), " has commas inside its cells; write numbers with a decimal point and",
             " no thousands separator");
    }
  }
}

/// What Python prints around the numbers, as in "array([1, 2], dtype=int8)" or "tensor([1, 2])".
bool is_python_wrapping(std::string_view word, std::string_view rest, bool is_first) {
  return is_first ? (word == "array" || word == "tensor") && rest.substr(0, 2) == "(["
                  : word.substr(0, 6) == "dtype=";
}

bool is_number(std::string_view word) {
  return NumberList(false, false).add(word);
}

bool is_bare_hex(std::string_view word) {
  return word.size() % 2 == 0 && word.find_first_not_of("0123456789abcdefABCDEF") == nowhere;
}

template <class Test>
bool has_word(std::string_view text, Test test) {
  std::string_view word = take_word(text);
  while (!word.empty() && !test(word)) {
    word = take_word(text);
  }
  return !word.empty();
}

/// A number such as 0089 shows that the zeros are padding, since C would refuse it.
bool is_padded_decimal(std::string_view word) {
  word.remove_prefix(word.substr(0, 1) == "-" ? 1 : 0);
  return word.size() > 1 && word[0] == '0' && std::all_of(word.begin(), word.end(), is_digit) &&
         word.find_first_of("89") != nowhere;
}

/// A title, a row of column names or an empty line.
bool starts_with_no_number(std::string_view line) {
  const std::string_view word = take_word(line);
  return word.empty() || !(is_number(word) || is_digit(word[0]) || word[0] == '-' ||
                           is_python_wrapping(word, line, true));
}

/// The numbers that end a line such as "output: [[1 2 3]", or nothing.
std::string_view after_label(std::string_view line) {
  const auto is_other = [](std::string_view word) {
    return !is_number(word) && word != "..." && !is_python_wrapping(word, {}, false);
  };
  for (const std::size_t mark : {line.find('['), line.rfind(':'), line.rfind('=')}) {
    const std::string_view tail =
        mark == nowhere ? "" : line.substr(mark + (line[mark] == '[' ? 0 : 1));
    if (has_word(tail, is_number) && !has_word(tail, is_other)) {
      return tail;
    }
  }
  return {};
}

/// Blanks out the lines of words before the numbers. In the last, only the label goes if its
/// brackets stay open or no number follows, for then it starts a printed array.
void remove_titles(std::string& text, Stored& stored) {
  std::string_view rest = text;
  std::vector<std::pair<std::size_t, std::string_view>> titles;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    std::string_view after = rest;
    const std::string_view line = take_line(after);
    if (!starts_with_no_number(line)) {
      break;
    }
    if (std::string_view words = line; !take_word(words).empty()) {
      titles.emplace_back(number, line);
    }
    rest = after;
  }
  if (titles.empty()) {
    return;
  }
  const std::string_view tail = after_label(titles.back().second);
  const bool starts_array =
      !tail.empty() && (rest.empty() || std::count(tail.begin(), tail.end(), '[') >
                                            std::count(tail.begin(), tail.end(), ']'));
  if (starts_array) {
    titles.pop_back();
  } else if (rest.empty()) {
    refuse("no line starts with a number: ", excerpt(trimmed(text)),
           has_word(text, is_bare_hex) ? hex_hint : "");
  }
  for (const auto& [number, line] : titles) {
    if (has_word(line, is_number) || has_word(line, is_bare_hex)) {
      stored.skipped = joined(
          "line ", number, " starts with no number, and was skipped as a title: ", excerpt(line));
      stored.skipped_text.append(line) += '\n';
    }
  }
  const auto length = (starts_array ? tail.data() : rest.data()) - text.data();
  std::replace_if(text.begin(), text.begin() + length, is_not_line_end, ' ');
}

bool has_empty_cell(std::string_view line) {
  return (line.find_first_of(",;") == 0 || line.find(",,") != nowhere ||
          line.find(";;") != nowhere) &&
         has_word(line, is_number);
}

void read_numbers(std::string_view line, bool is_c, NumberList& numbers) {
  const std::string_view whole_line = line;
  for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
    if (numbers.add(word)) {
      const bool is_bracketed =
          word.data() != whole_line.data() && *(word.data() - 1) == '(' && line.substr(0, 1) == ")";
      if (is_bracketed && !is_c) {
        refuse("(", word, ") may be a spreadsheet's negative number; write it with a minus sign");
      }
      continue;
    }
    if (is_python_wrapping(word, line, numbers.empty())) {
      continue;
    }
    refuse(excerpt(word),
           word == "..." ? " stands for values that NumPy did not print; use np.save"
                         : " is not a number",
           is_bare_hex(word) ? hex_hint : "");
  }
  if (!is_c) {
    check_commas(whole_line);
  }
}

}  // namespace

double keeping_float32(double value, const char* text) {
  // Only a double that lies exactly between two floats can round the wrong way.
  constexpr std::uint64_t dropped_bits = (std::uint64_t{1} << 28) - 1;
  if ((detail::bit_cast<std::uint64_t>(value) & dropped_bits) != 0 || !std::isfinite(value) ||
      value == std::trunc(value)) {
    return value;
  }
  return std::nextafter(value, static_cast<double>(std::strtof(text, nullptr)));
}

Stored parse_text_dump(std::string_view content) {
  if (content.size() > max_text_bytes) {
    refuse("it exceeds the limit of ", max_text_bytes / mebibyte, " MiB for text");
  }
  content = utf8_text(content);
  if (content.find('\0') != nowhere) {
    refuse("it holds zero bytes, so it is not UTF-8 text; name a raw dump .bin or .raw");
  }
  const std::optional<std::string_view> label = take_label(content);
  std::string text = without_comments(content);
  const std::size_t open = initializer_start(text);
  const bool is_c = open != nowhere;
  Stored stored;
  is_c ? keep_initializer(text, open) : remove_titles(text, stored);
  NumberList numbers(is_c, is_c && !has_word(text, is_padded_decimal));
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (stored.gap.empty() && has_empty_cell(line)) {
      stored.gap = joined("line ", number, " has an empty cell");
    }
    try {
      read_numbers(line, is_c, numbers);
    } catch (const BadInput& error) {
      refuse("line ", number, ": ", error.what());
    }
  }
  const Stored read = numbers.finish(label && label->substr(0, 5) == "Float");
  stored.form = read.form;
  stored.values = read.values;
  if (!numbers.octal().empty()) {
    stored.doubt = "numbers with a leading zero, such as " + numbers.octal() +
                   ", were read as octal, as C reads them";
  }
  return stored;
}

}  // namespace qnpu::io
