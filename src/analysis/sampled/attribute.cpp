#include "analysis/sampled/attribute.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/sampled/figures.hpp"
#include "analysis/sampled/whole_gpu.hpp"
#include "base/units.hpp"
#include "model/codes.hpp"
#include "model/sampled_fields.hpp"

namespace kanalyze::analysis {
namespace {

using activity::Event;

// The fit takes cubic time in these. Lighter works share one unknown, and get no figures.
constexpr std::size_t most_works = 600;
// Groups with one kernel and shape are one work when their durations are this close.
constexpr double same_duration = 1.1;
constexpr std::size_t most_insides = 20;
// How far the two clocks may be apart.
constexpr std::int64_t margin_ns = 100'000;

/// A few blocks cannot keep a unit of the whole GPU busy. An SM draws at most about 64 bytes a
/// cycle, which is 4.5 times its share of an H100's DRAM.
double reach_of(const SurveyGroup& group, const Device& device) {
  if (!group.grid || device.sm_count == 0) return 1;
  double blocks = 1;
  for (const std::int64_t extent : *group.grid) blocks *= static_cast<double>(extent);
  return std::clamp(4.5 * blocks / static_cast<double>(device.sm_count), 0.05, 1.0);
}

/// Follows one GPU through the run.
class GpuSweep {
 public:
  GpuSweep(const activity::Run& run, const Survey& survey, int device, const GpuSamples& samples)
      : run_(run),
        device_(device),
        header_(samples.header),
        stream_(samples.read()),
        whole_(header_, run.start_ns, run.region.empty()),
        evidence_(run.start_ns, run.end_ns),
        work_of_(survey.groups.size(), -1) {
    pool(survey.groups);
    read_next();
  }

  /// Kernels and copies, by start. `group` is empty for a copy.
  void add(const Event& event, std::optional<int> group) {
    if (event.end_ns == event.start_ns) return;
    first_ns_ = std::min(first_ns_, event.start_ns);
    while (next_ && next_->end_ns + margin_ns <= event.start_ns) pass_sample(true);
    last_ns_ = std::max(last_ns_, event.end_ns);
    if (!next_ || event.end_ns + margin_ns < next_->start_ns) return;
    const int work = group ? work_of_[*group] : first_copy_ + static_cast<int>(event.direction);
    open_.push_back({{event.start_ns, event.end_ns, work}, group});
  }

  void finish(Report& report, std::int64_t processes) {
    while (next_) pass_sample(false);
    evidence_.add(std::move(stretch_));
    GpuSampling& gpu = report.sampling.emplace_back(whole_.result());
    gpu.device = device_;
    gpu.duration_ns = static_cast<double>(std::max<std::int64_t>(0, last_ns_ - first_ns_));
    gpu.sampled_ns = std::min(gpu.sampled_ns, gpu.duration_ns);
    gpu.fine_ns = std::min(gpu.fine_ns, gpu.duration_ns);
    describe(report.survey->groups);
    warn(report.warnings, gpu, processes);
  }

 private:
  struct Open {
    Piece piece;
    std::optional<int> group;
    bool kept = false;  ///< It is in the stretch.
  };

  void pool(const std::vector<SurveyGroup>& groups) {
    using Key = std::tuple<std::string_view, std::optional<Dim3>, std::optional<Dim3>>;
    std::map<Key, std::vector<int>> similar;
    Work rest;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const SurveyGroup& group = groups[i];
      if (group.device != device_) continue;
      std::vector<int>& known = similar[{group.mangled, group.grid, group.block}];
      const double mean_ns = group.total_ns / static_cast<double>(group.launches);
      auto found = std::ranges::find_if(known, [&](int work) {
        return std::abs(std::log(mean_ns / works_[work].mean_ns())) < std::log(same_duration);
      });
      if (found == known.end() && works_.size() < most_works) {
        found = known.insert(found, static_cast<int>(works_.size()));
        works_.push_back({.reach = reach_of(group, run_.devices[device_])});
      }
      work_of_[i] = found != known.end() ? *found : static_cast<int>(most_works);
      Work& work = found != known.end() ? works_[*found] : rest;
      work.launches += group.launches;
      work.total_ns += group.total_ns;
    }
    if (rest.launches > 0) works_.push_back(rest);
    first_copy_ = static_cast<int>(works_.size());
    works_.resize(works_.size() + activity::direction_names.size());
  }

  [[nodiscard]] bool in_region(const CounterSample& sample) const {
    const auto span =
        std::ranges::lower_bound(run_.region, sample.end_ns, {}, [](auto& s) { return s[1]; });
    return run_.region.empty() || (span != run_.region.end() && (*span)[0] <= sample.start_ns);
  }

  void read_next() {
    do {
      next_ = stream_();
    } while (next_ && !(whole_.admit(*next_) && in_region(*next_)));
  }

  /// Every launch that overlaps the next sample is open by now.
  void pass_sample(bool more_follows) {
    const CounterSample sample = *next_;
    read_next();
    std::erase_if(
        open_, [&](const Open& open) { return open.piece.end_ns + margin_ns < sample.start_ns; });
    // What ended long before the program's first kernel is in none of its figures.
    if (open_.empty() && is_busy(sample) && sample.end_ns > first_ns_ - 1'000'000'000)
      foreign_ns_ += sample.duration_ns();
    if (sample.end_ns <= first_ns_ || (!more_follows && sample.start_ns >= last_ns_)) return;

    const std::size_t longest = sample.is_fine() ? 4096 : 256;
    if (!stretch_.samples.empty() && (stretch_.samples.back().turn != sample.turn ||
                                      stretch_.samples.back().interval_ns != sample.interval_ns ||
                                      stretch_.samples.size() >= longest)) {
      evidence_.add(std::exchange(stretch_, {}));
      for (Open& open : open_) open.kept = false;
    }
    const bool is_fitted = !open_.empty() && !sample.is_bridge();
    if (is_fitted) stretch_.samples.push_back(sample);
    std::optional<int> group;
    std::int64_t group_ns = 0;
    for (Open& open : open_) {
      if (is_fitted && !std::exchange(open.kept, true)) stretch_.pieces.push_back(open.piece);
      const std::int64_t ns = std::min(open.piece.end_ns, sample.end_ns) -
                              std::max(open.piece.start_ns, sample.start_ns);
      if (open.group && ns > group_ns) std::tie(group, group_ns) = std::pair(open.group, ns);
    }
    whole_.add(sample, group, static_cast<double>(group_ns));
  }

  void describe(std::vector<SurveyGroup>& groups) {
    const std::vector<Stretch> stretches = std::move(evidence_).take();
    const std::vector<Rates> rates = fit_rates(works_, stretches, header_);
    std::vector<bool> looked(most_insides);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const int work = work_of_[i];
      if (work < 0) continue;
      SurveyGroup& group = groups[i];
      const bool has_own = std::cmp_less(work, most_works);
      Sampled& sampled = group.sampled.emplace(
          figures_of(has_own ? rates[work] : Rates{}, group, run_.devices[device_], header_));
      if (!has_own) {
        const std::string why =
            fmt::format("only the {} heaviest kinds of launch are told apart.", most_works);
        for (auto& [field, reason] : sampled.unknown) reason = why;
        sampled.verdict.reason = "Unknown: " + why;
        continue;
      }
      sampled.sampled_ns = std::round(
          group.total_ns * std::min(1.0, rates[work].sampled_ns / works_[work].total_ns));
      if (std::cmp_less(work, most_insides) && !looked[work]) {
        looked[work] = true;
        look_inside(sampled, work, works_[work].mean_ns(), stretches, header_);
      }
    }
  }

  [[nodiscard]] std::int64_t own_processes() const {
    return std::ranges::count_if(run_.processes, [&](const activity::Process& process) {
      return std::ranges::any_of(process.devices, [&](auto& gpu) { return gpu.second == device_; });
    });
  }

  void warn(std::vector<Warning>& warnings, const GpuSampling& gpu, std::int64_t processes) const {
    // Setting up a context runs a few kernels of the driver's own.
    constexpr double drivers_own_ns = 20e6;
    if (foreign_ns_ > drivers_own_ns + 0.01 * gpu.sampled_ns) {
      warnings.push_back(
          {Code("gpu_shared"),
           fmt::format(
               "GPU {} worked for {} in which this program ran nothing on it. Samples are of the "
               "whole GPU, so that work is in these figures too. If it is other ranks, put "
               "kanalyze before mpirun; otherwise use a GPU of your own.",
               device_, format_duration(foreign_ns_))});
    } else if (processes > own_processes()) {
      // Processes take turns, so another's work can lie wholly inside this one's kernels.
      warnings.push_back(
          {Code("gpu_shared"),
           fmt::format(
               "Another process has GPU {} open. If it ran kernels, durations are too long and its "
               "work is in these figures too. If it is another rank, put kanalyze before mpirun; "
               "otherwise use a GPU of your own.",
               device_)});
    }
    if (gpu.samples == 0 && gpu.duration_ns > 0) {
      warnings.push_back(
          {Code("no_samples"),
           fmt::format(
               "No sample of GPU {} covers the program's {} of work there. Another kanalyze may "
               "have had the counters, or the work was too brief: repeat it in a loop.",
               device_, format_duration(gpu.duration_ns))});
    } else if (const auto loss = loss_warning(gpu, device_)) {
      warnings.push_back(*loss);
    }
  }

  const activity::Run& run_;
  int device_;
  SampleHeader header_;
  SampleStream stream_;
  std::optional<CounterSample> next_;
  WholeGpu whole_;
  Evidence evidence_;
  Stretch stretch_;
  std::vector<Work> works_;
  std::vector<int> work_of_;  ///< By group; negative for another GPU's.
  int first_copy_ = 0;
  std::vector<Open> open_;
  std::int64_t first_ns_ = INT64_MAX, last_ns_ = 0;
  double foreign_ns_ = 0;
};

}  // namespace

void attribute_samples(Report& report, const activity::Run& run, const Grouping& grouping,
                       const std::map<std::string, GpuSamples>& samples,
                       const std::vector<Board>& boards) {
  std::map<int, GpuSweep> sweeps;
  for (int device = 0; device < std::ssize(run.devices); ++device) {
    const auto found = samples.find(run.devices[device].uuid);
    if (found != samples.end())
      sweeps.try_emplace(device, run, *report.survey, device, found->second);
  }
  if (sweeps.empty()) return;
  run.for_each_event([&](std::size_t process, const Event& event) {
    if (!event.on_gpu()) return;
    const auto sweep = sweeps.find(run.processes[process].devices.at(event.device));
    if (sweep == sweeps.end()) return;
    const bool is_kernel = event.kind == activity::Kind::kernel;
    sweep->second.add(event, is_kernel ? std::optional(grouping.of(process, event)) : std::nullopt);
  });
  for (auto& [device, sweep] : sweeps)
    sweep.finish(report, device < std::ssize(boards) ? boards[device].most_processes : 0);
  roll_up_sampled(*report.survey);
}

}  // namespace kanalyze::analysis
