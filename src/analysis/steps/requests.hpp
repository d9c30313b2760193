// Joins each CUDA call with the GPU work that it started, in the order of the calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "analysis/survey/calls.hpp"
#include "kanalyze/activity.hpp"
#include "model/order.hpp"

namespace kanalyze::analysis {

/// A call with all that it asked of the GPU. Work whose call was not traced stands alone.
struct Request {
  activity::Event call;  ///< Of Kind::call only if there is one. A loop of queries is one call.
  CallKind kind = CallKind::other;
  Order order = Order::none;
  std::uint32_t stream = 0, event = 0;  ///< Those of `order`.
  std::vector<activity::Event> work;    ///< By start. Only a graph has much.

  [[nodiscard]] bool has_call() const { return call.kind == activity::Kind::call; }
  [[nodiscard]] bool makes_host_wait() const {
    const bool stays_on_gpu =
        !work.empty() && work[0].direction == activity::Direction::device_to_device;
    return kind == CallKind::synchronize || (kind == CallKind::blocking_copy && !stays_on_gpu);
  }
  [[nodiscard]] std::size_t size() const { return 1 + work.size(); }
};

inline std::int64_t duration_of(const activity::Event& event) {
  return event.end_ns - event.start_ns;
}

/// Reads the run's events once, in memory that does not grow with their number. The visitor may
/// move from the request. Short calls that ask nothing of the GPU are left out.
void for_each_request(const activity::Run& run,
                      const std::function<void(std::size_t process, Request&)>& visit);

}  // namespace kanalyze::analysis
