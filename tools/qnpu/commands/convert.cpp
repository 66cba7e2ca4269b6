// `qnpu convert`: a dump in another layout, type, quantization or form of file.
#include "commands/command.hpp"
#include "commands/conversion.hpp"
#include "common.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/json.hpp"

namespace qnpu::tool {
namespace {

void print_summary(const std::string& file, const Converted& result, bool as_json) {
  const TensorInfo& info = result.described.info();
  std::vector<float> scales;
  std::vector<std::int32_t> zero_points;
  for (std::int64_t i = 0; i < info.quant.scale_count(); ++i) {
    scales.push_back(info.quant.scale(i));
  }
  for (std::int64_t i = 0; i < info.quant.zero_point_count() && !scales.empty(); ++i) {
    zero_points.push_back(info.quant.zero_point(i));
  }
  const bool has_lists = info.quant.is_per_channel();
  if (as_json) {
    print_line(
        JsonObject()
            .add("file", file)
            .add("dtype", name(info.dtype))
            .add("shape", info.shape)
            .add("layout", result.layout.empty() ? std::nullopt : std::optional(result.layout))
            .add("scale", scales)
            .add("zero_point", zero_points)
            .add("axis", has_lists ? std::optional(channel_axis(info)) : std::nullopt)
            .add("bytes", result.stored.bytes())
            .text());
    return;
  }
  std::string line = joined(printable(file), ": ", name(info.dtype), " ", shape_text(info.shape));
  line += result.layout.empty() ? "" : " " + result.layout;
  if (has_lists) {
    line += joined(", quantized per channel on axis ", channel_axis(info));
  } else if (!scales.empty()) {
    line += joined(", scale ", scales[0], ", zero point ", zero_points[0]);
  }
  print_line(joined(line, ", ", result.stored.bytes(), " bytes of elements"));
}

}  // namespace

Command convert_command() {
  struct Arguments : Conversion {
    std::string out;
  };
  const auto given = std::make_shared<Arguments>();
  return {
      "convert",
      "Write a dump in another layout, type, quantization or form of file",
      {"qnpu convert in.npy --layout NCHW --to-layout NHWC --out out.npy",
       "qnpu convert in.npy --to-type int8 --to-scale 0.05 --to-zero-point -3 --out out.bin",
       "qnpu convert npu.bin --type int8 --shape 1x56x56x64 --layout NHWCB --out out.npy"},
      {{"file", &given->file, "FILE", "A dump: .npy, .npz, raw bytes, text or a C array", true},
       {"--out", &given->out, "FILE", "What to write: .npy, .bin, .raw, .txt or .csv", true},
       {"--shape", &given->shape, "SHAPE", "Such as 1x4x5x3, without padding (the file's own)"},
       {"--layout", &given->from.layout, "NAME", "The file's layout, plain or blocked"},
       {"--type", &given->from.type, "TYPE", "The file's element type (its own)"},
       {"--scale", &given->from.scale, "LIST", "The scale of the codes, or one a channel"},
       {"--zero-point", &given->from.zero_point, "LIST", "Their zero point, or one a channel (0)"},
       {"--real", &given->is_real, "", "The file holds the real values of those codes"},
       {"--bits", &given->is_bits, "", "Its numbers are bit patterns: 255 is an int8's -1"},
       {"--axis", &given->axis, "N", "The axis that lists follow (the layout's C or O)"},
       {"--to-layout", &given->to.layout, "NAME", "The layout to write (the same, unblocked)"},
       {"--to-type", &given->to.type, "TYPE", "The type to write (the same)"},
       {"--to-scale", &given->to.scale, "LIST", "The scale to write with (the same)"},
       {"--to-zero-point", &given->to.zero_point, "LIST", "The zero point to write with"},
       {"--multiplier", &given->multiplier, "M", "The channel multiplier, to write HWIM (1)"},
       {"--fill", &given->fill, "VALUE", "What the padding of a blocked layout holds (0)"}},
      [given](const Settings& settings) {
        const DumpWriter write = dump_writer(given->out);
        const Converted result =
            convert_dump(*given, {settings.engine_or(), settings.isa, settings.executor});
        OutputFiles files(settings.replace);
        write(files, given->out, result.stored);
        files.commit();
        if (!result.note.empty()) {
          print_warning(result.note);
        }
        if (settings.rounding && !result.is_requantized) {
          print_warning(
              "the rounding scheme has no effect, since nothing is requantized; "
              "--engine chooses how reals are quantized");
        }
        print_summary(given->out, result, settings.json);
        return Exit::ok;
      }};
}

}  // namespace qnpu::tool
