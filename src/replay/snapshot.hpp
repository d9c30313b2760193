#pragma once

#include <map>
#include <vector>

#include "replay/store.hpp"

namespace kanalyze::replay {

/// Device memory at two moments: the start of a window, and the present, when it closes.
///
/// Every chunk is hashed, but only some are copied. A chunk of zeros needs no copy, so memory that
/// is allocated but untouched costs no room, and a chunk that did not change needs no second one.
class Snapshot {
 public:
  Snapshot(Gpu& gpu, Store& store, const Settings& settings)
      : gpu_(gpu), store_(store), settings_(settings) {}

  /// Hashes regions that nothing in the window has written yet. They are named by their address.
  void cover(const std::vector<Span>& regions);
  /// Copies the start state of these regions. Throws Refusal when there is no room.
  void save(const std::vector<Address>& regions);
  /// Copies every region if the device has ample room, and otherwise the small ones.
  void save_what_fits();
  [[nodiscard]] bool complete() const { return unsaved_bytes_ == 0; }
  /// The parts of a region that are not zero.
  [[nodiscard]] std::vector<Span> data_in(Address region) const;

  /// Hashes the present state. Returns the regions that changed without having been saved.
  std::vector<Address> find_changes();
  /// Copies what changed. Throws Refusal when there is no room.
  void save_present();

  /// Hashes memory after a replay, and tells whether it equals the present state. Unless this is
  /// called, `rewind` takes that for granted.
  bool inspect();
  /// These two throw Corruption when a chunk that has no copy has changed.
  void rewind();
  void restore_present();

 private:
  struct State {
    Fingerprint fingerprint = zeros;
    Address copy = 0;
    Address block = 0;  ///< The piece of the store that holds the copy, with its neighbours.
    [[nodiscard]] bool restorable() const { return fingerprint == zeros || copy != 0; }
  };
  struct Chunk {
    Span span;
    Address region = 0;
    State start, present;
    Fingerprint current = zeros;
  };
  struct Covered {
    std::size_t first = 0, last = 0;
    std::size_t unsaved_bytes = 0;
  };
  using Moment = State Chunk::*;
  using Indices = std::vector<std::size_t>;

  [[nodiscard]] std::vector<Fingerprint> hash(const Indices& indices) const;
  [[nodiscard]] Indices differing_from(Moment moment) const;
  void copy_out(const Indices& indices, Moment moment);
  void copy_back(const Indices& indices, Moment moment);

  Gpu& gpu_;
  Store& store_;
  const Settings& settings_;
  std::vector<Chunk> chunks_;
  std::map<Address, Covered> regions_;
  std::size_t unsaved_bytes_ = 0;
};

}  // namespace kanalyze::replay
