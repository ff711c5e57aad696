#include "tune/records/json_forms.h"

#include <bromide/error.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace bromide::tune {
namespace {

using Json = nlohmann::json;

constexpr size_t kLongestName = 200, kMostSizes = 4096, kMostMeasures = 1024;
constexpr int kDeepestNesting = 32;

[[noreturn]] void bad(std::string_view field, std::string_view should_be) {
  throw FileError(concat("'", field, "' should be ", should_be));
}

Json parse(std::string_view text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestNesting) throw FileError("it is nested too deeply");
    return true;
  };
  Json json = Json::parse(text, limit_depth, false);
  if (!json.is_object()) throw FileError("it is not a JSON object");
  return json;
}

const Json& field(const Json& object, const char* name) {
  static const Json kAbsent;
  const auto found = object.find(name);
  return found != object.end() ? *found : kAbsent;
}

std::string name_from(const std::string& text, std::string_view what) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7F; };
  if (text.empty() || text.size() > kLongestName || std::ranges::any_of(text, is_control))
    bad(what, "a short line of text");
  return text;
}

std::string name_in(const Json& object, const char* name) {
  const Json& value = field(object, name);
  return name_from(value.is_string() ? value.get<std::string>() : "", name);
}

uint64_t hash_in(const Json& object, const char* name) {
  const std::string text = name_in(object, name);
  uint64_t hash = 0;
  std::from_chars(text.data(), text.data() + text.size(), hash, 16);
  if (hex_of(hash) != text) bad(name, "16 hexadecimal digits");
  return hash;
}

double number_from(const Json& value, std::string_view what) {
  if (!value.is_number() || !(std::fabs(value.get<double>()) < 1e30)) bad(what, "a number");
  return value.get<double>();
}

int64_t integer_from(const Json& value, std::string_view what, int64_t least = INT64_MIN,
                     int64_t most = INT64_MAX) {
  if (!value.is_number_integer() || (value.is_number_unsigned() && value.get<int64_t>() < 0) ||
      value.get<int64_t>() < least || value.get<int64_t>() > most)
    bad(what, "a whole number in range");
  return value.get<int64_t>();
}

const Json& list_in(const Json& object, const char* name, size_t longest) {
  const Json& list = field(object, name);
  if ((!list.is_array() && !list.is_null()) || list.size() > longest)
    bad(name, concat("a list of at most ", longest));
  return list;
}

// Five digits are beyond what timing can tell apart.
Json rounded(double value) {
  char text[32];
  const char* end =
      std::to_chars(text, text + sizeof text, value, std::chars_format::general, 5).ptr;
  std::from_chars(text, end, value);
  const bool is_whole = std::fabs(value) < 1e15 && value == std::floor(value);
  return is_whole ? Json(static_cast<int64_t>(value)) : Json(value);
}

Json object_of(const Setting& setting) {
  return {{"decision", setting.decision},
          {"structure", hex_of(setting.structure)},
          {"sizes", setting.sizes},
          {"answer", setting.answer}};
}

Setting setting_from(const Json& object) {
  Setting setting{name_in(object, "decision"), hash_in(object, "structure")};
  for (const Json& size : list_in(object, "sizes", kMostSizes))
    setting.sizes.push_back(integer_from(size, "sizes", 0));
  const Json& answer = field(object, "answer");
  if (!answer.is_object()) bad("answer", "an object");
  for (const auto& [knob, value] : answer.items())
    setting.answer[name_from(knob, "answer")] = integer_from(value, "answer");
  return setting;
}

void add_nodes(const Json& from, size_t at, Correction::Tree& tree) {
  if (from.contains("leaf")) {
    tree[at].value = from.at("leaf").get<float>();
    return;
  }
  tree[at] = {std::stoi(from.at("split").get<std::string>().substr(1)),
              from.at("split_condition").get<float>()};
  for (const Json& child : from.at("children")) {
    const auto place = static_cast<int>(tree.size());
    tree.emplace_back();
    if (child.at("nodeid") == from.at("yes")) tree[at].below = place;
    if (child.at("nodeid") == from.at("no")) tree[at].above = place;
    if (child.at("nodeid") == from.at("missing")) tree[at].missing = place;
    add_nodes(child, place, tree);
  }
}

}  // namespace

std::string hex_of(uint64_t hash) {
  std::string text(16, '0');
  for (size_t i = text.size(); i-- > 0; hash >>= 4) text[i] = "0123456789abcdef"[hash & 15];
  return text;
}

std::string json_of(const Record& record) {
  Json json = object_of(record.setting);
  json["bromide_record"] = kRecordFormatVersion;
  json["device"] = record.device.name;
  json["family"] = record.device.family;
  json["workload"] = hex_of(record.workload);
  json["outcome"] = kFateNames[static_cast<int>(record.fate)];
  if (record.has_time()) json["us"] = rounded(record.us);
  if (record.predicted_us > 0) json["predicted_us"] = rounded(record.predicted_us);
  for (const double measure : record.measures)
    json["measures"].push_back(rounded(std::fabs(measure) < 1e29 ? measure : 0));
  for (const Setting& part : record.parts) json["parts"].push_back(object_of(part));
  if (record.is_confirmed) json["confirmed"] = true;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Record record_from_json(std::string_view line) {
  const Json json = parse(line);
  const int64_t version = integer_from(field(json, "bromide_record"), "bromide_record", 1);
  if (version > kRecordFormatVersion)
    throw FileError(
        concat("it has version ", version, " of the format, which needs a later Bromide"));
  Record record{{name_in(json, "device"), name_in(json, "family")}, setting_from(json)};
  for (const Json& part : list_in(json, "parts", SIZE_MAX))
    record.parts.push_back(setting_from(part));
  record.workload = hash_in(json, "workload");
  const auto* fate = std::ranges::find(kFateNames, name_in(json, "outcome"));
  if (fate == std::end(kFateNames)) bad("outcome", "one of " + join(kFateNames, ", "));
  record.fate = static_cast<Fate>(fate - kFateNames);
  if (record.has_time() && !((record.us = number_from(field(json, "us"), "us")) > 0))
    bad("us", "above 0");
  if (json.contains("predicted_us"))
    record.predicted_us = number_from(field(json, "predicted_us"), "predicted_us");
  for (const Json& measure : list_in(json, "measures", kMostMeasures))
    record.measures.push_back(number_from(measure, "measures"));
  const Json& confirmed = field(json, "confirmed");
  record.is_confirmed = confirmed == true;
  if ((!confirmed.is_null() && !confirmed.is_boolean()) ||
      (record.is_confirmed && record.fate != Fate::Timed))
    bad("confirmed", "true or false, and true only of a timed record");
  return record;
}

std::string json_of(const Correction& correction) {
  Json trees = Json::array();
  for (const Correction::Tree& tree : correction.trees) {
    Json& nodes = trees.emplace_back();
    for (const Correction::Node& node : tree)
      nodes.push_back({node.feature, node.value, node.below, node.above, node.missing});
  }
  return Json{{"measures", correction.measure_count},
              {"knobs", correction.knobs},
              {"trust", correction.trust},
              {"trees", trees}}
      .dump();
}

Correction correction_from_json(std::string_view text) {
  const Json json = parse(text);
  Correction correction{.measure_count = static_cast<size_t>(
                            integer_from(field(json, "measures"), "measures", 0, kMostMeasures)),
                        .trust = number_from(field(json, "trust"), "trust")};
  for (const Json& knob : list_in(json, "knobs", SIZE_MAX))
    correction.knobs.push_back(name_from(knob.is_string() ? knob.get<std::string>() : "", "knobs"));
  const int64_t features =
      std::ssize(correction.features({}, 1, std::vector<double>(correction.measure_count)));
  for (const Json& nodes : list_in(json, "trees", SIZE_MAX)) {
    if (!nodes.is_array() || nodes.empty()) bad("trees", "lists of nodes");
    Correction::Tree& tree = correction.trees.emplace_back();
    for (const Json& node : nodes) {
      if (!node.is_array() || node.size() != 5) bad("trees", "lists of nodes");
      const auto feature = static_cast<int>(integer_from(node[0], "trees", -1, features - 1));
      const auto link = [&](size_t i) {
        return static_cast<int>(integer_from(node[i], "trees",
                                             feature < 0 ? 0 : std::ssize(tree) + 1,
                                             static_cast<int64_t>(nodes.size()) - 1));
      };
      tree.push_back(
          {feature, static_cast<float>(number_from(node[1], "trees")), link(2), link(3), link(4)});
    }
  }
  return correction;
}

Correction::Tree tree_from_dump(std::string_view dump) {
  Correction::Tree tree(1);
  add_nodes(parse(dump), 0, tree);
  return tree;
}

}  // namespace bromide::tune
