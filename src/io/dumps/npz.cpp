// NumPy's .npz: a zip archive of .npy files.
#include <algorithm>
#include <array>
#include <cstring>

#include "qnpu/io/error.hpp"
#include "qnpu/io/stored.hpp"

// Of stb's image reader, only its inflate. Unlike zlib it is a header, so cross builds have it too.
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_SIMD
#include <stb_image.h>

namespace qnpu::io {
namespace {

constexpr std::string_view zip_entry_magic = "PK\3\4";
constexpr std::uint16_t zip_stored = 0;
constexpr std::uint16_t zip_deflated = 8;

struct ZipEntry {
  std::string name;
  std::uint16_t method = zip_stored;
  std::uint32_t checksum = 0;
  std::uint32_t size = 0;
  std::uint32_t offset = 0;
};

template <class T>
T zip_field(const Bytes& content, std::uint64_t offset) {
  T value = 0;
  std::memcpy(&value, content.part(offset, sizeof value, "a zip header").data(), sizeof value);
  return value;
}

std::uint32_t zip_checksum(std::string_view bytes) {
  static const auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t i = 0; i < 256; ++i) {
      remainders[i] = i;
      for (int bit = 0; bit < 8; ++bit) {
        remainders[i] = (remainders[i] >> 1) ^ (remainders[i] % 2 * 0xEDB88320U);
      }
    }
    return remainders;
  }();
  std::uint32_t sum = ~0U;
  for (const char byte : bytes) {
    sum = (sum >> 8) ^ table[(sum ^ static_cast<unsigned char>(byte)) % 256];
  }
  return ~sum;
}

/// From the directory at the archive's end. Below 2 GiB it needs none of zip64's wide fields.
std::vector<ZipEntry> zip_entries(const Bytes& content) {
  const std::size_t end = content.text().rfind("PK\5\6");
  if (end == std::string_view::npos) {
    refuse("the .npz archive is cut short: it has no directory at its end");
  }
  std::vector<ZipEntry> entries(zip_field<std::uint16_t>(content, end + 10));
  std::uint64_t place = zip_field<std::uint32_t>(content, end + 16);
  for (ZipEntry& entry : entries) {
    if (content.part(place, 4, "the zip directory").text() != "PK\1\2") {
      refuse("the directory of the .npz archive is corrupt at offset ", place);
    }
    entry.method = zip_field<std::uint16_t>(content, place + 10);
    entry.checksum = zip_field<std::uint32_t>(content, place + 16);
    entry.size = zip_field<std::uint32_t>(content, place + 24);
    entry.offset = zip_field<std::uint32_t>(content, place + 42);
    const std::uint64_t name_length = zip_field<std::uint16_t>(content, place + 28);
    entry.name = content.part(place + 46, name_length, "a member's name").text();
    if (ends_with(entry.name, ".npy")) {
      entry.name.resize(entry.name.size() - 4);
    }
    place += 46 + name_length + zip_field<std::uint16_t>(content, place + 30) +
             zip_field<std::uint16_t>(content, place + 32);
  }
  return entries;
}

/// The stream marks its own end, so all the rest of the archive is offered.
Bytes inflated(const Bytes& content, std::uint64_t start, const ZipEntry& entry,
               std::int64_t limit) {
  if (entry.size > limit) {
    refuse("unpacked, its ", entry.size, " bytes exceed the limit of ",
           detail::divide_up(limit, mebibyte), " MiB for this file");
  }
  const std::uint64_t rest = content.size() - std::min<std::uint64_t>(start, content.size());
  const Bytes stream = content.part(start, rest, "the member");
  Bytes member(entry.size);
  const auto size = static_cast<int>(entry.size);
  if (stbi_zlib_decode_noheader_buffer(member.data(), size, stream.data(),
                                       static_cast<int>(stream.size())) != size) {
    refuse("it is corrupt: it does not unpack to the ", size, " bytes that the directory states");
  }
  return member;
}

Stored read_member(const Bytes& content, const ZipEntry& entry, std::int64_t limit) {
  if (entry.method != zip_stored && entry.method != zip_deflated) {
    refuse("it is packed by zip's method ", entry.method,
           ", which NumPy does not write; unzip it, and give the .npy file");
  }
  const std::uint64_t header = entry.offset;
  const std::uint64_t start = header + 30 + zip_field<std::uint16_t>(content, header + 26) +
                              zip_field<std::uint16_t>(content, header + 28);
  const Bytes member = entry.method == zip_stored ? content.part(start, entry.size, "the member")
                                                  : inflated(content, start, entry, limit);
  Stored stored = parse_npy(member);
  if (zip_checksum(member.text()) != entry.checksum) {
    refuse("it is corrupt: its CRC-32 is not the one in the archive's directory");
  }
  return stored;
}

}  // namespace

bool is_npz(std::string_view content) {
  return content.substr(0, zip_entry_magic.size()) == zip_entry_magic;
}

std::vector<std::string> npz_members(const Bytes& content) {
  std::vector<std::string> names;
  for (const ZipEntry& entry : zip_entries(content)) {
    names.push_back(entry.name);
  }
  return names;
}

Stored parse_npz(const Bytes& content, const std::string& member, std::int64_t limit) {
  const std::vector<ZipEntry> entries = zip_entries(content);
  std::string names;
  for (const ZipEntry& entry : entries) {
    if (entry.name == member || (member.empty() && entries.size() == 1)) {
      return within("member " + excerpt(entry.name),
                    [&] { return read_member(content, entry, limit); });
    }
    if (names.size() < 400) {
      names += (names.empty() ? "" : ", ") + excerpt(entry.name);
    }
  }
  refuse("the .npz archive holds ", entries.size(), " arrays (", names, ")",
         member.empty() ? "; name one as FILE.npz:NAME" : ", and none is " + excerpt(member));
}

}  // namespace qnpu::io
