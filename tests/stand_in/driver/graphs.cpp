// The driver's calls for graphs. They come from capturing one stream, so each is a chain.
#include <algorithm>

#include "stand_in/driver/calls.hpp"

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares these.
struct CUgraph_st : Object {
  std::vector<CUgraphNode> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming)

void stand_in::add_to_graph(CUgraph graph, const CUgraphNode_st& node) {
  CUgraphNode added = graph->nodes.emplace_back(make<CUgraphNode_st>());
  *added = node;
  added->in_graph = added;
  CUpti_GraphData created{.graph = graph, .node = added, .nodeType = node.type};
  announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, nullptr, &created);
  if (node.type != CU_GRAPH_NODE_TYPE_KERNEL) return;
  std::byte* argument = added->launch.arguments.data();
  for (const std::size_t bytes : node.launch.function->kernel->parameter_bytes) {
    added->parameters.push_back(std::exchange(argument, argument + bytes));
  }
}

DRIVER(cuStreamBeginCapture_v2) {
  CUstream stream = stream_of(p.hStream);
  stream->capture = make<CUgraph_st>();
  stream->capture_broken = false;
}
DRIVER(cuStreamIsCapturing) {
  *p.captureStatus = stream_of(p.hStream)->capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                              : CU_STREAM_CAPTURE_STATUS_NONE;
}
DRIVER(cuStreamEndCapture) {
  *p.phGraph = std::exchange(stream_of(p.hStream)->capture, nullptr);
  require(!stream_of(p.hStream)->capture_broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

DRIVER(cuGraphDestroy) {
  for (CUgraphNode node : live(p.hGraph).nodes) node->alive = false;
  p.hGraph->alive = false;
}
DRIVER(cuGraphInstantiateWithFlags) {
  *p.phGraphExec = make<CUgraphExec_st>();
  (*p.phGraphExec)->nodes = live(p.hGraph).nodes;
}
DRIVER(cuGraphExecDestroy) { live(p.hGraphExec).alive = false; }
DRIVER(cuGraphLaunch) {
  CUstream stream = stream_of(p.hStream);
  if (stream->context->in_pass) return;  // In a pass, the graph's work is lost without an error.
  for (CUgraphNode node : live(p.hGraph).nodes) {
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) blocks().at(node->memory).present = true;
    submit(stream, *node);
  }
}

DRIVER(cuGraphGetNodes) {
  if (p.nodes != nullptr) std::ranges::copy(live(p.hGraph).nodes, p.nodes);
  *p.numNodes = live(p.hGraph).nodes.size();
}
DRIVER(cuGraphGetEdges_v2) {
  const auto& nodes = live(p.hGraph).nodes;
  *p.numEdges = std::max<std::size_t>(nodes.size(), 1) - 1;
  for (std::size_t i = 0; p.from != nullptr && i < *p.numEdges; ++i) {
    p.from[i] = nodes[i];
    p.to[i] = nodes[i + 1];
  }
}
DRIVER(cuGraphNodeGetType) { *p.type = live(p.hNode).type; }
DRIVER(cuGraphKernelNodeGetAttribute) { *p.value_out = {}; }
DRIVER(cuGraphKernelNodeGetParams_v2) {
  const auto& [function, grid, block, arguments, green] = live(p.hNode).launch;
  *p.nodeParams = {function, grid[0],  grid[1],
                   grid[2],  block[0], block[1],
                   block[2], 0,        p.hNode->parameters.data()};
  p.nodeParams->ctx = green != nullptr ? green->as_context : function->module->context;
}
DRIVER(cuGraphMemcpyNodeGetParams) {
  const CUDA_MEMCPY2D& copy = live(p.hNode).copy;
  *p.nodeParams = {.srcMemoryType = copy.srcMemoryType,
                   .srcDevice = copy.srcDevice,
                   .srcPitch = copy.srcPitch,
                   .dstMemoryType = copy.dstMemoryType,
                   .dstDevice = copy.dstDevice,
                   .dstPitch = copy.dstPitch,
                   .WidthInBytes = copy.WidthInBytes,
                   .Height = copy.Height,
                   .Depth = 1};
}
DRIVER(cuGraphMemsetNodeGetParams) { *p.nodeParams = live(p.hNode).fill; }
DRIVER(cuGraphMemFreeNodeGetParams) { *p.dptr_out = live(p.hNode).memory; }
DRIVER(cuGraphMemAllocNodeGetParams) {
  const Block& block = blocks().at(live(p.hNode).memory);
  *p.params_out = {.poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, block.device}},
                   .bytesize = block.bytes,
                   .dptr = block.address};
}
