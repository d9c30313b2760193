// The saved launch's memory on the GPU: loads it, puts it back after a run, and compares results.
#pragma once

#include <map>

#include "device/memory_tools.hpp"
#include "saved/crew.hpp"
#include "saved/file.hpp"
#include "saved/values.hpp"

namespace kanalyze::rerun {

using Fingerprints = std::vector<replay::Fingerprint>;

class Memory {
 public:
  /// Loads the file into its addresses, which must be mapped and zeroed.
  Memory(const saved::Reader& file, std::vector<replay::Span> gaps, CUstream stream);

  /// Puts back each piece that the saved launch, or any run that was inspected, has changed.
  void restore();
  /// The fingerprint of each piece.
  Fingerprints inspect();
  /// Of the state that the last inspection has seen.
  saved::Difference compare(const Fingerprints& found, const saved::Tolerance& tolerance);
  /// From now on, keeps the types that were guessed so far. Errors compare only within one type.
  void settle_types() { settled_types_ = guessed_types_; }
  /// Zeroes the gaps between the allocations, and tells whether a run had written to one.
  bool clear_gaps();
  void load_into(device::L2Reader& cache) const;

  device::MemoryScanner& scanner() { return scanner_; }

 private:
  [[nodiscard]] std::vector<replay::Span> spans_of(const std::vector<std::size_t>& pieces) const;
  void upload(const std::vector<std::size_t>& pieces);
  /// Copies pieces that are in their saved state, or else notes that they come from the file.
  void keep(const std::vector<std::size_t>& pieces);

  const saved::Reader& file_;
  std::vector<replay::Span> gaps_;
  CUstream stream_;
  device::MemoryScanner scanner_;
  std::vector<saved::Piece> pieces_;
  std::vector<replay::Span> spans_;

  std::vector<bool> written_;
  std::vector<std::size_t> newly_written_, from_file_;
  std::vector<replay::Copy> from_copies_;

  /// By allocation, or by piece when several types are stated.
  std::map<std::size_t, std::optional<saved::Type>> guessed_types_, settled_types_;

  std::array<saved::Batch, 2> batches_;
  std::array<saved::Workspace, saved::Crew::most_workers> workspaces_;
};

}  // namespace kanalyze::rerun
