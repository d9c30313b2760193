#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "analysis/projection/catalogue.hpp"
#include "analysis/projection/project.hpp"
#include "base/text.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/destination.hpp"
#include "kanalyze/error.hpp"
#include "report/projection/view.hpp"

namespace kanalyze::cli {
namespace {

std::string known_gpus() {
  return fmt::format("Known GPUs: {}.", fmt::join(analysis::catalogue_names(), ", "));
}

Syntax project_syntax() {
  return {
      .command = "kanalyze project",
      .usage = "[options] REPORT --to GPU",
      .description = "Estimates what a report's kernels would take on another GPU. Needs no GPU.",
      .options = {{"to", "GPU", "A GPU from the list below, or any report recorded on that GPU"},
                  {"format", "text|json|csv|markdown|html",
                   "Default: by the extension of -o, else text"},
                  {"o,output", "PATH", "Write to PATH instead of stdout"},
                  {"f,force", "", "Replace an existing file"}},
      .epilogue = "\n" + known_gpus() + "\n"};
}

GpuModel target_named(const std::string& name) {
  if (auto known = analysis::find_gpu(name)) return *known;
  if (std::error_code ignored; !std::filesystem::exists(name, ignored)) {
    // No spelling is suggested: a name that is one letter off is another GPU.
    throw Error(
        fmt::format("'{}' is neither a known GPU nor a report.\n{} For any other, give a "
                    "report recorded on it.",
                    printable(name), known_gpus()));
  }
  const Report recorded = read_report(name, [](const Launch&) { return false; });
  if (recorded.devices.empty()) {
    throw Error("'" + printable(name) +
                "' describes no GPU. Give a report of a run that used one.");
  }
  return analysis::model_of(recorded.devices.front());
}

/// Keeps a long report small in memory.
bool strip(Launch& launch) {
  launch.unknown = {};
  launch.stalls = std::vector<Stall>();
  launch.findings = std::vector<Finding>();
  launch.source = std::vector<SourceLine>();
  launch.instructions = std::vector<Instruction>();
  return true;
}

int project_command(const std::vector<std::string>& words) {
  const Arguments arguments(project_syntax(), words);
  const std::string input = arguments.operands(1, 1).front();
  const auto to = arguments.text("to");
  if (!to) throw Error("name the GPU with --to. " + known_gpus());
  const Destination destination(arguments, {input, *to});
  const report::Format format =
      report::choose_format(arguments.choice("format", report::format_names()), destination.path());

  const GpuModel target = target_named(*to);
  const Projection projection = analysis::project(read_report(input, strip), target);
  destination.write([&](std::ostream& out) {
    report::write_projection(out, projection, format, destination.style());
  });
  return exit_status::ok;
}

const Registration project_registration({"project", "Estimate a report's kernels on another GPU",
                                         project_command});

}  // namespace
}  // namespace kanalyze::cli
