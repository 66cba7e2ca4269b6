// qnpu quantize and qnpu repack: arrays in a number format, and weights in another packed layout.
#include "commands/command.hpp"
#include "common.hpp"
#include "qnpu/io/format_archive.hpp"
#include "qnpu/io/json.hpp"

namespace qnpu::tool {
namespace {

struct QuantizeArguments {
  std::string file;
  std::string format;
  std::string out;
  std::int64_t block = 0;
  std::int64_t axis = -1;
  bool swizzles = false;
};

struct RepackArguments {
  std::string file;
  std::string from;
  std::string to;
  std::string out;
  std::int64_t bits = 4;
  PackedLayout given;
};

void check_archive_name(const std::string& out, const Settings& settings) {
  if (extension_of(out) != ".npz") {
    refuse("--out is ", out, ", and must name a .npz archive");
  }
  check_may_write(out, settings.replace);
}

void write_archive(const std::string& out, const FormatArrays& arrays, const std::string& what,
                   JsonObject line, const Settings& settings) {
  write_file(out, format_archive_content(arrays), settings.replace);
  std::vector<std::string> names;
  std::vector<std::string> described;
  for (const auto& [key, array] : arrays) {
    names.push_back(key);
    described.push_back(
        array.info().shape.empty() ? key : joined(key, " ", shape_text(array.info().shape)));
  }
  print_line(settings.json ? line.add("file", out).add("arrays", names).text()
                           : joined("wrote ", out, " in ", what, ": ", comma_list(described)));
}

/// Takes the real numbers out of what was read, which leaves what is given beside them.
Tensor take_input(FormatArrays& arrays) {
  const auto found = arrays.size() == 1 ? arrays.begin() : arrays.find("input");
  if (found == arrays.end()) {
    refuse("it holds ", arrays.size(), " arrays, and none is named `input`");
  }
  Tensor input = found->second;
  arrays.erase(found);
  return input;
}

void warn_of_overflow(const Tensor& input, const Tensor& back) {
  const auto* values = static_cast<const float*>(back.data());
  std::int64_t lost = 0;
  for (std::int64_t i = 0, count = back.elements(); i < count; ++i) {
    const bool is_lost =
        (detail::bit_cast<std::uint32_t>(values[i]) & 0x7fffffffU) >= detail::float_infinity;
    lost += is_lost && detail::is_finite(input.get(i)) ? 1 : 0;
  }
  if (lost > 0) {
    print_warning(joined(lost,
                         " finite elements read back as infinity or NaN, since they or their "
                         "scales do not fit the format"));
  }
}

Exit run_quantize(const QuantizeArguments& arguments, const Settings& settings) {
  Format format = format_named(arguments.format, settings.library);
  check_archive_name(arguments.out, settings);
  const Options options{{}, settings.isa, settings.executor};
  const FormatArrays made = within(arguments.file, [&] {
    FormatArrays given = read_format_archive(arguments.file);
    const Tensor input = take_input(given);
    refuse_misspelt_arrays(given);
    const bool is_blocked = arguments.block != 0 || arguments.axis != -1;
    format =
        format_named(arguments.format, settings.library, is_blocked || given.count("scales") != 0);
    if (format.takes_scales && is_blocked) {
      format = format.with_given_scales();
    } else if (format.scaling == Scaling::none &&
               (is_blocked || given.count("scales") > (format.takes_scales ? 1U : 0U))) {
      refuse("under ", format.engine, ", ", format.name, " is a cast, and has no scales or blocks");
    }
    format.block = arguments.block != 0 ? arguments.block : format.block;
    format.axis = detail::saturate<int>(arguments.axis);
    // An archive that this command wrote may be quantized again.
    if (!format.takes_scales) {
      given.erase("scales");
      given.erase("zero_points");
    }
    if (given.count("dequantized") != 0) {
      given.erase("tensor_scale");
    }
    FormatArrays arrays = require(quantize_arrays(format, input.view(), given, options));
    const Tensor back = require(dequantize_arrays(format, arrays, DType::float32, options));
    warn_of_overflow(input, back);
    if (arguments.swizzles && (!format.has_scales() || format.has_float_scales())) {
      refuse("--swizzle is for the scales of MX and NVFP4");
    }
    if (arguments.swizzles) {
      arrays["swizzled"] = require(swizzle_scales(arrays.at("scales")));
    }
    arrays["input"] = input;
    arrays["dequantized"] = back.described_as({DType::float32, input.info().shape});
    return arrays;
  });
  write_archive(arguments.out, made, joined(format.name, " as ", format.engine, " makes it"),
                JsonObject().add("format", format.name).add("engine", format.engine), settings);
  return Exit::ok;
}

Exit run_repack(const RepackArguments& arguments, const Settings& settings) {
  PackedLayout from = packed_layout_named(arguments.from);
  PackedLayout to = packed_layout_named(arguments.to);
  check_archive_name(arguments.out, settings);
  const PackedLayout& given = arguments.given;
  for (const std::int64_t count : {given.outputs, given.inputs, given.group}) {
    if (count < 0 || count > max_tensor_bytes) {
      refuse("--outputs, --inputs and --group must be from 1 to ", max_tensor_bytes);
    }
  }
  from.bits = detail::saturate<int>(arguments.bits);
  from.outputs = given.outputs;
  from.inputs = given.inputs;
  from.group = given.group;
  from.nr = to.nr = given.nr;
  from.kr = to.kr = given.kr;
  const FormatArrays made = within(arguments.file, [&] {
    return require(repack_weights(from, to, read_format_archive(arguments.file)));
  });
  write_archive(arguments.out, made, to.name, JsonObject().add("layout", to.name), settings);
  return Exit::ok;
}

}  // namespace

Command quantize_command() {
  const auto typed = std::make_shared<QuantizeArguments>();
  Command command{
      "quantize",
      "Write a tensor in a number format, such as FP8, MXFP4 or Q4_K, as a library makes it",
      {"qnpu quantize weights.npy --format mxfp4 --engine torchao --out mxfp4.npz",
       "qnpu quantize weights.npy --format gguf_q4_k --out q4_k.npz",
       "qnpu quantize with_scales.npz --format int4 --engine onnxruntime --out int4.npz"},
      {{"input", &typed->file, "FILE", "A .npy, or a .npz with `input` and any given scales", true},
       {"--format", &typed->format, "NAME", "`qnpu info` lists the formats and their engines",
        true},
       {"--out", &typed->out, "FILE", "The .npz archive to write", true},
       {"--block", &typed->block, "N", "The elements that share a scale (the format's own)"},
       {"--axis", &typed->axis, "AXIS", "Where ONNX's blocks lie (the last)"},
       {"--swizzle", &typed->swizzles, "", "Also write the scales in the 128x4 order"}},
      [typed](const Settings& settings) { return run_quantize(*typed, settings); }};
  command.is_about_formats = [] { return true; };
  return command;
}

Command repack_command() {
  const auto typed = std::make_shared<RepackArguments>();
  return {
      "repack",
      "Move 4-bit weights from one packed layout to another, without loss",
      {"qnpu repack layer.npz --from gptq --to awq --out awq.npz",
       "qnpu repack layer.npz --from q4_0 --to kleidiai_qsi4c32pscalef16 --nr 4 --kr 16 --out "
       "kai.npz"},
      {{"input", &typed->file, "FILE", "A .npz with the layout's arrays", true},
       {"--from", &typed->from, "LAYOUT", "`qnpu info` lists the layouts", true},
       {"--to", &typed->to, "LAYOUT", "The layout to write", true},
       {"--out", &typed->out, "FILE", "The .npz archive to write", true},
       {"--bits", &typed->bits, "N", "The bits of a code: 2, 4 or 8 (4)"},
       {"--group", &typed->given.group, "N", "The inputs that share a scale (as the arrays imply)"},
       {"--outputs", &typed->given.outputs, "N", "The rows, where KleidiAI's are padded"},
       {"--inputs", &typed->given.inputs, "K", "The columns, where they are padded"},
       {"--nr", &typed->given.nr, "N", "The rows that KleidiAI interleaves (4)"},
       {"--kr", &typed->given.kr, "N", "The codes of each row at a time (16)"}},
      [typed](const Settings& settings) { return run_repack(*typed, settings); },
      false};
}

}  // namespace qnpu::tool
