#pragma once

#include <stdexcept>
#include <string>

namespace kanalyze {

/// Exit statuses that are kanalyze's own. A failed program's status is passed on unchanged.
namespace exit_status {
inline constexpr int ok = 0;
inline constexpr int violation = 1;
inline constexpr int bad_input = 2;
inline constexpr int timed_out = 124;
inline constexpr int not_measured = 125;
inline constexpr int not_executable = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

/// A failure worded for the user: the message names the cause and the next step.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = exit_status::bad_input)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

}  // namespace kanalyze
