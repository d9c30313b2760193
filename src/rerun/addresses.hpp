// Puts memory at the addresses that the program had, so that every pointer stays valid.
#pragma once

#include <stdexcept>
#include <vector>

#include "saved/index.hpp"

namespace kanalyze::rerun {

/// Something else lies there. Linux places things anew in each process.
class AddressTaken : public std::runtime_error {
 public:
  explicit AddressTaken(replay::Span range);
};

/// Needs no context. Nothing is given back before the process ends.
void reserve_addresses(const saved::Index& index);

struct Mapped {
  bool as_saved = true;  ///< False when memory that was on the host had to go on the device.
  std::vector<replay::Span> gaps;  ///< What came with the allocations, and belongs to none.
};

/// Maps zeroed memory at the reserved addresses, for the current context's `device`.
Mapped map_addresses(const saved::Index& index, int device, void* stream);

}  // namespace kanalyze::rerun
