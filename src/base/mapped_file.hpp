#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace kanalyze {

/// The bytes of a file of which little is read, such as a library of gigabytes.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) {
      failure = std::strerror(errno);
    } else if (!S_ISREG(status.st_mode) || status.st_size == 0) {
      failure = S_ISREG(status.st_mode) ? "it is empty" : "it is not a regular file";
    } else {
      const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
      if (start == MAP_FAILED) failure = std::strerror(errno);
      if (failure.empty())
        bytes = {static_cast<const char*>(start), static_cast<std::size_t>(status.st_size)};
    }
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (!bytes.empty()) munmap(const_cast<char*>(bytes.data()), bytes.size());
  }

  std::string_view bytes;
  std::string failure;  ///< Why there are no bytes.
};

}  // namespace kanalyze
