#include <fmt/format.h>

#include <iostream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/command.hpp"
#include "cli/profile_options.hpp"
#include "cli/rerun_options.hpp"
#include "launch/messages.hpp"
#include "model/comparison_words.hpp"
#include "model/names.hpp"
#include "report/text/layout.hpp"
#include "run/saved/save.hpp"

namespace kanalyze::cli {
namespace {

Syntax save_syntax() {
  Syntax syntax{
      .command = "kanalyze save",
      .usage = "-k NAME [options] [--] PROGRAM [ARGUMENTS]",
      .description =
          "Saves one launch of a program to a file, with its code, its memory and its results.\n"
          "'kanalyze rerun' and 'kanalyze tune' then run it without the program.",
      .options =
          {{"k,kernel-name", "TEXT",
            "Save the first launch of a kernel whose name has TEXT, is that mangled name, or "
            "matches regex:E"}},
      .runs_program = true,
      .epilogue = "\nExample:\n  kanalyze save -k diffuse --kill -o diffuse.launch ./heat\n"};
  add_profile_options(syntax, {"launch-skip", "nvtx-include", "nvtx-exclude", "profile-from-start",
                               "devices", "timeout"});
  syntax.options.insert(
      syntax.options.end(),
      {{"replay-timeout", "S", "Wait at most S seconds for the GPU to become idle (default: 60)"},
       {"kill", "", "End the program once the launch is saved"},
       {"all-memory", "", "Save all of the program's GPU memory, not only what pointers lead to"},
       {"o,output", "PATH",
        "The file; %i is the first unused number (default: kanalyze-%i.launch)"},
       {"f,force", "", "Replace an existing file"}});
  add_profile_options(syntax, {"quiet", "keep-captures"});
  return syntax;
}

void show(const run::Saving& saving, const saved::Index& index, const std::string& path) {
  const auto style = report::style_for(STDERR_FILENO);
  report::write_paragraph(std::cerr, "",
                          fmt::format("Saved launch {} of {} to {} ({}).", saving.instance,
                                      short_names({kernel_name(index.mangled)}).front(), path,
                                      format_bytes(saving.file_bytes)),
                          style, report::Ink::bold);
  report::write_paragraph(std::cerr, "  ",
                          fmt::format("{}; it reaches {} in {}",
                                      describe(Shape{index.grid, index.block, index.cluster}),
                                      format_bytes(index.memory_bytes()),
                                      counted(std::ssize(index.allocations), "allocation")),
                          style);
}

int save_command(const std::vector<std::string>& words) {
  const Arguments arguments(save_syntax(), words);
  const auto command = arguments.operands(1);
  if (!arguments.has("kernel-name") && !arguments.has("nvtx-include") &&
      !arguments.has("profile-from-start")) {
    throw Error(
        "save needs the kernel's name, as in -k diffuse. 'kanalyze survey PROGRAM' lists "
        "the kernels.");
  }
  std::vector<std::string> selection = {"--launch-count=1"};
  selection.insert(selection.end(), words.begin(), words.end());
  Syntax with_count = save_syntax();
  add_profile_options(with_count, {"launch-count"});
  run::Job job{.command = command,
               .plan = plan_from(Arguments(with_count, selection)),
               .show_progress = false,
               .keep_journals = journal_folder(arguments)};
  job.plan.origins = false;
  job.plan.save_all_memory = arguments.has("all-memory");
  launch::Supervisor supervisor;
  const OutputFile output(arguments.text("output").value_or("kanalyze-%i.launch"),
                          arguments.has("force"), command);
  const std::string path = output.path();
  if (!std::filesystem::is_regular_file(path))
    throw Error(path + " is not a regular file. Give -o the name of a file.");

  const run::Saving saving = run::save_launch(supervisor, job, path);
  const bool shows = saving.index && !arguments.has("quiet");
  if (!saving.index) launch::say("nothing was saved.");
  if (shows) show(saving, *saving.index, path);
  for (const Warning& warning : saving.warnings) launch::say(warning.message);
  if (!saving.index && output.replaces()) launch::say(path + " was left as it was.");
  if (shows) {
    std::cerr << printable(fmt::format("Next: edit the kernel, then: kanalyze rerun {} --with FILE",
                                       shell_word(path)))
              << '\n';
  }
  return saving.status;
}

const Registration save_registration({"save",
                                      "save one launch to a file, to rerun without the program",
                                      save_command});

}  // namespace
}  // namespace kanalyze::cli
