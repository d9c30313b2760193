// Reads a report as a stream of parser events, and words whatever is wrong with it.
#include <fmt/format.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "common/units.hpp"
#include "kanalyze/error.hpp"
#include "kanalyze/report.hpp"
#include "report/json/input.hpp"
#include "report/json/limits.hpp"
#include "report/json/slot.hpp"

namespace kanalyze {
namespace report {
namespace {

using Keep = std::function<bool(Launch&)>;

[[noreturn]] void fail_foreign(std::string_view evidence) {
  throw Error(fmt::format("it is not a kanalyze report ({}). Give a file written by kanalyze -o.",
                          evidence));
}

[[noreturn]] void fail_damaged(std::string_view problem) {
  throw Error(fmt::format("{}. The report is damaged: restore it or record it again.", problem));
}

/// Implements nlohmann's SAX interface.
class Reader {
 public:
  Reader(Input& input, const Keep& keep) : input_(input), keep_(keep) {
    // A file must state these itself.
    report_.schema_version = 0;
    report_.tool.name.clear();
    stack_.reserve(limits::depth);
  }

  Report read() && {
    nlohmann::json::sax_parse(Input::Iterator(&input_), Input::Iterator(), this);
    check_whole();
    return std::move(report_);
  }

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(std::int64_t value) { return scalar(value); }
  bool number_unsigned(std::uint64_t value) {
    return std::in_range<std::int64_t>(value) ? scalar(static_cast<std::int64_t>(value))
                                              : scalar(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return scalar(value); }
  bool string(const std::string& value) { return scalar(std::string_view(value)); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(ObjectStart{}); }
  bool start_array(std::size_t /*size*/) { return open(ArrayStart{}); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(std::string& name) {
    input_.token_read();
    stack_.back().key.swap(name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    if (input_.bytes_read() == 0) throw Error("it is empty. Did the run that writes it finish?");
    if (!started_) fail_foreign("it is not JSON");
    const std::string place = path().empty() ? "" : ", in " + path();
    if (input_.ended() && !stack_.empty()) {
      throw Error(fmt::format("it is truncated: it ends after {}{}. Copy or record it again.",
                              counted(input_.bytes_read(), "byte"), place));
    }
    const auto problem = fmt::format("invalid JSON at byte {}{}", format_count(position), place);
    if (report_.schema_version == 0) fail_foreign(problem);
    fail_damaged(problem);
  }

 private:
  struct Frame {
    Slot slot;
    bool is_array = false;
    std::size_t count = 0;
    std::string key;
  };

  [[nodiscard]] std::string path() const {
    std::string text;
    for (const Frame& frame : stack_) {
      if (frame.count == 0) break;
      text += frame.is_array ? fmt::format("[{}]", frame.count - 1) : "." + elide(frame.key, 80);
    }
    return printable(elide(text.empty() ? text : text.substr(1), 200));
  }

  /// Reading goes on, since the rest may show that the file is foreign or of a newer version.
  void note_mismatch(const char* expected) {
    if (mismatch_.empty()) mismatch_ = fmt::format("{} is not {}", path(), expected);
  }

  void check_count(std::size_t limit, const char* what) const {
    if (stack_.back().count <= limit) return;
    throw Error(fmt::format("it is too large at {} (the limit is {} {}). Record less at a time.",
                            path(), format_count(limit), what));
  }

  Slot fill(Slot slot, const Token& token) {
    if (!slot) return slot;
    const Slot filled = slot.type->accept(slot.target, token);
    if (!filled) note_mismatch(slot.type->expected);
    return filled;
  }

  Slot accept(const Token& token) {
    input_.token_read();
    if (stack_.empty()) {
      if (!std::holds_alternative<ObjectStart>(token)) fail_foreign("it is not a JSON object");
      started_ = true;
      return slot_for(report_);
    }
    Frame& frame = stack_.back();
    const std::size_t index = frame.count++;
    if (!frame.slot) return {};
    if (frame.slot.type == &detail::slot_type<Counters>) {
      check_count(limits::counters, "counters a launch");
      Number value;
      fill(slot_for(value), token);
      static_cast<Counters*>(frame.slot.target)->set(frame.key, value);
      return {};
    }
    check_count(limits::array_items, "items");
    return fill(frame.slot.type->child(frame.slot.target, frame.key, index), token);
  }

  bool scalar(const Token& token) {
    accept(token);
    if (report_.schema_version > report_schema_version && report_.tool.name == Tool().name) {
      throw Error(fmt::format(
          "it has format version {}, which is newer than version {} that this release reads. "
          "Upgrade kanalyze.",
          report_.schema_version, report_schema_version));
    }
    return true;
  }

  bool open(const Token& token) {
    if (stack_.size() == limits::depth) {
      fail_foreign(fmt::format("it is nested too deeply: the limit is {} levels", limits::depth));
    }
    const Slot slot = accept(token);
    stack_.push_back({slot, std::holds_alternative<ArrayStart>(token)});
    return true;
  }

  bool close() {
    input_.token_read();
    const Slot slot = stack_.back().slot;
    const std::size_t count = stack_.back().count;
    stack_.pop_back();
    if (!slot) return true;
    if (slot.type->length != 0 && slot.type->length != count) note_mismatch(slot.type->expected);
    if (slot.type == &detail::slot_type<std::vector<Launch>>) has_launches_ = true;
    if (slot.type == &detail::slot_type<Launch>) finish_launch(report_.launches.back());
    return true;
  }

  void finish_launch(Launch& launch) {
    // The devices may come later in the file, and the launch may not be kept until then.
    if (static_cast<std::size_t>(launch.device) >= devices_needed_) {
      devices_needed_ = launch.device < 0 ? std::numeric_limits<std::size_t>::max()
                                          : static_cast<std::size_t>(launch.device) + 1;
      highest_device_ = fmt::format("{}.device is {}", path(), launch.device);
    }
    if (!mismatch_.empty() || !keep_(launch)) report_.launches.pop_back();
  }

  void check_whole() const {
    if (report_.tool.name != Tool().name) fail_foreign("tool.name is not \"kanalyze\"");
    if (!mismatch_.empty()) fail_damaged(mismatch_);
    if (report_.schema_version < 1) fail_damaged("schema_version is missing or below 1");
    if (!has_launches_) fail_damaged("launches is missing");
    if (devices_needed_ > report_.devices.size()) {
      fail_damaged(fmt::format("{}, but the report lists {}", highest_device_,
                               counted(report_.devices.size(), "device")));
    }
  }

  Input& input_;
  const Keep& keep_;
  Report report_;
  std::vector<Frame> stack_;
  bool started_ = false, has_launches_ = false;
  std::string mismatch_, highest_device_;
  std::size_t devices_needed_ = 0;
};

}  // namespace
}  // namespace report

Report read_report(const std::filesystem::path& path, const std::function<bool(Launch&)>& keep) {
  const std::string prefix = fmt::format("cannot read '{}': ", printable(path.string()));
  try {
    report::Input input(path);
    return report::Reader(input, keep).read();
  } catch (const Error& error) {
    throw Error(prefix + error.what(), error.status());
  } catch (const std::bad_alloc&) {
    throw Error(prefix + "it does not fit in memory. Read it on a larger machine.");
  }
}

Report read_report(const std::filesystem::path& path) {
  return read_report(path, [](const Launch&) { return true; });
}

}  // namespace kanalyze
