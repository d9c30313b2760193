#include "rerun/memory.hpp"

#include <utility>

#include "base/log.hpp"
#include "cupti/api.hpp"
#include "device/operations.hpp"

namespace kanalyze::rerun {
namespace {

using replay::Copy;
using replay::Span;

/// The stated type, or of several the one that the values seem to have.
std::optional<saved::Type> type_of(saved::Bytes expected, saved::Bytes found,
                                   const saved::Tolerance& tolerance) {
  if (tolerance.types.size() == 1) return tolerance.types.front();
  const auto guess = saved::guess_type(expected, found);
  if (tolerance.types.empty() || (guess && std::ranges::count(tolerance.types, *guess) > 0))
    return guess;
  return std::ranges::min(tolerance.types);
}

}  // namespace

Memory::Memory(const saved::Reader& file, std::vector<Span> gaps, CUstream stream)
    : file_(file),
      gaps_(std::move(gaps)),
      stream_(stream),
      scanner_(stream),
      pieces_(saved::pieces_of(file.index())),
      written_(pieces_.size()) {
  const LoggedTime time("loading memory");
  std::vector<std::size_t> with_data;
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    spans_.push_back(pieces_[i].span);
    if (pieces_[i].chunk->data) with_data.push_back(i);
    if (pieces_[i].chunk->changed()) changed.push_back(i);
    written_[i] = pieces_[i].chunk->changed();
  }
  upload(with_data);
  keep(changed);
}

std::vector<Span> Memory::spans_of(const std::vector<std::size_t>& pieces) const {
  std::vector<Span> spans(pieces.size());
  std::ranges::transform(pieces, spans.begin(), [&](std::size_t i) { return spans_[i]; });
  return spans;
}

void Memory::upload(const std::vector<std::size_t>& pieces) {
  const std::vector<Span> spans = spans_of(pieces);
  saved::Crew crew;
  const saved::Batch* ready = nullptr;
  for (std::size_t next = 0, turn = 0; next < spans.size() || ready != nullptr; ++turn) {
    saved::Batch& batch = batches_[turn % 2];
    next = batch.take(spans, next);
    crew.start(batch.slots().size(), [&, &slots = batch.slots()](std::size_t i,
                                                                 std::size_t worker) {
      file_.read(pieces_[pieces[slots[i].item]].chunk->data, slots[i].bytes, workspaces_[worker]);
    });
    if (ready != nullptr) {
      for (const auto& slot : ready->slots())
        CU_CALL(cuMemcpyHtoDAsync, slot.span.address, slot.bytes.data(), slot.span.bytes, stream_);
      CU_CALL(cuStreamSynchronize, stream_);
    }
    crew.wait();
    ready = batch.slots().empty() ? nullptr : &batch;
  }
}

void Memory::keep(const std::vector<std::size_t>& pieces) {
  const auto aligned = [](std::size_t bytes) { return (bytes + 255) / 256 * 256; };
  std::vector<Copy> copies;
  std::size_t total = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const saved::Piece& piece = pieces_[pieces[i]];
    if (i > 0 && pieces[i - 1] + 1 == pieces[i] &&
        pieces_[pieces[i - 1]].allocation == piece.allocation) {
      copies.back().width_bytes += piece.span.bytes;
    } else {
      copies.push_back(Copy::linear(piece.span.address, total, piece.span.bytes));
    }
    total += aligned(piece.span.bytes);
  }
  // For the kernel's local memory, the cache flush and CUPTI.
  constexpr std::size_t reserve_bytes = std::size_t{1} << 30U;
  std::size_t free_bytes = 0;
  std::size_t card_bytes = 0;
  CU_CALL(cuMemGetInfo, &free_bytes, &card_bytes);
  CUdeviceptr room = 0;
  if (total == 0 || total + reserve_bytes > free_bytes ||
      CU_TRY(cuMemAlloc, &room, total) != CUDA_SUCCESS) {
    from_file_.insert(from_file_.end(), pieces.begin(), pieces.end());
    return;
  }
  for (Copy copy : copies) {
    copy.from.address += room;
    from_copies_.push_back(copy);
    std::swap(copy.to, copy.from);
    device::submit(copy, stream_);
  }
}

void Memory::restore() {
  upload(from_file_);
  for (const Copy& copy : from_copies_) device::submit(copy, stream_);
  if (newly_written_.empty()) return;
  upload(newly_written_);
  keep(std::exchange(newly_written_, {}));
}

Fingerprints Memory::inspect() {
  Fingerprints found = scanner_.fingerprints(spans_);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (written_[i] || found[i] == pieces_[i].chunk->before) continue;
    written_[i] = true;
    newly_written_.push_back(i);
  }
  return found;
}

saved::Difference Memory::compare(const Fingerprints& found, const saved::Tolerance& tolerance) {
  std::vector<std::size_t> differing;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] != pieces_[i].chunk->after) differing.push_back(i);
  }
  if (differing.empty()) return {};
  const LoggedTime time("comparing results");
  const std::vector<Span> spans = spans_of(differing);
  std::vector<saved::Difference> parts(spans.size());
  guessed_types_ = settled_types_;
  std::vector<std::optional<saved::Type>> types(spans.size());
  std::array<std::vector<std::byte>, saved::Crew::most_workers + 1> buffers;
  saved::Workspace own_workspace;
  const auto expected = [&](const saved::Piece& piece, std::vector<std::byte>& buffer,
                            saved::Workspace& workspace) {
    buffer.resize(saved::chunk_bytes);
    const std::span bytes(buffer.data(), piece.span.bytes);
    file_.read(piece.chunk->expected(), bytes, workspace);
    return bytes;
  };
  saved::Crew crew;
  for (std::size_t next = 0, turn = 0; next < spans.size(); ++turn) {
    saved::Batch& batch = batches_[turn % 2];
    next = batch.take(spans, next);
    for (const auto& slot : batch.slots())
      CU_CALL(cuMemcpyDtoHAsync, slot.bytes.data(), slot.span.address, slot.span.bytes, stream_);
    CU_CALL(cuStreamSynchronize, stream_);
    for (const auto& slot : batch.slots()) {
      const saved::Piece& piece = pieces_[differing[slot.item]];
      // An allocator's block holds many arrays, which may be of any of the stated types.
      const auto [known, is_new] = guessed_types_.try_emplace(
          tolerance.types.size() > 1 ? differing[slot.item] : piece.allocation);
      if (is_new)
        known->second =
            type_of(expected(piece, buffers.back(), own_workspace), slot.bytes, tolerance);
      types[slot.item] = known->second;
    }
    crew.start(batch.slots().size(),
               [&, &slots = batch.slots()](std::size_t i, std::size_t worker) {
                 const auto& [item, span, bytes] = slots[i];
                 const saved::Piece& piece = pieces_[differing[item]];
                 parts[item] = saved::compare(expected(piece, buffers[worker], workspaces_[worker]),
                                              bytes, span.address, types[item], tolerance);
                 parts[item].allocations = {piece.allocation};
               });
  }
  crew.wait();
  saved::Difference difference;
  for (const saved::Difference& part : parts) difference.add(part);
  return difference;
}

bool Memory::clear_gaps() {
  const Fingerprints found = scanner_.fingerprints(gaps_);
  bool any = false;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i] == replay::zeros) continue;
    device::submit(replay::Fill{gaps_[i].address, gaps_[i].bytes}, stream_);
    any = true;
  }
  return any;
}

void Memory::load_into(device::L2Reader& cache) const {
  for (const saved::Allocation& allocation : file_.index().allocations) {
    if (allocation.kind != "pinned") cache.load({allocation.address, allocation.bytes});
  }
}

}  // namespace kanalyze::rerun
