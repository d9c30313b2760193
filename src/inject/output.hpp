#pragma once

#include <mutex>
#include <set>
#include <string>

#include "capture/writer.hpp"

namespace kanalyze::inject {

/// All that leaves the library: capture records, and the end of the process. For any thread.
class Output {
 public:
  explicit Output(const std::string& directory) : writer_(directory) {}

  void write(const capture::Record& record) { writer_.write(record); }
  /// These two write each code once.
  void warn(const std::string& code, const std::string& message);
  void fail(const std::string& code, const std::string& message);
  /// Ends the process at once: its exit handlers might use a GPU that is stuck or holds wrong data.
  [[noreturn]] void stop(const capture::Stop& reason, int status);

 private:
  bool is_new(const std::string& code);

  capture::Writer writer_;
  std::mutex mutex_;
  std::set<std::string> codes_;
};

}  // namespace kanalyze::inject
