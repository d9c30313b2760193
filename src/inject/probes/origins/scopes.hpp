#pragma once

#include <map>
#include <string>
#include <vector>

#include "inject/probes/counters/select/range_filter.hpp"
#include "inject/probes/origins/numbering.hpp"

namespace kanalyze::inject {

/// Numbers the scopes that calls are made in. Names that count, such as "step 17", would make
/// their number grow with the run, so only the first few of each family are kept.
class Scopes {
 public:
  explicit Scopes(journal::OriginTables& unwritten)
      : unwritten_(unwritten), lists_(unwritten.range_lists) {}

  /// Takes ranges that are open now, under their own names.
  Entry add_open(Scope scope);
  Entry add(Scope scope);
  /// From now on, no family of names grows beyond a few. Those that are known stay.
  void economise();
  [[nodiscard]] const Scope& at(Entry entry) const { return *known_[entry - 1].scope; }
  [[nodiscard]] Entry range_list(Entry entry) const { return known_[entry - 1].range_list; }

 private:
  struct Known {
    const Scope* scope;
    Entry range_list;
  };
  struct Name {
    std::uint64_t first_opening = 0;
    bool reopened = false;
  };
  void note(NvtxRange& range);

  journal::OriginTables& unwritten_;
  std::map<Scope, Entry> entries_;
  std::vector<Known> known_;
  Numbering<std::vector<std::string>> lists_;
  std::map<std::string, Name> names_;
  std::map<std::string, int> family_sizes_;
  int largest_family_ = 128;  ///< More than the layers of a large model.
};

}  // namespace kanalyze::inject
