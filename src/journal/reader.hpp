// Reads journals: what each process has recorded, put together from its blocks.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "journal/format.hpp"
#include "journal/origin_tables.hpp"

namespace kanalyze::journal {

struct SelectedLaunch {
  Selected selected;
  /// Empty while the launch is in flight, and for good when it was lost.
  std::variant<std::monostate, Measured, Skipped, PassStored> result;

  template <class Result>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Result>(result);
  }
};

/// Where a block of events lies, and the time that it spans.
struct EventBlock {
  std::uint64_t offset = 0;
  std::size_t count = 0;
  std::int64_t start_ns = 0, end_ns = 0;
};

struct ProcessJournal {
  Process header;
  std::map<int, Gpu> gpus;                          ///< By ordinal.
  std::map<std::int64_t, Kernel> kernels;           ///< By key.
  std::map<std::int64_t, SelectedLaunch> launches;  ///< By sequence.
  std::vector<Notice> notices;
  std::optional<Failure> failure;
  std::optional<Stop> stop;
  std::int64_t finished_launches = 0;  ///< Those that have a result.

  /// A run has millions of events, so they stay in the file.
  std::vector<EventBlock> events;
  std::vector<std::string> traced_kernels, traced_functions;
  std::vector<activity::Shape> traced_shapes;
  std::set<int> traced_gpus;
  std::optional<EventBlock> end;
  OriginTables origins;
  std::int64_t questions = 0;

  std::filesystem::path path;
  std::uint64_t bytes_read = sizeof(FileHeader);
  bool cut_short = false;  ///< The file lacks bytes that the process meant to write.
  bool shrank = false;     ///< It has lost bytes that were read, so growing again cannot mend it.
  std::int64_t damaged_blocks = 0;

  [[nodiscard]] bool reached_limit() const { return stop && stop->code == "limit_reached"; }
  [[nodiscard]] bool stopped_by_fault() const { return stop && !reached_limit(); }

  /// Takes in a block whose body lies at `offset`. One that cannot be used is counted as damaged.
  void add(Block type, std::string_view body, std::uint64_t offset = 0);
  /// The mangled name for a key that a record of this process holds.
  [[nodiscard]] const std::string& mangled(std::int64_t key) const {
    return kernels.at(key).mangled;
  }
};

/// The processes of one run of the program, in the order they started.
using Journals = std::vector<ProcessJournal>;

/// Reads the journals in a folder, also while their processes append to them.
class Reader {
 public:
  explicit Reader(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// Takes in the blocks that became whole since the last call, and says whether there were any.
  bool poll();
  /// What has been read so far, in no particular order.
  [[nodiscard]] const Journals& journals() const { return journals_; }
  Journals finish() &&;

 private:
  std::filesystem::path directory_;
  std::set<std::filesystem::path> known_;
  Journals journals_;
};

/// The traced events, from the first to the last. They are read from the files as they are visited.
/// Their `origin` is still a site of the journal, and the processes have no origins.
activity::Run trace_of(const Journals& journals);

/// The index of `device`, which is added if new. Processes number GPUs differently, so the UUID
/// decides.
int add_device(std::vector<Device>& devices, const Device& device);

}  // namespace kanalyze::journal
