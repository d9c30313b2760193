// kanalyze_sampler UUID: samples one GPU for the launchers that connect to the socket on its stdin.
// As a process of its own it can serve several, and a crash inside CUPTI costs no survey.
#include <cmath>
#include <cstdlib>

#include "base/clock.hpp"
#include "cupti/compatibility.hpp"
#include "cupti/devices.hpp"
#include "cupti/libraries.hpp"
#include "cupti/pm_sampler.hpp"
#include "device/gpu_lock.hpp"
#include "metrics/sets.hpp"
#include "run/sampling/link.hpp"
#include "run/sampling/sampler/clients.hpp"
#include "run/sampling/sampler/limits.hpp"
#include "run/sampling/sampler/pace.hpp"

namespace kanalyze::run {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;

class Sampler {
 public:
  Sampler(Clients& clients, Device device)
      : clients_(clients),
        device_(std::move(device)),
        lock_file_(device::lock_file(device_.uuid)),
        chip_(cupti::chip_name(device_.ordinal), cupti::Chip::Use::sampling) {
    add_limits(header_, device_);
    CounterSet set = metrics::sampled_set();
    // With the counters of a link that is absent, no sample ever becomes complete.
    std::erase_if(set.counters, [&](const CounterRequest& request) {
      return request.role.starts_with("nvlink") && header_.nvlink_bytes_per_ns <= 0;
    });
    schedule_ = chip_.schedule(set);
    if (schedule_.counters.empty()) throw Error("CUPTI cannot sample " + chip_.name() + ".");
    chip_.name().copy(header_.chip.data(), header_.chip.size() - 1);
    for (const CounterRequest& request : set.counters) {
      const auto name = std::ranges::find_first_of(request.names, schedule_.counters);
      if (name == request.names.end()) continue;
      const auto signal = std::ranges::find(signal_roles, request.role) - signal_roles.begin();
      names_.at(signal) = *name;
      header_.collected.at(signal) = true;
    }
  }

  void run() {
    await_counters(now_ns() + 2 * second_ns);
    if (device::GpuLock::is_taken(lock_file_)) {
      throw Error("Another kanalyze is measuring on this GPU. Wait for it to end.");
    }
    while (!clients_.empty()) {
      sample();
      await_counters(INT64_MAX);
    }
  }

 private:
  /// Replay gives the counters up between its windows, so they must have been free for a while.
  void await_counters(std::int64_t until_ns) {
    for (std::int64_t free_ns = 0; !clients_.empty() && now_ns() < until_ns;) {
      if (device::GpuLock::is_taken(lock_file_)) free_ns = now_ns() + second_ns;
      if (now_ns() >= free_ns && (!has_begun_ || clients_.want_samples())) return;
      clients_.confirm_flush();
      if (clients_.expect_work()) pace_ = Pace(now_ns());
      clients_.serve(now_ns() + second_ns / 50);
    }
  }

  /// Until nobody wants samples, or a kanalyze that replays wants the counters.
  void sample() {
    const device::GpuLock lock(lock_file_, 60);
    std::optional<cupti::PmSampler> sampler;
    std::int32_t interval_ns = 0;
    std::int64_t began_ns = 0;
    clients_.serve(0);
    do {
      if (clients_.expect_work()) pace_ = Pace(now_ns());
      const Pace::Turn turn = pace_.next(now_ns(), clients_.want_bursts());
      if (std::exchange(interval_ns, turn.interval_ns) != turn.interval_ns || !sampler) {
        sampler.emplace(device_, chip_, schedule_, turn.interval_ns, turn.room);
        is_new_ = true;
      }
      if (!sampler->is_running()) {
        sampler->start();
        began_ns = now_ns();
        has_just_started_ = true;
        // After a loss the turn goes on, which is how its readers know the gap for one.
        turn_ = std::exchange(has_lost_, false) ? sent_turn_ : turn_ + 1;
      }
      clients_.announce(header_);
      has_begun_ = true;
      clients_.serve(began_ns + turn.duration_ns);
      const bool flushes = clients_.want_flush();
      if (flushes || turn.is_burst) sampler->stop();
      began_ns = now_ns();
      if (!hand_over(*sampler, turn)) {
        sampler.reset();
        has_lost_ = true;
        pace_.slow_down();
      }
      if (flushes) clients_.confirm_flush();
      clients_.serve(flushes ? now_ns() + second_ns / 50 : 0);
    } while (clients_.want_samples() && !lock.is_wanted());
  }

  bool hand_over(cupti::PmSampler& sampler, const Pace::Turn& turn) {
    std::vector<CounterSample> samples;
    const bool whole =
        sampler.take([&](std::int64_t start_ns, std::int64_t end_ns, const Counters& counters) {
          CounterSample sample{start_ns, end_ns, turn.interval_ns, turn_};
          // The first sample after a start spans the time since the last stop, if there was one.
          if (std::exchange(has_just_started_, false)) {
            sample.interval_ns = CounterSample::bridge_ns;
            if (std::exchange(is_new_, false)) return;
            ++turn_;
          }
          for (std::size_t i = 0; i < names_.size(); ++i) {
            sample.values[i] = static_cast<float>(counters.get(names_[i]).value_or(NAN));
          }
          samples.push_back(sample);
        });
    if (!samples.empty()) sent_turn_ = samples.back().turn;
    constexpr int most_failures = 5;
    failures_ = samples.empty() ? failures_ + (whole ? 0 : 1) : 0;
    if (failures_ == most_failures) throw Error("This GPU delivers no complete samples.");
    to_rates(samples);
    clients_.send(samples);
    pace_.see(samples);
    return whole;
  }

  /// The samples themselves leave the GPU through PCIe. That is about the least that one ever
  /// shows.
  void to_rates(std::vector<CounterSample>& samples) {
    constexpr std::size_t enough = 50;
    if (samples.size() >= enough) {
      float bytes = 0;
      for (const CounterSample& sample : std::span(samples).last(enough))
        bytes += sample.values[Signal::pcie_write];
      own_bytes_ = std::fmin(own_bytes_, bytes / enough);
    }
    for (CounterSample& sample : samples) {
      sample.values[Signal::pcie_write] = std::fdim(sample.values[Signal::pcie_write], own_bytes_);
      for (float& bytes :
           std::span(sample.values).subspan(static_cast<std::size_t>(Signal::dram_read))) {
        bytes /= static_cast<float>(sample.duration_ns());
      }
    }
  }

  Clients& clients_;
  Device device_;
  std::string lock_file_;
  cupti::Chip chip_;
  cupti::Schedule schedule_;
  BySignal<std::string> names_;
  SampleHeader header_;
  Pace pace_{now_ns()};
  std::uint32_t turn_ = 0, sent_turn_ = 0;
  bool has_begun_ = false, is_new_ = false, has_just_started_ = false, has_lost_ = false;
  int failures_ = 0;  ///< In a row, with no sample between them.
  float own_bytes_ = 20e3;
};

}  // namespace
}  // namespace kanalyze::run

int main(int argc, char** argv) {
  using namespace kanalyze;
  if (argc != 2) return exit_status::bad_input;
  // mpirun waits for every pipe that it gave to the launcher.
  for (int inherited = STDERR_FILENO + 1; inherited < 1024; ++inherited) close(inherited);
  setenv("CUDA_VISIBLE_DEVICES", argv[1], 1);
  unsetenv("CUDA_INJECTION64_PATH");
  run::Clients clients((Descriptor(STDIN_FILENO)));
  try {
    clients.serve(0);
    const std::vector<Device> gpus = run::visible_gpus();
    const auto gpu = std::ranges::find(gpus, argv[1], &Device::uuid);
    if (gpu == gpus.end()) throw Error("The sampler does not see this GPU.");
    cupti::require_cupti_for_counters();
    if (!cupti::cupti_has("cuptiPmSamplingEnable")) {
      throw Error("This CUPTI cannot sample. " + cupti::how_to_get_cupti(cupti::driver_release()));
    }
    cupti::use_monotonic_clock();
    run::Sampler(clients, *gpu).run();
    return exit_status::ok;
  } catch (const std::exception& error) {
    clients.fail(error.what());
    return exit_status::not_measured;
  }
}
