#include "replay/memory_gpu.hpp"

#include <cstring>
#include <set>

namespace kanalyze::test {

using replay::host_pointer;

void MemoryGpu::call() {
  before_call();
  if (++calls == failing_call) throw std::runtime_error("injected failure");
}

void MemoryGpu::advance(std::size_t steps) {
  for (; steps > 0 && !queue_.empty(); --steps) {
    queue_.front()();
    queue_.pop_front();
  }
  if (queue_.empty()) released_.clear();
}

std::uint32_t MemoryGpu::execute(const replay::Operation& operation, bool replayed) {
  if (const auto* launch = std::get_if<replay::KernelLaunch>(&operation)) {
    return (*static_cast<const KernelBody*>(launch->kernel->function))(*launch, replayed);
  }
  if (const auto* fill = std::get_if<replay::Fill>(&operation)) {
    for (std::size_t row = 0; row < fill->rows; ++row) {
      std::memset(host_pointer(fill->to + (row * fill->row_pitch)), static_cast<int>(fill->value),
                  fill->width);
    }
    return 0;
  }
  const auto& copy = std::get<replay::Copy>(operation);
  for (std::size_t row = 0; row < copy.rows; ++row) {
    std::memmove(host_pointer(copy.to.address + (row * copy.to.row_pitch)),
                 host_pointer(copy.from.address + (row * copy.from.row_pitch)), copy.width_bytes);
  }
  return 0;
}

std::size_t MemoryGpu::own_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [address, memory] : own_) bytes += memory.size();
  return bytes;
}

std::size_t MemoryGpu::program_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [address, region] : allocations) {
    if (region.kind == replay::Memory::device) bytes += region.span.bytes;
  }
  return bytes;
}

std::vector<replay::Region> MemoryGpu::regions() {
  call();
  std::vector<replay::Region> list;
  list.reserve(allocations.size());
  for (const auto& [address, region] : allocations) list.push_back(region);
  return list;
}

std::optional<replay::Memory> MemoryGpu::identify(Address address) {
  const auto found = strays.find(address);
  return found != strays.end() ? std::optional(found->second) : std::nullopt;
}

bool MemoryGpu::wait_idle(double /*seconds*/) {
  call();
  if (!stuck) synchronize();
  return !stuck;
}

std::size_t MemoryGpu::free_bytes() {
  call();
  return device_bytes_ - program_bytes() - own_bytes();
}

std::optional<Address> MemoryGpu::allocate(std::size_t bytes) {
  if (bytes > free_bytes()) return std::nullopt;
  std::vector<std::byte> memory(bytes, std::byte{0xAB});
  const Address address = replay::address_of(memory.data());
  own_[address] = std::move(memory);
  return address;
}

void MemoryGpu::release(Address address) noexcept {
  // As in the driver, queued work may still use it.
  released_.push_back(std::move(own_.extract(address).mapped()));
}

void MemoryGpu::run(const replay::Operation& operation) {
  call();
  if (const auto* copy = std::get_if<replay::Copy>(&operation)) bytes_copied += copy->bytes();
  const std::string pinned = counting_writes_ && in_pass_ ? pinned_bytes() : "";
  host_writes = 0;
  std::uint32_t digest = execute(operation, true);
  if (counting_writes_ && in_pass_) digest = host_writes + (pinned != pinned_bytes() ? 1 : 0);
  if (!std::holds_alternative<replay::KernelLaunch>(operation)) return;
  last_digest_ = digest;
  if (in_pass_) digests_.back().push_back(digest);
}

std::string MemoryGpu::pinned_bytes() const {
  std::string bytes;
  for (const auto& [address, region] : allocations) {
    if (region.kind == replay::Memory::pinned)
      bytes.append(reinterpret_cast<const char*>(address), region.span.bytes);
  }
  return bytes;
}

void MemoryGpu::combine(std::span<const replay::Combination> combinations) {
  call();
  for (const auto& [to, from] : combinations) {
    std::vector<std::byte> sum(to.bytes);
    for (const Span& span : from) {
      for (std::size_t i = 0; i < span.bytes; ++i) sum.at(i) ^= host_pointer(span.address)[i];
    }
    std::memcpy(host_pointer(to.address), sum.data(), sum.size());
  }
}

void MemoryGpu::flush_l2() {
  call();
  ++flushes;
}

void MemoryGpu::load_into_l2(Span span) {
  call();
  loaded_into_l2.push_back(span);
}

void MemoryGpu::run_behind(const replay::Submission& submission, const replay::Copy& copy) {
  call();
  enqueue([copy] { execute(copy, false); });
  if (submission.synchronous) synchronize();
}

std::vector<replay::Fingerprint> MemoryGpu::fingerprints(std::span<const Span> spans) {
  call();
  std::vector<replay::Fingerprint> result;
  for (const Span& span : spans) {
    const std::string_view bytes(reinterpret_cast<const char*>(span.address), span.bytes);
    const bool zero = bytes.find_first_not_of('\0') == std::string_view::npos;
    result.push_back(zero ? replay::zeros : std::hash<std::string_view>()(bytes) | 1U);
  }
  return result;
}

std::vector<std::size_t> MemoryGpu::find_pointers(std::span<const Span> spans,
                                                  std::span<const Span> targets) {
  call();
  std::set<std::size_t> found;
  for (const Span& span : spans) {
    for (Address at = span.address; at + sizeof(Address) <= span.end(); at += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, host_pointer(at), sizeof word);
      if (word < targets.front().address || word >= targets.back().end()) continue;
      for (std::size_t i = 0; i < targets.size(); ++i) {
        if (targets[i].contains(word)) found.insert(i);
      }
    }
  }
  return {found.begin(), found.end()};
}

void MemoryGpu::begin(std::size_t count) {
  call();
  if (count > ranges) throw std::logic_error("too many ranges");
  held_ = true;
  ++measurements;
  expected_ranges_ = count;
  counting_writes_ = false;
  digests_.clear();
}

bool MemoryGpu::begin_counting_host_writes(std::size_t count) {
  if (counts_host_writes) begin(count);
  return counting_writes_ = counts_host_writes;
}

void MemoryGpu::start_pass() {
  call();
  before_pass();
  in_pass_ = true;
  digests_.emplace_back();
}

bool MemoryGpu::stop_pass() {
  call();
  in_pass_ = false;
  if (digests_.back().size() != expected_ranges_) throw std::logic_error("wrong number of ranges");
  return digests_.size() == (counting_writes_ ? 1 : passes);
}

std::vector<Counters> MemoryGpu::read(std::span<const std::size_t> indices) {
  call();
  if (expected_ranges_ > working_ranges) throw std::runtime_error("ranges were dropped");
  std::vector<Counters> result;
  for (const std::size_t range : indices) {
    Counters& counters = result.emplace_back();
    for (std::size_t pass = 0; pass < digests_.size(); ++pass) {
      counters.set("digest" + std::to_string(pass), digests_[pass].at(range));
    }
  }
  return result;
}

void MemoryGpu::begin_sampling(double /*longest_kernel_s*/) {
  call();
  held_ = true;
}

replay::CodeProfile MemoryGpu::take_samples() {
  call();
  return {.functions = {{.function = "sampled", .instructions = {{.offset = last_digest_}}}},
          .dropped_samples = 7};
}

void MemoryGpu::begin_counting_instructions() {
  call();
  held_ = true;
}

replay::CodeProfile MemoryGpu::take_instruction_counts() {
  call();
  return {.functions = {{.function = "counted", .instructions = {{.offset = last_digest_}}}}};
}

}  // namespace kanalyze::test
