// CUPTI's numbers for the nodes of graphs. Zero is none.
#pragma once

#include <cupti_activity.h>

#include "cupti/api.hpp"

namespace kanalyze::inject {

inline std::uint64_t node_number(CUgraphNode node) {
  std::uint64_t number = 0;
  if (node != nullptr) CUPTI_TRY(cuptiGetGraphNodeId, node, &number);
  return number;
}

inline std::uint64_t node_number(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return reinterpret_cast<const CUpti_ActivityKernel9&>(record).graphNodeId;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return reinterpret_cast<const CUpti_ActivityMemcpy5&>(record).graphNodeId;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record).graphNodeId;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return reinterpret_cast<const CUpti_ActivityMemset4&>(record).graphNodeId;
    default:
      return 0;
  }
}

}  // namespace kanalyze::inject
