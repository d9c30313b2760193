#include "stand_in/driver/gpu.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <ranges>

namespace stand_in {

struct Work {
  CUcontext context = nullptr;
  std::function<void()> run;
  std::vector<Task> after;
  bool done = false, wanted = false;
};

namespace {

constexpr std::size_t arena_bytes = 4 * card_bytes;
constexpr std::size_t page_bytes = 4096;

Address round_up(Address value, std::size_t step) { return (value + step - 1) / step * step; }

/// Three arenas in a row: device addresses, which the host cannot touch; their bytes; and the
/// host's.
Address arenas() {
  static const Address start = [] {
    // A saved launch needs the same addresses in the next process.
    void* all = mmap(reinterpret_cast<void*>(setting("ARENA", 0)), 4 * arena_bytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const Address aligned = round_up(reinterpret_cast<Address>(all), 32 * mebibyte);
    if (all == MAP_FAILED || mprotect(reinterpret_cast<void*>(aligned + arena_bytes),
                                      2 * arena_bytes, PROT_READ | PROT_WRITE) != 0) {
      std::abort();
    }
    return aligned;
  }();
  return start;
}

// Nothing here is ever destroyed, because exit handlers make calls.
auto& reserved = *new std::map<Address, std::size_t>;
auto& pending = *new std::list<Task>;

bool is_open(const Block& block, CUcontext context) {
  if (block.context == nullptr)
    return context != nullptr ? block.opened_to[context->device] : block.opened_to.any();
  return context == nullptr || block.place != Place::device || block.context == context ||
         context->reaches_peers;
}

void run_now(Work& work) {
  try {
    if (work.run && work.context->error == CUDA_SUCCESS) work.run();
  } catch (const Refusal& refusal) {
    work.context->error = static_cast<CUresult>(refusal.result);
  }
  work = {.done = true};
}

}  // namespace

std::map<Address, Block>& blocks() {
  static auto& all = *new std::map<Address, Block>;
  return all;
}

Block* block_at(Address address) {
  auto above = blocks().upper_bound(address);
  if (above == blocks().begin()) return nullptr;
  Block& block = (--above)->second;
  return block.present && address - block.address < block.bytes ? &block : nullptr;
}

Place place_of(Address address) {
  const Block* block = block_at(address);
  return block != nullptr ? block->place : Place::pageable;
}

std::size_t& free_bytes(int device) {
  static std::array<std::size_t, device_count> bytes = {card_bytes, card_bytes};
  return bytes.at(device);
}

void take_bytes(int device, std::size_t bytes) {
  require(bytes <= free_bytes(device), CUDA_ERROR_OUT_OF_MEMORY);
  free_bytes(device) -= bytes;
}

Address reserve(std::size_t bytes, std::size_t alignment, bool for_host) {
  require(bytes > 0);
  const Address start = arenas() + (for_host ? 2 * arena_bytes : 0);
  // Each context has addresses of its own.
  Address address = start + (256 * mebibyte * ((current()->id % 32) + 1));
  for (auto used = reserved.lower_bound(start);
       used != reserved.end() && used->first < address + bytes; ++used) {
    address = std::max(address, round_up(used->first + used->second, alignment));
  }
  require(address + bytes <= start + arena_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  reserved[address] = bytes;
  return address;
}

Address reserve_at(Address address, std::size_t bytes) {
  const auto above = reserved.lower_bound(address + bytes);
  const bool taken =
      above != reserved.begin() && std::prev(above)->first + std::prev(above)->second > address;
  if (taken || address < arenas() || address + bytes > arenas() + arena_bytes)
    return reserve(bytes, 65536, false);
  reserved[address] = bytes;
  return address;
}

void unreserve(Address address) { require(reserved.erase(address) == 1); }

std::byte* storage(Address address) {
  return reinterpret_cast<std::byte*>(address +
                                      (address - arenas() < arena_bytes ? arena_bytes : 0));
}

Address allocate(Block block) {
  const bool on_device = block.place == Place::device;
  const bool large = block.bytes >= 8 * mebibyte;
  if (on_device) take_bytes(block.device, block.bytes);
  block.address = reserve(block.bytes, large ? page_bytes : 512, !on_device);
  block.blank = large && on_device;
  std::byte* bytes = storage(block.address);
  const std::size_t cleared = large ? block.bytes / page_bytes * page_bytes : 0;
  if (large) madvise(bytes, cleared, MADV_DONTNEED);
  std::memset(bytes + cleared, large ? 0 : 0xCD, block.bytes - cleared);
  blocks()[block.address] = block;
  if (on_device)
    trace({.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
           .context = current(),
           .amount = std::int64_t(block.bytes)});
  return block.address;
}

void release(Address address) {
  require(blocks().contains(address));
  const Block block = blocks().extract(address).mapped();
  unreserve(address);
  if (block.place == Place::device) free_bytes(block.device) += block.bytes;
}

std::byte* reach(Address address, std::size_t bytes, Use use, CUcontext context) {
  const bool is_cudas = block_at(address) != nullptr || address - arenas() < 3 * arena_bytes;
  if (!is_cudas) return context == nullptr ? storage(address) : nullptr;
  for (Address at = address; at < address + bytes;) {
    Block* block = block_at(at);
    if (block == nullptr || !is_open(*block, context)) return nullptr;
    if (use == Use::write) block->blank = false;
    at = block->address + block->bytes;
    // A copy stays within one allocation, unless that is made of mappings.
    if (context == nullptr && block->handle == 0 && at < address + bytes) return nullptr;
  }
  return storage(address);
}

Task enqueue(CUstream stream, std::function<void()> run, const Task& after) {
  CUcontext context = stream->context;
  const auto task = std::make_shared<Work>(Work{context, std::move(run), {after}});
  CUstream legacy = context->streams.front();
  for (CUstream other : context->streams) {
    if (other == stream ||
        (stream == legacy ? other->blocking : stream->blocking && other == legacy))
      task->after.push_back(other->last);
  }
  return stream->last = pending.emplace_back(task);
}

Task join(CUcontext context) {
  const auto task = std::make_shared<Work>(Work{context});
  for (CUstream stream : context->streams) task->after.push_back(stream->last);
  return pending.emplace_back(task);
}

bool is_done(const Task& task) { return !task || task->done; }

void finish(const Task& task) {
  if (is_done(task)) return;
  task->wanted = true;
  for (const Task& work : std::views::reverse(pending)) {
    for (const Task& earlier : work->after) {
      if (work->wanted && earlier) earlier->wanted = true;
    }
  }
  for (const Task& work : pending) {
    if (work->wanted) run_now(*work);
  }
  pending.remove_if(is_done);
}

void run_some() {
  static Word turn = 0;
  const Word dice = mix(++turn);
  if (pending.empty() || dice % 32 != 0) return;
  const Task task = *std::next(pending.begin(), static_cast<long>(dice / 32 % pending.size()));
  if (std::ranges::all_of(task->after, is_done)) finish(task);
}

}  // namespace stand_in
