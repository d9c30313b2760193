#include "kanalyze/report.hpp"

namespace kanalyze {

/// Never called. A linker takes from static libraries only the files that something refers to.
[[gnu::used]] static void refer_to_public_functions(std::ostream& out) {
  const Report report = read_report({});
  write_report(report, {});
  write_json(out, report);
  Counters().set({}, {});
}

}  // namespace kanalyze
