#include "run/code/lines.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "model/instruction_kind.hpp"
#include "model/names.hpp"

namespace kanalyze::run {
namespace {

/// Lines with the fraction of an instruction's work that each is charged.
using Shares = std::map<Place, double>;

struct Site {
  const Listed* listed;
  Instruction* instruction;
  std::string_view symbol;  ///< Of its function or subroutine.
};

class Attribution {
 public:
  explicit Attribution(const std::vector<Site>& sites) {
    for (const Site& site : sites) {
      if (!site.listed->callee.empty()) calls_.emplace(site.listed->callee, site);
    }
  }

  /// The user's innermost line. Code that has none goes to the lines that call it, and failing
  /// that to its own outermost line.
  Shares shares(const Site& site) {
    const std::vector<Place>& places = site.listed->places;
    const auto own = std::ranges::find_if_not(places, is_library_file, &Place::file);
    if (own != places.end()) return {{*own, 1}};
    const Shares& called = callers(site.symbol);
    return called.empty() && !places.empty() ? Shares{{places.back(), 1}} : called;
  }

 private:
  const Shares& callers(std::string_view symbol) {
    const auto [known, is_new] = callers_.try_emplace(symbol);
    if (!is_new) return known->second;  // Still empty in a recursive call.
    Shares sum;
    double total = 0;
    for (auto [call, end] = calls_.equal_range(symbol); call != end; ++call) {
      const double weight = 1 + count_of(*call->second.instruction, &WorkCounts::threads);
      for (const auto& [place, share] : shares(call->second)) {
        sum[place] += weight * share;
        total += weight * share;
      }
    }
    for (auto& [place, share] : sum) share /= total;
    return known->second = std::move(sum);
  }

  std::multimap<std::string_view, Site> calls_;
  std::map<std::string_view, Shares> callers_;
};

struct Sum {
  std::map<std::string, double> stalls;
  std::optional<WorkCounts> counts;
  std::vector<Instruction*> instructions;  ///< Those that it has the largest share of.

  void add(const Instruction& instruction, double share) {
    for (const auto& [reason, samples] : instruction.stalls)
      stalls[reason] += share * static_cast<double>(samples);
    if (!instruction.counts) return;
    if (!counts) counts.emplace();
    for (const auto member :
         {&WorkCounts::executed, &WorkCounts::threads, &WorkCounts::sectors,
          &WorkCounts::ideal_sectors, &WorkCounts::wavefronts, &WorkCounts::ideal_wavefronts}) {
      if (const Number count = (*instruction.counts).*member)
        (*counts).*member = ((*counts).*member).value_or(0) + std::round(share * *count);
    }
  }

  [[nodiscard]] SourceLine line(const Place& place) const {
    SourceLine made{.file = place.file, .line = place.line, .counts = counts};
    double all = 0, most = 0;
    for (const auto& [reason, samples] : stalls) {
      all += samples;
      if (samples > most) std::tie(most, made.stall) = std::tie(samples, reason);
    }
    made.samples = std::llround(all);
    return made;
  }
};

/// "$kernel$_Z4stepf" is the function `step`, and "$__internal_0_$__cuda_div" the compiler's.
std::string readable(std::string_view symbol) {
  return kernel_name(std::string(symbol.substr(symbol.rfind('$') + 1)));
}

}  // namespace

bool is_library_file(std::string_view path) {
  constexpr auto marks = std::to_array<std::string_view>({"/usr/include/",
                                                          "/usr/local/cuda",
                                                          "-linux/include/",
                                                          "/include/c++/",
                                                          "/include/crt/",
                                                          "/include/cuda/",
                                                          "/include/cuda_",
                                                          "/include/sm_",
                                                          "/include/device_atomic_functions",
                                                          "/cooperative_groups",
                                                          "/site-packages/",
                                                          "/dist-packages/",
                                                          "/cccl/",
                                                          "/cub/",
                                                          "/thrust/",
                                                          "/include/cutlass/",
                                                          "/include/cute/",
                                                          "/Kokkos_",
                                                          "/include/RAJA/",
                                                          "/include/camp/",
                                                          "/desul/",
                                                          "/Eigen/",
                                                          "/triton/language/",
                                                          "/helper_math.h"});
  return std::ranges::any_of(
      marks, [&](std::string_view mark) { return path.find(mark) != std::string_view::npos; });
}

void add_up_by_line(std::vector<RanFunction> functions, Launch& launch) {
  std::vector<Site> sites;
  for (RanFunction& function : functions) {
    for (std::size_t i = 0; i < function.code.size(); ++i) {
      const Listed& listed = (*function.listing)[i];
      if (!function.code[i].counts && function.code[i].stalls.empty()) continue;
      sites.push_back(
          {&listed, &function.code[i], listed.routine.empty() ? function.name : listed.routine});
    }
  }
  Attribution attribution(sites);
  std::map<Place, Sum> sums;
  for (const Site& site : sites) {
    const Shares shares = attribution.shares(site);
    if (shares.empty()) continue;
    for (const auto& [place, share] : shares) sums[place].add(*site.instruction, share);
    sums[std::ranges::max_element(shares, {}, &Shares::value_type::second)->first]
        .instructions.push_back(site.instruction);
  }
  std::vector<std::pair<SourceLine, const Sum*>> lines;
  lines.reserve(sums.size());
  for (const auto& [place, sum] : sums) lines.emplace_back(sum.line(place), &sum);
  std::ranges::stable_sort(lines, std::greater(), [](const auto& entry) {
    return std::pair(entry.first.samples, entry.first.counts.value_or(WorkCounts{}).executed);
  });
  for (auto& [line, sum] : lines) {
    for (Instruction* instruction : sum->instructions)
      instruction->source_index = std::ssize(launch.source);
    launch.source.push_back(std::move(line));
  }
  for (const Site& site : sites) {
    if (site.symbol != launch.mangled) site.instruction->function = readable(site.symbol);
    launch.instructions.push_back(std::move(*site.instruction));
  }
}

}  // namespace kanalyze::run
