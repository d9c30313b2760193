// What CUPTI's host API knows about a chip. None of this needs a GPU or a driver.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kanalyze/counters.hpp"
#include "kanalyze/plan.hpp"

struct CUpti_Profiler_Host_Object;

namespace kanalyze::cupti {

std::vector<std::string> supported_chips();

struct CounterInfo {
  std::string name;  ///< Without a suffix, such as "dram__bytes_read".
  std::string description, unit;
};

/// How a set is collected on one chip.
struct Schedule {
  std::vector<std::string> counters;
  /// Requests that are not collected, by their first name, with the reason.
  std::map<std::string, std::string> missing;
  std::vector<std::uint8_t> config_image;
  int passes = 0;
};

class Chip {
 public:
  /// CUPTI knows other counters, and makes other images, for sampling over time.
  enum class Use : std::uint8_t { ranges, sampling };

  /// Throws ApiError for a name that this CUPTI does not know.
  explicit Chip(std::string name, Use use = Use::ranges);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::vector<CounterInfo> counters() const;
  /// The suffixes that complete a counter's name, such as ".sum"; none for an unknown counter.
  [[nodiscard]] std::vector<std::string> suffixes(const std::string& counter) const;
  /// CUPTI's words for a counter, named with or without a suffix; empty for an unknown one.
  [[nodiscard]] std::string description(const std::string& counter) const;
  /// Whether the complete name can be collected.
  [[nodiscard]] bool has(const std::string& counter) const;
  [[nodiscard]] Schedule schedule(const CounterSet& set) const;

  /// The values of one range or sample in a counter data image.
  [[nodiscard]] Counters evaluate(const Schedule& schedule, std::span<const std::uint8_t> image,
                                  std::size_t range) const;

 private:
  std::string name_;
  Use use_;
  std::shared_ptr<CUpti_Profiler_Host_Object> host_;
};

/// The form in which CUPTI takes a list of names.
std::vector<const char*> c_strings(const std::vector<std::string>& names);

}  // namespace kanalyze::cupti
