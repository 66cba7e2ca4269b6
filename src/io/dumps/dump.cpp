#include "qnpu/io/dump.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>

#include "dumps/latest_file.hpp"
#include "dumps/polygraphy.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/held.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/npz.hpp"

namespace qnpu::io {
namespace {

bool is_among(const std::string& text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

bool is_named_as_text(const Path& file) {
  return is_among(extension_of(file),
                  {".txt", ".csv", ".tsv", ".h", ".hpp", ".c", ".cc", ".cpp", ".inc"});
}

const NpzArchive& shared_archive(const Path& file) {
  return latest_file<NpzArchive>(file, [&] { return NpzArchive(read_file(file)); });
}

/// Digits with separators between them, and no control bytes, are no kernel's raw output.
bool looks_like_text(std::string_view content) {
  const std::string_view start = content.substr(0, 4096);
  const auto is_control = [](char letter) {
    return static_cast<unsigned char>(letter) < 0x20 && letter != '\n' && letter != '\r' &&
           letter != '\t';
  };
  return std::none_of(start.begin(), start.end(), is_control) &&
         start.find_first_of("0123456789") != std::string_view::npos &&
         start.find_first_of(" ,;\t\r\n") != std::string_view::npos;
}

/// The program that unpacks such a file, or null.
const char* unpacker_of(std::string_view content) {
  constexpr std::pair<std::string_view, const char*> magics[] = {{"\x1F\x8B\x08", "gzip"},
                                                                 {"\x28\xB5\x2F\xFD", "zstd"},
                                                                 {"\3757zXZ", "xz"},
                                                                 {"BZh91AY&SY", "bzip2"},
                                                                 {"\x04\x22\x4D\x18", "lz4"}};
  for (const auto& [magic, program] : magics) {
    if (content.substr(0, magic.size()) == magic) {
      return program;
    }
  }
  return nullptr;
}

}  // namespace

std::string layout_spelling(std::string text) {
  // oneDNN's spelling, "nChw8c", depends on its case.
  if (!parse_blocked_layout(text)) {
    for (char& letter : text) {
      letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    }
  }
  return text;
}

std::string DumpFormat::advice(const std::string& ending) const {
  return option != nullptr ? joined("say ", option, ending)
                           : "rewrite the file with `qnpu convert` and its option -" + ending;
}

void DumpFormat::require_used() const {
  const auto refuse_unused = [&](bool is_unused, const char* ending, const char* reason) {
    if (is_unused) {
      refuse(option != nullptr ? option : "-", ending, " applies to nothing: ", reason);
    }
  };
  refuse_unused(has_order() && !use->order, "-layout", "no file of a four-axis tensor was read");
  refuse_unused(dtype && !use->dtype, "-type", "no file that was read can hold that type");
  refuse_unused(is_real && !use->real, "-real",
                "no file that was read holds real values for a tensor with a scale");
  refuse_unused(is_bits && !use->bits, "-bits", "no file of integers was read");
}

void DumpFormat::set_layout(const std::string& given) {
  const std::string text = layout_spelling(given);
  blocked = parse_blocked_layout(text);
  if (text == "NHWC" || text == "NCHW") {
    layout = text == "NHWC" ? Layout::nhwc : Layout::nchw;
  } else if (!blocked) {
    const char* end = text.data() + text.size();
    if (text.compare(0, 4, "NHWC") != 0 ||
        std::from_chars(text.data() + 4, end, channel_multiple).ptr != end ||
        channel_multiple < 1 || channel_multiple > BlockedLayout::max_width) {
      refuse(option, "-layout: ", excerpt(given),
             " is none of NHWC, NCHW, NHWC16, NC4HW4 (or other",
             " widths), NC1HWC0, NHCWB16, NHWCB");
    }
  }
}

Stored parse_stored(const Bytes& content, const Path& file, const std::string& member,
                    std::int64_t expected_bytes, std::int64_t limit) {
  const std::string extension = extension_of(file);
  const std::string_view text = content.text();
  const bool has_raw_size = static_cast<std::int64_t>(content.size()) == expected_bytes;
  const bool named_raw = is_among(extension, {".bin", ".raw"});
  if (!(named_raw && has_raw_size)) {
    if (const char* program = unpacker_of(text); program != nullptr && !has_raw_size) {
      refuse("it is compressed with ", program, "; unpack it with `", program, " -d`");
    }
    if (is_npz(text)) {
      return NpzArchive(content).read(member, limit);
    }
    if (is_npy(text) || extension == ".npy" || extension == ".npz") {
      return parse_npy(content);
    }
    if (extension == ".json" && is_polygraphy(text)) {
      return polygraphy_array(file, member);
    }
    if (is_named_as_text(file)) {
      return parse_text_dump(text);
    }
    if (!named_raw && looks_like_text(text)) {
      try {
        return parse_text_dump(text);
      } catch (const BadInput&) {
        if (!has_raw_size) {
          throw;
        }
      }
    }
  }
  const TensorInfo flat{DType::uint8, {static_cast<std::int64_t>(content.size())}};
  return {Stored::Form::bytes, content.as_tensor(flat)};
}

Path file_of(const Path& path) {
  const std::string text = path.string();
  for (std::size_t mark = text.find(':'); mark != std::string::npos;
       mark = text.find(':', mark + 1)) {
    if (Path file = text.substr(0, mark); is_among(extension_of(file), {".npz", ".json"})) {
      return file;
    }
  }
  return path;
}

Stored read_stored(const Path& path, std::int64_t expected_bytes, std::int64_t limit) {
  if (const Tensor* held = Held::array_at(path)) {
    return {Stored::Form::array, *held};
  }
  const Path file = file_of(path);
  const std::string member = file == path ? "" : path.string().substr(file.string().size() + 1);
  return within(file.string(), [&] {
    if (!member.empty() && extension_of(file) == ".json") {
      return polygraphy_array(file, member);
    }
    const std::int64_t text_limit = is_named_as_text(file) ? max_text_bytes : max_file_bytes;
    return member.empty() ? parse_stored(read_file(file, std::min(limit, text_limit)), file, member,
                                         expected_bytes, limit)
                          : shared_archive(file).read(member, limit);
  });
}

Dump read_dump(const Path& path, const TensorInfo& expected, const DumpFormat& format) {
  // No padding, wider type or text makes a dump larger than this.
  const std::int64_t bytes = checked_bytes(expected);
  const Stored stored =
      read_stored(path, bytes, std::min(16 * mebibyte + 1024 * bytes, max_file_bytes));
  return within(path.string(), [&] { return conform(stored, expected, format); });
}

}  // namespace qnpu::io
