#include "cases/engine_json.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>

#include "cases/json_fields.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/files.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/names.hpp"

namespace qnpu::io {
namespace {

constexpr const char* precision_names[] = {"f64", "mixed", "f32", "f32_reciprocal"};
constexpr const char* formula_names[] = {"scheme", "floor", "fp64_even_biased"};
constexpr const char* provenance_names[] = {"recorded", "read"};
constexpr std::size_t max_rules = 4096;

/// What loaded engines point to. Equal files share their entries, so it grows with the number of
/// different engines, and not with the cases that name them.
struct LoadedEngines {
  std::mutex mutex;
  std::set<std::string> texts;
  std::map<std::string, std::vector<Rule>> tables;

  const char* keep(const std::string& text) { return texts.insert(text).first->c_str(); }
};

/// The keys of an engine beside its name and its rules, for reading and for writing.
std::vector<Attribute> settings_of(Engine& engine) {
  Attributes list;
  list.optional("multiplier", engine.multiplier, detail::multiplier_rule_names);
  list.optional("precision", engine.product.precision, precision_names);
  list.optional("rounding", engine.product.rounding, detail::rounding_names);
  list.optional("formula", engine.product.formula, formula_names);
  list.optional("inner_rounding", engine.inner_rounding, detail::rounding_names);
  return list.take();
}

std::vector<Attribute> settings_of(QuantizeRule& rule) {
  Attributes list;
  list.optional("reciprocal", rule.reciprocal);
  list.optional("ties_to_even", rule.ties_to_even);
  list.optional("biased", rule.biased);
  return list.take();
}

std::vector<Attribute> settings_of(Rule& rule) {
  Attributes list;
  list.optional("precision", rule.precision, precision_names);
  list.optional("rounding", rule.rounding, detail::rounding_names);
  list.optional("formula", rule.formula, formula_names);
  list.optional("provenance", rule.provenance, provenance_names);
  return list.take();
}

/// One text, or a list of them.
std::vector<std::string> texts_at(JsonFields& fields, const char* key) {
  std::vector<std::string> texts;
  if (const Json* found = fields.find(key)) {
    for (const Json& entry : found->is_array() ? *found : Json::array({*found})) {
      within(key, [&] { JsonFields::read(entry, texts.emplace_back()); });
      if (texts.back().empty() || texts.back().find(' ') != std::string::npos) {
        refuse(key, ": ", excerpt(texts.back()), " is not one word");
      }
    }
  }
  return texts;
}

Rule rule_from(const Json& json, ListStore& lists, LoadedEngines& loaded) {
  JsonFields fields(json, lists);
  Rule rule{Provenance::read, "", ""};
  std::string op;
  std::string form;
  std::int32_t parameter = 0;
  fields.required("op", op);
  fields.required("form", form);
  const std::vector<std::string> types = texts_at(fields, "types");
  const std::vector<std::string> conditions = texts_at(fields, "when");
  fields.optional("parameter", parameter);
  fields.attributes(settings_of(rule));

  const std::optional<Operator> known = parse_operator(op);
  if (!known) {
    refuse("unknown op ", excerpt(op), "; the operators are ", names_of(all_operators()));
  }
  const Vocabulary& words = info_of(*known).signature.words;
  if (words.forms.empty()) {
    refuse(op, " takes no rule");
  }
  if (!detail::fits<std::int16_t>(parameter) || form.find(' ') != std::string::npos) {
    refuse("the form ", excerpt(form), " with the parameter ", parameter, " is unknown");
  }
  if (rule.formula != Formula::scheme && rule.rounding == unstated<Rounding>) {
    rule.rounding = Rounding::truncate;  // A formula counts only beside one, and then replaces it.
  }
  rule.when.types = types.empty() ? every_type : 0;
  for (const std::string& type : types) {
    rule.when.types |= TypeSet{1} << static_cast<int>(dtype_named(type));
  }
  std::string asked;
  for (const std::string& condition : conditions) {
    asked += (asked.empty() ? "" : " ") + condition;
  }
  rule.op = name(*known);
  rule.form = loaded.keep(form);
  rule.when.conditions = loaded.keep(asked);
  rule.parameter = static_cast<std::int16_t>(parameter);
  require(check_rule(rule, words));
  return rule;
}

std::vector<Rule> rules_of(const Engine& engine) {
  std::vector<Rule> all;
  find_rule(engine, [&](const Rule& rule) {
    all.push_back(as_forced(rule, engine));
    return false;
  });
  return all;
}

/// Values that are unstated, and the usual formula, are left out.
JsonObject& add_settings(JsonObject& object, const std::vector<Attribute>& settings) {
  for (const Attribute& setting : settings) {
    if (const auto* choice = std::get_if<Choice>(&setting.value)) {
      const bool is_usual = choice->names.data() == formula_names && *choice->value == 0;
      if (*choice->value < choice->names.size() && !is_usual) {
        object.add(setting.key, choice->names[*choice->value]);
      }
    } else {
      object.add(setting.key, *std::get<bool*>(setting.value));
    }
  }
  return object;
}

std::string rule_text(Rule rule) {
  JsonObject object;
  object.add("op", rule.op);
  std::vector<std::string> types;
  for (std::size_t i = 0; rule.when.types != every_type && i < dtype_count; ++i) {
    if (contains(rule.when.types, static_cast<DType>(i))) {
      types.emplace_back(type_rows[i].name);
    }
  }
  std::vector<std::string> conditions;
  std::istringstream words(rule.when.conditions);
  for (std::string word; words >> word;) {
    conditions.push_back(word);
  }
  if (!types.empty()) {
    object.add("types", types);
  }
  if (!conditions.empty()) {
    object.add("when", conditions);
  }
  object.add("form", rule.form);
  if (rule.parameter != 0) {
    object.add("parameter", rule.parameter);
  }
  return add_settings(object, settings_of(rule)).text();
}

}  // namespace

Engine engine_from_json(const Json& json) {
  static LoadedEngines loaded;
  const std::lock_guard<std::mutex> lock(loaded.mutex);
  ListStore lists;
  JsonFields fields(json, lists);
  std::string text;
  const Engine base = fields.optional("base", text) ? engine_named(text) : Engine{};
  Engine engine = base;
  engine.forced = Engine{}.forced;
  engine.rules = nullptr;
  engine.name = fields.optional("name", text) ? loaded.keep(printable(text)) : Engine{}.name;
  for (const auto& [key, rule] :
       {std::pair("quantize", &engine.quantize), std::pair("activation", &engine.activation)}) {
    if (const Json* given = fields.find(key)) {
      within(key, [&, own = rule] { JsonFields(*given, lists).attributes(settings_of(*own)); });
    }
  }
  const Json none = Json::array();
  const Json* found = fields.find("rules");
  const Json& listed = found != nullptr ? *found : none;
  std::int32_t bits = 0;
  bool truncates = false;
  const bool has_bits = fields.optional("multiplier_bits", bits);
  const bool has_cut = fields.optional("multiplier_truncates", truncates);
  fields.attributes(settings_of(engine));
  if (has_bits || has_cut) {
    if (bits < 1 || bits > 31 || fields.find("multiplier") != nullptr) {
      refuse("\"multiplier_bits\" must be from 1 to 31, and stands in place of \"multiplier\"");
    }
    engine.multiplier = rule_with_bits(bits, truncates);
  }
  if (!listed.is_array() || listed.size() > max_rules) {
    refuse("the key \"rules\" must hold a list of up to ", max_rules, " rules");
  }
  std::vector<Rule> table;
  for (const Json& rule : listed) {
    within(joined("rules[", table.size(), "]"),
           [&] { table.push_back(rule_from(rule, lists, loaded)); });
  }
  const std::vector<Rule> inherited = rules_of(base);
  table.insert(table.end(), inherited.begin(), inherited.end());
  if (table.empty()) {
    refuse("it has no rules; \"qnpu info --engine tflite\" prints an engine to start from");
  }
  engine.own_rules = loaded.tables.emplace(json.dump(), std::move(table)).first->second;
  return engine;
}

Engine parse_engine_text(std::string_view json) {
  return engine_from_json(parse_json(utf8_text(json)));
}

Engine load_engine(const std::string& name_or_path) {
  std::error_code error;
  if (parse_engine(name_or_path) ||
      (extension_of(name_or_path) != ".json" && !std::filesystem::exists(name_or_path, error))) {
    return engine_named(name_or_path);
  }
  return within(name_or_path,
                [&] { return parse_engine_text(read_file(name_or_path, max_text_bytes).text()); });
}

std::string engine_text(const Engine& engine, bool on_one_line) {
  Engine copy = engine;
  JsonObject quantize;
  JsonObject activation;
  JsonObject head;
  add_settings(head.add("name", engine.name), settings_of(copy));
  if (engine.multiplier > MultiplierRule::rounded_bits) {
    head.add("multiplier_bits", mantissa_bits(engine.multiplier));
    head.add("multiplier_truncates", engine.multiplier > MultiplierRule::truncated_bits);
  }
  const std::string line = on_one_line ? "" : "\n ";
  std::string text = head.text();
  text.back() = ',';
  text += line + "\"quantize\":" + add_settings(quantize, settings_of(copy.quantize)).text() + ",";
  text += line + "\"activation\":" + add_settings(activation, settings_of(copy.activation)).text();
  text += "," + line + "\"rules\":[";
  const char* separator = "";
  for (const Rule& rule : rules_of(engine)) {
    text += std::exchange(separator, ",") + line + (on_one_line ? "" : " ") + rule_text(rule);
  }
  return text + "]}";
}

}  // namespace qnpu::io
