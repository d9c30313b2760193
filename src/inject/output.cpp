#include "inject/output.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/threads.hpp"
#include "cupti/libraries.hpp"
#include "journal/name_service.hpp"

namespace kanalyze::inject {

std::string without_advice(std::string_view text, const std::vector<std::string>& phrases) {
  std::string kept;
  while (!text.empty()) {
    const std::size_t stop = text.find(". ");
    const std::string_view sentence =
        text.substr(0, stop == std::string_view::npos ? stop : stop + 2);
    text.remove_prefix(sentence.size());
    const auto is_named = [&](const std::string& phrase) {
      return sentence.find(phrase) != std::string_view::npos;
    };
    if (kept.empty() || std::ranges::none_of(phrases, is_named)) kept += sentence;
  }
  if (kept.ends_with(' ')) kept.pop_back();
  return kept;
}

Output::Output(const Plan& plan)
    : directory_(plan.capture_directory),
      in_use_{"--replay-mode " + plan.options.replay_mode},
      writer_(directory_) {
  if (plan.set.one_pass) in_use_.emplace_back("--set quick");
}

void Output::write(journal::Record record) {
  std::visit(
      [&](auto& fields) {
        if constexpr (requires { fields.reason; })
          fields.reason = without_advice(fields.reason, in_use_);
        if constexpr (requires { fields.message; })
          fields.message = without_advice(fields.message, in_use_);
      },
      record);
  writer_.write(record);
}

bool Output::is_new(const std::string& code) {
  const std::scoped_lock lock(mutex_);
  return codes_.insert(code).second;
}

void Output::warn(Code code, const std::string& message) {
  if (is_new(code)) write(journal::Notice{code, message});
}

void Output::fail(Code code, const std::string& message) {
  if (is_new(code)) write(journal::Failure{code, message});
}

void Output::fail(const std::exception& error) {
  const auto* known = dynamic_cast<const cupti::ApiError*>(&error);
  fail(known != nullptr ? known->code() : Code("internal_error"), error.what());
}

bool Output::launcher_finds(const std::string& pattern, const std::string& text) {
  const NoCancellation undisturbed;
  try {
    return journal::pattern_finds(directory_, pattern, text);
  } catch (const Error& error) {
    fail("no_launcher", error.what());
    return false;
  }
}

void Output::write_last(const journal::Stop& reason) {
  // What the program has printed so far is its own, and should arrive.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  write(reason);
}

void Output::stop_at_limit() {
  write_last({"limit_reached", "The program was ended because -c was reached."});
  journal::wait_to_be_ended(directory_);
}

void Output::stop(const journal::Stop& reason, int status) {
  write_last(reason);
  for (;;) syscall(SYS_exit_group, status);  // Not _exit, which the shim would bring back to us.
}

}  // namespace kanalyze::inject
