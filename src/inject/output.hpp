#pragma once

#include <mutex>
#include <set>
#include <string>

#include "journal/writer.hpp"
#include "kanalyze/plan.hpp"
#include "model/sink.hpp"

namespace kanalyze::inject {

/// `text` without those sentences, after the first, that hold one of the `phrases`.
std::string without_advice(std::string_view text, const std::vector<std::string>& phrases);

/// All that leaves the library: journal records, and the end of the process. For any thread.
class Output final : public Sink {
 public:
  explicit Output(const Plan& plan);

  /// Leaves out each sentence of advice that names the replay mode or the set in use.
  void write(journal::Record record) override;
  void warn(Code code, const std::string& message) override;
  void fail(Code code, const std::string& message) override;
  void fail(const std::exception& error);
  /// Whether a "regex:" pattern matches. False, with a failure on record, once the launcher is
  /// gone.
  bool launcher_finds(const std::string& pattern, const std::string& text);
  journal::Writer& writer() { return writer_; }
  /// Ends the process at once: its exit handlers might use a GPU that is stuck or holds wrong data.
  [[noreturn]] void stop(const journal::Stop& reason, int status);
  /// For --kill: runs no more of the program on this thread, and leaves the end to the launcher.
  [[noreturn]] void stop_at_limit();

 private:
  bool is_new(const std::string& code);
  void write_last(const journal::Stop& reason);

  std::string directory_;
  std::vector<std::string> in_use_;
  journal::Writer writer_;
  std::mutex mutex_;
  std::set<std::string> codes_;
};

}  // namespace kanalyze::inject
