#include "cases/engine_json.hpp"

#include <algorithm>
#include <list>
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
constexpr const char* provenance_names[] = {"recorded", "read"};
constexpr const char* uses_double_names[] = {"never", "for_floats", "unruled", "beside_bytes",
                                             "always"};
constexpr std::size_t max_rules = 4096;

/// Consecutive rules that have the engine's settings, or their own.
struct Group {
  std::vector<Rule> rows;
  std::optional<RuleSettings> settings = std::nullopt;
  RuleTable table = {};
};
using Groups = std::list<Group>;

/// What loaded engines point to. Equal files share their entries, so it grows with the number of
/// different engines, and not with the cases that name them.
struct LoadedEngines {
  std::mutex mutex;
  std::set<std::string> texts;
  std::map<std::string, Groups> tables;

  const char* keep(const std::string& text) { return texts.insert(text).first->c_str(); }
};

/// The keys that hold one word, for reading and for writing.
std::vector<Attribute> settings_of(RuleSettings& settings) {
  Attributes list;
  list.optional("multiplier", settings.multiplier, detail::multiplier_rule_names);
  list.optional("precision", settings.product.precision, precision_names);
  list.optional("rounding", settings.product.rounding, detail::rounding_names);
  list.optional("formula", settings.product.formula, detail::formula_names);
  return list.take();
}

std::vector<Attribute> settings_of(QuantizeRule& rule) {
  Attributes list;
  list.optional("reciprocal", rule.reciprocal);
  list.optional("ties_to_even", rule.ties_to_even);
  list.optional("biased", rule.biased);
  list.optional("fused", rule.fused);
  return list.take();
}

std::vector<Attribute> settings_of(Rule& rule) {
  Attributes list;
  list.optional("precision", rule.precision, precision_names);
  list.optional("rounding", rule.rounding, detail::rounding_names);
  list.optional("formula", rule.formula, detail::formula_names);
  list.optional("provenance", rule.provenance, provenance_names);
  return list.take();
}

void read_quantize(const char* key, const Json& json, ListStore& lists, QuantizeRule& rule) {
  within(key, [&] {
    JsonFields(json, lists).attributes(settings_of(rule));
    if (rule.fused && !(rule.reciprocal && rule.biased)) {
      refuse("\"fused\" needs \"reciprocal\" and \"biased\"");
    }
  });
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
  for (const char* key : {"tail", "channel_tail"}) {
    if (std::int32_t block = 0; fields.optional(key, block)) {
      if (block < 1 || block > 255 || rule.tail.block != 0) {
        refuse("it may have \"tail\" or \"channel_tail\", from 1 to 255");
      }
      rule.tail = {static_cast<std::uint8_t>(block), key != std::string_view("tail")};
    }
  }
  if (const Json* given = fields.find("quantize")) {
    rule.has_quantize = true;
    read_quantize("quantize", *given, lists, rule.quantize);
  }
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

/// With what the engine forces written into them.
Groups groups_of(const Engine& engine) {
  Groups groups;
  const RuleTable own{engine.own_rules, engine.rules};
  for (const RuleTable* table = &own; table != nullptr; table = table->shared) {
    Group& group = groups.emplace_back();
    if (table->settings != nullptr) {
      group.settings = *table->settings;
      group.settings->product = restated(table->settings->product, engine.forced);
    }
    for (Rule rule : table->rows) {
      const RescaleRule forced = as_forced({rule.precision, rule.rounding, rule.formula}, engine);
      rule.precision = forced.precision;
      rule.rounding = forced.rounding;
      rule.formula = forced.formula;
      group.rows.push_back(rule);
    }
  }
  groups.remove_if([](const Group& group) { return group.rows.empty(); });
  return groups;
}

/// Changes those that are given. It reads the object's last keys, and refuses unknown ones.
void read_settings(JsonFields& fields, ListStore& lists, RuleSettings& settings) {
  for (const auto& [key, rule] :
       {std::pair("quantize", &settings.quantize), std::pair("activation", &settings.activation)}) {
    if (const Json* given = fields.find(key)) {
      read_quantize(key, *given, lists, *rule);
    }
  }
  std::int32_t bits = 0;
  bool truncates = false;
  const bool has_bits = fields.optional("multiplier_bits", bits);
  const bool has_cut = fields.optional("multiplier_truncates", truncates);
  fields.attributes(settings_of(settings));
  if (has_bits || has_cut) {
    if (bits < 1 || bits > 31 || fields.find("multiplier") != nullptr) {
      refuse("\"multiplier_bits\" must be from 1 to 31, and stands in place of \"multiplier\"");
    }
    settings.multiplier = rule_with_bits(bits, truncates);
  }
}

void for_each_rule(const Json* listed, const std::function<void(const Json&)>& visit) {
  if (listed != nullptr && (!listed->is_array() || listed->size() > max_rules)) {
    refuse("the key \"rules\" must hold a list of up to ", max_rules, " rules");
  }
  for (std::size_t i = 0; listed != nullptr && i < listed->size(); ++i) {
    within(joined("rules[", i, "]"), [&] { visit((*listed)[i]); });
  }
}

/// An entry with `rules` of its own is a group, whose settings start from the engine's.
Groups groups_from(const Json* listed, const RuleSettings& usual, LoadedEngines& loaded) {
  ListStore lists;
  Groups groups;
  const auto add_rule = [&](const Json& rule) {
    groups.back().rows.push_back(rule_from(rule, lists, loaded));
  };
  for_each_rule(listed, [&](const Json& entry) {
    JsonFields fields(entry, lists);
    const Json* inner = fields.find("rules");
    if (inner != nullptr) {
      read_settings(fields, lists, groups.emplace_back().settings.emplace(usual));
      return for_each_rule(inner, add_rule);
    }
    if (groups.empty() || groups.back().settings) {
      groups.emplace_back();
    }
    add_rule(entry);
  });
  return groups;
}

/// Values that are unstated, and the usual formula, are left out.
JsonObject& add_settings(JsonObject& object, const std::vector<Attribute>& settings) {
  for (const Attribute& setting : settings) {
    if (const auto* choice = std::get_if<Choice>(&setting.value)) {
      const bool is_usual = choice->names.data() == detail::formula_names && *choice->value == 0;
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
  if (rule.tail.block != 0) {
    object.add(rule.tail.of_channels ? "channel_tail" : "tail", int{rule.tail.block});
  }
  std::string text = add_settings(object, settings_of(rule)).text();
  if (rule.has_quantize) {
    JsonObject own;
    text.back() = ',';
    text += joined("\"quantize\":", add_settings(own, settings_of(rule.quantize)).text(), '}');
  }
  return text;
}

/// `head` with the settings, left open for the rules.
std::string settings_text(JsonObject head, RuleSettings settings, const std::string& line) {
  add_settings(head, settings_of(settings));
  if (settings.multiplier > MultiplierRule::rounded_bits) {
    head.add("multiplier_bits", mantissa_bits(settings.multiplier));
    head.add("multiplier_truncates", settings.multiplier > MultiplierRule::truncated_bits);
  }
  std::string text = head.text();
  text.back() = ',';
  for (const auto& [key, rule] :
       {std::pair("quantize", &settings.quantize), std::pair("activation", &settings.activation)}) {
    JsonObject object;
    text += joined(line, '"', key, "\":", add_settings(object, settings_of(*rule)).text(), ',');
  }
  return text + line + "\"rules\":[";
}

}  // namespace

Engine engine_from_json(const Json& json) {
  static LoadedEngines loaded;
  const std::lock_guard<std::mutex> lock(loaded.mutex);
  ListStore lists;
  JsonFields fields(json, lists);
  std::string text;
  const Engine base = fields.optional("base", text) ? engine_named(text) : Engine{};
  const char* label = fields.optional("name", text) ? loaded.keep(printable(text)) : Engine{}.name;
  const Json* listed = fields.find("rules");
  Rounding inner_rounding = base.inner_rounding;
  Choice inner = choice_of(inner_rounding, detail::rounding_names);
  fields.optional("inner_rounding", inner);
  UsesDouble in_double = base.in_double;
  Choice calls = choice_of(in_double, uses_double_names);
  fields.optional("in_double", calls);
  RuleSettings own = base.settings();
  read_settings(fields, lists, own);

  Groups groups = groups_from(listed, own, loaded);
  Groups inherited = groups_of(base);
  for (Group& group : inherited) {
    if (group.settings) {
      read_settings(fields, lists, *group.settings);
    }
  }
  groups.splice(groups.end(), inherited);
  if (groups.empty()) {
    refuse("it has no rules; \"qnpu info --engine tflite\" prints an engine to start from");
  }
  const auto [kept, is_new] = loaded.tables.emplace(json.dump(), std::move(groups));
  const RuleTable* next = nullptr;
  for (auto group = kept->second.rbegin(); is_new && group != kept->second.rend(); ++group) {
    group->table = {group->rows, next, group->settings ? &*group->settings : nullptr};
    next = &group->table;
  }
  Engine engine{label, own.multiplier, own.quantize, own.activation, own.product, inner_rounding};
  engine.rules = &kept->second.front().table;
  return engine.with_double(in_double);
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
  const auto line = [on_one_line](std::size_t indent) {
    return on_one_line ? "" : "\n" + std::string(indent, ' ');
  };
  JsonObject head;
  head.add("name", engine.name).add("inner_rounding", name(engine.inner_rounding));
  if (engine.in_double != UsesDouble::never) {
    head.add("in_double", detail::name_at(uses_double_names, engine.in_double));
  }
  std::string text = settings_text(head, engine.settings(), line(1));
  for (const Group& group : groups_of(engine)) {
    const auto start_entry = [&](std::size_t indent) {
      text += (text.back() == '[' ? "" : ",") + line(indent);
    };
    if (group.settings) {
      start_entry(2);
      text += settings_text({}, *group.settings, line(3));
    }
    for (const Rule& rule : group.rows) {
      start_entry(group.settings ? 4 : 2);
      text += rule_text(rule);
    }
    text += group.settings ? "]}" : "";
  }
  return text + "]}";
}

}  // namespace qnpu::io
