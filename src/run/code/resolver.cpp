#include "run/code/resolver.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <sstream>
#include <thread>

#include "cupti/search.hpp"
#include "kanalyze/error.hpp"
#include "run/code/blame.hpp"
#include "run/code/lines.hpp"

namespace kanalyze::run {
namespace {

namespace fs = std::filesystem;

/// The offsets that ran, by cubin and function.
using Wanted = std::map<std::string, std::map<std::string, std::set<std::int64_t>>>;

Wanted code_in(const journal::Journals& journals) {
  Wanted wanted;
  for (const auto& process : journals) {
    for (const auto& [sequence, launch] : process.launches) {
      if (!launch.is<journal::Measured>()) continue;
      for (const auto& profile : std::get<journal::Measured>(launch.result).code) {
        auto& offsets = wanted[profile.cubin][profile.function];
        for (const Instruction& instruction : profile.instructions)
          offsets.insert(instruction.offset);
      }
    }
  }
  return wanted;
}

fs::path cupti_in(const journal::Journals& journals) {
  for (const auto& process : journals) {
    if (!process.gpus.empty()) return process.gpus.begin()->second.cupti_path;
  }
  return {};
}

/// nvdisasm takes half a second to start, so cubins are read side by side.
std::map<std::string, Listings> list_all(const Wanted& wanted, const fs::path& nvdisasm) {
  std::map<std::string, Listings> by_cubin;
  std::vector<std::pair<const std::string, Listings>*> jobs;
  for (const auto& entry : wanted) jobs.push_back(&*by_cubin.try_emplace(entry.first).first);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t job = next++; job < jobs.size(); job = next++) {
      auto& [cubin, listings] = *jobs[job];
      std::set<std::string> names;
      for (const auto& entry : wanted.at(cubin)) names.insert(entry.first);
      listings = list_functions(cubin, names, nvdisasm);
    }
  };
  std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  return by_cubin;
}

void merge(const journal::FunctionProfile& profile, std::vector<Instruction>& code) {
  for (const Instruction& recorded : profile.instructions) {
    const auto index = static_cast<std::size_t>(recorded.offset / instruction_bytes);
    if (index >= code.size()) continue;
    if (recorded.counts) code[index].counts = recorded.counts;
    // PC sampling spells one state differently from the stall counters.
    for (const auto& [reason, samples] : recorded.stalls)
      code[index].stalls[reason == "no_instructions" ? "no_instruction" : reason] += samples;
  }
}

RanFunction not_yet_run(const std::string& name, const Listing& listing) {
  RanFunction function{name, &listing};
  for (const Listed& listed : listing) {
    function.code.push_back(
        {.offset = std::ssize(function.code) * instruction_bytes, .text = listed.text});
  }
  return function;
}

}  // namespace

fs::path find_nvdisasm(const fs::path& cupti) {
  std::vector<fs::path> folders;
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (const char* chosen = std::getenv("KANALYZE_NVDISASM")) return chosen;
  std::istringstream path(variable("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) folders.emplace_back(folder);
  for (const char* root : {"CUDA_HOME", "CUDA_PATH"}) folders.emplace_back(variable(root) + "/bin");
  // Around CUPTI's folder in a toolkit, and in the wheels that PyTorch installs.
  for (const char* near : {"../bin", "../../../bin", "../../../triton/backends/nvidia/bin"})
    folders.push_back(cupti.parent_path() / near);
  folders.emplace_back("/usr/local/cuda/bin");
  for (const fs::path& folder : folders) {
    fs::path tool = folder / "nvdisasm";
    if (folder.is_absolute() && access(tool.c_str(), X_OK) == 0) return tool;
  }
  return {};
}

CodeResolver::CodeResolver(const journal::Journals& journals) {
  const Wanted wanted = code_in(journals);
  if (wanted.empty()) return;
  const fs::path cupti = cupti_in(journals);
  by_cubin_ = list_all(wanted, find_nvdisasm(cupti));
  try {
    for (auto& [cubin, listings] : by_cubin_) {
      if (listings.why_no_text.empty()) continue;
      // The program's CUPTI may be in a wheel that our own search does not reach.
      if (cupti.has_parent_path()) setenv(cupti::folder_variable, cupti.parent_path().c_str(), 0);
      for (auto& [function, listing] : listings.by_function)
        locate_with_cupti(cubin, function, wanted.at(cubin).at(function), listing);
    }
  } catch (const Error& error) {
    why_no_lines_ = error.what();
  }
}

void CodeResolver::resolve(const journal::Measured& measured, Launch& launch) const {
  std::vector<RanFunction> functions;
  bool sampled = false;
  for (const journal::FunctionProfile& profile : measured.code) {
    const Listings& listings = by_cubin_.at(profile.cubin);
    const auto listing = listings.by_function.find(profile.function);
    if (listing == listings.by_function.end()) continue;
    if (!listings.why_no_text.empty()) launch.unknown["instructions.text"] = listings.why_no_text;
    auto function = std::ranges::find(functions, &listing->second, &RanFunction::listing);
    if (function == functions.end())
      function = functions.insert(function, not_yet_run(profile.function, listing->second));
    merge(profile, function->code);
    sampled |= !profile.instructions.empty() && !profile.instructions.front().stalls.empty();
  }
  for (RanFunction& function : functions) charge_to_causes(*function.listing, function.code);
  std::ranges::stable_partition(functions, [&](auto& one) { return one.name == launch.mangled; });
  add_up_by_line(std::move(functions), launch);

  if (measured.no_counts_reason)
    launch.unknown["instructions.counts"] =
        "Instructions have no counts. " + *measured.no_counts_reason;
  if (!measured.dropped_samples && !measured.no_source_reason) return;  // No --source.
  const std::string no_samples = measured.no_source_reason.value_or(
      "No sample was attributed to the kernel. It is too short, or was loaded while another "
      "process was being profiled on this GPU.");
  if (launch.instructions.empty()) {
    launch.unknown["source"] =
        measured.code.empty() ? no_samples
                              : "The kernel's code could not be kept. Check that TMPDIR has room.";
  } else if (launch.source.empty()) {
    launch.unknown["source"] = why_no_lines_;
  } else if (!sampled) {
    launch.unknown["source.samples"] = no_samples;
  }
}

}  // namespace kanalyze::run
