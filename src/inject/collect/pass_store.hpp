#pragma once

#include <filesystem>
#include <span>

#include "kanalyze/capture.hpp"

namespace kanalyze::inject {

/// Application replay: carries each launch's counter data from one run of the program to the next.
/// A launch is known by its process, name, shape and instance.
class PassStore {
 public:
  /// Processes of the same rank are told apart by the order in which they get here.
  PassStore(const std::filesystem::path& directory, int pass, std::optional<int> rank);

  static std::string identity(std::string_view mangled, const capture::Selected& launch);

  /// Whether the launch has all the passes before this run's.
  [[nodiscard]] bool is_up_to_date(const std::string& launch) const;
  /// These throw Error.
  void load(const std::string& launch, std::span<std::uint8_t> image) const;
  void save(const std::string& launch, std::span<const std::uint8_t> image) const;

 private:
  [[nodiscard]] std::filesystem::path file(const std::string& launch, int pass) const;

  std::filesystem::path folder_;
  int pass_;
};

}  // namespace kanalyze::inject
