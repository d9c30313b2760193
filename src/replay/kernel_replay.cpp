#include "replay/kernel_replay.hpp"

#include "replay/pinned.hpp"
#include "replay/reach.hpp"

namespace kanalyze::replay {

void require_safe_for_kernel_replay(const Launch& launch, Gpu& gpu, const Settings& settings,
                                    bool fallback) {
  MemoryMap map;
  std::vector<Span> pinned;
  bool others_may_write = false;
  for (const Region& region : gpu.regions()) {
    map.add(region);
    others_may_write |= region.kind == Memory::pinned || region.kind == Memory::foreign;
    if (region.kind == Memory::pinned && !region.registered) pinned.push_back(region.span);
  }
  direct_reach(launch, map, gpu).require_private();
  if (fallback && others_may_write) {
    throw Refusal(needs_kernel_replay,
                  "It needs CUPTI's kernel replay, which would undo what others write to the "
                  "program's pinned or shared memory meanwhile. Use --replay-mode kernel if "
                  "nothing does, and otherwise --replay-mode application.");
  }
  if (!PinnedWatch(std::move(pinned), settings).stays_quiet()) {
    throw Refusal("foreign_memory",
                  "A host thread is writing pinned memory, and CUPTI's kernel replay would undo "
                  "its writes. Use --replay-mode auto.");
  }
}

}  // namespace kanalyze::replay
