#include "rerun/kernel.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cupti/api.hpp"
#include "device/operations.hpp"
#include "model/names.hpp"
#include "saved/code.hpp"

namespace kanalyze::rerun {
namespace {

using replay::Address;
using replay::Copy;

std::vector<std::byte> bytes_of(const std::string& text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

/// Why the driver refused the module, or nothing when it has loaded it.
std::optional<std::string> try_to_load(CUmodule& module, const std::string& image) {
  std::array<char, 1024> log{};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), replay::host_pointer(log.size() - 1)};
  const CUresult result = CU_TRY(cuModuleLoadDataEx, &module, image.c_str(), options.size(),
                                 options.data(), values.data());
  if (result == CUDA_SUCCESS) return std::nullopt;
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
    return "it has no code that this GPU can run. Build it with -arch=native.";
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    return "its PTX is newer than the driver. Build a cubin, or update the driver.";
  const char* name = "an unknown error";
  CU_TRY(cuGetErrorName, result, &name);
  const std::string_view said = log.data();
  return fmt::format("the driver refused it with {}. {}", name,
                     said.empty() ? "Code that was compiled with -rdc has to be linked first."
                                  : said.substr(0, said.find('\n')));
}

std::string variable_name(const saved::Allocation& allocation) {
  return printable(kernel_name(saved::stable_name(allocation.variable.value_or(""))));
}

std::string sizes_text(const auto& parameters) {
  std::vector<std::size_t> sizes;
  sizes.reserve(parameters.size());
  for (const auto& parameter : parameters) sizes.push_back(parameter.bytes);
  return sizes.empty() ? "none"
                       : fmt::format("{} of {} bytes", sizes.size(), fmt::join(sizes, ", "));
}

}  // namespace

Kernel::Kernel(const saved::Reader& file, const saved::Candidate& candidate, int architecture)
    : index_(file.index()) {
  const std::string image = load(file, candidate);
  const std::string& name = candidate.mangled.empty() ? index_.mangled : candidate.mangled;
  CU_CALL(cuModuleGetFunction, &function_, module_, name.c_str());
  auto kernel = std::make_shared<replay::Kernel>();
  kernel->function = kernel->handle = function_;
  take_parameters(*kernel);
  launch_ = {.kernel = std::move(kernel),
             .grid = candidate.grid.value_or(index_.grid),
             .block = candidate.block.value_or(index_.block),
             .dynamic_shared_bytes = static_cast<std::size_t>(
                 candidate.dynamic_shared_bytes.value_or(index_.dynamic_shared_bytes)),
             .arguments = bytes_of(file.read(index_.arguments)),
             .packed = index_.packed,
             .attributes = bytes_of(file.read(index_.attributes))};
  if (launch_.attributes.size() % sizeof(CUlaunchAttribute) != 0)
    throw file.damaged("its launch attributes have an impossible size");
  const Dim3& block = launch_.block;
  if (const int most = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
      most > 0 && block[0] * block[1] * block[2] > most) {
    throw Error(fmt::format("its blocks may have at most {} threads, not {}. Give another --block.",
                            most, block[0] * block[1] * block[2]));
  }
  // The driver refuses a setting that the code itself fixes.
  for (const auto& [which, value] : index_.settings)
    CU_TRY(cuFuncSetAttribute, function_, static_cast<CUfunction_attribute>(which), value);
  if (candidate.carve_out_pct) {
    CU_CALL(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
            *candidate.carve_out_pct);
  }
  constexpr auto shared_limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const auto shared_bytes = static_cast<int>(launch_.dynamic_shared_bytes);
  if (shared_bytes > attribute(shared_limit) &&
      CU_TRY(cuFuncSetAttribute, function_, shared_limit, shared_bytes) != CUDA_SUCCESS) {
    throw Error(fmt::format("this GPU cannot give it {} bytes of dynamic shared memory.",
                            format_count(shared_bytes)));
  }
  find_variables(saved::symbols_of(image, architecture).variables);
}

std::string Kernel::load(const saved::Reader& file, const saved::Candidate& candidate) {
  if (!candidate.code.empty()) {
    std::ostringstream content;
    content << std::ifstream(candidate.code, std::ios::binary).rdbuf();
    std::string image = std::move(content).str();
    if (const auto why = try_to_load(module_, image)) throw Error(*why);
    return image;
  }
  std::string cubin = file.read(index_.cubin);
  if (!try_to_load(module_, cubin)) return cubin;
  for (const std::string& other :
       {index_.source ? file.read(*index_.source) : "", saved::ptx_of(cubin, INT_MAX)}) {
    if (!other.empty() && !try_to_load(module_, other)) return other;
  }
  throw Error(fmt::format(
      "this GPU and driver cannot run its code, which is for {} (compute "
      "capability {}, CUDA {}). Save it from a build that has PTX.",
      index_.device.name, index_.device.compute_capability, index_.device.driver_version));
}

void Kernel::take_parameters(replay::Kernel& kernel) const {
  for (replay::Kernel::Parameter parameter;
       CU_TRY(cuFuncGetParamInfo, function_, kernel.parameters.size(), &parameter.offset,
              &parameter.bytes) == CUDA_SUCCESS;)
    kernel.parameters.push_back(parameter);
  if (!std::ranges::equal(kernel.parameters, index_.parameters, {},
                          &replay::Kernel::Parameter::bytes, &saved::Parameter::bytes)) {
    throw Error(
        fmt::format("it has other parameters: {}, where the saved kernel has {}. Keep the "
                    "parameters, or save a launch of the new program.",
                    sizes_text(kernel.parameters), sizes_text(index_.parameters)));
  }
  // The arguments lie where the saved kernel took them.
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i)
    kernel.parameters[i].offset = index_.parameters[i].offset;
}

void Kernel::find_variables(const std::vector<std::string>& names) {
  for (const saved::Allocation& allocation : index_.allocations) {
    if (!allocation.variable) continue;
    auto name = std::ranges::find(names, *allocation.variable);
    if (name == names.end())
      name = std::ranges::find(names, saved::stable_name(*allocation.variable), saved::stable_name);
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (name != names.end() &&
        CU_TRY(cuModuleGetGlobal, &address, &bytes, module_, name->c_str()) == CUDA_SUCCESS)
      variables_.push_back({&allocation, {address, bytes}});
  }
}

std::vector<bool> Kernel::changed_chunks(const Variable& variable,
                                         device::MemoryScanner& scanner) const {
  const auto found = scanner.fingerprints(saved::chunks_of(variable.span));
  std::vector<bool> changed(found.size());
  for (std::size_t i = 0; i < found.size(); ++i)
    changed[i] = found[i] != variable.saved->chunks[i].before;
  return changed;
}

std::set<const saved::Allocation*> Kernel::untouched_variables(
    device::MemoryScanner& scanner) const {
  std::set<const saved::Allocation*> untouched;
  for (const Variable& variable : variables_) {
    if (variable.span.bytes == variable.saved->bytes &&
        std::ranges::none_of(variable.saved->chunks, &saved::Chunk::changed) &&
        std::ranges::count(changed_chunks(variable, scanner), true) == 0)
      untouched.insert(variable.saved);
  }
  return untouched;
}

void Kernel::leave_alone(const std::set<const saved::Allocation*>& untouched,
                         device::MemoryScanner& scanner) {
  for (const Variable& variable : variables_) {
    if (untouched.contains(variable.saved))
      constants_.emplace_back(variable, scanner.fingerprints(saved::chunks_of(variable.span)));
  }
  std::erase_if(variables_,
                [&](const Variable& variable) { return untouched.contains(variable.saved); });
  for (const auto& [saved, span] : variables_) {
    if (span.bytes == saved->bytes) continue;
    throw Error(
        fmt::format("its variable {} has {} bytes, and the saved one {}. Keep its size, or "
                    "save a launch of the new program.",
                    variable_name(*saved), span.bytes, saved->bytes));
  }
}

std::optional<std::string> Kernel::changed_constant(device::MemoryScanner& scanner) const {
  for (const auto& [variable, loaded] : constants_) {
    if (scanner.fingerprints(saved::chunks_of(variable.span)) != loaded)
      return "the variable " + variable_name(*variable.saved);
  }
  return std::nullopt;
}

void Kernel::set_variables(CUstream stream) const {
  for (const auto& [saved, span] : variables_)
    device::submit(Copy::linear(span.address, saved->address, span.bytes), stream);
}

void Kernel::launch(CUstream stream) const { device::submit(launch_, stream); }

void Kernel::collect_variables(device::MemoryScanner& scanner, CUstream stream) const {
  for (const Variable& variable : variables_) {
    const auto changed = changed_chunks(variable, scanner);
    const auto chunks = saved::chunks_of(variable.span);
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      if (!changed[i]) continue;
      device::submit(Copy::linear(variable.saved->address + (i * saved::chunk_bytes),
                                  chunks[i].address, chunks[i].bytes),
                     stream);
    }
  }
}

int Kernel::attribute(CUfunction_attribute which) const {
  int value = 0;
  CU_CALL(cuFuncGetAttribute, &value, which, function_);
  return value;
}

std::string Kernel::describe(Address address) const {
  const auto& allocation = *std::prev(
      std::ranges::upper_bound(index_.allocations, address, {}, &saved::Allocation::address));
  Address start = allocation.address;
  std::string what = allocation.variable
                         ? "the variable " + variable_name(allocation)
                         : fmt::format("the allocation at {:#x}", allocation.address);
  // One allocation may hold many arrays. The nearest pointer below the address names this one.
  for (std::size_t i = 0; i < index_.parameters.size() && !allocation.variable; ++i) {
    const auto [offset, bytes] = index_.parameters[i];
    const std::size_t end = std::min<std::size_t>(offset + bytes, launch_.arguments.size());
    for (std::size_t at = offset; at + sizeof(Address) <= end; at += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, &launch_.arguments[at], sizeof word);
      if (word < start || word > address) continue;
      start = word;
      what = bytes == sizeof word
                 ? fmt::format("argument {}", i + 1)
                 : fmt::format("what argument {} points to at its offset {}", i + 1, at - offset);
    }
  }
  return fmt::format("byte {} of {}", format_count(static_cast<std::int64_t>(address - start)),
                     what);
}

}  // namespace kanalyze::rerun
