#include "inject/probes/counters/collect/saver.hpp"

#include <climits>
#include <cmath>
#include <cstring>

#include "base/version.hpp"
#include "cupti/devices.hpp"
#include "device/operations.hpp"
#include "inject/probes/counters/held_signals.hpp"
#include "replay/host_memory.hpp"
#include "saved/code.hpp"

namespace kanalyze::inject {
namespace {

using replay::Refusal;
using saved::not_saved;

const replay::Step& selected_step(const replay::Submission& submission) {
  return *std::ranges::find_if(submission.steps,
                               [](const replay::Step& step) { return step.sequence.has_value(); });
}

/// A window tries again after a failed call, but not after a refusal.
template <class Work>
void refusing(const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    throw Refusal(not_saved, error.what());
  }
}

void require_idle(CudaGpu& gpu, double seconds) {
  if (gpu.wait_idle(seconds)) return;
  throw Refusal(not_saved,
                "The GPU did not become idle in time; a kernel may be waiting for the host or a "
                "peer. If the work is only long, raise --replay-timeout.");
}

/// The fatbin or PTX that a kernel's cubin came from, if that can be found quickly. Several
/// modules may have a kernel of its name, as when a program compiles one for each size.
std::string_view source_of(const std::vector<device::Modules::Source>& sources,
                           const std::string& cubin, const saved::Index& index) {
  constexpr std::size_t largest_bytes = std::size_t{256} << 20U;
  const int architecture = saved::architecture_of(index.device.compute_capability);
  const auto is_as_large = [&](const saved::FatbinEntry& entry) {
    return !entry.is_ptx && entry.bytes - cubin.size() < 16;
  };
  const std::string code = saved::machine_code(cubin, index.mangled, architecture);
  // A framework has thousands, which would take seconds to expand. Sizes tell most apart.
  for (const bool by_size : {true, false}) {
    std::size_t searched_bytes = 0;
    std::set<std::string_view> possible;
    for (const auto& [bytes, copy, made] : sources) {
      const replay::Address first = replay::address_of(bytes.data());
      if (bytes.empty() || bytes.size() > largest_bytes || !replay::is_mapped(first) ||
          !replay::is_mapped(first + bytes.size() - 1))
        continue;
      if (made && made->find(index.mangled) != std::string::npos) {
        if (*made == cubin) return bytes;
        continue;
      }
      if (by_size &&
          !(saved::is_fatbin(bytes) && std::ranges::any_of(saved::entries_of(bytes), is_as_large)))
        continue;
      if (std::ranges::count(saved::symbols_of(bytes, architecture).kernels, index.mangled) > 0) {
        if (saved::machine_code(bytes, index.mangled, architecture) == code) return bytes;
        possible.insert(bytes);
      }
      searched_bytes += bytes.size();
      if (searched_bytes > largest_bytes / 4) break;
    }
    if (!possible.empty()) return possible.size() == 1 ? *possible.begin() : "";
  }
  return {};
}

}  // namespace

Saver::Saver(CUcontext context, const replay::Submission& submission,
             const Collector::Shared& shared)
    : context_(context),
      shared_(shared),
      step_(selected_step(submission)),
      // Without NVML it is not known whether the GPU is shared, and a window then takes more room.
      gpu_(
          context, info_of(launch_).device, [] { return false; }, shared.program, shared.watchdog),
      writer_(shared.plan.save_path) {
  describe();
  shared.output.write(journal::Gpu{index_.device});
  require_idle(gpu_, shared.settings.idle_deadline_s);
  if (!submission.graph) {
    start_pass();
    return;
  }
  recorder_.emplace(gpu_, static_cast<replay::Meter&>(*this), shared.settings,
                    shared.program.recent,
                    [this](const journal::Record& record) { shared_.output.write(record); });
  auto refusal = beyond_snapshots(submission, shared.program, context);
  if (!refusal) refusal = recorder_->before(submission);
  if (recorder_->recording()) return;
  throw Refusal(not_saved, std::string("Its graph cannot be replayed to reach it. ") +
                               (refusal ? refusal->what() : "There is too little memory.") +
                               " Launch the kernel outside a graph to save it.");
}

void Saver::describe() {
  const KernelInfo& kernel = info_of(launch_);
  if (kernel.allocates)
    throw Refusal(not_saved, "It calls malloc or free, and the device's heap cannot be saved.");
  if (!kernel.cubin) throw Refusal(not_saved, "CUPTI did not show its code when it was loaded.");
  auto* const function = static_cast<CUfunction>(kernel.function);
  index_ = {.tool_version = std::string(version()),
            .device = cupti::describe_device(kernel.device),
            .mangled = std::string(kernel.tally->mangled),
            .grid = launch_.grid,
            .block = launch_.block,
            .cluster = launch_.cluster,
            .dynamic_shared_bytes = static_cast<std::int64_t>(launch_.dynamic_shared_bytes),
            .static_shared_bytes = kernel.static_shared_bytes.value_or(0),
            .registers_per_thread = kernel.registers_per_thread.value_or(0),
            .local_bytes_per_thread = kernel.local_bytes_per_thread.value_or(0),
            .confined = launch_.partition != nullptr,
            .packed = launch_.packed};
  for (const auto& [offset, bytes] : kernel.parameters)
    index_.parameters.push_back({offset, bytes});
  for (const CUlaunchAttribute& attribute : device::launch_attributes(launch_))
    index_.cooperative |=
        attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative != 0;
  for (const auto which :
       {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
    int value = 0;
    if (CU_TRY(cuFuncGetAttribute, &value, which, function) == CUDA_SUCCESS && value != 0)
      index_.settings.push_back({which, value});
  }
  if (const auto bytes = shared_.program.kernels.preferred_carve_out(launch_)) {
    const auto percent = std::lround(100.0 * *bytes / index_.device.shared_bytes_per_sm);
    index_.settings.push_back({CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, int(percent)});
  }
  constexpr std::size_t usual_stack_bytes = 1024;
  if (std::size_t bytes = 0; CU_TRY(cuCtxGetLimit, &bytes, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS &&
                             bytes > usual_stack_bytes)
    index_.stack_bytes = static_cast<std::int64_t>(bytes);

  CUmodule module = nullptr;
  CU_CALL(cuFuncGetModule, &module, function);
  for (const std::string& name : device::read_cubin(*kernel.cubin).variables) {
    CUdeviceptr address = 0;
    if (CU_TRY(cuModuleGetGlobal, &address, nullptr, module, name.c_str()) == CUDA_SUCCESS)
      variables_[address] = name;
  }
  const auto sources = shared_.program.modules.sources();
  const std::string_view source = source_of(sources, *kernel.cubin, index_);
  refuse_textures(source);
  index_.arguments = writer_.add(launch_.arguments);
  index_.attributes = writer_.add(launch_.attributes);
  index_.cubin = writer_.add(std::as_bytes(std::span(*kernel.cubin)));
  if (!source.empty()) index_.source = writer_.add(std::as_bytes(std::span(source)));
}

void Saver::refuse_textures(std::string_view source) {
  std::set<std::uint64_t> handles = shared_.program.allocations.texture_handles();
  for (const auto& [context, surface] : shared_.program.surfaces) handles.insert(surface);
  bool has_handle = false;
  for (std::size_t at = 0; at + sizeof(CUtexObject) <= launch_.arguments.size();
       at += sizeof(CUtexObject)) {
    CUtexObject word = 0;
    std::memcpy(&word, &launch_.arguments[at], sizeof word);
    has_handle |= handles.contains(word);
  }
  if (!has_handle) return;
  // A handle is a small number, so the code has the last word.
  const std::string ptx = saved::ptx_of(source, INT_MAX);
  const auto has = [&](const char* instruction) {
    return ptx.find(instruction) != std::string::npos;
  };
  if (!ptx.empty() && std::ranges::none_of(std::array{"tex.", "tld4.", "suld.", "sust."}, has))
    return;
  throw Refusal(not_saved, "It is given a texture or a surface, which a file cannot hold.");
}

void Saver::start_pass() {
  refusing([&] {
    gpu_.finish();
    capture_.emplace(gpu_, writer_, launch_, variables_, shared_.plan.save_all_memory);
  });
}

bool Saver::stop_pass() {
  refusing([&] {
    gpu_.finish();
    index_.allocations = std::move(*capture_).finish();
    // A window rewinds pinned memory only within the launch, so its earlier state was not seen.
    const auto is_pinned_argument = [&](const saved::Allocation& allocation) {
      const replay::Span span{allocation.address, allocation.bytes};
      return allocation.kind == "pinned" &&
             std::ranges::any_of(replay::possible_pointers(launch_.arguments),
                                 [&](replay::Address word) { return span.contains(word); });
    };
    if (recorder_ && std::ranges::any_of(index_.allocations, is_pinned_argument))
      throw Error("It is in a graph and is given pinned memory. Launch it outside the graph.");
    writer_.finish(index_);
  });
  return true;
}

void Saver::after(replay::Submission submission, bool succeeded) {
  ++shared_.program.interruptions;
  if (recorder_) {
    const HeldSignals held;
    if (succeeded) gpu_.add_milestone(submission.stream);
    recorder_->after(std::move(submission), succeeded);
    recorder_->close();
    return;
  }
  if (!succeeded) {
    shared_.output.write(replay::launch_failed(*step_.sequence));
    return;
  }
  try {
    require_idle(gpu_, shared_.settings.idle_deadline_s);
    stop_pass();
    shared_.output.write(journal::Measured{.sequence = *step_.sequence});
  } catch (const std::exception& error) {
    skip(submission, {not_saved, error.what()}, shared_.output);
  }
}

}  // namespace kanalyze::inject
