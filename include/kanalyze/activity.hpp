// What a survey records of a run: the input of its summary and of its timeline.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/device.hpp"
#include "kanalyze/origin.hpp"

namespace kanalyze::activity {

enum class Kind : std::uint8_t {
  kernel,
  copy,     ///< Memsets too. `amount` is in bytes.
  call,     ///< Of a function of the CUDA runtime or driver.
  loading,  ///< The driver loads or compiles code, usually inside a call.
  memory,   ///< Device memory in use changes by `amount` bytes.
  context,  ///< One is created.
  dropped,  ///< `amount` records were lost.
  finish,   ///< The process has handed over all its records.
  order,    ///< A call makes a stream or the host wait, or marks a place to wait for.
};

enum class Direction : std::uint8_t {
  host_to_device,
  device_to_host,
  device_to_device,
  peer_to_peer,
  host_to_host,
  memset,
};
inline constexpr std::array direction_names = {"host_to_device",   "device_to_host",
                                               "device_to_device", "peer_to_peer",
                                               "host_to_host",     "memset"};

/// Stored as it is in memory, since a run has millions. Times are of CLOCK_MONOTONIC.
struct Event {
  Kind kind = Kind::kernel;
  Direction direction = Direction::host_to_device;
  bool pageable = false;
  std::uint8_t device = 0;        ///< CUDA's ordinal in that process.
  std::uint32_t name = 0;         ///< Index into the process's `kernels` or `functions`.
  std::uint32_t lane = 0;         ///< The stream, the host thread, or the context of memory.
  std::uint32_t correlation = 0;  ///< The same for a call and the work that it starts.
  std::int64_t start_ns = 0, end_ns = 0;
  std::int64_t amount = 0;
  /// Indices into the process's `shapes` and `origins`, counted from 1. Zero is unknown.
  std::uint32_t shape = 0, origin = 0;

  [[nodiscard]] bool on_gpu() const { return kind == Kind::kernel || kind == Kind::copy; }
  [[nodiscard]] bool has_device() const {
    return on_gpu() || kind == Kind::memory || kind == Kind::context;
  }
};

/// How a kernel was launched. Stored as it is in memory.
struct Shape {
  std::array<std::int32_t, 3> grid{}, block{};
  std::int32_t shared_bytes = 0, registers_per_thread = 0;
  auto operator<=>(const Shape&) const = default;
};

struct Process {
  std::int64_t pid = 0;
  std::optional<int> rank, world_size;
  std::vector<std::string> kernels;  ///< Mangled.
  std::vector<std::string> functions;
  std::map<int, int> devices;  ///< From CUDA's ordinal to the index into the run's devices.
  bool finished = false;       ///< Otherwise its last records were lost.
  std::vector<Shape> shapes;
  std::vector<Origin> origins;
};

struct Run {
  using Visitor = std::function<void(std::size_t process, const Event&)>;

  std::int64_t start_ns = 0, end_ns = 0;
  std::vector<Device> devices;
  std::vector<Process> processes;
  /// Visits the events of all processes by start time, an enclosing one before those inside it.
  std::function<void(const Visitor&)> for_each_event;
  /// The starts and ends of the region that the user chose, in order. Empty for the whole run.
  std::vector<std::array<std::int64_t, 2>> region;
  /// The last stretch of each part of the region that the host left before its GPU work was done.
  std::vector<std::array<std::int64_t, 2>> drains;
};

}  // namespace kanalyze::activity
