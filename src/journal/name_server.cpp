// The launcher's end of the name service, apart so that the injected library links no RE2.
#include <array>
#include <map>

#include "base/threads.hpp"
#include "journal/name_service.hpp"
#include "kanalyze/error.hpp"
#include "model/kernel_filter.hpp"

namespace kanalyze::journal {

NameServer::NameServer(const std::filesystem::path& directory, Predicate matches)
    : matches_(std::move(matches)), listener_(open_socket(directory, &bind)) {
  listen(listener_.get(), SOMAXCONN);
  thread_ = quiet_thread([this] { serve(); });
}

NameServer::~NameServer() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void NameServer::serve() const {
  std::map<std::string, KernelFilter> patterns;
  const auto answer = [&](const std::string& question) {
    const std::size_t end = question.find('\0');
    if (end == std::string::npos) return matches_(question);
    const std::string pattern = question.substr(0, end);
    try {
      const auto& filter = patterns.try_emplace(pattern, std::vector{pattern}).first->second;
      return filter.matches(std::string_view(question).substr(end + 1), "");
    } catch (const Error&) {
      return false;
    }
  };
  while (const Descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    // A process that is stopped in mid-question must not hold up the others.
    const timeval patience{.tv_sec = 10};
    setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    std::string question;
    std::array<char, 4096> buffer{};
    ssize_t count = 0;
    while ((count = read(client.get(), buffer.data(), buffer.size())) > 0) {
      question.append(buffer.data(), static_cast<std::size_t>(count));
    }
    if (count == 0) send(client.get(), answer(question) ? "y" : "n", 1, MSG_NOSIGNAL);
  }
}

}  // namespace kanalyze::journal
