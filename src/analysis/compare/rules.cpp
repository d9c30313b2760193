#include "analysis/compare/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/readings.hpp"
#include "base/text.hpp"
#include "model/kernel_filter.hpp"
#include "model/vocabulary.hpp"

namespace kanalyze::compare {
namespace {

using Words = std::vector<std::string>;

const Words number_keys = {
    "min", "max", "max_increase_pct", "max_decrease_pct", "max_slowdown_pct", "slack", "statistic"};
const Words text_keys = {"one_of", "none_of"};
const Words common_keys = {"name", "kernel", "exclude", "field", "equals", "unchanged"};
const Words statistics = {"median", "mean", "min", "max", "total", "each"};

/// `others`, and a roof for each type of tensor arithmetic.
Words roofs(Words others) {
  for (const auto& type : analysis::roles_after("tensor_ops_")) others.push_back("tensor_" + type);
  return others;
}

/// Every value that a field can have, where they are known. A misspelt `none_of` would always pass.
Words vocabulary(const FieldPath& field) {
  if (field.path == "verdict.bound") return verdict_bounds;
  if (field.path == "verdict.limiter" || field.path == "verdict.secondary") {
    return verdict_limiters;
  }
  if (field.path == "findings.id") return finding_ids;
  if (field.path == "occupancy.limiter") return occupancy_limiters;
  if (field.path == "roofline.precision") return roofs({"fp64", "fp32", "fp16"});
  if (field.path == "roofline.limiting_roof")
    return roofs({"dram", "l2", "l1", "fp64", "fp32", "fp16"});
  if (field.path == "stalls.reason" || field.path == "source.stall")
    return analysis::roles_after("stall_");
  if (field.path == "survey.verdict.bound" || field.path == "survey.steps.verdict.bound")
    return {"kernels", "transfers", "launch_overhead", "startup", "host"};
  if (field.path == "cache") return {"cold", "as_left", "uncontrolled"};
  if (field.path == "replay") return {"window", "kernel", "application", "none"};
  if (field.kind == FieldPath::Kind::flag) return {"true", "false"};
  return {};
}

void require_among(const UserTable& table, const char* key, const std::string& word,
                   const Words& known) {
  if (known.empty() || std::ranges::count(known, word) > 0) return;
  throw table.error(key, fmt::format("'{}' is not one of {}.{}", printable(elide(word, 80)),
                                     fmt::join(known, ", "), did_you_mean(word, known)));
}

Words nonempty_texts(const UserTable& table, const char* key) {
  Words words = table.texts(key);
  if (table.contains(key) && (words.empty() || std::ranges::count(words, "") > 0)) {
    throw table.error(key, fmt::format("'{}' is empty. Fill it in, or leave it out.", key));
  }
  return words;
}

Words patterns(const UserTable& table, const char* key) {
  Words words = nonempty_texts(table, key);
  try {
    const KernelFilter compiled(words);
  } catch (const Error& error) {
    throw table.error(key, error.what());
  }
  return words;
}

Number not_negative(const UserTable& table, const char* key) {
  const Number value = table.number(key);
  if (value && *value < 0) throw table.error(key, fmt::format("'{}' must be 0 or more.", key));
  return value;
}

FieldPath read_field(const UserTable& table) {
  const auto name = table.text("field");
  if (table.contains("max_slowdown_pct")) {
    if (name.value_or("duration_ns") == "duration_ns" && !table.contains("max_increase_pct")) {
      return FieldPath::parse("duration_ns");
    }
    throw table.error("max_slowdown_pct",
                      "'max_slowdown_pct' stands for 'max_increase_pct' on the field "
                      "'duration_ns'. Give the other limit a [[rule]] of its own.");
  }
  if (!name) throw table.error({}, "this rule needs a 'field', or 'max_slowdown_pct'.");
  try {
    return FieldPath::parse(*name);
  } catch (const Error& error) {
    throw table.error("field", error.what());
  }
}

void refuse_keys(const UserTable& table, const Words& keys, const std::string& because) {
  for (const auto& key : keys) {
    if (!table.contains(key)) continue;
    throw table.error(key, fmt::format("'{}' does not apply: {}", key, because));
  }
}

void read_number_limits(const UserTable& table, Rule& rule) {
  refuse_keys(table, text_keys, "this field is a number. Use 'min', 'max' or 'equals'.");
  rule.min = table.number("min");
  rule.max = table.number("max");
  if (table.contains("equals")) {
    refuse_keys(table, {"min", "max"}, "the rule has 'equals'.");
    rule.min = rule.max = table.number("equals");
  }
  if (rule.min && rule.max && *rule.min > *rule.max) {
    throw table.error("min", "'min' is above 'max', so nothing can pass.");
  }
  rule.max_increase_pct = not_negative(
      table, table.contains("max_slowdown_pct") ? "max_slowdown_pct" : "max_increase_pct");
  rule.max_decrease_pct = not_negative(table, "max_decrease_pct");
  if (rule.unchanged) {
    refuse_keys(table, {"max_increase_pct", "max_decrease_pct", "max_slowdown_pct"},
                "the rule has 'unchanged'.");
    rule.max_increase_pct = rule.max_decrease_pct = 0;
  }
  if (!rule.needs_baseline()) refuse_keys(table, {"slack"}, "the rule uses no baseline.");
  rule.slack = not_negative(table, "slack")
                   .value_or(rule.field.name == "duration_ns" ? duration_jitter_ns : 0);
  rule.statistic = table.text("statistic");
  if (rule.statistic) require_among(table, "statistic", *rule.statistic, statistics);
  if (rule.statistic == "each" && rule.needs_baseline()) {
    throw table.error("statistic",
                      "'each' cannot be compared with a baseline. Use 'max' or 'min'.");
  }
}

void read_text_limits(const UserTable& table, Rule& rule) {
  refuse_keys(table, number_keys,
              "this field is not a number. Use 'equals', 'one_of' or 'none_of'.");
  if (rule.field.kind != FieldPath::Kind::flag) {
    rule.equals = table.text("equals");
  } else if (const auto flag = table.flag("equals")) {
    rule.equals = *flag ? "true" : "false";
  }
  rule.one_of = nonempty_texts(table, "one_of");
  rule.none_of = nonempty_texts(table, "none_of");
  const Words known = vocabulary(rule.field);
  if (rule.equals) require_among(table, "equals", *rule.equals, known);
  for (const auto& word : rule.one_of) require_among(table, "one_of", word, known);
  for (const auto& word : rule.none_of) require_among(table, "none_of", word, known);
}

/// The rule's limits in words; none for a rule that demands nothing.
Words demands(const Rule& rule) {
  Words words;
  if (rule.min && rule.min == rule.max) {
    words.push_back(fmt::format("equals {}", *rule.min));
  } else {
    if (rule.min) words.push_back(fmt::format("at least {}", *rule.min));
    if (rule.max) words.push_back(fmt::format("at most {}", *rule.max));
  }
  if (rule.unchanged) {
    words.emplace_back("unchanged");
  } else {
    if (rule.max_increase_pct)
      words.push_back(fmt::format("at most {} % up", *rule.max_increase_pct));
    if (rule.max_decrease_pct)
      words.push_back(fmt::format("at most {} % down", *rule.max_decrease_pct));
  }
  if (rule.equals) words.push_back("equals " + *rule.equals);
  if (!rule.one_of.empty()) words.push_back(fmt::format("one of {}", fmt::join(rule.one_of, ", ")));
  if (!rule.none_of.empty())
    words.push_back(fmt::format("none of {}", fmt::join(rule.none_of, ", ")));
  return words;
}

/// Free of line numbers, so that a CI server keeps a rule's history when the file is edited.
std::string default_name(const Rule& rule) {
  return fmt::format("{}{}{} {}{}{}", rule.statistic.value_or(""), rule.statistic ? " " : "",
                     rule.field.name, fmt::join(demands(rule), " and "),
                     rule.kernels.empty() ? "" : " for ", fmt::join(rule.kernels, ", "));
}

Rule read_rule(const UserTable& table, bool has_baseline) {
  Words keys = common_keys;
  keys.insert(keys.end(), number_keys.begin(), number_keys.end());
  keys.insert(keys.end(), text_keys.begin(), text_keys.end());
  refuse_keys(table, {"allow", "ignore_shape"}, "it belongs above the first [[rule]].");
  table.allow_only(keys);

  Rule rule = {.kernels = patterns(table, "kernel"),
               .exclude = patterns(table, "exclude"),
               .field = read_field(table),
               .unchanged = table.flag("unchanged").value_or(false)};
  if (rule.field.scope == FieldPath::Scope::report) {
    refuse_keys(table, {"kernel", "exclude"}, "this field belongs to the report as a whole.");
  }
  const bool numeric = rule.field.kind == FieldPath::Kind::number;
  numeric ? read_number_limits(table, rule) : read_text_limits(table, rule);
  if (demands(rule).empty()) {
    throw table.error({}, fmt::format("this rule sets no limit. Add {}.",
                                      numeric ? "'min', 'max' or 'max_increase_pct'"
                                              : "'equals', 'one_of', 'none_of' or 'unchanged'"));
  }
  if (rule.needs_baseline() && !has_baseline) {
    throw table.error({}, "this rule compares with an earlier report. Give one with --baseline.");
  }
  rule.name = table.text("name").value_or("");
  if (rule.name.empty()) rule.name = default_name(rule);
  return rule;
}

}  // namespace

Rules read_rules(const UserTable& file, bool has_baseline) {
  file.allow_only({"rule", "allow", "ignore_shape"});
  Rules rules = {.allow = file.texts("allow"),
                 .ignore_shape = file.flag("ignore_shape").value_or(false)};
  for (const auto& table : file.tables("rule"))
    rules.rules.push_back(read_rule(table, has_baseline));
  if (rules.rules.empty())
    throw file.error({}, "there is no [[rule]], so nothing would be checked.");
  return rules;
}

Rule slowdown_rule(double max_pct, double slack_ns, std::vector<std::string> kernels) {
  return {.name = fmt::format("at most {} % slower", max_pct),
          .kernels = std::move(kernels),
          .field = FieldPath::parse("duration_ns"),
          .max_increase_pct = max_pct,
          .slack = slack_ns};
}

}  // namespace kanalyze::compare
