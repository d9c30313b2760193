#include "inject/probes/counters/program/graphs.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "cupti/api.hpp"
#include "device/operations.hpp"
#include "inject/probes/origins/graph_nodes.hpp"

namespace kanalyze::inject {
namespace {

/// The nodes in an order that respects the edges, and otherwise the order of their creation.
std::vector<CUgraphNode> sorted_nodes(CUgraph graph) {
  std::size_t count = 0;
  CU_CALL(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) CU_CALL(cuGraphGetNodes, graph, nodes.data(), &count);
  CU_CALL(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) CU_CALL(cuGraphGetEdges_v2, graph, from.data(), to.data(), kinds.data(), &count);

  std::map<CUgraphNode, std::size_t> index;
  for (std::size_t i = 0; i < nodes.size(); ++i) index[nodes[i]] = i;
  std::vector<std::size_t> waiting_for(nodes.size());
  std::vector<std::vector<std::size_t>> followers(nodes.size());
  for (std::size_t edge = 0; edge < count; ++edge) {
    ++waiting_for[index.at(to[edge])];
    followers[index.at(from[edge])].push_back(index.at(to[edge]));
  }
  std::set<std::size_t> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (waiting_for[i] == 0) ready.insert(i);
  }
  std::vector<CUgraphNode> sorted;
  while (!ready.empty()) {
    const std::size_t i = ready.extract(ready.begin()).value();
    sorted.push_back(nodes[i]);
    for (const std::size_t follower : followers[i]) {
      if (--waiting_for[follower] == 0) ready.insert(follower);
    }
  }
  return sorted;
}

/// The attributes of a kernel node that change how the kernel runs.
std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  const auto read = [&](CUlaunchAttributeID id, auto is_set) {
    CUlaunchAttribute attribute{.id = id};
    if (CU_TRY(cuGraphKernelNodeGetAttribute, node, id, &attribute.value) == CUDA_SUCCESS &&
        is_set(attribute.value)) {
      attributes.push_back(attribute);
    }
  };
  read(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [](const auto& value) { return value.cooperative != 0; });
  read(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
       [](const auto& value) { return value.clusterDim.x != 0; });
  read(CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, [](const auto& value) {
    return value.clusterSchedulingPolicyPreference != CU_CLUSTER_SCHEDULING_POLICY_DEFAULT;
  });
  read(device::launch_preferred_cluster, [](const auto& value) { return value.clusterDim.x != 0; });
  read(device::launch_carve_out, [](const auto& value) { return value.cooperative > 0; });
  read(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
       [](const auto& value) { return value.accessPolicyWindow.num_bytes != 0; });
  return attributes;
}

bool is_device_updatable(CUgraphNode node) {
  CUlaunchAttributeValue value{};
  return CU_TRY(cuGraphKernelNodeGetAttribute, node,
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value) == CUDA_SUCCESS &&
         value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

template <class Params>
replay::Fill to_fill(const Params& params) {
  return {params.dst, params.width, params.value, params.elementSize, params.height, params.pitch};
}

}  // namespace

std::vector<Graphs::Node> Graphs::read_graph(CUgraph graph, CUcontext context) {
  std::vector<Node> nodes;
  for (CUgraphNode handle : sorted_nodes(graph)) {
    Node& node = nodes.emplace_back(Node{handle, node_number(handle)});
    try {
      read_node(graph, node, context);
    } catch (const cupti::ApiError& error) {
      node.obstacle = std::string("a node that cannot be read (") + error.what() + ")";
      node.hides_kernels = true;
    }
  }
  return nodes;
}

void Graphs::read_node(CUgraph graph, Node& node, CUcontext context) {
  CUgraphNodeType type{};
  CU_CALL(cuGraphNodeGetType, node.handle, &type);
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_KERNEL_NODE_PARAMS params{};
    CU_CALL(cuGraphKernelNodeGetParams, node.handle, &params);
    if (params.ctx != nullptr && partitions_.owner(params.ctx) != context) {
      node.obstacle = "kernels of another context";
      node.hides_kernels = true;
      return;
    }
    auto attributes = attributes_of(node.handle);
    read_kernel(node, params, attributes, context);
    if (is_device_updatable(node.handle)) node.obstacle = "a node that kernels can update";
  } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
    CUDA_MEMCPY3D params{};
    CU_CALL(cuGraphMemcpyNodeGetParams, node.handle, &params);
    read_copy(node, params);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    CUDA_MEMSET_NODE_PARAMS params{};
    CU_CALL(cuGraphMemsetNodeGetParams, node.handle, &params);
    node.operation = to_fill(params);
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    CU_CALL(cuGraphChildGraphNodeGetGraph, node.handle, &child);
    node.children = read_graph(child, context);
  } else if (type == CU_GRAPH_NODE_TYPE_HOST) {
    node.host_work = true;
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
    CUDA_MEM_ALLOC_NODE_PARAMS params{};
    CU_CALL(cuGraphMemAllocNodeGetParams, node.handle, &params);
    const CUmemLocation place = params.poolProps.location;
    node.allocates = {{params.dptr, params.bytesize},
                      place.type == CU_MEM_LOCATION_TYPE_DEVICE ? place.id : -1};
    node.obstacle = "nodes that allocate or free memory";
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    CUdeviceptr address = 0;
    CU_CALL(cuGraphMemFreeNodeGetParams, node.handle, &address);
    node.frees = address;
    node.obstacle = "nodes that allocate or free memory";
  } else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    read_conditional(graph, node, context);
  } else if (type != CU_GRAPH_NODE_TYPE_EMPTY && type != CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
             type != CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    node.obstacle = "a node that waits for or signals something outside it";
  }
}

/// Its kernels are read only to be listed: how often they run is known to the GPU alone.
void Graphs::read_conditional(CUgraph graph, Node& node, CUcontext context) {
  node.obstacle = "a conditional node";
  const auto bodies = bodies_.find({graph, node.handle});
  node.hides_kernels = bodies == bodies_.end();
  if (node.hides_kernels) return;
  for (CUgraph body : bodies->second) {
    std::ranges::move(read_graph(body, context), std::back_inserter(node.children));
  }
}

void Graphs::read_kernel(Node& node, const CUDA_KERNEL_NODE_PARAMS& params,
                         std::span<CUlaunchAttribute> attributes, CUcontext context) {
  node.operation.reset();
  const device::LaunchCall call{
      .function = params.func != nullptr ? params.func : reinterpret_cast<CUfunction>(params.kern),
      .config = {params.gridDimX, params.gridDimY, params.gridDimZ, params.blockDimX,
                 params.blockDimY, params.blockDimZ, params.sharedMemBytes, nullptr,
                 attributes.data(), static_cast<unsigned>(attributes.size())},
      .parameters = params.kernelParams,
      .extra = params.extra,
      .partition = partitions_.of(params.ctx)};
  if (const auto& kernel = kernels_.find(context, call.function)) {
    node.operation = device::to_launch(call, kernel);
  } else {
    node.obstacle = "a kernel that the driver does not describe";
    node.hides_kernels = true;
  }
}

void Graphs::read_copy(Node& node, const CUDA_MEMCPY3D& params) {
  const auto copy = device::to_copy(params);
  node.operation = copy;
  if (!copy) node.obstacle = "a copy to or from a CUDA array";
  node.host_work = copy && pointer_facts(copy->to.address).memory_type != CU_MEMORYTYPE_DEVICE;
}

void Graphs::node_added(CUgraph graph, CUgraphNode node, const CUgraphNodeParams& params) {
  if (params.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
  const std::span bodies(params.conditional.phGraph_out, params.conditional.size);
  bodies_[{graph, node}].assign(bodies.begin(), bodies.end());
}

void Graphs::instantiated(CUgraphExec exec, CUgraph graph, CUcontext context) {
  execs_.erase(exec);
  Exec& known = execs_[exec] = {context, read_graph(graph, context)};
  note_memory(known.nodes, known.memory);
}

void Graphs::note_memory(const std::vector<Node>& nodes, GraphMemory& memory) {
  for (const Node& node : nodes) {
    if (node.allocates) memory.kept.push_back(*node.allocates);
    if (node.frees) {
      memory.freed.push_back(*node.frees);
      std::erase_if(memory.kept, [&](const auto& kept) { return kept.span.address == node.frees; });
    }
    note_memory(node.children, memory);
  }
}

const GraphMemory& Graphs::memory(CUgraphExec exec) const {
  static const GraphMemory& none = *new GraphMemory;  // Graphs are launched in exit handlers too.
  const auto known = execs_.find(exec);
  return known != execs_.end() ? known->second.memory : none;
}

void Graphs::keep_identity(const std::vector<Node>& old_nodes, std::vector<Node>& nodes) {
  // Later calls still name nodes by the graph that was instantiated. An update needs the same
  // topology, built in the same order, so nodes pair up by position.
  for (std::size_t i = 0; i < std::min(old_nodes.size(), nodes.size()); ++i) {
    nodes[i].handle = old_nodes[i].handle;
    nodes[i].enabled = old_nodes[i].enabled;
    keep_identity(old_nodes[i].children, nodes[i].children);
  }
}

void Graphs::updated(CUgraphExec exec, CUgraph graph) {
  Exec& known = execs_[exec];
  known.spoilt = true;
  auto nodes = read_graph(graph, known.context);
  keep_identity(known.nodes, nodes);
  known = {known.context, std::move(nodes)};
  note_memory(known.nodes, known.memory);
}

Graphs::Node* Graphs::find(std::vector<Node>& nodes, CUgraphNode handle) {
  for (Node& node : nodes) {
    if (node.handle == handle) return &node;
    if (Node* child = find(node.children, handle)) return child;
  }
  return nullptr;
}

template <class Change>
void Graphs::change(CUgraphExec exec, CUgraphNode handle, Change apply) {
  Exec& known = execs_[exec];
  const bool was_spoilt = std::exchange(known.spoilt, true);
  if (Node* node = find(known.nodes, handle)) {
    apply(*node, known.context);
    known.spoilt = was_spoilt;
  }
}

void Graphs::set(CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& params) {
  change(exec, node, [&](Node& known, CUcontext context) {
    const auto* old_launch =
        known.operation ? std::get_if<replay::KernelLaunch>(&*known.operation) : nullptr;
    if (old_launch == nullptr) return;  // It stays an obstacle.
    auto attributes = device::launch_attributes(*old_launch);
    void* partition = old_launch->partition;  // A node cannot move to another context.
    read_kernel(known, params, attributes, context);
    if (known.operation) std::get<replay::KernelLaunch>(*known.operation).partition = partition;
  });
}

void Graphs::set(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D& params) {
  change(exec, node, [&](Node& known, CUcontext) { read_copy(known, params); });
}

void Graphs::set(CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS& params) {
  change(exec, node, [&](Node& known, CUcontext) { known.operation = to_fill(params); });
}

void Graphs::set(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  change(exec, node, [&](Node& known, CUcontext context) {
    auto children = read_graph(child, context);
    keep_identity(known.children, children);
    known.children = std::move(children);
  });
}

void Graphs::set(CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams& params) {
  if (params.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    const auto& k = params.kernel;
    set(exec, node,
        CUDA_KERNEL_NODE_PARAMS{k.func, k.gridDimX, k.gridDimY, k.gridDimZ, k.blockDimX,
                                k.blockDimY, k.blockDimZ, k.sharedMemBytes, k.kernelParams, k.extra,
                                k.kern, k.ctx});
  } else if (params.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    set(exec, node, params.memcpy.copyParams);
  } else if (params.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    change(exec, node, [&](Node& known, CUcontext) { known.operation = to_fill(params.memset); });
  } else if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    set(exec, node, params.graph.graph);
  }
}

void Graphs::enable(CUgraphExec exec, CUgraphNode node, bool enabled) {
  change(exec, node, [&](Node& known, CUcontext) { known.enabled = enabled; });
}

void Graphs::spoil(CUgraphExec exec) { execs_[exec].spoilt = true; }

void Graphs::flatten(const std::vector<Node>& nodes, GraphSteps& result) {
  for (const Node& node : nodes) {
    if (!node.enabled) continue;
    if (node.obstacle) result.obstacle = node.obstacle;
    if (node.operation) {
      result.submission.steps.push_back({*node.operation, {}, result.submission.host_work});
      result.nodes.push_back(node.number);
    }
    if (node.host_work && !node.operation)
      result.submission.before_host_node = result.submission.steps.size();
    result.hides_kernels |= node.hides_kernels;
    result.submission.host_work |= node.host_work;
    flatten(node.children, result);
  }
}

void Graphs::for_each_kernel(CUgraphExec exec,
                             const std::function<void(const KernelInfo&)>& visit) const {
  const auto walk = [&](const auto& again, const std::vector<Node>& nodes) -> void {
    for (const Node& node : nodes) {
      if (!node.enabled) continue;
      const auto* launch =
          node.operation ? std::get_if<replay::KernelLaunch>(&*node.operation) : nullptr;
      if (launch != nullptr) visit(info_of(*launch));
      again(again, node.children);
    }
  };
  if (const auto known = execs_.find(exec); known != execs_.end()) walk(walk, known->second.nodes);
}

GraphSteps Graphs::steps(CUgraphExec exec, CUcontext context) const {
  GraphSteps result{.submission = {.graph = true}};
  const auto known = execs_.find(exec);
  if (known != execs_.end()) flatten(known->second.nodes, result);
  if (known == execs_.end() || known->second.spoilt) {
    result.obstacle = "changes that could not be followed";
    result.hides_kernels = true;
  } else if (known->second.context != context) {
    result.obstacle = "kernels of another context";
  }
  return result;
}

}  // namespace kanalyze::inject
