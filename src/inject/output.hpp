#pragma once

#include <mutex>
#include <set>
#include <string>

#include "capture/writer.hpp"

namespace kanalyze::inject {

/// All that leaves the library: capture records, and the end of the process. For any thread.
class Output {
 public:
  explicit Output(const std::string& directory) : directory_(directory), writer_(directory) {}

  void write(const capture::Record& record) { writer_.write(record); }
  /// These two write each code once.
  void warn(const std::string& code, const std::string& message);
  void fail(const std::string& code, const std::string& message);
  /// Ends the process at once: its exit handlers might use a GPU that is stuck or holds wrong data.
  [[noreturn]] void stop(const capture::Stop& reason, int status);
  /// For --kill: runs no more of the program on this thread, and leaves the end to the launcher.
  [[noreturn]] void stop_at_limit();

 private:
  bool is_new(const std::string& code);
  void write_last(const capture::Stop& reason);

  std::string directory_;
  capture::Writer writer_;
  std::mutex mutex_;
  std::set<std::string> codes_;
};

}  // namespace kanalyze::inject
