#pragma once

#include <cupti_activity.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "journal/writer.hpp"

namespace kanalyze::inject {

/// Turns CUPTI's activity records into events, and writes each new name to the journal.
class Translator {
 public:
  explicit Translator(journal::Writer& journal) : journal_(journal) {}

  /// Nothing for a record that a survey has no use for.
  std::optional<activity::Event> translate(const CUpti_Activity& record);

 private:
  std::uint32_t kernel_index(const char* name);
  std::uint32_t shape_index(const activity::Shape& shape);
  std::uint32_t function_index(CUpti_CallbackDomain domain, CUpti_CallbackId id);

  journal::Writer& journal_;
  std::unordered_map<std::string, std::uint32_t> kernels_;
  std::map<activity::Shape, std::uint32_t> shapes_;
  std::map<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>, std::uint32_t> functions_;
};

}  // namespace kanalyze::inject
