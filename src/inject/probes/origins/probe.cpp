#include "inject/probes/origins/probe.hpp"

#include <cupti.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "cupti/api.hpp"
#include "cupti/compatibility.hpp"
#include "inject/probes/origins/graph_nodes.hpp"

namespace kanalyze::inject {
namespace {

enum class Role : std::uint8_t {
  none,
  sited,
  profiler_start,
  profiler_stop,
  capture_begin,
  capture_end
};

/// The runtime makes these calls for its own, under the same correlation number.
Role role_of(std::string_view name) {
  if (name == "cuProfilerStart") return Role::profiler_start;
  if (name == "cuProfilerStop") return Role::profiler_stop;
  if (name.starts_with("cuStreamBeginCapture")) return Role::capture_begin;
  if (name.starts_with("cuStreamEndCapture")) return Role::capture_end;
  constexpr auto families = std::to_array<std::string_view>({"cuLaunch",
                                                             "cuMemcpy",
                                                             "cuMemset",
                                                             "cuCtxSynchronize",
                                                             "cuStreamSynchronize",
                                                             "cuEventSynchronize",
                                                             "cuStreamWaitEvent",
                                                             "cuMemAlloc",
                                                             "cuMemFree",
                                                             "cuMemHostAlloc",
                                                             "cuMemHostRegister",
                                                             "cuMemHostUnregister",
                                                             "cuMemCreate",
                                                             "cuMemMap",
                                                             "cuMemUnmap",
                                                             "cuMemRelease",
                                                             "cuMemPrefetch",
                                                             "cuGraphLaunch",
                                                             "cuGraphAdd",
                                                             "cuGraphInstantiate",
                                                             "cuGraphExecUpdate",
                                                             "cuModuleLoad"});
  const auto fits = [&](std::string_view family) { return name.starts_with(family); };
  return std::ranges::any_of(families, fits) ? Role::sited : Role::none;
}

/// Of the outermost call that this thread is in.
thread_local Entry current_site = 0;
thread_local int depth = 0;

class OriginsProbe final : public Probe {
 public:
  OriginsProbe(Core& core, Sites& sites) : core_(core), sites_(sites) {}

  void start() override {
    if (!core_.plan().trace) {  // With nothing to measure, the program is left alone.
      cupti::require_driver_for_counters();
      cupti::require_cupti_for_counters();
    }
    CUpti_SubscriberHandle subscriber = core_.subscriber();
    sites_.start();
    if (!core_.plan().trace && !core_.plan().options.nvtx_include.empty()) {
      // A run that selects nothing lists the ranges that the user could have chosen.
      std::atexit([] {
        if (Core::current() != nullptr && depth == 0) Core::current()->sites->write();
      });
    }
    core_.follow_calls([this](CUpti_CallbackId id, std::string_view name) {
      roles_[id] = role_of(name);
      return roles_[id] != Role::none;
    });
    for (const auto id :
         {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
          CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING}) {
      CUPTI_TRY(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
    }
  }

  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) override {
    const int saved_errno = errno;
    try {
      if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
      } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < roles_.size()) {
        on_call(roles_[id], *static_cast<const CUpti_CallbackData*>(data));
      }
    } catch (const std::exception& error) {
      core_.output().warn("internal_error",
                          std::string("Some origins are missing: ") + error.what());
    }
    errno = saved_errno;
  }

  // The other probes write the sites along with the records that need them.
  void flush() override {}
  void finish() override {}

 private:
  void on_call(Role role, const CUpti_CallbackData& call) {
    if (role == Role::none) return;
    if (call.callbackSite == CUPTI_API_EXIT) {
      depth = std::max(depth - 1, 0);
      if (depth == 0) current_site = 0;
      return;
    }
    if (++depth > 1) return;
    if (role == Role::sited) {
      current_site = sites_.enter(__builtin_frame_address(0), call.correlationId);
    } else if (role == Role::profiler_start || role == Role::profiler_stop) {
      sites_.set_profiling(role == Role::profiler_start);
    } else {
      sites_.set_capturing(role == Role::capture_begin);
    }
  }

  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
    const auto* graph = static_cast<const CUpti_GraphData*>(data.resourceDescriptor);
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED && current_site != 0) {
      sites_.node_created(node_number(graph->node), current_site);
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
      sites_.node_cloned(node_number(graph->node), node_number(graph->originalNode));
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
      sites_.node_destroyed(node_number(graph->node));
    }
  }

  Core& core_;
  Sites& sites_;
  std::array<Role, most_driver_calls> roles_{};
};

}  // namespace

std::unique_ptr<Probe> origins_probe(Core& core, Sites& sites) {
  return std::make_unique<OriginsProbe>(core, sites);
}

}  // namespace kanalyze::inject
