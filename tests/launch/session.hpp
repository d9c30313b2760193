// Runs the built kanalyze on the stand-in program, in a folder of its own.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kanalyze/report.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

namespace kanalyze::test {

using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline std::string stand_in() { return build_dir() / "tests" / "stand_in"; }

struct Session {
  TempDir folder, temporary;
  RunOptions options{folder.path(), {{"TMPDIR", temporary.path()}}};

  /// In a session of its own, so that a signal to its group spares the test.
  [[nodiscard]] Outcome kanalyze(const Words& arguments) const {
    return run(Words{"setsid", "env", "--default-signal", kanalyze_command()} + arguments, options);
  }
  [[nodiscard]] Outcome profile(const Words& arguments, const Words& steps) const {
    return kanalyze(arguments + Words{stand_in()} + steps);
  }
  /// Runs a script in which $0 is kanalyze and $1 the stand-in.
  [[nodiscard]] Outcome shell(const std::string& script) const {
    return run({"bash", "-c", script, kanalyze_command(), stand_in()}, options);
  }
  [[nodiscard]] Report report(const std::string& name = "kanalyze-1.json") const {
    return read_report(folder / name);
  }
  [[nodiscard]] Words files() const {
    Words names;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
      names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
  }
};

template <class Item>
Words kernels_of(const std::vector<Item>& items) {
  Words names(items.size());
  std::ranges::transform(items, names.begin(), &Item::kernel);
  return names;
}

template <class Item>
Words codes_of(const std::vector<Item>& items) {
  Words codes(items.size());
  std::ranges::transform(items, codes.begin(), &Item::code);
  return codes;
}

/// The messages of the warnings with that code.
inline std::string warning(const Report& report, const std::string& code) {
  std::string text;
  for (const auto& each : report.warnings) text += each.code == code ? each.message : "";
  return text;
}

}  // namespace kanalyze::test
