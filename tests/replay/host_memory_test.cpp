#include "replay/host_memory.hpp"

#include <sys/mman.h>

#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::test {
namespace {

/// A synthetic machine with 1,024,000 bytes available.
struct Machine {
  TempDir root;

  explicit Machine(const std::string& groups) {
    put("proc/meminfo", "MemTotal: 4000 kB\nMemAvailable: 1000 kB\nCached: 7 kB\n");
    put("proc/self/cgroup", groups);
  }
  void put(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root.path() / file).parent_path());
    write_file(root / file, text);
  }
  [[nodiscard]] std::size_t available() const { return replay::available_host_bytes(root.path()); }
};

TEST_CASE("a job's memory in use is not available but its page cache is") {
  const Machine machine("0::/job/step\n");
  machine.put("sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(machine.available() == 1'024'000);
  machine.put("sys/fs/cgroup/job/memory.max", "64000\n");
  machine.put("sys/fs/cgroup/job/memory.current", "55000\n");
  machine.put("sys/fs/cgroup/job/memory.stat",
              "anon 45000\ninactive_file 7000\nactive_file 3000\n");
  CHECK(machine.available() == 19'000);
  machine.put("sys/fs/cgroup/job/memory.current", "90000\n");
  CHECK(machine.available() == 0);
}

TEST_CASE("the first version of control groups limits the available memory too") {
  const Machine machine("5:cpu:/other\n4:memory:/job\n");
  machine.put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "64000\n");
  machine.put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "55000\n");
  machine.put("sys/fs/cgroup/memory/job/memory.stat", "active_file 1\ntotal_active_file 10000\n");
  CHECK(machine.available() == 19'000);
}

TEST_CASE("a number that falls into code or a reserved range is not writable memory") {
  const int on_stack = 0;
  CHECK(replay::is_writable(replay::address_of(&on_stack)));
  CHECK_FALSE(replay::is_writable(reinterpret_cast<replay::Address>(&replay::is_writable)));
  void* reserved = mmap(nullptr, 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK_FALSE(replay::is_writable(replay::address_of(reserved)));
  CHECK(replay::is_mapped(replay::address_of(reserved)));
  munmap(reserved, 65536);
  CHECK_FALSE(replay::is_mapped(replay::address_of(reserved)));
}

}  // namespace
}  // namespace kanalyze::test
