#pragma once

#include <cupti_activity.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "journal/writer.hpp"
#include "model/order.hpp"

namespace kanalyze::inject {

/// Asks CUPTI for the records that say what waits for what, as far as they cost the GPU nothing.
void enable_order_records();

/// Turns CUPTI's activity records into events, and writes each new name to the journal.
class Translator {
 public:
  explicit Translator(journal::Writer& journal) : journal_(journal) {}

  /// Nothing for a record that a survey has no use for.
  std::optional<activity::Event> translate(const CUpti_Activity& record);

 private:
  [[nodiscard]] activity::Event order(Order what, std::uint32_t correlation, std::uint32_t stream,
                                      std::uint32_t event = 0) const;
  std::uint32_t kernel_index(const char* name);
  std::uint32_t shape_index(const activity::Shape& shape);
  std::uint32_t function_index(CUpti_CallbackDomain domain, CUpti_CallbackId id);

  journal::Writer& journal_;
  std::int64_t last_call_ns_ = 0;
  std::unordered_map<std::string, std::uint32_t> kernels_;
  std::map<activity::Shape, std::uint32_t> shapes_;
  std::map<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>, std::uint32_t> functions_;
};

}  // namespace kanalyze::inject
