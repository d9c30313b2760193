#include "run/diagnosis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "cupti/devices.hpp"
#include "cupti/libraries.hpp"
#include "model/codes.hpp"
#include "model/names.hpp"

namespace kanalyze::run {
namespace {

std::string shown(const std::string& kernel) { return printable(elide(kernel, 160)); }

std::string as_list(const std::vector<std::string>& kernels) {
  constexpr std::size_t most = 20;
  std::string text;
  for (std::size_t i = 0; i < std::min(most, kernels.size()); ++i)
    text += "\n  " + shown(kernels[i]);
  if (kernels.size() > most) {
    text += fmt::format("\n  and {} more; 'kanalyze survey' lists them all", kernels.size() - most);
  }
  return text;
}

/// Says when -k asks for matrix products by a name that cuBLAS has not given them.
std::string product_hint(const std::set<std::string>& passed_over, const Options& options) {
  const auto says_gemm = [](const std::string& text) {
    return text.find("gemm") != std::string::npos;
  };
  const auto is_nvjet = [](const std::string& kernel) { return kernel.starts_with("nvjet"); };
  if (std::ranges::none_of(options.kernel_names, says_gemm) ||
      std::ranges::none_of(passed_over, is_nvjet))
    return "";
  return " cuBLAS names many of its matrix products nvjet, so add -k nvjet.";
}

/// The options other than -k that can pass a launch over.
std::vector<std::string> other_filters(const Options& options) {
  std::vector<std::string> filters;
  if (options.launch_skip > 0) filters.push_back(fmt::format("-s {}", options.launch_skip));
  for (const auto& range : options.nvtx_include) filters.push_back("--nvtx-include " + range);
  for (const auto& range : options.nvtx_exclude) filters.push_back("--nvtx-exclude " + range);
  if (!options.profile_from_start) filters.emplace_back("--profile-from-start off");
  if (!options.devices.empty())
    filters.push_back(fmt::format("--devices {}", fmt::join(options.devices, ",")));
  return filters;
}

/// For a user who chose a range that no launch was in.
std::string range_hint(const journal::Journals& journals, const Options& options) {
  constexpr std::size_t most = 8;
  if (options.nvtx_include.empty()) return "";
  std::set<std::string> seen;
  for (const auto& process : journals) {
    for (const auto& list : process.origins.range_lists) seen.insert(list.begin(), list.end());
  }
  if (seen.empty()) return " The program called CUDA inside no NVTX range.";
  std::string_view wanted = options.nvtx_include.front();
  if (wanted.starts_with("regex:")) wanted.remove_prefix(wanted.find(':') + 1);
  auto closest = closest_first(wanted, {seen.begin(), seen.end()});
  closest.resize(std::min(closest.size(), most));
  std::ranges::transform(closest, closest.begin(), shown);
  return fmt::format(" The closest of the program's ranges: '{}'.", fmt::join(closest, "', '"));
}

}  // namespace

Warning why_region_is_empty(const journal::Journals& journals, const Options& options) {
  return {Code("none_selected"),
          fmt::format("No GPU work lay in the chosen region; check {}.{}",
                      fmt::join(other_filters(options), ", "), range_hint(journals, options))};
}

Warning why_no_cuda() {
  try {
    if (cupti::device_count() == 0) {
      return {Code("no_gpu"), "The driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."};
    }
  } catch (const cupti::ApiError& error) {
    return {error.code(),
            fmt::format("No process initialised CUDA, and none could have. {}", error.what())};
  }
  return {Code("no_cuda"),
          "The program never used CUDA. If it hands the work to a container, to another host or to "
          "a process with a cleared environment, run kanalyze there."};
}

Warning why_no_match(const std::set<std::string>& kernels, const Options& options) {
  if (kernels.empty() || options.kernel_names.empty())
    return {Code("no_kernels"), "The program initialised CUDA, but launched no kernel."};
  std::string_view wanted = options.kernel_names.front();
  if (wanted.starts_with("regex:")) wanted.remove_prefix(wanted.find(':') + 1);
  return {Code("no_match"),
          fmt::format("No kernel matches '{}'.{} These ran, closest first:{}",
                      shown(fmt::format("{}", fmt::join(options.kernel_names, "' or '"))),
                      product_hint(kernels, options),
                      as_list(closest_first(wanted, {kernels.begin(), kernels.end()})))};
}

Warning why_none_selected(const journal::Journals& journals, const Options& options) {
  std::set<std::string> ran, matched;
  for (const auto& process : journals) {
    for (const auto& [key, kernel] : process.kernels) {
      const bool matches = kernel.name_matches || options.kernel_names.empty();
      (matches ? matched : ran).insert(kernel_name(kernel.mangled));
    }
  }
  if (matched.empty()) return why_no_match(ran, options);
  const auto filters = other_filters(options);
  const std::string hint = range_hint(journals, options);
  return {Code("none_selected"),
          fmt::format("No launch of these kernels was selected{}:{}{}",
                      filters.empty() ? "" : fmt::format("; check {}", fmt::join(filters, ", ")),
                      as_list({matched.begin(), matched.end()}),
                      hint.empty() ? "" : "\n" + hint.substr(1))};
}

std::string describe_in_flight(const journal::Journals& journals) {
  constexpr std::size_t most = 3;
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const auto& process : journals) {
    // Newest first: a program that hangs does so in or after its latest launch.
    for (auto entry = process.launches.rbegin(); entry != process.launches.rend(); ++entry) {
      const auto& selected = entry->second.selected;
      const std::string& mangled = process.mangled(selected.kernel);
      if (!entry->second.is<std::monostate>() || !seen.insert(mangled).second) continue;
      if (names.size() == most) continue;
      names.push_back(
          fmt::format("{} (launch {})", shown(kernel_name(mangled)), selected.instance));
    }
  }
  if (names.empty()) return "No selected kernel was in flight.";
  return fmt::format("In flight: {}{}.", fmt::join(names, ", "),
                     seen.size() > most ? fmt::format(" and {} more", seen.size() - most) : "");
}

std::string describe_stop(const journal::ProcessJournal& process) {
  const auto& stop = *process.stop;
  if (!stop.kernel) return stop.message;
  return fmt::format("{}: {}", shown(kernel_name(process.mangled(*stop.kernel))), stop.message);
}

}  // namespace kanalyze::run
