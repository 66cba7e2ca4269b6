// ONNX models against what ONNX Runtime computed, and their dumps as vendors write them.
#include <set>

#include "qnpu/io/model_dumps.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/npz.hpp"
#include "qnpu/layout.hpp"
#include "qnpu/model/plan.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

const Path onnx_data = test_data / "onnx";
const Path small_onnx = onnx_data / "small";

class Onnx : public testing::Test {
 protected:
  void SetUp() override {
    if (model_formats()[1].operators().empty()) {
      GTEST_SKIP() << "built without QNPU_ONNX";
    }
  }

  static std::vector<Path> recordings() {
    std::vector<Path> folders;
    for (const Path& root : {onnx_data, shared_data / "onnx/models"}) {
      std::error_code absent;
      for (const Path& folder : std::filesystem::directory_iterator(root, absent)) {
        if (folder != small_onnx) {
          folders.push_back(folder);
        }
      }
    }
    return folders;
  }

  static ToolRun check(const Path& folder, const Path& given, const std::string& words = "") {
    return run_qnpu({"check", folder / "model.onnx", "--input", folder / "input.npy", "--dumps",
                     given, "--json"},
                    words);
  }

  /// The names of the tensors with this verdict.
  static std::set<std::string> judged(const ToolRun& run, const char* verdict) {
    std::set<std::string> names;
    for (const Json& line : run.lines()) {
      if (line.at("verdict") == verdict) {
        names.insert(line.at("name").get<std::string>());
      }
    }
    return names;
  }

  static Tensor recorded(const std::string& label, const Path& folder = small_onnx) {
    return require(read_stored(folder / ("tensors.npz:" + label)).values.clone());
  }

  /// The recording, with one element of one tensor moved away from the nearer end of its range.
  Path changed(const Path& folder, const std::string& label, int steps) const {
    const NpzArchive archive(read_file(folder / "tensors.npz"));
    std::vector<NamedArray> arrays;
    for (const std::string& member : archive.members()) {
      Tensor tensor = recorded(member, folder);
      if (member == label) {
        tensor.set(3, tensor.get(3) + (tensor.get(3) > 64 ? -steps : steps));
      }
      arrays.push_back({member, tensor});
    }
    return scratch.write("changed.npz", npz_content(arrays));
  }

  static Tensor real_channels_last(const Tensor& image, DType dtype) {
    const Shape& shape = image.info().shape;
    const QuantParams quant(0.03F, 40);
    Tensor result = require(Tensor::allocate({dtype,
                                              {shape[0], shape[2], shape[3], shape[1]},
                                              is_float(dtype) ? QuantParams{} : quant,
                                              Layout::nhwc}));
    require(convert(image.described_as({DType::uint8, shape, quant, Layout::nchw}).view(),
                    result.mutable_view()));
    return result;
  }

  void write_npy(const std::string& file, const Tensor& tensor) const {
    scratch.write(file, npy_header(tensor.info()) + bytes_of(tensor));
  }

  void expect_both_layers(const Path& given) const {
    const ToolRun run = check(small_onnx, given);
    EXPECT_EQ(run.exit, 0) << given << run.errors;
    EXPECT_EQ(judged(run, "match").count("conv.q") + judged(run, "match").count("pool.q"), 2U)
        << given;
  }

  Scratch scratch;
};

TEST_F(Onnx, ExactTensorsMatchAndFloatOnesAreClose) {
  for (const Path& folder : recordings()) {
    const ToolRun run = check(folder, folder / "tensors.npz");
    EXPECT_EQ(run.exit, 0) << folder << run.errors;
    const Json about = parse_json(content_of(folder / "about.json"));
    std::set<std::string> passed = judged(run, "match");
    for (const Json& label : about.at("exact")) {
      EXPECT_EQ(passed.count(label.get<std::string>()), 1U) << folder << label;
    }
    passed.merge(judged(run, "close"));
    for (const Json& label : about.at("float")) {
      EXPECT_EQ(passed.count(label.get<std::string>()), 1U) << folder << label;
    }
  }
}

TEST_F(Onnx, OneChangedCodeIsPinnedToItsLayer) {
  const Path folder = onnx_data / "unet_qdq_u8_external";
  const Json about = parse_json(content_of(folder / "about.json"));
  // In a float group, one step could be the other side of a tie.
  for (const auto& [kind, steps] : {std::pair("exact", 1), std::pair("float", 2)}) {
    for (const std::size_t index : {1U, 3U, 5U}) {
      const auto label = about.at(kind).at(index).get<std::string>();
      const ToolRun run = check(folder, changed(folder, label, steps));
      const std::vector<Json> lines = run.lines();
      const auto first = std::find_if(lines.begin(), lines.end(), [](const Json& line) {
        return line.at("verdict") == "mismatch";
      });
      ASSERT_NE(first, lines.end()) << label;
      EXPECT_EQ(first->at("name"), label);
    }
  }
}

TEST_F(Onnx, AnExactLayerOfSeveralStepsHasNoMargin) {
  for (const Path& folder : {onnx_data / "volumes", onnx_data / "fusions"}) {
    const Json about = parse_json(content_of(folder / "about.json"));
    for (const Json& entry : about.at("exact")) {
      const auto label = entry.get<std::string>();
      const ToolRun run = check(folder, changed(folder, label, 1));
      EXPECT_EQ(judged(run, "mismatch").count(label), 1U) << folder << label;
    }
  }
}

TEST_F(Onnx, ChannelsLastChangesNoOutputOnAnyTier) {
  for (const Path& folder : recordings()) {
    const LoadedModel loaded =
        load_model(folder / "model.onnx", {(folder / "input.npy").string()}, {});
    const auto outputs = [&](Isa isa, bool keep_all) {
      ModelPlan plan = require(ModelPlan::create(loaded.model, {{isa}, keep_all}));
      const std::string input = bytes_of(loaded.values[loaded.model.inputs[0]]);
      std::memcpy(plan.mutable_view(loaded.model.inputs[0]).data, input.data(), input.size());
      require(plan.run());
      std::string bytes;
      for (const std::size_t index : loaded.model.outputs) {
        bytes += bytes_of(plan.tensor(index));
      }
      return bytes;
    };
    const std::string as_given = outputs(Isa::reference, /*keep_all=*/true);
    for (const Isa isa : all_isas) {
      EXPECT_TRUE(!is_available(isa) || outputs(isa, false) == as_given) << folder << name(isa);
    }
  }
}

TEST_F(Onnx, AClassifierChangesItsLayoutOnlyAtItsInput) {
  const Model model = read_model(onnx_data / "mobilenet_v2_qoperator/model.onnx");
  EXPECT_EQ(detail::ChannelsLast::of(model).layers.size(), model.layers.size() + 1);
}

TEST_F(Onnx, AnNpuIsAskedAboutTheLayersWithTheirChannelsLast) {
  const std::vector<Json> lines =
      run_qnpu({"support", small_onnx / "model.onnx"}, "--backend ethosn --json").lines();
  EXPECT_EQ(lines.at(1).at("name"), "tensor 5 (Conv)");
  EXPECT_EQ(lines.at(1).at("level"), "supported") << lines.at(1);
  EXPECT_EQ(lines.at(1).at("output_shape"), Json({1, 1, 1, 6}));
}

TEST_F(Onnx, AnArchiveOfSeveralArraysGivesEachInputByItsName) {
  const Tensor input = read_stored(small_onnx / "input.npy").values;
  const std::vector<NamedArray> arrays = {{"pool.q", recorded("pool.q")}, {"x", input}};
  const ToolRun run =
      run_qnpu({"check", small_onnx / "model.onnx", "--dumps", small_onnx / "tensors.npz",
                "--input", scratch.write("inputs.npz", npz_content(arrays))});
  EXPECT_EQ(run.exit, 0) << run.errors;
}

TEST_F(Onnx, AnotherEngineRoundsInItsOwnWay) {
  const Path folder = onnx_data / "yolo_qdq_u8";
  const Path own = scratch / "own";
  ASSERT_EQ(run_qnpu({"run", folder / "model.onnx", "--input", folder / "input.npy", "--out", own},
                     "--engine tflite")
                .exit,
            0);
  EXPECT_EQ(check(folder, own, "--engine tflite").exit, 0);
  EXPECT_EQ(check(folder, own).exit, 1);
}

TEST_F(Onnx, EveryEngineJoinsTensorsOfDifferentScales) {
  const Path folder = onnx_data / "yolo_qdq_u8";
  for (const std::string engine : {"tosa", "cmsis-nn", "onnx"}) {
    const Path own = scratch / engine;
    const ToolRun run =
        run_qnpu({"run", folder / "model.onnx", "--input", folder / "input.npy", "--out", own},
                 "--engine " + engine);
    EXPECT_EQ(run.exit, 0) << run.errors;
    EXPECT_EQ(check(folder, own, "--engine " + engine).exit, 0) << engine;
  }
}

TEST_F(Onnx, AnExtensionMayBeInCapitals) {
  expect_both_layers(scratch.write("T.NPZ", content_of(small_onnx / "tensors.npz")));
  expect_both_layers(scratch.write("P.JSON", content_of(small_onnx / "polygraphy.json")));
}

TEST_F(Onnx, AMapMayGiveTheFileFirst) {
  write_npy("dumps/first.npy", recorded("conv.q"));
  const Path map = scratch.write("map.txt", "first.npy /conv/Conv_output_0\n");
  const ToolRun run = check(small_onnx, scratch / "dumps", "--map " + map.string());
  EXPECT_EQ(judged(run, "match"), std::set<std::string>{"conv.q"}) << run.errors;
}

TEST_F(Onnx, ReadsQnnsFolders) {
  for (const auto& [label, file] :
       {std::pair("conv.q", "_conv_Conv_output_0"), std::pair("pool.q", "_2")}) {
    scratch.write(joined("reals/Result_0/", file, ".raw"),
                  bytes_of(real_channels_last(recorded(label), DType::float32)));
    scratch.write(joined("codes/Result_0/", file, "_native.raw"),
                  bytes_of(real_channels_last(recorded(label), DType::uint8)));
  }
  expect_both_layers(scratch / "reals");
  expect_both_layers(scratch / "codes");
}

TEST_F(Onnx, ReadsRknnsSnapshot) {
  scratch.write("snapshot/map_name_to_file.txt",
                "layer_name  file_name\nconv.dq  first.txt\n2  second.txt\n");
  write_npy("snapshot/simulator/npy/first.npy",
            real_channels_last(recorded("conv.q"), DType::float32));
  write_npy("snapshot/simulator/npy/second.npy", recorded("pool.q"));
  write_npy("snapshot/golden/npy/second.npy", recorded("x.q"));
  scratch.write("snapshot/simulator/second.txt", "1\n2\n");
  expect_both_layers(scratch / "snapshot");
}

TEST_F(Onnx, ReadsEveryTensorOfAnUnfusedRun) {
  expect_both_layers(small_onnx / "polygraphy.json");
  expect_both_layers(small_onnx / "unoptimized.npz");
}

TEST_F(Onnx, TwoDumpsOfOneGroupMustAgree) {
  Tensor conv = recorded("conv.q");
  write_npy("dumps/conv.dq.npy", real_channels_last(conv, DType::float32));
  conv.set(0, conv.get(0) + 1);
  write_npy("dumps/conv.q.npy", conv);
  EXPECT_TRUE(mentions(check(small_onnx, scratch / "dumps").errors, "differs from another dump"));
}

TEST_F(Onnx, NamesTheOptionAgainstSaturation) {
  const ToolRun run = check(small_onnx, small_onnx / "saturated.npz");
  EXPECT_EQ(judged(run, "mismatch"), std::set<std::string>{"conv.q"});
  EXPECT_TRUE(mentions(run.out, "session.x64quantprecision=1"));
}

TEST_F(Onnx, ExternalDataMustLieUnderTheModelsFolder) {
  const Path source = onnx_data / "unet_qdq_u8_external";
  std::string content = content_of(source / "model.onnx");
  const Path model = scratch.write("inner/model.onnx", content);
  EXPECT_TRUE(mentions(refusal_of([&] { read_model(model); }), "no such file"));
  scratch.write("outside", content_of(source / "model.data"));
  std::filesystem::create_symlink(scratch / "outside", scratch / "inner/model.data");
  EXPECT_TRUE(mentions(refusal_of([&] { read_model(model); }), "not under the model's folder"));
  for (std::size_t at = 0; (at = content.find("model.data", at)) != std::string::npos;) {
    content.replace(at, 10, "../outside");
  }
  scratch.write("inner/model.onnx", content);
  EXPECT_TRUE(mentions(refusal_of([&] { read_model(model); }), "not under the model's folder"));
}

TEST_F(Onnx, AFileThatIsCutShortIsRefused) {
  const std::string content = content_of(small_onnx / "model.onnx");
  for (std::size_t size = 0; size < content.size(); ++size) {
    EXPECT_THROW(parse_model(Bytes::copy_of(content.substr(0, size)), {}, "model.onnx"), BadInput)
        << size;
  }
}

}  // namespace
}  // namespace qnpu::tool::test
