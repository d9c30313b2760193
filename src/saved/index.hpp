// What a saved launch holds. docs/rerun.md describes the file around it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kanalyze/device.hpp"
#include "replay/gpu.hpp"

namespace kanalyze::saved {

/// Raise it only for a change that an earlier release would misread, and keep reading all earlier
/// ones. New fields need no new version.
inline constexpr std::uint32_t format_version = 1;

/// Memory is stored, restored and compared in pieces of this size.
inline constexpr std::size_t chunk_bytes = std::size_t{2} << 20U;

/// One zstd frame, with its checksum.
struct Frame {
  std::uint64_t offset = 0, stored_bytes = 0, bytes = 0;
  KANALYZE_FIELDS(offset, stored_bytes, bytes)
};

struct Chunk {
  /// By `fingerprint` in device/memory_kernels.cu, which is thereby part of the format.
  replay::Fingerprint before = replay::zeros, after = replay::zeros;
  std::optional<Frame> data;    ///< Absent for zeros.
  std::optional<Frame> result;  ///< Absent for zeros, and where the launch changed nothing.
  KANALYZE_FIELDS(before, after, data, result)

  [[nodiscard]] bool changed() const { return before != after; }
  [[nodiscard]] const std::optional<Frame>& expected() const { return changed() ? result : data; }
};

struct Allocation {
  std::uint64_t address = 0, bytes = 0;
  std::string kind = "device";          ///< Or "pinned", "managed" or "shared".
  std::optional<std::string> variable;  ///< Its symbol, if it is a variable of the kernel's module.
  std::vector<Chunk> chunks;
  KANALYZE_FIELDS(address, bytes, kind, variable, chunks)
};

struct Parameter {
  std::uint64_t offset = 0, bytes = 0;
  KANALYZE_FIELDS(offset, bytes)
};

struct Index {
  std::string tool_version;
  Device device;
  std::string mangled;
  Dim3 grid{}, block{};
  std::optional<Dim3> cluster;
  std::int64_t dynamic_shared_bytes = 0, static_shared_bytes = 0, registers_per_thread = 0;
  std::int64_t local_bytes_per_thread = 0, stack_bytes = 0;
  bool cooperative = false, confined = false;  ///< The second: to the SMs of a green context.
  std::vector<Parameter> parameters;
  bool packed = false;  ///< The program passed its arguments as one buffer.
  /// The driver's CUfunction_attribute numbers, each followed by its value.
  std::vector<std::array<int, 2>> settings;
  Frame arguments, attributes;  ///< The second holds the driver's CUlaunchAttribute structs.
  Frame cubin;                  ///< What ran.
  std::optional<Frame> source;  ///< The fatbin or PTX that it came from.
  std::vector<Allocation> allocations;  ///< In order of address.
  KANALYZE_FIELDS(tool_version, device, mangled, grid, block, cluster, dynamic_shared_bytes,
                  static_shared_bytes, registers_per_thread, local_bytes_per_thread, stack_bytes,
                  cooperative, confined, parameters, packed, settings, arguments, attributes, cubin,
                  source, allocations)

  [[nodiscard]] std::uint64_t memory_bytes() const;
  /// Whether the launch changed any memory.
  [[nodiscard]] bool has_results() const;
};

/// A chunk with its place.
struct Piece {
  replay::Span span;
  std::size_t allocation = 0;
  const Chunk* chunk = nullptr;
};

/// `span`, cut into chunks.
std::vector<replay::Span> chunks_of(replay::Span span);
std::vector<Piece> pieces_of(const Index& index);

}  // namespace kanalyze::saved
