#pragma once

#include <atomic>
#include <set>

#include "inject/probes/counters/program/captures.hpp"
#include "inject/probes/counters/program/graphs.hpp"
#include "inject/probes/counters/program/timing_events.hpp"
#include "replay/recent_launches.hpp"

namespace kanalyze::inject {

/// All that is known of the profiled program's CUDA state.
struct ProgramState {
  ProgramState(const Plan& plan, Selector::Environment environment)
      : selector(plan, std::move(environment)),
        modules(plan.options.source ? plan.capture_directory : "") {}

  Selector selector;
  device::Modules modules;
  Allocations allocations;
  Kernels kernels{selector, modules, allocations};
  Partitions partitions;
  Graphs graphs{kernels, partitions};
  TimingEvents timing;
  replay::RecentLaunches recent;

  Captures captures;
  std::set<CUcontext> contexts;  ///< Those that have been given work.
  std::set<std::pair<CUcontext, CUsurfObject>> surfaces;
  bool unknown_memory = false;  ///< A call that we do not know has allocated some.
  bool has_run_collective = false;
  /// An MPI library has prepared a whole context for access by a network card.
  bool network_access = false;
  std::set<CUcontext> device_heaps;  ///< Contexts on which a kernel has called malloc.
  /// Calls that other threads have begun and that a snapshot has to wait for.
  std::atomic<int> calls_in_flight = 0;
  /// How often measuring has held up the GPU, and whether a timed interval included such a time.
  std::size_t interruptions = 0;
  bool timing_disturbed = false;
};

}  // namespace kanalyze::inject
