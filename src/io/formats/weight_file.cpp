#include "qnpu/io/weight_file.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>

#include "json_reader.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/npz.hpp"

namespace qnpu::io {
namespace {

ByteStream file_stream(const Path& path, std::uint64_t offset) {
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  if (!*file) {
    refuse("it cannot be opened");
  }
  file->seekg(static_cast<std::streamoff>(offset));
  return [file](char* buffer, std::size_t count) {
    if (!file->read(buffer, static_cast<std::streamsize>(count))) {
      refuse("the file is cut short");
    }
  };
}

Bytes take_bytes(const ByteStream& stream, std::uint64_t count) {
  Bytes bytes(static_cast<std::size_t>(count));
  stream(bytes.data(), bytes.size());
  return bytes;
}

/// One that is in another order is read whole.
StreamedTensor streamed_npy(const std::string& label, const std::function<ByteStream()>& open,
                            std::uint64_t size) {
  constexpr std::uint64_t longest_header = 1 << 16;
  const NpyHeader header = parse_npy_header(take_bytes(open(), std::min(size, longest_header)));
  header.check_file_size(size);
  return {label, header.info, [header, open, size]() -> ByteStream {
            ByteStream stream = open();
            if (!header.is_column_major && !header.is_big_endian) {
              take_bytes(stream, header.bytes);
              return stream;
            }
            within("it is in Fortran order or big-endian, and so must be read whole",
                   [&] { return checked_bytes(header.info); });
            const Tensor whole = parse_npy(take_bytes(stream, size)).values;
            return [whole, done = std::size_t{0}](char* buffer, std::size_t count) mutable {
              done += raw_bytes(whole).copy(buffer, count, done);
            };
          }};
}

constexpr std::pair<const char*, DType> safetensors_types[] = {
    {"F64", DType::float64},   {"F32", DType::float32},           {"F16", DType::float16},
    {"BF16", DType::bfloat16}, {"F8_E4M3", DType::float8_e4m3fn}, {"F8_E5M2", DType::float8_e5m2}};

bool is_list_of_sizes(const Json& entry, const char* key) {
  const auto found = entry.find(key);
  return found != entry.end() && found->is_array() &&
         std::all_of(found->begin(), found->end(), [](const Json& size) {
           return size.is_number_unsigned() &&
                  size.get<std::uint64_t>() <= static_cast<std::uint64_t>(max_elements);
         });
}

/// Eight bytes with the length of a JSON header, that header, and the tensors' bytes.
WeightFile open_safetensors(const Path& path, std::uint64_t size) {
  const ByteStream stream = file_stream(path, 0);
  const std::uint64_t length = read_bits(DType::uint64, take_bytes(stream, 8).data(), 0);
  if (length > size - 8 || length > static_cast<std::uint64_t>(max_text_bytes)) {
    refuse("its safetensors header claims ", length, " bytes, and the file has ", size);
  }
  const Json header = parse_json(take_bytes(stream, length).text());
  std::vector<std::pair<std::uint64_t, StreamedTensor>> placed;
  WeightFile file;
  for (const auto& item : header.items()) {
    const Json& entry = item.value();
    if (item.key() == "__metadata__") {
      continue;
    }
    if (!is_list_of_sizes(entry, "shape") || !is_list_of_sizes(entry, "data_offsets") ||
        entry["data_offsets"].size() != 2 || !entry.contains("dtype")) {
      refuse("the entry of ", excerpt(item.key()), " lacks a dtype, a shape or two data_offsets");
    }
    const auto* type =
        std::find_if(std::begin(safetensors_types), std::end(safetensors_types),
                     [&](const auto& known) { return entry["dtype"] == known.first; });
    if (type == std::end(safetensors_types)) {
      file.unreadable.push_back(item.key());
      continue;
    }
    const TensorInfo info{type->second,
                          Shape::from(entry["shape"].get<std::vector<std::int64_t>>())};
    within(excerpt(item.key()),
           [&] { require(check_shape("safetensors", "the tensor", info.shape)); });
    const std::uint64_t first = 8 + length + entry["data_offsets"][0].get<std::uint64_t>();
    const std::uint64_t stop = 8 + length + entry["data_offsets"][1].get<std::uint64_t>();
    if (stop > size || stop - first != static_cast<std::uint64_t>(bytes_of(info))) {
      refuse(stop > size ? "the file is cut short within " : "the offsets do not fit the shape of ",
             excerpt(item.key()));
    }
    placed.push_back(
        {first, {item.key(), info, [path, first] { return file_stream(path, first); }}});
  }
  std::stable_sort(placed.begin(), placed.end(),
                   [](const auto& left, const auto& right) { return left.first < right.first; });
  for (auto& [offset, tensor] : placed) {
    file.tensors.push_back(std::move(tensor));
  }
  return file;
}

}  // namespace

WeightFile open_weight_file(const Path& path) {
  std::error_code failure;
  const std::uint64_t size = std::filesystem::file_size(path, failure);
  if (failure) {
    refuse("it cannot be read: ", failure.message());
  }
  protect_file(path);
  const Bytes start = take_bytes(file_stream(path, 0), std::min<std::uint64_t>(size, 9));
  if (is_npy(start.text())) {
    return {{streamed_npy(
        path.stem().string(), [path] { return file_stream(path, 0); }, size)}};
  }
  if (start.size() == 9 && start.text()[8] == '{' && !is_npz(start.text())) {
    return open_safetensors(path, size);
  }
  if (!is_npz(start.text())) {
    refuse("it is not a .npy, .npz or .safetensors file; it starts with ", excerpt(start.text()));
  }
  const NpzArchive archive = NpzArchive::in_file(path);
  WeightFile file;
  for (const std::string& member : archive.members()) {
    file.tensors.push_back(within("member " + excerpt(member), [&] {
      return streamed_npy(
          member, [archive, member] { return archive.stream(member); },
          archive.unpacked_bytes(member));
    }));
  }
  return file;
}

}  // namespace qnpu::io
