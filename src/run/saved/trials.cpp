#include "run/saved/trials.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/units.hpp"
#include "base/user_file.hpp"
#include "model/block_limits.hpp"
#include "model/comparison_words.hpp"
#include "model/names.hpp"
#include "saved/code.hpp"
#include "saved/ptx.hpp"

namespace kanalyze::run {
namespace {

namespace ptx = saved::ptx;

constexpr std::int64_t lanes = 32, most_threads = 1024;

std::int64_t volume(const Dim3& shape) { return shape[0] * shape[1] * shape[2]; }

/// "256" or "dim3(32, 8)".
std::string in_cuda(const Dim3& shape) {
  if (volume(shape) == shape[0]) return std::to_string(shape[0]);
  return fmt::format("dim3({})",
                     fmt::join(shape.begin(), shape.end() - (shape[2] == 1 ? 1 : 0), ", "));
}

class Planner {
 public:
  explicit Planner(Workshop& workshop) : workshop_(workshop), index_(workshop.file().index()) {
    for (const auto& frame : {index_.source, std::optional(index_.cubin)}) {
      if (frame && ptx_.empty())
        ptx_ =
            ptx::only(saved::ptx_of(workshop.file().read(*frame), architecture_), index_.mangled);
    }
  }

  Trials plan() && {
    if (ptx_.empty()) {
      trials_.left_out.emplace_back(
          "The saved code has no PTX, so register limits and division were not tried. Build with "
          "-arch=sm_XX or -lineinfo, and without -G.");
    } else {
      recompile("compiled again by the driver",
                fmt::format("-gencode arch=compute_{0},code=compute_{0}", architecture_), ptx_, {});
      add_register_limits();
      add_division();
    }
    add_carve_outs();
    if (const auto why = why_shape_is_fixed()) {
      trials_.left_out.push_back("Other blocks and grids were not tried: " + *why);
    } else {
      add_blocks();
      add_grids();
    }
    return std::move(trials_);
  }

 private:
  [[nodiscard]] bool uses(std::string_view word) const {
    return ptx_.find(word) != std::string::npos;
  }

  /// How many blocks an SM holds, with that many registers for each thread.
  [[nodiscard]] std::int64_t resident_blocks(std::int64_t registers) const {
    const auto limits = block_limits(index_.device, threads_, registers,
                                     index_.static_shared_bytes + index_.dynamic_shared_bytes);
    return std::max<std::int64_t>(std::ranges::min(limits, {}, &BlockLimit::blocks).blocks, 1);
  }

  void recompile(std::string name, std::string edit, const std::string& text,
                 std::vector<std::string> findings) {
    saved::Candidate candidate{.code = workshop_.keep(text)};
    if (!trials_.list.empty()) candidate.control = 1;
    trials_.list.push_back(
        {std::move(name), std::move(edit), std::move(candidate), std::move(findings)});
  }

  void add_register_limits() {
    if (uses("setmaxnreg")) return;  // Its warps would wait for registers that are not there.
    const std::int64_t now = resident_blocks(index_.registers_per_thread);
    const std::int64_t most = resident_blocks(0);
    std::set<std::int64_t> limits;
    // Fewer blocks leave the compiler more registers, with which it unrolls and spills less.
    for (const std::int64_t blocks :
         {std::int64_t{1}, (now + 1) / 2, now + 1, now * 5 / 4, now * 3 / 2, now * 2, most}) {
      const std::int64_t per_block = index_.device.registers_per_sm / blocks;
      const std::int64_t registers =
          std::min<std::int64_t>(per_block / ((threads_ + lanes - 1) / lanes * lanes) / 8 * 8, 255);
      if (blocks > most || (blocks == now && now > 1) ||
          registers < index_.registers_per_thread / 3 || !limits.insert(registers).second)
        continue;
      const char* finding = blocks > now ? "low_occupancy" : "register_spills";
      if (ptx::has_directive(ptx_, ".reqntid")) {
        recompile(fmt::format("at most {} registers", registers),
                  fmt::format("maxnreg={0} in Triton, or __maxnreg__({0})", registers),
                  ptx::with_limits(ptx_, fmt::format(".maxnreg {}", registers)), {finding});
      } else {
        recompile(fmt::format("launch bounds ({}, {})", threads_, blocks),
                  fmt::format("__global__ void __launch_bounds__({}, {}) {}(...)", threads_, blocks,
                              name_),
                  ptx::with_limits(
                      ptx_, fmt::format(".maxntid {}, 1, 1\n.minnctapersm {}", threads_, blocks)),
                  {finding});
      }
    }
  }

  void add_division() {
    const std::string approximate = ptx::with_approximate_division(ptx_, false);
    if (approximate != ptx_) {
      recompile("approximate division and roots", "nvcc -prec-div=false -prec-sqrt=false",
                approximate, {"expensive_arithmetic"});
    }
    if (const std::string fastest = ptx::with_approximate_division(ptx_, true);
        fastest != approximate) {
      recompile("fastest division",
                "__fdividef(a, b) for a / b, and nvcc -prec-div=false -prec-sqrt=false", fastest,
                {"expensive_arithmetic"});
    }
  }

  void add_carve_outs() {
    for (const int percent : {0, 50, 100}) {
      trials_.list.push_back(
          {fmt::format("carve-out of {} %", percent),
           fmt::format(
               "cudaFuncSetAttribute({}, cudaFuncAttributePreferredSharedMemoryCarveout, {});",
               name_, percent),
           {.carve_out_pct = percent}});
    }
  }

  [[nodiscard]] std::optional<std::string> why_shape_is_fixed() const {
    if (!index_.has_results()) return "the launch changed no memory, so any shape would match.";
    if (index_.cluster || index_.cooperative || uses(".reqnctapercluster"))
      return "its blocks work together.";
    if (ptx_.empty() && index_.static_shared_bytes + index_.dynamic_shared_bytes > 0)
      return "it has shared memory, and no PTX that shows how it uses its shape.";
    if (!ptx_.empty() &&
        (ptx::has_directive(ptx_, ".reqntid") || (!uses("%ntid") && !uses("%nctaid"))))
      return "they are compiled into the kernel.";
    return std::nullopt;
  }

  void add_shape(const Dim3& grid, const Dim3& block, std::vector<std::string> findings) {
    const std::int64_t threads = volume(block);
    constexpr std::int64_t most_rows = 65535;
    if (threads < lanes || threads > most_threads || grid[1] > most_rows || grid[0] > INT32_MAX ||
        !shapes_.insert({grid, block}).second)
      return;
    const std::int64_t shared = index_.dynamic_shared_bytes * threads / threads_;
    trials_.list.push_back(
        {describe(Shape{grid, block}),
         fmt::format("{}<<<{}, {}{}>>>(...)", name_, in_cuda(grid), in_cuda(block),
                     shared > 0 ? fmt::format(", {}", shared) : ""),
         {.grid = grid, .block = block, .dynamic_shared_bytes = shared},
         std::move(findings)});
  }

  void add_blocks() {
    if (!ptx_.empty() && !uses("%ntid")) return;
    // A larger block would overrun an array that has an element for each thread. A smaller one
    // would leave part of it unwritten, and might match on what the run before it left there.
    if (index_.static_shared_bytes > 0) {
      trials_.left_out.emplace_back(
          "Other blocks were not tried: the size of its shared memory is compiled in.");
      return;
    }
    const auto [x, y, z] = index_.block;
    std::vector<Dim3> blocks;
    if (y == 1) {
      for (std::int64_t width = 2 * lanes; width <= most_threads; width *= 2)
        blocks.push_back({width, 1, z});
    } else {
      blocks = {{x * 2, y, z}, {x / 2, y, z},     {x, y * 2, z},     {x, y / 2, z},
                {x, y / 4, z}, {x * 2, y / 2, z}, {x / 2, y * 2, z}, {x * 4, y / 4, z}};
    }
    // Fewer threads in all may match only because the work that is then left out changed nothing
    // in this launch. So that is tried only where the code shows that threads share out the work.
    const bool shares_work = uses("%nctaid") || uses("bar.sync") || uses("barrier.sync");
    for (const Dim3& block : blocks) {
      if (volume(block) == 0) continue;
      Dim3 grid{};
      for (std::size_t i = 0; i < grid.size(); ++i)
        grid[i] = ((index_.grid[i] * index_.block[i]) + block[i] - 1) / block[i];
      add_shape(grid, block, {"small_blocks", "low_occupancy", "small_grid", "tail_effect"});
      if (shares_work && y == 1)
        add_shape(index_.grid, block, {"small_blocks", "low_occupancy", "small_grid"});
    }
  }

  void add_grids() {
    if (!uses("%nctaid.x")) return;
    const auto [x, y, z] = index_.grid;
    const std::int64_t wave =
        index_.device.sm_count * resident_blocks(index_.registers_per_thread) / (y * z);
    for (const std::int64_t width : {wave, 4 * wave, 16 * wave, 2 * x}) {
      if (width > 0) add_shape({width, y, z}, index_.block, {"small_grid", "tail_effect"});
    }
  }

  Workshop& workshop_;
  const saved::Index& index_;
  const int architecture_ = saved::architecture_of(index_.device.compute_capability);
  const std::int64_t threads_ = volume(index_.block);
  const std::string name_ = short_names({kernel_name(index_.mangled)}).front();
  std::string ptx_;  ///< Of this kernel alone.
  std::set<std::pair<Dim3, Dim3>> shapes_ = {{index_.grid, index_.block}};
  Trials trials_;
};

std::optional<Dim3> shape_in(const UserTable& table, std::string_view key) {
  const auto text = table.text(key);
  if (!text) return std::nullopt;
  if (const auto shape = parse_shape(*text)) return shape;
  throw table.error(key, fmt::format("{} takes up to three sizes, such as \"32,8\".", key));
}

}  // namespace

Trials standard_trials(Workshop& workshop) { return Planner(workshop).plan(); }

Trials trials_in(const std::filesystem::path& path, Workshop& workshop,
                 const std::vector<std::string>& nvcc_flags) {
  const UserTable top = UserTable::read(path);
  top.allow_only({"variant"});
  std::vector<Change> changes;
  Trials trials;
  for (const UserTable& table : top.tables("variant")) {
    table.allow_only({"name", "with", "kernel", "grid", "block", "shared", "nvcc_flags"});
    Change& change =
        changes.emplace_back(Change{table.text("with"), table.text("kernel"),
                                    shape_in(table, "grid"), shape_in(table, "block")});
    trials.list.push_back({table.text("name").value_or(
        change.with.value_or(change.kernel.value_or(fmt::format("variant {}", changes.size()))))});
    if (change.with) change.with = path.parent_path() / *change.with;
    if (const auto bytes = table.number("shared")) {
      if (!(*bytes >= 0 && *bytes <= INT32_MAX))
        throw table.error("shared", "shared takes a number of bytes.");
      change.shared_bytes = static_cast<std::int64_t>(*bytes);
    }
    change.nvcc_flags = nvcc_flags;
    std::ranges::copy(table.texts("nvcc_flags"), std::back_inserter(change.nvcc_flags));
  }
  if (changes.empty()) throw top.error("variant", "there is no [[variant]] to try.");
  for (std::size_t i = 0; i < changes.size(); ++i) {
    try {
      trials.list[i].candidate = workshop.candidate_for(changes[i]);
    } catch (const Error& error) {
      if (error.status() != exit_status::bad_input) throw;
      trials.list[i].candidate.failure = error.what();
    }
  }
  return trials;
}

}  // namespace kanalyze::run
