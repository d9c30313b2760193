#include "run/saved/change.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "base/mapped_file.hpp"
#include "base/text.hpp"
#include "model/kernel_filter.hpp"
#include "model/names.hpp"
#include "saved/code.hpp"

namespace kanalyze::run {
namespace {

namespace fs = std::filesystem;

std::string_view bytes_of(const MappedFile& file, const std::string& path) {
  if (file.failure.empty()) return file.bytes;
  throw Error(fmt::format("cannot read '{}': {}.", path, file.failure));
}

/// On PATH, unless only the usual folders of the toolkit have it.
std::string find_nvcc() {
  for (const char* variable : {"CUDACXX", "NVCC"}) {
    if (const char* chosen = std::getenv(variable); chosen != nullptr && *chosen != '\0')
      return chosen;
  }
  const char* path = std::getenv("PATH");
  std::vector<fs::path> folders;
  std::istringstream list(path != nullptr ? path : "");
  for (std::string folder; std::getline(list, folder, ':');) folders.emplace_back(folder);
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) folders.push_back(fs::path(root) / "bin");
  }
  folders.emplace_back("/usr/local/cuda/bin");
  for (const fs::path& folder : folders) {
    if (folder.is_absolute() && access((folder / "nvcc").c_str(), X_OK) == 0)
      return folder / "nvcc";
  }
  throw Error(
      "nvcc was not found. Put it on PATH, or build the file yourself and give --with the "
      "result.");
}

/// The modules that have each kernel, by its mangled name.
using Kernels = std::map<std::string, std::vector<std::string_view>>;

Kernels kernels_in(std::string_view file, const saved::Index& index, bool needs_all) {
  // A framework's library has thousands of modules, which would take seconds to expand.
  constexpr std::size_t many_modules = 200;
  const int architecture = saved::architecture_of(index.device.compute_capability);
  const auto modules = saved::modules_in(file);
  Kernels kernels;
  for (const std::string_view module : modules) {
    for (auto& name : saved::symbols_of(module, architecture).kernels)
      kernels[std::move(name)].push_back(module);
    if (!needs_all && modules.size() > many_modules && kernels.contains(index.mangled)) break;
  }
  return kernels;
}

/// Of the modules that have a kernel, the one that is most like the saved one. None when that
/// leaves several whose kernels differ.
std::optional<std::string_view> likeliest(const Kernels::value_type& kernel,
                                          const saved::Reader& file) {
  const auto& [mangled, modules] = kernel;
  if (modules.size() == 1) return modules.front();
  const int architecture = saved::architecture_of(file.index().device.compute_capability);
  const auto names_in = [&](std::string_view module) {
    std::set<std::string> names;
    for (const std::string& name : saved::symbols_of(module, architecture).kernels)
      names.insert(saved::stable_name(name));
    return names;
  };
  const auto saved_names = names_in(file.read(file.index().cubin));
  // By the number of kernels that only one of the two has, then by code.
  std::map<std::size_t, std::map<std::string, std::string_view>> ranked;
  for (const std::string_view module : modules) {
    std::vector<std::string> unshared;
    std::ranges::set_symmetric_difference(names_in(module), saved_names,
                                          std::back_inserter(unshared));
    const std::string code = saved::machine_code(module, mangled, architecture);
    ranked[unshared.size()].try_emplace(code.empty() ? saved::ptx_of(module, architecture) : code,
                                        module);
  }
  const auto& best = ranked.begin()->second;
  return best.size() == 1 ? std::optional(best.begin()->second) : std::nullopt;
}

template <class Predicate>
Kernels those(const Kernels& kernels, const Predicate& holds) {
  Kernels chosen;
  for (const auto& kernel : kernels) {
    if (holds(kernel.first)) chosen.insert(kernel);
  }
  return chosen;
}

/// Those that the first rule takes which takes any.
Kernels choose(const Kernels& kernels, const std::string& saved,
               const std::optional<std::string>& pattern) {
  using Rule = std::function<bool(const std::string&)>;
  const std::string name = pattern.value_or(kernel_name(saved));
  std::vector<Rule> rules;
  if (!pattern) {
    rules.emplace_back([&](const auto& each) { return each == saved; });
    rules.emplace_back(
        [&](const auto& each) { return saved::stable_name(each) == saved::stable_name(saved); });
  }
  rules.emplace_back([&](const auto& each) { return kernel_name(each) == name; });
  if (pattern) {
    rules.emplace_back([filter = KernelFilter({*pattern})](const auto& each) {
      return filter.matches(kernel_name(each), each);
    });
  } else {
    rules.emplace_back([&](const auto&) { return kernels.size() == 1; });
  }
  for (const Rule& rule : rules) {
    if (Kernels chosen = those(kernels, rule); !chosen.empty()) return chosen;
  }
  return {};
}

std::string listing(const Kernels& kernels, const std::string& wanted) {
  constexpr std::size_t most = 6;
  std::vector<std::string> names;
  for (const auto& [mangled, modules] : kernels) names.push_back(kernel_name(mangled));
  if (std::set(names.begin(), names.end()).size() < names.size())
    std::ranges::transform(kernels, names.begin(), &Kernels::value_type::first);
  names = closest_first(wanted, std::move(names));
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
    text += "\n  " + elide(names[i], 200);
  return names.size() > most ? fmt::format("{}\n  and {} more", text, names.size() - most) : text;
}

}  // namespace

std::optional<Dim3> parse_shape(std::string_view text) {
  Dim3 shape = {1, 1, 1};
  for (std::int64_t& size : shape) {
    while (text.starts_with(' ')) text.remove_prefix(1);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || size < 1 || size > INT32_MAX) return std::nullopt;
    text.remove_prefix(end - text.data());
    if (text.empty()) return shape;
    if (text.front() != ',' && text.front() != 'x') return std::nullopt;
    text.remove_prefix(1);
  }
  return std::nullopt;
}

fs::path Workshop::new_path() { return folder() / fmt::format("module-{}", ++modules_); }

std::string Workshop::keep(std::string_view module) {
  const fs::path path = new_path();
  if (!(std::ofstream(path, std::ios::binary) << module << std::flush))
    throw Error("cannot write " + path.string() + ". Set TMPDIR to a folder with room.");
  return path;
}

fs::path Workshop::compile(const Change& change) {
  bytes_of(MappedFile(*change.with), *change.with);
  fs::path output = new_path();
  const std::string source = change.with->starts_with('-') ? "./" + *change.with : *change.with;
  launch::Program nvcc{.command = {find_nvcc(), "-fatbin", "-lineinfo", "-o", output, source},
                       .output = STDERR_FILENO};
  const auto names_architecture = [](const std::string& flag) {
    return flag.starts_with("-arch") || flag.starts_with("-gencode") ||
           flag.starts_with("--gpu-arch") || flag.starts_with("--generate-code");
  };
  if (std::ranges::none_of(change.nvcc_flags, names_architecture)) {
    // Such as 90a, for code that only one architecture can run. With PTX, later GPUs run the rest.
    std::string target =
        std::to_string(saved::architecture_of(file_.index().device.compute_capability));
    if (file_.read(file_.index().cubin).find("sm_" + target + "a") != std::string::npos)
      target += 'a';
    nvcc.command.push_back(
        fmt::format("-gencode=arch=compute_{0},code=[sm_{0},compute_{0}]", target));
  }
  std::ranges::copy(change.nvcc_flags, std::back_inserter(nvcc.command));
  const launch::Ending ending = supervisor_.run(nvcc);
  if (ending.interrupted_by != 0) throw Error("interrupted.", 128 + ending.interrupted_by);
  if (ending.status != 0) {
    throw Error(
        fmt::format("nvcc could not compile {}. Give it the flags of your build with "
                    "--nvcc-flags, or build as usual and give --with the result.",
                    *change.with));
  }
  return output;
}

void Workshop::find_kernel(std::string_view bytes, const Change& change,
                           saved::Candidate& candidate) {
  const saved::Index& index = file_.index();
  const std::string where = change.with.value_or("the saved code");
  const Kernels kernels = kernels_in(bytes, index, change.kernel.has_value());
  if (kernels.empty()) {
    throw Error(fmt::format(
        "{} holds no kernel. --with takes a .cu file, or an executable, a library, an object "
        "file, a cubin or PTX that has the kernel's code. A template has to be instantiated.",
        where));
  }
  const std::string wanted = change.kernel.value_or(kernel_name(index.mangled));
  const Kernels chosen = choose(kernels, index.mangled, change.kernel);
  if (chosen.empty()) {
    throw Error(fmt::format("{} has no kernel {}. Pick one with -k:{}", where, elide(wanted, 200),
                            listing(kernels, wanted)));
  }
  if (chosen.size() > 1) {
    throw Error(fmt::format("{} has {} kernels that match {}. Pick one with -k:{}", where,
                            chosen.size(), elide(wanted, 200), listing(chosen, wanted)));
  }
  candidate.mangled = chosen.begin()->first;
  const auto module = likeliest(*chosen.begin(), file_);
  if (!module) {
    throw Error(
        fmt::format("{} has different kernels named {}, from several source files. Give --with "
                    "the object file or the .cu file of the one that you mean.",
                    where, elide(wanted, 200)));
  }
  candidate.code = keep(*module);
}

bool Workshop::has_saved_code(const saved::Candidate& candidate) const {
  const saved::Index& index = file_.index();
  const int architecture = saved::architecture_of(index.device.compute_capability);
  const std::string code =
      saved::machine_code(MappedFile(candidate.code).bytes, candidate.mangled, architecture);
  return !code.empty() &&
         code == saved::machine_code(file_.read(index.cubin), index.mangled, architecture);
}

saved::Candidate Workshop::candidate_for(const Change& change) {
  saved::Candidate candidate{
      .grid = change.grid, .block = change.block, .dynamic_shared_bytes = change.shared_bytes};
  constexpr std::int64_t most_threads = 1024, most_shared_bytes = 1 << 20;
  if (const auto& block = change.block;
      block && (std::ranges::max(*block) > most_threads ||
                (*block)[0] * (*block)[1] * (*block)[2] > most_threads))
    throw Error("a block has at most 1,024 threads.");
  if (change.shared_bytes > most_shared_bytes)
    throw Error("no GPU has that much shared memory for a block.");
  if (change.with) {
    const bool is_source = fs::path(*change.with).extension() == ".cu";
    const std::string path = is_source ? compile(change).string() : *change.with;
    find_kernel(bytes_of(MappedFile(path), path), change, candidate);
  } else if (change.kernel) {
    find_kernel(file_.read(file_.index().source.value_or(file_.index().cubin)), change, candidate);
  }
  return candidate;
}

}  // namespace kanalyze::run
