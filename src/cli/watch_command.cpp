#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <optional>

#include "base/text.hpp"
#include "cli/arguments.hpp"
#include "cli/command.hpp"
#include "cli/profile_options.hpp"
#include "kanalyze/error.hpp"
#include "report/sampled/limits.hpp"
#include "run/sampling/watch.hpp"

namespace kanalyze::cli {
namespace {

Syntax watch_syntax() {
  return {.command = "kanalyze watch",
          .usage = "[options]",
          .description =
              "Shows how close each GPU is to its limits, live, whatever runs on it. Nothing is "
              "injected. Ctrl-C ends it.",
          .options = {{"device", "N", "Watch only this GPU, by CUDA's number; repeatable"},
                      {"duration", "S", "End after S seconds"},
                      {"interval", "S", "Show new figures every S seconds (default: 1)"},
                      {"o,output", "REPORT", "Also write a report, with a timeline"},
                      {"f,force", "", "Overwrite REPORT"}},
          .epilogue = "\nExample:\n  kanalyze watch --duration 60 -o job.json\n"};
}

run::WatchJob watch_job_from(const Arguments& arguments) {
  constexpr double least_interval_s = 0.25;
  run::WatchJob job{.duration_s = seconds(arguments, "duration")};
  for (const std::string& text : arguments.list("device")) {
    job.devices.push_back(static_cast<int>(parse_integer("device", text, 0, INT32_MAX)));
  }
  job.interval_s = arguments.number("interval")
                       .value_or(std::clamp(job.duration_s.value_or(1), least_interval_s, 1.0));
  if (job.interval_s < least_interval_s) throw Error("--interval must be at least 0.25 seconds.");
  return job;
}

/// Redraws bars on a terminal, and appends lines elsewhere.
class Display {
 public:
  bool operator()(const std::vector<Device>& devices, std::vector<GpuSampling> gpus,
                  double elapsed_s) {
    const report::TextStyle style = report::style_for(STDOUT_FILENO);
    std::vector<std::string> lines;
    for (GpuSampling& gpu : gpus) {
      const Device& device = devices.at(gpu.device);
      gpu.device = device.ordinal;
      // The bars of more GPUs would not fit a screen.
      if (redraws_ && gpus.size() <= 2) {
        std::ranges::move(report::watch_panel(gpu, device, style), std::back_inserter(lines));
      } else {
        lines.push_back(
            report::watch_line(gpu, elapsed_s).substr(0, redraws_ ? style.columns - 1 : SIZE_MAX));
      }
    }
    std::string text = drawn_ > 0 ? fmt::format("\x1b[{}A\r\x1b[J", drawn_) : "";
    for (const std::string& line : lines) text += line + '\n';
    if (redraws_) drawn_ = lines.size();
    return static_cast<bool>(std::cout << text << std::flush);
  }

 private:
  static bool can_redraw() {
    const char* terminal = std::getenv("TERM");
    return isatty(STDOUT_FILENO) != 0 && terminal != nullptr &&
           std::string_view(terminal) != "dumb";
  }

  bool redraws_ = can_redraw();
  std::size_t drawn_ = 0;
};

int watch_command(const std::vector<std::string>& words) {
  const Arguments arguments(watch_syntax(), words);
  if (!arguments.operands(0).empty()) {
    throw Error(
        "watch starts no program. To sample one from its start, run 'kanalyze survey --counters "
        "PROGRAM'.");
  }
  const run::WatchJob job = watch_job_from(arguments);
  launch::Signals signals;
  std::signal(SIGPIPE, SIG_IGN);  // `watch -o FILE | head` still writes its report.
  std::optional<OutputFile> output;
  if (const auto pattern = arguments.text("output"))
    output.emplace(*pattern, arguments.has("force"));

  Report report = run::watch_gpus(job, signals, Display());
  report.command = {"kanalyze", "watch"};
  std::cerr << '\n';
  report::write_text(std::cerr, report, report::style_for(STDERR_FILENO));
  if (!output) return exit_status::ok;
  if (!save_report(report, *output)) return exit_status::not_measured;
  std::cerr << "\nReport: " << printable(output->path().string()) << '\n';
  return exit_status::ok;
}

const Registration watch_registration({"watch", "Show live how close the GPUs are to their limits",
                                       watch_command});

}  // namespace
}  // namespace kanalyze::cli
