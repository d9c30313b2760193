// Matches names for the injected library, over a socket in the journals' folder. This keeps the
// demangler and the regular expression engine out of the profiled program.
#pragma once

#include <sys/socket.h>

#include <filesystem>
#include <functional>
#include <string>
#include <thread>

#include "base/descriptor.hpp"

namespace kanalyze::journal {

/// `attach` is bind or connect. Throws Error.
Descriptor open_socket(const std::filesystem::path& directory, decltype(&connect) attach);

/// The launcher's end: answers from its own thread for as long as it lives.
class NameServer {
 public:
  using Predicate = std::function<bool(const std::string& mangled)>;

  /// Throws Error.
  NameServer(const std::filesystem::path& directory, Predicate matches);
  NameServer(const NameServer&) = delete;
  NameServer& operator=(const NameServer&) = delete;
  ~NameServer();

 private:
  void serve() const;

  Predicate matches_;
  Descriptor listener_;
  std::thread thread_;
};

/// The program's end. Throws Error when the launcher does not answer.
bool name_matches(const std::filesystem::path& directory, const std::string& mangled);
/// The same for a pattern such as "regex:E", and any text.
bool pattern_finds(const std::filesystem::path& directory, const std::string& pattern,
                   const std::string& text);

/// Holds the calling thread until the launcher ends the process, or is gone. A process that left by
/// itself would make a script go on to its next step, and mpirun abort the other ranks.
[[noreturn]] void wait_to_be_ended(const std::filesystem::path& directory);

}  // namespace kanalyze::journal
