#include "run/sampling/watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "analysis/sampled/whole_gpu.hpp"
#include "base/clock.hpp"
#include "base/rank.hpp"
#include "base/units.hpp"
#include "base/version.hpp"
#include "kanalyze/error.hpp"
#include "launch/messages.hpp"
#include "run/assemble.hpp"
#include "run/sampling/link.hpp"

namespace kanalyze::run {
namespace {

using namespace std::chrono_literals;
using analysis::WholeGpu;

struct Watched {
  int device;
  SamplerLink link;
  SampleHeader header;
  std::optional<WholeGpu> whole, recent;

  std::optional<Answer> receive(std::chrono::milliseconds patience, std::int64_t start_ns) {
    return link.receive(patience, [&](std::span<const CounterSample> samples) {
      for (const CounterSample& sample : samples) {
        if (!whole->admit(sample) || sample.start_ns < start_ns) continue;
        whole->add(sample);
        recent->add(sample);
      }
    });
  }

  [[nodiscard]] GpuSampling figures(const WholeGpu& of, std::int64_t duration_ns) const {
    GpuSampling gpu = of.result();
    gpu.device = device;
    gpu.duration_ns = static_cast<double>(duration_ns);
    return gpu;
  }
};

std::vector<Device> chosen_gpus(const std::vector<int>& ordinals) {
  std::vector<Device> gpus = visible_gpus();
  if (gpus.empty())
    throw Error("there is no GPU to watch. Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
                exit_status::not_measured);
  for (const int ordinal : ordinals) {
    if (ordinal < std::ssize(gpus)) continue;
    throw Error(fmt::format("--device {} does not exist. CUDA sees {}, numbered from 0.", ordinal,
                            counted(std::ssize(gpus), "GPU")));
  }
  std::erase_if(gpus, [&](const Device& gpu) {
    return !ordinals.empty() && std::ranges::count(ordinals, gpu.ordinal) == 0;
  });
  return gpus;
}

/// Calls `work` for each GPU. One that fails is reported, and watched no longer.
template <class Work>
void for_each_gpu(std::list<Watched>& gpus, std::list<Watched>& failed, Report& report,
                  const Work& work) {
  for (auto next = gpus.begin(); next != gpus.end();) {
    const auto gpu = next++;
    try {
      work(*gpu);
    } catch (const Error& error) {
      add_warning(report, {Code("no_samples"),
                           fmt::format("GPU {} cannot be sampled. {}",
                                       report.devices[gpu->device].ordinal, error.what())});
      failed.splice(failed.end(), gpus, gpu);
    }
  }
}

}  // namespace

Report watch_gpus(const WatchJob& job, launch::Signals& signals, const WatchViewer& show) {
  Report report{.tool = {.version = std::string(version())},
                .host = host_name(),
                .devices = chosen_gpus(job.devices)};
  report.options.devices = job.devices;
  std::list<Watched> gpus, failed;
  for (int index = 0; const Device& device : report.devices)
    gpus.push_back({index++, {device, Request::coarse}});
  for_each_gpu(gpus, failed, report, [](Watched& gpu) { gpu.header = gpu.link.await_start(); });
  if (gpus.empty()) throw Error(report.warnings.front().message, exit_status::not_measured);
  for (const Warning& warning : report.warnings) launch::say(warning.message);

  const std::int64_t start_ns = now_ns();
  const auto elapsed_s = [&] { return 1e-9 * static_cast<double>(now_ns() - start_ns); };
  for (Watched& gpu : gpus) gpu.recent = gpu.whole.emplace(gpu.header, start_ns);
  const auto show_recent = [&] {
    std::vector<GpuSampling> recent;
    for (Watched& gpu : gpus) {
      recent.push_back(gpu.figures(*gpu.recent, 0));
      gpu.recent.emplace(gpu.header, start_ns);
    }
    return show(report.devices, recent, elapsed_s());
  };
  for (double due_s = job.interval_s; !gpus.empty() && !signals.wait(10ms);) {
    for_each_gpu(gpus, failed, report, [&](Watched& gpu) {
      while (gpu.receive(0ms, start_ns)) {
      }
    });
    const double now_s = elapsed_s();
    if (now_s >= due_s) {
      due_s = std::max(due_s + job.interval_s, now_s + job.interval_s / 2);
      if (!show_recent()) break;
    }
    if (job.duration_s && now_s >= *job.duration_s) break;
  }
  for (const Watched& gpu : gpus) gpu.link.ask(Request::flush);
  for_each_gpu(gpus, failed, report, [&](Watched& gpu) {
    while (gpu.receive(2s, start_ns) == Answer::samples) {
    }
  });
  gpus.splice(gpus.end(), failed);
  for (const Watched& gpu : gpus) {
    if (!gpu.whole) continue;
    report.sampling.push_back(gpu.figures(*gpu.whole, now_ns() - start_ns));
    const int ordinal = report.devices[gpu.device].ordinal;
    if (const auto loss = analysis::loss_warning(report.sampling.back(), ordinal))
      add_warning(report, *loss);
  }
  return report;
}

}  // namespace kanalyze::run
