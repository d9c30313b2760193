#include <unistd.h>

#include <iostream>

#include "analysis/analyze.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/profile_options.hpp"
#include "kanalyze/error.hpp"
#include "report/text_view.hpp"
#include "run/merge.hpp"

namespace kanalyze::cli {
namespace {

constexpr const char* merge_summary = "join the reports of several ranks or processes into one";

int merge(const std::vector<std::string>& words) {
  const Arguments arguments(
      {"kanalyze merge", "[options] REPORT...",
       "Joins reports, and shows each kernel's spread over the ranks.", output_options()},
      words);
  run::Merger merger;
  for (const auto& path : arguments.operands(1)) merger.add(read_report(path), path);
  Report merged = std::move(merger).finish();
  analysis::analyze(merged);

  // The inputs are intact, so a report that cannot be written needs no rescue.
  const OutputFile output = reserve_output(arguments);
  write_report(merged, output.path());
  report::write_text(std::cout, merged, report::style_for(STDOUT_FILENO));
  std::cout << "\nReport: " << printable(output.path().string()) << '\n';
  return exit_status::ok;
}

const Registration merge_registration({"merge", merge_summary, merge});

}  // namespace
}  // namespace kanalyze::cli
