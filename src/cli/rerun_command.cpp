// `rerun` and `tune`.
#include <fmt/format.h>

#include <iostream>

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/destination.hpp"
#include "cli/profile_options.hpp"
#include "cli/rerun_options.hpp"
#include "launch/messages.hpp"
#include "report/table_view.hpp"
#include "report/text/layout.hpp"
#include "report/wording/rerun.hpp"
#include "run/saved/trials.hpp"

namespace kanalyze::cli {
namespace {

using Words = std::vector<std::string>;

Syntax rerun_syntax() {
  Syntax syntax{
      .command = "kanalyze rerun",
      .usage = "[options] FILE",
      .description =
          "Runs a saved launch without its program, checks its results and times it. With a "
          "change,\n"
          "it times old and new in turns. It exits with 1 when the results differ.\n"
          "This runs the file's GPU code, so rerun only files that you trust.",
      .options = {{"with", "FILE",
                   "Take the kernel from this executable, library, object, cubin, PTX or .cu file"},
                  {"k,kernel-name", "TEXT", "The kernel to take, if it has another name"},
                  {"grid", "X,Y,Z", "Another grid"},
                  {"block", "X,Y,Z", "Another block"},
                  {"shared", "BYTES", "Another size of dynamic shared memory"}},
      .epilogue = "\nExample:\n  kanalyze rerun diffuse.launch --with heat.cu\n"};
  add_rerun_options(syntax, "sol");
  return syntax;
}

Syntax tune_syntax() {
  Syntax syntax{
      .command = "kanalyze tune",
      .usage = "[options] FILE",
      .description =
          "Tries on a saved launch what needs no edit: register limits, approximate division, the\n"
          "shared-memory carve-out, and other blocks and grids. It shows how to keep each gain.\n"
          "This runs the file's GPU code, so tune only files that you trust.",
      .options = {{"variants", "FILE", "Try the variants of this TOML file instead"},
                  {"all", "", "List every variant"}},
      .epilogue = "\nExample:\n  kanalyze tune diffuse.launch\n"};
  add_rerun_options(syntax, "full");
  return syntax;
}

std::optional<Dim3> shape_from(const Arguments& arguments, std::string_view name) {
  const auto text = arguments.text(name);
  if (!text) return std::nullopt;
  if (const auto shape = run::parse_shape(*text)) return shape;
  throw Error(
      fmt::format("--{} takes up to three sizes from 1 on, such as 32,8, not '{}'.", name, *text));
}

/// What both commands do around their work.
class Session {
 public:
  Session(const char* name, const Words& words, const Arguments& arguments, const char* default_set)
      : arguments_(arguments),
        job_(rerun_job_from(arguments, default_set)),
        file_(arguments.operands(1, 1).front()) {
    job_.command = {"kanalyze", name};
    job_.command.insert(job_.command.end(), words.begin(), words.end());
    for (const char* input : {"with", "variants"}) {
      if (arguments.has("output"))
        protect_inputs(*arguments.text("output"), arguments.texts(input));
    }
    style_.every_launch = arguments.has("all");
  }

  run::Workshop& workshop() { return workshop_; }
  [[nodiscard]] const run::RerunJob& job() const { return job_; }
  [[nodiscard]] std::string file_word() const { return shell_word(file_.path()); }

  /// Writes the report, and shows the answer, `notes`, and the `next` command.
  int deliver(run::Outcome outcome, const Words& notes, const std::string& next) const {
    const bool written = save_report(outcome.report, output_);
    if (arguments_.has("quiet")) {
      for (const Warning& warning : outcome.report.warnings) launch::say(warning.message);
    } else {
      show(std::move(outcome.report), notes);
      std::cout << '\n';
      if (written) std::cout << "Report: " << printable(output_.path().string()) << '\n';
      if (!next.empty()) std::cout << printable(next) << '\n';
    }
    return written || outcome.status != exit_status::ok ? outcome.status
                                                        : exit_status::not_measured;
  }

 private:
  void show(const std::vector<report::Fact>& facts, report::Ink ink) const {
    for (const auto& [label, text] : facts)
      report::write_paragraph(std::cout, fmt::format("  {:<9}", label), text, style_, ink);
  }

  void show(Report report, const Words& notes) const {
    Launch& launch = report.launches.front();
    const Rerun rerun = std::exchange(launch.rerun, std::nullopt).value();
    report::write_paragraph(std::cout, "",
                            report::rerun_headline(rerun, report.kernels.front().label), style_,
                            report::Ink::bold);
    show(report::rerun_facts(rerun, launch.cache), report::Ink::plain);
    show(report::variant_facts(rerun), report::Ink::green);
    if (!rerun.variants.empty()) {
      report::Table table = report::variant_table(rerun, style_.every_launch);
      table.notes.insert(table.notes.end(), notes.begin(), notes.end());
      report::write_text(std::cout << '\n', table, style_);
    }
    std::erase_if(report.warnings,
                  [](const Warning& said) { return said.code.starts_with("results_"); });
    // What limits a kernel matters only once it is right.
    if (launch.passes > 0 && rerun.variants.empty() && rerun.matches != false) {
      report::write_text(std::cout << '\n', report, style_);
      return;
    }
    if (!report.unmeasured.empty() && report.warnings.empty())
      report.warnings.push_back({report.unmeasured.back().code, report.unmeasured.back().reason});
    for (const auto& [code, message] : report.warnings) {
      report::write_paragraph(std::cout, "warning: ", fmt::format("{} [{}]", message, code), style_,
                              report::Ink::yellow);
    }
  }

  const Arguments& arguments_;
  run::RerunJob job_;
  saved::Reader file_;
  launch::Supervisor supervisor_;
  OutputFile output_ = reserve_output(arguments_);
  run::Workshop workshop_{supervisor_, file_};
  report::TextStyle style_ = report::style_for(STDOUT_FILENO);
};

std::string after_mismatch(const Rerun& rerun, const run::Change& change) {
  if (const auto options = report::accepting_options(rerun.difference))
    return "Next: if that is only rounding, add " + *options;
  if (change.any()) return "Next: fix the kernel or its shape, and run this again.";
  return "Next: the kernel may read memory that was not saved. Run 'kanalyze save' with "
         "--all-memory.";
}

int rerun(const Words& words) {
  const Arguments arguments(rerun_syntax(), words);
  const run::Change change{arguments.text("with"),        arguments.text("kernel-name"),
                           shape_from(arguments, "grid"), shape_from(arguments, "block"),
                           arguments.bytes("shared"),     nvcc_flags_from(arguments)};
  if (arguments.texts("with").size() > 1)
    throw Error("--with takes one file. 'kanalyze tune --variants FILE' compares several.");
  if (!change.nvcc_flags.empty() && !change.with.value_or("").ends_with(".cu"))
    throw Error("--nvcc-flags is for compiling a source file. Give one with --with FILE.cu.");
  Session session("rerun", words, arguments, "sol");
  run::Outcome outcome = run::rerun(session.workshop(), session.job(), change);
  const Rerun& found = outcome.report.launches.front().rerun.value();
  std::string next = "Next: kanalyze tune " + session.file_word();
  if (found.matches == false) {
    next = after_mismatch(found, change);
  } else if (change.any()) {
    next = arguments.has("source")
               ? "Next: edit again, or rebuild the program to keep the change."
               : "Next: add --set full --source to see which line to change now.";
  }
  return session.deliver(std::move(outcome), {}, next);
}

int tune(const Words& words) {
  const Arguments arguments(tune_syntax(), words);
  const auto path = arguments.text("variants");
  if (!path && !nvcc_flags_from(arguments).empty())
    throw Error("--nvcc-flags is for compiling source files. List them in --variants FILE.");
  Session session("tune", words, arguments, "full");
  const run::Trials trials =
      path ? run::trials_in(*path, session.workshop(), nvcc_flags_from(arguments))
           : run::standard_trials(session.workshop());
  run::Outcome outcome = run::tune(session.workshop(), session.job(), trials.list);
  const Rerun& found = outcome.report.launches.front().rerun.value();
  std::string next =
      fmt::format("Next: kanalyze rerun {} --set full --source", session.file_word());
  if (found.matches == false) {
    next = after_mismatch(found, {});
  } else if (found.speedup && !path) {
    next = fmt::format(
        "Next: make the first edit above, rebuild, and confirm the gain: kanalyze rerun {} --with "
        "PROGRAM",
        session.file_word());
  }
  return session.deliver(std::move(outcome), trials.left_out, next);
}

const Registration rerun_registration(
    {"rerun", "run a saved launch, or an edit of it, and check its results", rerun});
const Registration tune_registration({"tune", "try on a saved launch what needs no edit", tune});

}  // namespace
}  // namespace kanalyze::cli
