// docs/reference.md is made from the code's own tables. With QNPU_WRITE_DOCS set in the
// environment, this test writes the page in place of comparing it.
#include <set>

#include "qnpu/engines/choose.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/spec/table.hpp"
#include "support.hpp"

namespace qnpu::tool::test {
namespace {

using Cells = std::vector<std::string>;

std::string listed(const Cells& words, const char* between) {
  std::string text;
  for (const std::string& word : words) {
    text += (text.empty() || word.empty() ? "" : between) + word;
  }
  return text;
}

std::string in_ticks(const std::string& word) {
  return '`' + word + '`';
}

/// A row for each operator, by `cells_of`. Neighbours that agree share one, and one without any
/// cell has none.
template <class CellsOf>
std::string operator_table(const Cells& columns, CellsOf cells_of) {
  std::vector<std::pair<Cells, Cells>> rows;
  for (const Operator& op : all_operators()) {
    const Cells cells = cells_of(op);
    if (!cells.empty() && (rows.empty() || rows.back().second != cells)) {
      rows.emplace_back(Cells(), cells);
    }
    if (!cells.empty()) {
      rows.back().first.push_back(in_ticks(name(op)));
    }
  }
  std::string text = "| operator | " + listed(columns, " | ") + " |\n| " +
                     listed(Cells(columns.size() + 1, "---"), " | ") + " |\n";
  for (const auto& [names, cells] : rows) {
    text += "| " + listed(names, ", ") + " | " + listed(cells, " | ") + " |\n";
  }
  return text;
}

std::string or_dash(const std::string& text) {
  return text.empty() ? "-" : text;
}

std::string port_names(Ports ports) {
  Cells names;
  for (const Port& port : ports) {
    const std::string own = port.name() + std::string(port.is(Port::variadic) ? ", ..." : "");
    names.push_back(port.is(Port::optional) ? '*' + own + '*' : own);
  }
  return or_dash(listed(names, ", "));
}

Cells signature_cells(Operator op) {
  Cells keys;
  for (const Attribute& attribute : attributes_of(op)) {
    keys.push_back(attribute.is_required ? "**" + in_ticks(attribute.key) + "**"
                                         : in_ticks(attribute.key));
  }
  const Signature& signature = info_of(op).signature;
  return {port_names(signature.inputs),
          signature.inputs.empty() ? "-" : signature.inputs[0].types.text,
          port_names(signature.outputs), or_dash(listed(keys, ", "))};
}

std::string ruled_types(const Engine& engine, const Operator& op) {
  const std::pair<DType, std::string> types[] = {
      {DType::int8, "s8"}, {DType::uint8, "u8"}, {DType::int16, "s16"}};
  const Ports inputs = info_of(op).signature.inputs;
  Cells found;
  for (const auto& type : types) {
    const auto has_rule = [&](bool must_be_recorded) {
      return find_rule(engine, [&](const Rule& rule) {
               return Words(rule.op).starts_as(name(op)) && contains(rule.when.types, type.first) &&
                      (!must_be_recorded || rule.provenance == Provenance::recorded);
             }) != nullptr;
    };
    if (!inputs.empty() && contains(inputs[0].types.set, type.first) && has_rule(false)) {
      found.push_back(has_rule(true) ? "**" + type.second + "**" : type.second);
    }
  }
  return listed(found, " ");
}

std::string engine_tables() {
  constexpr std::size_t columns_a_table = 5;
  std::vector<Engine> engines;
  for (const Engine& engine : all_engines) {
    if (bare_name(engine.name) == engine.name) {
      engines.push_back(engine);
    }
  }
  std::string text;
  for (std::size_t first = 0; first < engines.size(); first += columns_a_table) {
    const Span<const Engine> shown(engines.data() + first,
                                   std::min(columns_a_table, engines.size() - first));
    Cells columns;
    for (const Engine& engine : shown) {
      columns.push_back(in_ticks(engine.name));
    }
    text += '\n' + operator_table(columns, [&](const Operator& op) {
              Cells cells;
              for (const Engine& engine : shown) {
                cells.push_back(or_dash(ruled_types(engine, op)));
              }
              return cells == Cells(cells.size(), "-") ? Cells() : cells;
            });
  }
  return text;
}

std::string name_lines(const std::vector<std::string>& names) {
  std::string text;
  std::size_t line_start = 0;
  for (const std::string& word : std::set<std::string>(names.begin(), names.end())) {
    if (text.size() - line_start + word.size() > 96) {
      text.back() = '\n';
      line_start = text.size();
    }
    text += in_ticks(word) + ' ';
  }
  text.back() = '\n';
  return text;
}

std::string format_sections() {
  std::string text;
  for (const io::ModelFormat& format : io::model_formats()) {
    text += "\n## The operators of " + in_ticks(format.extension) + " files\n\n" +
            name_lines(format.operators());
  }
  return text;
}

std::string reference_page() {
  return R"(# Operators, engines and builtins

This page is generated from the code's tables, and [Development](development.md) says how.
[Operators](operators.md) says what each operator computes.

## Tensors and attributes

The names are those of [case files](case-format.md). Required attributes are **bold**, and optional
tensors are *slanted*. The types are those that an engine's rules may take; see
[floats](operators.md#floats) for the others.

)" + operator_table({"inputs", "type of the first", "outputs", "attributes"}, signature_cells) +
         R"(
## Which engine has which

`s8`, `u8` and `s16` are quantized int8, uint8 and int16 inputs. A **bold** type has a rule that was
recorded from the real engine, in that type or in another that shares the rule. A plain one follows
from the engine's source or documentation alone. A dash, or no row, means that the engine has no
rule: qnpu never borrows another engine's. A rule may extend to types, layouts and options that the
engine's own kernels lack.
)" + engine_tables() +
         format_sections();
}

TEST(ReferencePage, IsWhatTheTablesGive) {
  for (const io::ModelFormat& format : io::model_formats()) {
    if (format.operators().empty()) {
      GTEST_SKIP() << "built without a reader of " << format.extension;
    }
  }
  const Path page = test_data / "../../docs/reference.md";
  if (std::getenv("QNPU_WRITE_DOCS") != nullptr) {
    std::ofstream(page, std::ios::binary) << reference_page();
  }
  EXPECT_TRUE(content_of(page) == reference_page())
      << "docs/reference.md is out of date: run this test with QNPU_WRITE_DOCS=1";
}

}  // namespace
}  // namespace qnpu::tool::test
