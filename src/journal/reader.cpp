#include "journal/reader.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <tuple>

#include "journal/codec.hpp"
#include "kanalyze/error.hpp"
#include "model/codes.hpp"

namespace kanalyze::journal {
namespace {

/// Files each record, and returns false for one that refers to something unknown.
struct Filer {
  ProcessJournal& into;

  bool operator()(Process&& process) const {
    into.header = process;
    return true;
  }
  bool operator()(Gpu&& gpu) const {
    const int ordinal = gpu.device.ordinal;
    into.gpus[ordinal] = std::move(gpu);
    return true;
  }
  bool operator()(Kernel&& kernel) const {
    const auto key = kernel.key;
    return into.kernels.emplace(key, std::move(kernel)).second;
  }
  bool operator()(Selected&& selected) const {
    const auto sequence = selected.sequence;
    return into.kernels.contains(selected.kernel) &&
           into.launches.emplace(sequence, SelectedLaunch{std::move(selected)}).second;
  }
  bool operator()(Notice&& notice) const {
    into.notices.push_back(std::move(notice));
    return true;
  }
  bool operator()(Failure&& failure) const {
    if (into.failure) return (*this)(Notice{failure.code, failure.message});
    into.failure = std::move(failure);
    return true;
  }
  bool operator()(Stop&& stop) const {
    if (stop.kernel && !into.kernels.contains(*stop.kernel)) stop.kernel.reset();
    into.stop = std::move(stop);
    return true;
  }
  template <class Result>
  bool operator()(Result&& result) const {
    const auto found = into.launches.find(result.sequence);
    if (found == into.launches.end()) return false;
    SelectedLaunch& launch = found->second;
    if (std::is_same_v<Result, Measured> && !into.gpus.contains(launch.selected.device)) {
      return false;
    }
    if (launch.is<std::monostate>()) ++into.finished_launches;
    launch.result = std::forward<Result>(result);
    return true;
  }
};

std::optional<EventBlock> index_events(ProcessJournal& process, std::string_view body,
                                       std::uint64_t offset) {
  using activity::Kind;
  activity::Event event;
  if (body.empty() || body.size() % sizeof event != 0) return std::nullopt;
  EventBlock block{offset, body.size() / sizeof event, INT64_MAX};
  for (; !body.empty(); body.remove_prefix(sizeof event)) {
    std::memcpy(&event, body.data(), sizeof event);
    if (event.kind > Kind::order || event.shape > process.traced_shapes.size() ||
        event.direction > activity::Direction::memset || event.start_ns <= 0 ||
        event.start_ns > event.end_ns ||
        (event.kind == Kind::kernel && event.name >= process.traced_kernels.size()) ||
        (event.kind == Kind::call && event.name >= process.traced_functions.size())) {
      return std::nullopt;
    }
    block.start_ns = std::min(block.start_ns, event.start_ns);
    block.end_ns = std::max(block.end_ns, event.end_ns);
    if (event.has_device()) process.traced_gpus.insert(event.device);
  }
  return block;
}

template <class T>
bool read_into(std::istream& in, T& value) {
  return static_cast<bool>(in.read(reinterpret_cast<char*>(&value), sizeof value));
}

void read_on(ProcessJournal& process) {
  std::ifstream in(process.path, std::ios::binary);
  FileHeader header;
  process.cut_short = !read_into(in, header);
  if (process.cut_short) return;
  if (header.magic != FileHeader().magic || header.version != format_version) {
    process.failure = {
        Code("installation_mismatch"),
        "The injected library is from another release of kanalyze. Install it again."};
    return;
  }
  // Stopping at this size keeps a fast writer from holding up signals and the deadline.
  const std::uint64_t size = std::max<std::streamoff>(0, in.seekg(0, std::ios::end).tellg());
  std::uint64_t& at = process.bytes_read;
  in.seekg(static_cast<std::streamoff>(at));
  std::string body;
  for (BlockHeader block{Block::record, 0};
       read_into(in, block) && at + sizeof block + block.bytes <= size;
       at += sizeof block + block.bytes) {
    body.resize(block.bytes);
    if (!in.read(body.data(), block.bytes)) break;
    process.add(block.type, body, at + sizeof block);
  }
  process.cut_short = at < std::max(size, header.bytes);
}

/// Notices a file that lost bytes, or was removed, after they had been read. Their records were
/// copied and are kept, but their events were left in the file.
void check_what_was_read(ProcessJournal& process) {
  if (process.bytes_read == sizeof(FileHeader)) return;
  std::error_code gone;
  std::uint64_t size = std::filesystem::file_size(process.path, gone);
  if (gone) size = 0;
  if (size >= process.bytes_read) return;
  const auto is_lost = [size](const EventBlock& block) {
    return block.offset + (block.count * sizeof(activity::Event)) > size;
  };
  std::erase_if(process.events, is_lost);
  if (process.end && is_lost(*process.end)) process.end.reset();
  process.shrank = true;
}

}  // namespace

void ProcessJournal::add(Block type, std::string_view body, std::uint64_t offset) try {
  bool usable = static_cast<std::uint32_t>(type) != 0;  // A hole in the file.
  if (type == Block::record) usable = std::visit(Filer{*this}, parse_record(body));
  if (type == Block::kernel_name) traced_kernels.emplace_back(body);
  if (type == Block::function_name) traced_functions.emplace_back(body);
  if (type == Block::shape) {
    usable = body.size() == sizeof(activity::Shape);
    if (usable) std::memcpy(&traced_shapes.emplace_back(), body.data(), body.size());
  }
  // After a gap, the rows of a table would have the wrong numbers.
  if (type == Block::origins && damaged_blocks == 0) append_origins(body, origins);
  if (type == Block::question) ++questions;
  if (type == Block::resumed) end.reset();
  if (type == Block::events || type == Block::end) {
    const auto block = index_events(*this, body, offset);
    usable = block.has_value();
    if (block && type == Block::events) events.push_back(*block);
    if (type == Block::end) end = block;
  }
  if (!usable) ++damaged_blocks;
} catch (const Error&) {
  ++damaged_blocks;
}

bool Reader::poll() {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, error)) {
    if (entry.path().extension() == extension && known_.insert(entry.path()).second)
      journals_.emplace_back().path = entry.path();
  }
  bool grew = false;
  for (ProcessJournal& process : journals_) {
    const std::uint64_t before = process.bytes_read;
    check_what_was_read(process);
    read_on(process);
    process.cut_short = process.cut_short || process.shrank;
    grew = grew || process.bytes_read != before;
  }
  return grew;
}

Journals Reader::finish() && {
  poll();
  std::ranges::stable_sort(journals_, {}, [](const ProcessJournal& process) {
    return std::tuple(process.header.start_ns, process.header.pid);
  });
  return std::move(journals_);
}

int add_device(std::vector<Device>& devices, const Device& device) {
  auto found = std::ranges::find_if(devices, [&](const Device& known) {
    if (!device.uuid.empty()) return known.uuid == device.uuid;
    return known.host == device.host && known.name == device.name &&
           known.ordinal == device.ordinal;
  });
  if (found == devices.end()) found = devices.insert(found, device);
  found->missing_counters.insert(device.missing_counters.begin(), device.missing_counters.end());
  return static_cast<int>(found - devices.begin());
}

}  // namespace kanalyze::journal
