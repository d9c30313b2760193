#pragma once

#include <cuda.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "inject/probes/counters/program/kernels.hpp"
#include "inject/probes/counters/program/partitions.hpp"

namespace kanalyze::inject {

/// A launch of a graph, as plain steps in an order that respects its edges.
struct GraphSteps {
  replay::Submission submission;
  std::vector<std::uint64_t> nodes;     ///< CUPTI's number for the node of each step.
  std::optional<std::string> obstacle;  ///< Why it cannot be replayed.
  bool hides_kernels = false;           ///< It may have kernels that are not among the steps.
};

/// What a launch of a graph does to the program's allocations.
struct GraphMemory {
  struct Allocation {
    replay::Span span;
    int device = 0;
  };
  std::vector<Allocation> kept;  ///< Allocated and not freed again.
  std::vector<replay::Address> freed;
};

/// The driver cannot be asked what an executable graph holds, so this mirrors each one through
/// its instantiation and updates.
class Graphs {
 public:
  Graphs(Kernels& kernels, const Partitions& partitions)
      : kernels_(kernels), partitions_(partitions) {}

  /// The driver gives out the bodies of a conditional node only when that is added.
  void node_added(CUgraph graph, CUgraphNode node, const CUgraphNodeParams& params);
  void instantiated(CUgraphExec exec, CUgraph graph, CUcontext context);
  void updated(CUgraphExec exec, CUgraph graph);
  void destroyed(CUgraphExec exec) { execs_.erase(exec); }

  void set(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& params);
  void set(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D& params);
  void set(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS& params);
  void set(CUgraphExec exec, CUgraphNode node, CUgraph child);
  void set(CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams& params);
  void enable(CUgraphExec exec, CUgraphNode node, bool enabled);
  /// For a change that cannot be mirrored.
  void spoil(CUgraphExec exec);

  [[nodiscard]] GraphSteps steps(CUgraphExec exec, CUcontext context) const;
  void for_each_kernel(CUgraphExec exec, const std::function<void(const KernelInfo&)>& visit) const;
  const GraphMemory& memory(CUgraphExec exec) const;

 private:
  struct Node {
    CUgraphNode handle = nullptr;
    std::uint64_t number = 0;
    bool enabled = true;
    bool host_work = false;
    bool hides_kernels = false;
    std::optional<replay::Operation> operation;
    std::optional<std::string> obstacle;
    std::vector<Node> children;
    std::optional<GraphMemory::Allocation> allocates;
    std::optional<replay::Address> frees;
  };
  struct Exec {
    CUcontext context = nullptr;
    std::vector<Node> nodes;
    GraphMemory memory;
    bool spoilt = false;
  };

  std::vector<Node> read_graph(CUgraph graph, CUcontext context);
  void read_node(CUgraph graph, Node& node, CUcontext context);
  void read_conditional(CUgraph graph, Node& node, CUcontext context);
  void read_kernel(Node& node, const CUDA_KERNEL_NODE_PARAMS& params,
                   std::span<CUlaunchAttribute> attributes, CUcontext context);
  static void read_copy(Node& node, const CUDA_MEMCPY3D& params);
  static void keep_identity(const std::vector<Node>& old_nodes, std::vector<Node>& nodes);
  static Node* find(std::vector<Node>& nodes, CUgraphNode handle);
  static void flatten(const std::vector<Node>& nodes, GraphSteps& result);
  static void note_memory(const std::vector<Node>& nodes, GraphMemory& memory);
  template <class Change>
  void change(CUgraphExec exec, CUgraphNode handle, Change apply);

  Kernels& kernels_;
  const Partitions& partitions_;
  std::map<CUgraphExec, Exec> execs_;
  std::map<std::pair<CUgraph, CUgraphNode>, std::vector<CUgraph>> bodies_;
};

}  // namespace kanalyze::inject
