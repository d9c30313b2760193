// CUDA graphs of every make. See tracked.cuh for the output.
#include "tracked.cuh"

using namespace sample;

struct LeftBranch;
struct RightBranch;
struct Joined;
struct AfterMemset;
struct InChild;
struct AfterChild;
struct BeforeHost;
struct AfterHost;
struct Retargeted;
struct BesideCondition;
struct InCondition;

template <class Tag>
void follow(Tracked& words) {
  words.model.follow(update_name<Tag>());
}

/// The parameters of an `update` node. They point at `words`, which must outlive them.
template <class Tag>
struct UpdateNode {
  Word* words;
  void* arguments[1] = {&words};
  cudaKernelNodeParams parameters{reinterpret_cast<void*>(update<Tag>), update_grid, update_block,
                                  0, arguments};
};

/// A graph built by hand, in which each node waits for the one before.
class Chain {
 public:
  Chain() { CHECK(cudaGraphCreate(&graph_, 0)); }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain() { cudaGraphDestroy(graph_); }

  operator cudaGraph_t() const { return graph_; }

  /// Appends a node with one of the runtime's cudaGraphAdd...Node functions.
  template <class Add, class... Arguments>
  cudaGraphNode_t append(Add add, Arguments... arguments) {
    const cudaGraphNode_t before = last_;
    CHECK(add(&last_, graph_, before != nullptr ? &before : nullptr, before != nullptr ? 1 : 0,
              arguments...));
    return last_;
  }

  template <class Tag>
  cudaGraphNode_t append_update(const Tracked& words) {
    const UpdateNode<Tag> node{words.data()};
    return append(cudaGraphAddKernelNode, &node.parameters);
  }

  void append_copy(Word* target, const Word* source) {
    append(cudaGraphAddMemcpyNode1D, target, source, word_bytes, cudaMemcpyDefault);
  }

 private:
  cudaGraph_t graph_ = nullptr;
  cudaGraphNode_t last_ = nullptr;
};

cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t runnable = nullptr;
  CHECK(cudaGraphInstantiate(&runnable, graph));
  return runnable;
}

/// Two branches, then a copy, a memset and a third kernel. The graph is destroyed before it runs.
cudaGraphExec_t capture_branches(const Stream& stream, Word* left, Word* right) {
  const Stream side;
  cudaEvent_t forked, joined;
  CHECK(cudaEventCreate(&forked));
  CHECK(cudaEventCreate(&joined));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaEventRecord(forked, stream));
  CHECK(cudaStreamWaitEvent(side, forked));
  update<LeftBranch><<<update_grid, update_block, 0, stream>>>(left);
  update<RightBranch><<<update_grid, update_block, 0, side>>>(right);
  CHECK(cudaEventRecord(joined, side));
  CHECK(cudaStreamWaitEvent(stream, joined));
  CHECK(cudaMemcpyAsync(left, right, word_bytes / 2, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaMemsetAsync(left, 0xff, word_bytes / 4, stream));
  update<Joined><<<update_grid, update_block, 0, stream>>>(left);
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(stream, &graph));
  const cudaGraphExec_t runnable = instantiate(graph);
  CHECK(cudaGraphDestroy(graph));
  return runnable;
}

void captured() {
  Tracked left("captured_left"), right("captured_right");
  const Stream stream;
  const cudaGraphExec_t runnable = capture_branches(stream, left.data(), right.data());
  for (int round = 0; round < 2; ++round) {
    CHECK(cudaGraphLaunch(runnable, stream));
    follow<LeftBranch>(left);
    follow<RightBranch>(right);
    std::copy_n(right.model.words.begin(), word_count / 2, left.model.words.begin());
    std::fill_n(left.model.words.begin(), word_count / 4, 0xffffffff);
    follow<Joined>(left);
  }
  left.verify();
  right.verify();
}

void built() {
  Tracked first("built_first"), second("built_second");
  Chain child;
  child.append_copy(second.data(), first.data());
  child.append_update<InChild>(second);

  Chain graph;
  const cudaMemsetParams fill{first.data(), 0, 0xc0ffee00, sizeof(Word), word_count / 4, 1};
  graph.append(cudaGraphAddMemsetNode, &fill);
  graph.append_update<AfterMemset>(first);
  graph.append(cudaGraphAddChildGraphNode, static_cast<cudaGraph_t>(child));
  graph.append_update<AfterChild>(second);

  const cudaGraphExec_t runnable = instantiate(graph);
  for (int round = 0; round < 2; ++round) {
    CHECK(cudaGraphLaunch(runnable, nullptr));
    std::fill_n(first.model.words.begin(), word_count / 4, 0xc0ffee00);
    follow<AfterMemset>(first);
    second.model.words = first.model.words;
    follow<InChild>(second);
    follow<AfterChild>(second);
  }
  first.verify();
  second.verify();
}

struct HostWork {
  Word* pinned = nullptr;
  int calls = 0;
};

void invert_on_host(void* argument) {
  auto& work = *static_cast<HostWork*>(argument);
  ++work.calls;
  for (std::size_t i = 0; i < word_count; ++i) work.pinned[i] = ~work.pinned[i];
}

/// The words pass through a host node between two kernels.
void host_node() {
  Tracked words("host_node");
  HostWork work;
  CHECK(cudaMallocHost(&work.pinned, word_bytes));
  const cudaHostNodeParams call{invert_on_host, &work};
  Chain graph;
  graph.append_update<BeforeHost>(words);
  graph.append_copy(work.pinned, words.data());
  graph.append(cudaGraphAddHostNode, &call);
  graph.append_copy(words.data(), work.pinned);
  graph.append_update<AfterHost>(words);

  const cudaGraphExec_t runnable = instantiate(graph);
  for (int round = 0; round < 2; ++round) {
    CHECK(cudaGraphLaunch(runnable, nullptr));
    follow<BeforeHost>(words);
    for (Word& word : words.model.words) word = ~word;
    follow<AfterHost>(words);
  }
  end_window();
  expect(work.calls == 2,
         "two launches ran the host node " + std::to_string(work.calls) + " times");
  words.verify();
  CHECK(cudaFreeHost(work.pinned));
}

/// One node is pointed at other words in each way that the runtime offers.
void updated() {
  Tracked first("updated_first"), second("updated_second"), third("updated_third");
  Chain graph;
  const cudaGraphNode_t node = graph.append_update<Retargeted>(first);
  const cudaGraphExec_t runnable = instantiate(graph);
  const auto launch_on = [&](Tracked& words) {
    CHECK(cudaGraphLaunch(runnable, nullptr));
    follow<Retargeted>(words);
  };

  // A change to the graph does not reach what was instantiated from it.
  const UpdateNode<Retargeted> on_third{third.data()};
  CHECK(cudaGraphKernelNodeSetParams(node, &on_third.parameters));
  launch_on(first);

  const UpdateNode<Retargeted> on_second{second.data()};
  CHECK(cudaGraphExecKernelNodeSetParams(runnable, node, &on_second.parameters));
  launch_on(second);

  cudaGraphExecUpdateResultInfo outcome{};
  CHECK(cudaGraphExecUpdate(runnable, graph, &outcome));
  launch_on(third);

  CHECK(cudaGraphNodeSetEnabled(runnable, node, 0));
  CHECK(cudaGraphLaunch(runnable, nullptr));
  for (const Tracked* words : {&first, &second, &third}) words->verify();
}

/// Only the GPU knows whether the body of a conditional node runs, so no record can be made of it.
void conditional() {
  Tracked words("conditional");
  Chain graph;
  graph.append_update<BesideCondition>(words);

  cudaGraphNodeParams condition{};
  condition.type = cudaGraphNodeTypeConditional;
  condition.conditional.type = cudaGraphCondTypeIf;
  condition.conditional.size = 1;
  CHECK(cudaGraphConditionalHandleCreate(&condition.conditional.handle, graph, 1,
                                         cudaGraphCondAssignDefault));
#if CUDART_VERSION >= 13000
  graph.append([&](auto node, auto parent, auto before, auto count) {
    return cudaGraphAddNode(node, parent, before, nullptr, count, &condition);
  });
#else
  graph.append(cudaGraphAddNode, &condition);
#endif
  const UpdateNode<InCondition> body{words.data()};
  cudaGraphNode_t body_node = nullptr;
  CHECK(cudaGraphAddKernelNode(&body_node, condition.conditional.phGraph_out[0], nullptr, 0,
                               &body.parameters));

  CHECK(cudaGraphLaunch(instantiate(graph), nullptr));
  follow<BesideCondition>(words);
  for (Word& word : words.model.words) word = next_word(word);
  words.verify();
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {{"captured", captured},
                        {"built", built},
                        {"host_node", host_node},
                        {"updated", updated},
                        {"conditional", conditional}});
}
