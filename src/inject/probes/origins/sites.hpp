// Where the program is at each of its CUDA calls.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "inject/output.hpp"
#include "inject/probes/origins/autograd.hpp"
#include "inject/probes/origins/native_stacks.hpp"
#include "inject/probes/origins/python_stacks.hpp"
#include "inject/probes/origins/scopes.hpp"

namespace kanalyze::inject {

/// Safe to use from any thread. The program's threads only fill tables in memory; those that write
/// records with sites in them write the tables first.
class Sites {
 public:
  Sites(const Plan& plan, Output& output);

  void start();
  /// The site of the call that this thread begins. `base` is in the frame of a running function.
  Entry enter(const void* base, std::uint32_t correlation);
  void set_profiling(bool on);
  void set_capturing(bool on);
  /// Takes the time in which kanalyze holds the program out of the region.
  void set_paused(bool on);
  /// Whether a call from this thread would be in the region that the user chose.
  bool is_inside();

  /// Graph nodes go by CUPTI's number for them.
  void node_created(std::uint64_t node, Entry site);
  void node_cloned(std::uint64_t node, std::uint64_t original);
  void node_destroyed(std::uint64_t node);
  /// Zero when its creation was not seen.
  Entry of_node(std::uint64_t node);

  /// Gives each event its site. `nodes` has the graph node of each, or zero.
  void annotate(std::span<activity::Event> events, std::span<const std::uint64_t> nodes);
  /// The site of a launch for the journal: that of its call, or of its graph's node if it has one.
  Entry of_launch(std::uint32_t correlation, Entry captured);
  Scope scope_of(Entry site);
  void write();
  /// Whether its lock stays taken, as when a signal handler has interrupted this thread in here.
  bool is_stuck();

 private:
  /// A journal::Site, with what is needed to derive others from it.
  struct Key {
    Entry native_stack = 0, python_stack = 0, scope = 0, before_node = 0, after_node = 0;
    bool profiling = true;
    const char* node_type = nullptr;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };
  struct Call {
    std::uint32_t correlation;
    Entry site;
  };

  Entry native_stack(const void* base, std::unique_lock<std::mutex>& lock);
  void find_runtimes(const UnwoundStack& stack);
  void look_for_python();
  Entry open_scope();
  Entry number(Key key);
  [[nodiscard]] Entry of_call(std::uint32_t correlation) const;
  Entry in_graph(Entry launch, Entry captured);
  void mark_region(std::int64_t time_ns);

  const Plan& plan_;
  Output& output_;
  RangeFilter filter_;
  std::atomic<const Python*> python_ = nullptr;
  std::atomic<const Torch*> torch_ = nullptr;
  std::atomic<bool> python_refused_ = false, paused_ = false, profiling_;
  std::atomic<std::uint64_t> capture_began_ = 0;  ///< The last NVTX range that was opened before.

  std::mutex writing_, mutex_;
  journal::OriginTables unwritten_;
  NativeStacks native_stacks_{unwritten_};
  PythonStacks python_stacks_{unwritten_};
  Scopes scopes_{unwritten_};
  Numbering<std::string> node_types_{unwritten_.node_types};
  Autograd autograd_;
  std::unordered_map<Key, Entry, Hash> entries_;
  std::vector<Key> keys_;
  std::deque<Call> calls_;  ///< The latest, by correlation.
  std::unordered_map<std::uint64_t, Entry> nodes_;
  std::deque<std::uint64_t> destroyed_nodes_;
  std::map<std::pair<Entry, Entry>, Entry> joined_scopes_;
  std::optional<bool> in_region_;
};

}  // namespace kanalyze::inject
