#include "qnpu/io/npz.hpp"

#include <map>

#include "qnpu/io/error.hpp"

#ifndef QNPU_NO_NPZ
#include <zip.h>
#endif

namespace qnpu::io {

bool is_npz(std::string_view content) {
  // A first member, or the end of an archive that has none.
  return content.substr(0, 4) == "PK\3\4" || content.substr(0, 4) == "PK\5\6";
}

#ifdef QNPU_NO_NPZ

namespace {
[[noreturn]] void refuse_without_libzip() {
  refuse("this qnpu was built without libzip, which .npz archives need; use .npy files");
}
}  // namespace

NpzArchive::NpzArchive(const Bytes& /*content*/) {
  refuse_without_libzip();
}

NpzArchive NpzArchive::in_file(const Path& /*path*/) {
  refuse_without_libzip();
}

ByteStream NpzArchive::stream(const std::string& /*member*/) const {
  refuse_without_libzip();
}

std::uint64_t NpzArchive::unpacked_bytes(const std::string& /*member*/) const {
  refuse_without_libzip();
}

const std::vector<std::string>& NpzArchive::members() const {
  refuse_without_libzip();
}

Stored NpzArchive::read(const std::string& /*member*/, std::int64_t /*limit*/) const {
  refuse_without_libzip();
}

std::string npz_content(const std::vector<NamedArray>& /*arrays*/) {
  refuse_without_libzip();
}

#else

namespace {

using ZipSource = std::shared_ptr<zip_source_t>;
using Zip = std::unique_ptr<zip_t, void (*)(zip_t*)>;

ZipSource zip_memory(std::string_view content) {
  zip_source_t* source = zip_source_buffer_create(content.data(), content.size(), 0, nullptr);
  if (source == nullptr) {
    throw std::bad_alloc();
  }
  return {source, zip_source_free};
}

Zip open_zip(const ZipSource& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Zip zip(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!zip) {
    refuse("the .npz archive is cut short or corrupt: ", cause);
  }
  // The archive has taken over a reference.
  zip_source_keep(source.get());
  return zip;
}

}  // namespace

struct NpzArchive::Opened {
  Bytes content;
  Zip zip;
  std::vector<std::string> members = {};
  std::map<std::string, zip_uint64_t> indices = {};
};

NpzArchive::NpzArchive(const Bytes& content)
    : NpzArchive(std::make_shared<Opened>(
          Opened{content, open_zip(zip_memory(content.text()), ZIP_RDONLY)})) {}

NpzArchive NpzArchive::in_file(const Path& path) {
  zip_source_t* source = zip_source_file_create(path.string().c_str(), 0, -1, nullptr);
  if (source == nullptr) {
    refuse("it cannot be opened");
  }
  return NpzArchive(
      std::make_shared<Opened>(Opened{{}, open_zip({source, zip_source_free}, ZIP_RDONLY)}));
}

std::uint64_t NpzArchive::unpacked_bytes(const std::string& member) const {
  zip_stat_t entry;
  if (zip_stat_index(opened_->zip.get(), opened_->indices.at(member), 0, &entry) != 0) {
    refuse("it cannot be unpacked: ", zip_strerror(opened_->zip.get()));
  }
  return entry.size;
}

ByteStream NpzArchive::stream(const std::string& member) const {
  zip_file_t* const opened = zip_fopen_index(opened_->zip.get(), opened_->indices.at(member), 0);
  if (opened == nullptr) {
    refuse("it cannot be unpacked: ", zip_strerror(opened_->zip.get()));
  }
  const std::shared_ptr<zip_file_t> file(
      opened, [archive = opened_](zip_file_t* done) { zip_fclose(done); });
  return [file, left = unpacked_bytes(member)](char* buffer, std::size_t count) mutable {
    // Only a read at the end makes libzip compare the checksum.
    char beyond = 0;
    left -= count;
    if (zip_fread(file.get(), buffer, count) != static_cast<zip_int64_t>(count) ||
        (left == 0 && zip_fread(file.get(), &beyond, 1) != 0)) {
      const bool has_cause = zip_error_code_zip(zip_file_get_error(file.get())) != ZIP_ER_OK;
      refuse("it is corrupt: ",
             has_cause ? zip_file_strerror(file.get()) : "its size is not the directory's");
    }
  };
}

NpzArchive::NpzArchive(std::shared_ptr<Opened> opened) : opened_(std::move(opened)) {
  zip_t* zip = opened_->zip.get();
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip, 0));
  if (count > max_entries) {
    refuse("the .npz archive exceeds the limit of ", max_entries, " arrays");
  }
  for (zip_uint64_t index = 0; index < count; ++index) {
    const char* filed = zip_get_name(zip, index, ZIP_FL_ENC_RAW);
    std::string member = filed != nullptr ? filed : "";
    if (ends_with(member, "/")) {
      continue;
    }
    member.resize(member.size() - (ends_with(member, ".npy") ? 4 : 0));
    if (!opened_->indices.emplace(member, index).second) {
      refuse("the .npz archive holds two arrays named ", excerpt(member));
    }
    opened_->members.push_back(member);
  }
}

const std::vector<std::string>& NpzArchive::members() const {
  return opened_->members;
}

Stored NpzArchive::read(const std::string& member, std::int64_t limit) const {
  const std::vector<std::string>& all = members();
  const auto found = opened_->indices.find(member.empty() && all.size() == 1 ? all[0] : member);
  if (found == opened_->indices.end()) {
    std::string names;
    for (std::size_t i = 0; i < all.size() && names.size() < 400; ++i) {
      names += (i == 0 ? "" : ", ") + excerpt(all[i]);
    }
    refuse("the .npz archive holds ", all.size(), " arrays (", names, ")",
           member.empty() ? "; name one as FILE.npz:NAME" : ", and none is " + excerpt(member));
  }
  return within("member " + excerpt(found->first), [&] {
    const std::uint64_t size = unpacked_bytes(found->first);
    if (size > static_cast<std::uint64_t>(limit)) {
      refuse("unpacked, its ", size, " bytes exceed the limit of ",
             detail::divide_up(limit, mebibyte), " MiB for this file");
    }
    const Bytes unpacked(static_cast<std::size_t>(size));
    stream(found->first)(unpacked.data(), unpacked.size());
    return parse_npy(unpacked);
  });
}

std::string npz_content(const std::vector<NamedArray>& arrays) {
  // A fixed date, in 2000, makes the same arrays give the same bytes.
  constexpr std::time_t date = 947'000'000;
  std::vector<std::string> files;
  files.reserve(arrays.size());
  const ZipSource archive = zip_memory({});
  Zip zip = open_zip(archive, ZIP_TRUNCATE);
  for (const auto& [label, tensor] : arrays) {
    files.push_back(npy_header(tensor.info()).append(raw_bytes(tensor)));
    const ZipSource member = zip_memory(files.back());
    const zip_int64_t index =
        zip_file_add(zip.get(), (label + ".npy").c_str(), member.get(), ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      refuse("cannot add ", excerpt(label), " to the .npz archive: ", zip_strerror(zip.get()));
    }
    zip_source_keep(member.get());
    zip_set_file_compression(zip.get(), static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0);
    zip_file_set_mtime(zip.get(), static_cast<zip_uint64_t>(index), date, 0);
  }
  if (arrays.empty() || zip_close(zip.get()) != 0) {
    refuse("cannot write the .npz archive: ",
           arrays.empty() ? "it has no array" : zip_strerror(zip.get()));
  }
  [[maybe_unused]] const zip_t* closed = zip.release();
  zip_stat_t whole;
  zip_source_stat(archive.get(), &whole);
  std::string content(static_cast<std::size_t>(whole.size), '\0');
  zip_source_open(archive.get());
  zip_source_read(archive.get(), content.data(), whole.size);
  zip_source_close(archive.get());
  return content;
}

#endif

}  // namespace qnpu::io
