// NumPy's .npy, versions 1 to 3.
#include <algorithm>
#include <charconv>
#include <cstring>

#include "qnpu/io/error.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/stored.hpp"

namespace qnpu::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyType {
  std::string_view code;
  DType dtype;
};

/// Of all types that NumPy saves as bytes (V), only ml_dtypes' bfloat16 has two and a byte order.
constexpr NpyType npy_types[] = {
    {"i1", DType::int8},    {"u1", DType::uint8},   {"i2", DType::int16},   {"u2", DType::uint16},
    {"i4", DType::int32},   {"u4", DType::uint32},  {"i8", DType::int64},   {"u8", DType::uint64},
    {"f2", DType::float16}, {"f4", DType::float32}, {"f8", DType::float64}, {"b1", DType::boolean},
    {"V2", DType::bfloat16}};

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view header_field(std::string_view header, const std::string& key) {
  const std::size_t place = std::min(header.find('\'' + key + '\''), header.find('"' + key + '"'));
  const std::size_t colon = header.find(':', place);
  if (colon == std::string_view::npos) {
    refuse("the .npy header has no ", key, ": ", excerpt(header));
  }
  return trimmed(header.substr(colon + 1));
}

Shape npy_shape(std::string_view field) {
  const std::size_t close = field.find(')');
  if (close == std::string_view::npos || field[0] != '(') {
    refuse("the .npy header has the shape ", excerpt(field));
  }
  Shape shape;
  for (std::string_view rest = trimmed(field.substr(1, close - 1)); !rest.empty();) {
    std::string_view digits = trimmed(rest.substr(0, rest.find(',')));
    rest = trimmed(rest.substr(std::min(rest.find(','), rest.size() - 1) + 1));
    if (!digits.empty() && digits.back() == 'L') {  // Python 2
      digits.remove_suffix(1);
    }
    std::int64_t extent = 0;
    const char* end = digits.data() + digits.size();
    const auto parsed = std::from_chars(digits.data(), end, extent);
    if (parsed.ec != std::errc() || parsed.ptr != end) {
      refuse("the .npy header has the shape ", excerpt(field.substr(0, close + 1)));
    }
    shape.push_back(extent);
  }
  return shape;
}

/// A copy in row-major order and little-endian bytes.
Bytes normalized(const Bytes& data, const TensorInfo& info, bool column_major, bool big_endian) {
  Strides strides = dense_strides(info.shape);
  for (int axis = 0; column_major && axis < info.shape.rank(); ++axis) {
    strides[axis] = info.shape.product(0, axis);
  }
  const int width = size_of(info.dtype);
  Bytes copy(data.size());
  Dims at = Dims::filled(info.shape.rank(), 0);
  for (char* element = copy.data(); element != copy.data() + copy.size(); element += width) {
    std::copy_n(data.data() + offset_of(at, strides) * width, width, element);
    if (big_endian) {
      std::reverse(element, element + width);
    }
    next_coordinates(at, info.shape);
  }
  return copy;
}

}  // namespace

bool is_npy(std::string_view content) {
  return content.substr(0, npy_magic.size()) == npy_magic;
}

NpyHeader parse_npy_header(const Bytes& content) {
  if (!is_npy(content.text())) {
    refuse("it does not start as a .npy file does, but with ",
           excerpt(content.text().substr(0, 8)));
  }
  const int version = content.part(npy_magic.size(), 2, "the .npy version").data()[0];
  if (version < 1 || version > 3) {
    refuse("the .npy version is ", version, ", and must be 1, 2 or 3");
  }
  const std::size_t width = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, content.part(8, width, "the .npy header").data(), width);
  const std::string_view header = content.part(8 + width, length, "the .npy header").text();

  const std::string_view descr = header_field(header, "descr");
  // A model's complex64 tensor is float32 with a last axis of 2.
  const bool is_complex = descr.size() > 4 && descr.substr(2, 2) == "c8";
  const auto* type = std::find_if(std::begin(npy_types), std::end(npy_types), [&](NpyType known) {
    return descr.size() > 4 && descr[0] == descr[4] &&
           (is_complex ? "f4" : descr.substr(2, 2)) == known.code &&
           std::string_view(known.code == "V2" ? "<" : "<>|=").find(descr[1]) !=
               std::string_view::npos;
  });
  if (type == std::end(npy_types)) {
    refuse("its elements have the type ", printable(descr.substr(0, descr.find(',')).substr(0, 40)),
           "; integers, bools, float16, bfloat16, float32 and float64 can be read");
  }
  const std::string_view order = header_field(header, "fortran_order");
  const bool column_major = order.substr(0, 4) == "True";
  if (!column_major && order.substr(0, 5) != "False") {
    refuse("the .npy header has the fortran_order ", excerpt(order));
  }

  TensorInfo info{type->dtype, npy_shape(header_field(header, "shape"))};
  if (is_complex && column_major) {
    refuse("it is complex and in Fortran order; save it in C order");
  }
  if (is_complex) {
    info.shape.push_back(2);
  }
  require(check_shape("the .npy header", "the array", info.shape));
  return {info, column_major, descr[1] == '>', 8 + width + length};
}

void NpyHeader::check_file_size(std::uint64_t size) const {
  const auto needed = static_cast<std::uint64_t>(bytes_of(info));
  if (const std::uint64_t held = size - bytes; held != needed) {
    refuse(held < needed ? "the file is cut short: " : "the file is too long: ", name(info.dtype),
           " ", shape_text(info.shape), " takes ", needed, " bytes, and ", held,
           " follow the .npy header");
  }
}

Stored parse_npy(const Bytes& content) {
  const NpyHeader header = parse_npy_header(content);
  const TensorInfo& info = header.info;
  const auto needed = static_cast<std::uint64_t>(checked_bytes(info));
  header.check_file_size(content.size());
  Bytes data = content.part(header.bytes, needed, "the data");
  if (header.is_big_endian || header.is_column_major) {
    data = normalized(data, info, header.is_column_major, header.is_big_endian);
  }
  // A bool byte other than 0 or 1 must not be read as a C++ bool.
  const DType dtype = info.dtype == DType::boolean ? DType::uint8 : info.dtype;
  return {Stored::Form::array, data.as_tensor({dtype, info.shape})};
}

std::string npy_header(const TensorInfo& tensor) {
  const auto* type = std::find_if(std::begin(npy_types), std::end(npy_types),
                                  [&](NpyType known) { return known.dtype == tensor.dtype; });
  if (type == std::end(npy_types)) {
    refuse(name(tensor.dtype), " cannot be written as .npy");
  }
  std::string extents;
  for (const std::int64_t extent : tensor.shape) {
    extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  }
  std::string text = joined("{'descr': '", size_of(tensor.dtype) == 1 ? '|' : '<', type->code,
                            "', 'fortran_order': False, 'shape': (", extents,
                            tensor.shape.rank() == 1 ? ",), }" : "), }");
  // The data starts at a multiple of 64.
  constexpr std::size_t prefix = 10;
  text.append(63 - (prefix + text.size()) % 64, ' ') += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size() % 256),
                                     static_cast<char>(text.size() / 256)};
  return std::string(npy_magic).append(version_and_length, 4) + text;
}

}  // namespace qnpu::io
