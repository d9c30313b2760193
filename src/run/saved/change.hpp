// Turns what a user wants to change in a saved launch into a candidate for the replayer.
#pragma once

#include "launch/scratch_directory.hpp"
#include "launch/supervisor.hpp"
#include "saved/file.hpp"
#include "saved/order.hpp"

namespace kanalyze::run {

/// What is empty stays as it was saved.
struct Change {
  std::optional<std::string> with, kernel;
  std::optional<Dim3> grid, block;
  std::optional<std::int64_t> shared_bytes;
  std::vector<std::string> nvcc_flags;

  [[nodiscard]] bool any() const { return with || kernel || grid || block || shared_bytes; }
};

/// Reads "X", "X,Y" or "X,Y,Z", also with "x" for the commas. Nothing when `text` is none of them.
std::optional<Dim3> parse_shape(std::string_view text);

/// Holds the candidates' modules, for as long as the replayer needs them.
class Workshop {
 public:
  Workshop(launch::Supervisor& supervisor, const saved::Reader& file)
      : supervisor_(supervisor), file_(file) {}

  /// Compiles a .cu file, and finds the kernel. Throws Error.
  saved::Candidate candidate_for(const Change& change);
  /// Whether it has the very instructions of the saved kernel.
  [[nodiscard]] bool has_saved_code(const saved::Candidate& candidate) const;
  /// Returns the path of a new file with that module.
  std::string keep(std::string_view module);

  [[nodiscard]] const saved::Reader& file() const { return file_; }
  [[nodiscard]] launch::Supervisor& supervisor() const { return supervisor_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return scratch_.path(); }

 private:
  std::filesystem::path new_path();
  std::filesystem::path compile(const Change& change);
  void find_kernel(std::string_view bytes, const Change& change, saved::Candidate& candidate);

  launch::Supervisor& supervisor_;
  const saved::Reader& file_;
  launch::ScratchDirectory scratch_;
  int modules_ = 0;
};

}  // namespace kanalyze::run
