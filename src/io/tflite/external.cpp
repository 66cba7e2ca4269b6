#include "tflite/external.hpp"

#include "tflite/node.hpp"

namespace qnpu::io {

ExternalBuffers::ExternalBuffers(const schema::Model& file, Path path)
    : file_(file), path_(std::move(path)) {
  for (std::uint32_t i = 0; i < count_of(file.external_buffers(), "external buffers"); ++i) {
    buffers_.emplace(file.external_buffers()->Get(i)->id(), file.external_buffers()->Get(i));
  }
}

Bytes ExternalBuffers::bytes(std::uint32_t id) {
  if (buffers_.count(id) == 0) {
    refuse("there is no external buffer ", id);
  }
  const schema::ExternalBuffer& buffer = *buffers_[id];
  const std::string packing = flatbuffers::GetString(buffer.packing());
  if (!packing.empty() && packing != "unpacked") {
    refuse("its external buffer has the packing ", excerpt(packing), ", which is a device's own");
  }
  const std::string text = flatbuffers::GetString(
      entry_of(file_.external_files(), buffer.file(), "external file").name());
  const std::string place = "its elements are stored in the file " + excerpt(text);
  const Path relative = relative_path({}, text).lexically_normal();
  if (relative.has_root_path() || *relative.begin() == "..") {
    refuse(place, ", which must lie in the model's folder or below it");
  }
  if (path_.empty()) {
    refuse(place, ", so the model must be read from its own file");
  }
  return within(place + ", which must lie beside the model", [&] {
    if (contents_.count(relative) == 0) {
      const std::int64_t limit = std::min(max_file_bytes, max_total_bytes - total_bytes_);
      contents_[relative] = read_file(path_.parent_path() / relative, limit);
      total_bytes_ += static_cast<std::int64_t>(contents_[relative].size());
    }
    return contents_[relative].part(buffer.offset(), buffer.size(), "its buffer");
  });
}

}  // namespace qnpu::io
