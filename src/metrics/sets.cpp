#include "metrics/sets.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/text.hpp"
#include "metrics/data.hpp"

namespace kanalyze::metrics {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string> set_keys = {"name", "description", "extends", "one_pass",
                                           "counters"};

std::vector<std::string> builtin_names() {
  std::vector<std::string> names;
  for (const auto& file : metrics_files()) {
    if (file.path.starts_with("sets/")) names.push_back(fs::path(file.path).stem());
  }
  return names;
}

bool is_builtin(const std::string& name) { return std::ranges::count(builtin_names(), name) > 0; }

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string no_such_set(const std::string& name) {
  std::string known;
  for (const auto& builtin : builtin_names()) known += builtin + ", ";
  return "no counter set or file is named '" + printable(elide(name, 200)) + "'." +
         did_you_mean(name, builtin_names()) + " Give " + known + "or the path of a set file.";
}

std::vector<std::string> counter_names(const UserTable& table, const std::string& key) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  auto names = table.texts(key);
  for (const auto& name : names) {
    if (!name.empty() && std::ranges::all_of(name, allowed)) continue;
    throw table.error(key, "'" + printable(elide(name, 200)) +
                               "' is not a counter's name. Quote each name on its own, with no "
                               "spaces, as in \"dram__bytes.sum\".");
  }
  return names;
}

/// The file's own counters: a plain list, or a table whose values are alternatives.
std::vector<CounterRequest> requests(const UserTable& file, bool builtin) {
  std::vector<CounterRequest> found;
  if (!file.is_table("counters")) {
    for (auto& name : counter_names(file, "counters")) found.push_back({"", {std::move(name)}});
    return found;
  }
  const UserTable table = *file.table("counters");
  for (const auto& key : table.keys()) {
    if (std::ranges::count(set_keys, key) > 0) {
      throw table.error(key, "'" + key + "' belongs above [counters].");
    }
    found.push_back({builtin ? key : "", counter_names(table, key)});
    if (found.back().names.empty()) throw table.error(key, "this list names no counter.");
  }
  return found;
}

/// Loads a set. `chain` holds the files that extend it, innermost last.
CounterSet load(const std::string& source, std::vector<fs::path> chain);

CounterSet load_base(const UserTable& file, const std::vector<fs::path>& chain) {
  const auto name = file.text("extends");
  if (!name) return {};
  if (is_builtin(*name)) return load(*name, chain);
  const fs::path path = chain.back().parent_path() / *name;
  if (name->empty() || !is_present(path)) throw file.error("extends", no_such_set(*name));
  std::error_code ignored;
  if (std::ranges::any_of(chain, [&](auto& seen) { return fs::equivalent(seen, path, ignored); })) {
    throw file.error("extends", "this set extends itself through '" + printable(*name) + "'.");
  }
  return load(fs::absolute(path), chain);
}

CounterSet load(const std::string& source, std::vector<fs::path> chain) {
  const bool builtin = is_builtin(source);
  const UserTable file = builtin ? data_file("sets/" + source + ".toml") : UserTable::read(source);
  if (!builtin) file.allow_only(set_keys);
  chain.emplace_back(source);

  CounterSet set = load_base(file, chain);
  set.name = file.text("name").value_or(fs::path(source).stem());
  set.description = file.text("description").value_or("");
  set.one_pass = file.flag("one_pass").value_or(set.one_pass);
  if (const auto chips = file.table("leave_out")) {
    for (const auto& chip : chips->keys()) set.leave_out[chip] = chips->texts(chip);
  }
  for (auto& request : requests(file, builtin)) {
    if (std::ranges::count(set.counters, request.names, &CounterRequest::names) == 0) {
      set.counters.push_back(std::move(request));
    }
  }
  if (set.counters.empty()) {
    throw file.error("counters",
                     "the set is empty. Add counters = [\"NAME\", ...] or extends = \"sol\".");
  }
  return set;
}

}  // namespace

const std::vector<CounterSet>& builtin_sets() {
  static const std::vector<CounterSet> sets = [] {
    std::vector<CounterSet> loaded;
    for (const auto& name : builtin_names()) loaded.push_back(load(name, {}));
    std::ranges::sort(loaded, {}, [](const CounterSet& set) { return set.counters.size(); });
    return loaded;
  }();
  return sets;
}

CounterSet sampled_set() {
  const UserTable file = data_file("sampled.toml");
  return {"sampled", file.text("description").value_or(""), true, requests(file, true)};
}

CounterSet load_set(const std::string& name_or_path) {
  if (!is_builtin(name_or_path) && !is_present(name_or_path)) {
    throw Error(no_such_set(name_or_path));
  }
  return load(name_or_path, {});
}

}  // namespace kanalyze::metrics
