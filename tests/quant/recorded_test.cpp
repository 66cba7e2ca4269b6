// Every column of the results that were recorded from the engines' own code.
#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "qnpu/engines/engine.hpp"
#include "qnpu/quant/range.hpp"
#include "support/paths.hpp"

namespace qnpu {
namespace {

/// One line of a table. It notes which columns were read, so that none can be forgotten.
class Row {
 public:
  Row(const std::string& header, const std::string& line) : line_(line) {
    std::istringstream names(header);
    std::istringstream cells(line + ",");
    for (std::string name; std::getline(names, name, ',');) {
      std::getline(cells, cells_[name], ',');
    }
  }

  std::int64_t integer(const std::string& column) {
    return std::strtoll(cell(column).c_str(), nullptr, 10);
  }
  std::int32_t int32(const std::string& column) {
    return static_cast<std::int32_t>(integer(column));
  }
  double real(const std::string& column) { return std::strtod(cell(column).c_str(), nullptr); }
  float real32(const std::string& column) { return std::strtof(cell(column).c_str(), nullptr); }

  /// An empty cell is outside the engine's domain.
  bool has(const std::string& column) { return !cell(column).empty(); }

  void expect(const std::string& column, std::int64_t ours) {
    if (has(column)) {
      EXPECT_EQ(ours, integer(column)) << column << " in " << line_;
    }
  }

  /// Where the engine wraps or is undefined, qnpu must give `defined` in place of the cell.
  void expect(const std::string& column, std::int64_t ours, bool engine_fails,
              std::int64_t defined) {
    if (engine_fails) {
      cell(column);
      EXPECT_EQ(ours, defined) << column << " in " << line_;
    } else {
      expect(column, ours);
    }
  }

  void expect_left_shift(const std::string& engine, Multiplier ours, int bits = 31) {
    expect(engine + "_m", ours.mantissa >> (31 - bits));
    expect(engine + "_shift", ours.shift);
  }

  void expect_right_shift(const std::string& engine, Multiplier ours, MultiplierRule rule) {
    expect(engine + "_m", right_shift_form(ours, rule).mantissa);
    expect(engine + "_shift", right_shift_form(ours, rule).right_shift);
  }

  bool all_read() const { return read_.size() == cells_.size(); }

 private:
  const std::string& cell(const std::string& column) {
    read_.insert(column);
    return cells_[column];
  }

  std::string line_;
  std::map<std::string, std::string> cells_;
  std::set<std::string> read_;
};

void for_each_row(const std::string& table, void (*check)(Row&)) {
  for (const std::string& path : test::recorded_files("arithmetic/" + table + ".csv")) {
    std::ifstream file(path);
    std::string header;
    std::getline(file, header);
    int rows = 0;
    for (std::string line; std::getline(file, line) && !testing::Test::HasFailure(); ++rows) {
      Row row(header, line);
      check(row);
      ASSERT_TRUE(row.all_read()) << path;
    }
    EXPECT_GT(rows, 100) << path;
  }
}

bool is_int32(std::int64_t value) {
  return value >= INT32_MIN && value <= INT32_MAX;
}

TEST(Recorded, MultipliersOfDoubles) {
  for_each_row("multiplier_f64", [](Row& row) {
    using Rule = MultiplierRule;
    const double scale = row.real("scale");
    row.expect_left_shift("tflite", quantize_multiplier(scale));
    row.expect_left_shift("tflite_single", quantize_multiplier(scale, Rule::q31_flush_cap));
    row.expect_left_shift("tvm", quantize_multiplier(scale, Rule::q31));
    std::int32_t mantissa = 0;
    int shift = 0;
    QuantizeMultiplier(scale, &mantissa, &shift);
    row.expect_left_shift("mace_micro", {mantissa, shift});
    const std::map<std::string, Rule> rules = {{"tosa32", Rule::tosa32},
                                               {"tosa16", Rule::tosa16},
                                               {"vela", Rule::vela},
                                               {"ethosn_conv", Rule::u16_round},
                                               {"ethosn_rescale", Rule::u16_trunc}};
    for (const auto& [engine, rule] : rules) {
      row.expect_right_shift(engine, quantize_multiplier(scale, rule), rule);
      EXPECT_EQ(check_multiplier(scale, rule).ok(), row.has(engine + "_m"))
          << engine << ' ' << scale;
    }
    row.expect_right_shift("vela_reduced", reduce15(quantize_multiplier(scale, Rule::vela)),
                           Rule::reduce15);
  });
}

TEST(Recorded, MultipliersOfFloats) {
  for_each_row("multiplier_f32", [](Row& row) {
    using Rule = MultiplierRule;
    const double scale = row.real("scale");
    row.expect_right_shift("fbgemm", quantize_multiplier(scale, Rule::q31), Rule::q31);
    row.expect_right_shift("xnnpack_rndnu", quantize_multiplier(scale, Rule::q24), Rule::q24);
    row.expect_left_shift("xnnpack_rndnu16", quantize_multiplier(scale, Rule::q15), 15);
    EXPECT_EQ(check_multiplier(scale, Rule::q24).ok(), row.has("xnnpack_rndnu_m")) << scale;
  });
}

TEST(Recorded, EffectiveScales) {
  for_each_row("effective_scale", [](Row& row) {
    const auto in = [&](ScalePrecision precision) {
      return quantize_multiplier(effective_scale(row.real32("in_scale"), row.real32("w_scale"),
                                                 row.real32("out_scale"), precision));
    };
    row.expect_left_shift("tflite_conv", in(ScalePrecision::f64));
    row.expect_left_shift("tflite_fc", in(ScalePrecision::mixed));
    row.expect("ort", OutputStage{Rounding::fp32_even, 128, {0, 255}}(row.integer("acc"),
                                                                      in(ScalePrecision::f32)));
  });
}

TEST(Recorded, HighMultiplies) {
  for_each_row("high_mul", [](Row& row) {
    const std::int32_t ours = saturating_rounding_doubling_high_mul(row.int32("a"), row.int32("b"));
    for (const char* column : {"gemmlowp_c", "gemmlowp_neon", "cmsis"}) {
      row.expect(column, ours);
    }
    for (const char* column : {"gemmlowp_sse4", "cmsis_no_sat"}) {
      row.expect(column, ours, row.integer("a") == INT32_MIN && row.integer("b") == INT32_MIN,
                 INT32_MAX);
    }
  });
}

TEST(Recorded, Int32Accumulators) {
  for_each_row("requantize_q31", [](Row& row) {
    const std::int32_t accumulator = row.int32("acc");
    const Multiplier multiplier{row.integer("multiplier"), row.int32("shift")};
    const int right = 31 - multiplier.shift;
    const std::int64_t exact =
        (accumulator * multiplier.mantissa + (std::int64_t{1} << (right - 1))) >> right;
    const auto true_value = detail::saturate<std::int32_t>(exact);
    const auto shift_wraps = [&](int extra) {
      return multiplier.shift + extra > 0 &&
             !is_int32(accumulator * (std::int64_t{1} << (multiplier.shift + extra)));
    };
    const auto to_int16 = detail::saturate<std::int16_t>;

    const std::int32_t twice =
        MultiplyByQuantizedMultiplier(accumulator, row.int32("multiplier"), multiplier.shift);
    for (const char* column :
         {"tflite", "cmsis", "gemmlowp_c", "gemmlowp_sse4", "gemmlowp_neon", "tosa_double"}) {
      row.expect(column, twice, shift_wraps(0), true_value);
    }
    const std::int32_t twice_up = requantize(accumulator, multiplier, Rounding::double_round_up);
    row.expect("tflite_neon", twice_up, shift_wraps(0), true_value);
    for (const char* column : {"ruy_avx2_i16", "ruy_avx512_i16"}) {
      row.expect(column, to_int16(twice_up), shift_wraps(0), to_int16(true_value));
    }
    const std::int32_t once = requantize(accumulator, multiplier, Rounding::single_round);
    for (const char* column :
         {"tflite_single", "cmsis_single", "ruy_c", "tosa_single", "fbgemm_fixed"}) {
      row.expect(column, once, !is_int32(exact), true_value);
    }
    row.expect("tflite_single_neon", once, shift_wraps(1), true_value);
    row.expect("ruy_neon_i16", to_int16(once), shift_wraps(1), to_int16(true_value));
  });
}

TEST(Recorded, Int64Accumulators) {
  for_each_row("requantize_i64", [](Row& row) {
    const std::int32_t ours = MultiplyByQuantizedMultiplier(
        row.integer("acc"), row.int32("multiplier"), row.int32("shift"));
    for (const char* column : {"tflite", "tflite_single", "cmsis", "tosa16"}) {
      row.expect(column, ours);
    }
  });
}

TEST(Recorded, FloatScales) {
  for_each_row("requantize_f32", [](Row& row) {
    const std::int64_t accumulator = row.integer("acc");
    const Multiplier multiplier = quantize_multiplier(row.real("scale"), MultiplierRule::q31);
    const auto by = [&](Rounding rounding) {
      return OutputStage{rounding, row.int32("zero_point"), {0, 255}}(accumulator, multiplier);
    };
    for (const char* column : {"xnnpack_fp32_c", "xnnpack_fp32_fmagic", "xnnpack_fp32_imagic",
                               "xnnpack_fp32_avx2", "xnnpack_fp32_neon", "ort", "fbgemm_c"}) {
      row.expect(column, by(Rounding::fp32_even));
    }
    const double product = static_cast<double>(accumulator) * row.real("scale");
    const int saturated = product < 0 ? 0 : 255;
    row.expect("fbgemm_avx2", by(Rounding::fp32_even), product >= 0x1p31 - 256, saturated);
    row.expect("xnnpack_rndnu_c", by(Rounding::single_round),
               product >= 0x1p31 - 0.5 || product < -0x1p31 - 0.5, saturated);
    row.expect("xnnpack_rndnu_neon", by(Rounding::single_round));
    row.expect("onednn", by(Rounding::fp32_even_biased));
    row.expect("xnnpack_rndnu16_c", by(Rounding::preshift16));
    row.expect("xnnpack_rndnu16_neon", by(Rounding::preshift16));
    row.expect("qnnpack_q31_c", by(Rounding::double_round));
    row.expect("qnnpack_q31_neon", by(Rounding::double_round));
    row.expect("qnnpack_precise", by(Rounding::single_round_away));
  });
}

TEST(Recorded, Quantize) {
  for_each_row("quantize", [](Row& row) {
    const float real = row.real32("x");
    const std::int32_t zero_point = row.int32("zero_point");
    const auto by = [&](QuantizeRule rule) {
      return quantize_value<std::int8_t>(real, row.real32("scale"), zero_point, rule);
    };
    const bool is_nan = detail::is_nan(row.real("x"));
    row.expect("tflite", by(Engine::tflite().quantize), is_nan, zero_point);
    row.expect("ort", by(Engine::onnxruntime().quantize), is_nan, zero_point);
    for (const char* column : {"xnnpack_c", "xnnpack_avx2", "xnnpack_neon"}) {
      row.expect(column, by(Engine::xnnpack().quantize), is_nan, zero_point);
    }
    row.expect("fbgemm_c", by(Engine::pytorch_fbgemm().quantize), is_nan, zero_point);
    const bool wraps = zero_point < 0 && row.real("x") <= row.real("scale") * (256 - 0x1p31);
    row.expect("torch", by(Engine::pytorch_fbgemm().quantize), is_nan || wraps,
               is_nan ? zero_point : -128);
    row.expect("mnn_c", by({/*reciprocal=*/true, /*ties_to_even=*/false, /*biased=*/true}), is_nan,
               zero_point);
  });
}

TEST(Recorded, Dequantize) {
  for_each_row("dequantize", [](Row& row) {
    const float ours =
        dequantize_value(row.integer("q"), row.real32("scale"), row.int32("zero_point"));
    for (const char* column : {"tflite", "xnnpack", "ort", "torch"}) {
      EXPECT_EQ(detail::bit_cast<std::uint32_t>(ours),
                detail::bit_cast<std::uint32_t>(row.real32(column)))
          << column;
    }
  });
}

TEST(Recorded, Ranges) {
  for_each_row("ranges", [](Row& row) {
    const RealRange range{row.real32("low"), row.real32("high")};
    const QuantParams widened = *choose_quant_params(range, DType::uint8, {Nudging::onnxruntime});
    EXPECT_EQ(widened.scale(), row.real32("onnxruntime_scale"));
    row.expect("onnxruntime_zero_point", widened.zero_point());
    const QuantParams slid = *choose_quant_params(range, DType::uint8, {Nudging::fake_quant});
    EXPECT_EQ(dequantize_value(0, slid.scale(), slid.zero_point()), row.real32("fake_quant_low"));
  });
}

}  // namespace
}  // namespace qnpu
