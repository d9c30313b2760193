#include "run/sampling/session.hpp"

#include <atomic>
#include <fstream>
#include <memory>
#include <set>

#include "base/clock.hpp"
#include "base/threads.hpp"
#include "kanalyze/error.hpp"
#include "run/sampling/link.hpp"

namespace kanalyze::run {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* extension = ".samples";
// Ranks that start together take their GPUs within this time of each other.
constexpr std::int64_t unused_after_ns = 5'000'000'000;
constexpr std::int64_t flush_patience_ns = 4'000'000'000;

template <class T>
std::optional<T> read_one(std::istream& in) {
  T value;
  return in.read(reinterpret_cast<char*>(&value), sizeof value) ? std::optional(value)
                                                                : std::nullopt;
}

}  // namespace

/// Copies one sampler's samples to a file, on a thread of its own.
class SamplingSession::Gpu {
 public:
  Gpu(const Device& device, const fs::path& folder)
      : uuid(device.uuid), path(folder / (uuid + extension)), link_(device, Request::bursts) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() {
    give_up_ns_ = 0;
    join();
  }

  void start() try {
    const SampleHeader header = link_.await_start();
    file_.open(path, std::ios::binary);
    write(std::as_bytes(std::span(&header, 1)));
    thread_ = quiet_thread([this] { copy(); });
  } catch (const Error& error) {
    problem = error.what();
  }

  void expect_work() const { link_.ask(Request::expect_work); }
  void want(bool wanted) {
    if (std::exchange(wanted_, wanted) != wanted)
      link_.ask(wanted ? Request::bursts : Request::pause);
  }
  void flush() {
    give_up_ns_ = now_ns() + flush_patience_ns;
    link_.ask(Request::flush);
  }
  void join() {
    if (thread_.joinable()) thread_.join();
  }

  const std::string uuid;
  const fs::path path;
  std::string problem;

 private:
  void write(std::span<const std::byte> bytes) {
    if (!file_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush()) {
      throw Error("cannot write " + path.string() + ". Free some space there, or set TMPDIR.");
    }
  }

  void copy() try {
    const auto append = [this](auto samples) { write(std::as_bytes(samples)); };
    while (now_ns() < give_up_ns_ && link_.receive(100ms, append) != Answer::flushed) {
    }
  } catch (const Error& error) {
    problem = error.what();
    link_.ask(Request::pause);
  }

  SamplerLink link_;
  std::ofstream file_;
  std::atomic<std::int64_t> give_up_ns_ = INT64_MAX;
  bool wanted_ = true;
  std::thread thread_;
};

SamplingSession::SamplingSession(const fs::path& folder) {
  result_.problem = "kanalyze itself does not see this GPU. Check CUDA_VISIBLE_DEVICES.";
  try {
    for (const Device& device : visible_gpus()) gpus_.emplace_back(device, folder);
  } catch (const Error& error) {
    result_.problem = error.what();
  }
  for (Gpu& gpu : gpus_) gpu.start();
}

SamplingSession::~SamplingSession() = default;

void SamplingSession::follow(const journal::Journals& journals) {
  const bool starts_cuda = !journals.empty() && !std::exchange(has_started_cuda_, true);
  std::set<std::string_view> used;
  for (const auto& process : journals) {
    for (const auto& [ordinal, gpu] : process.gpus) used.insert(gpu.device.uuid);
  }
  if (used.empty()) first_use_ns_ = now_ns();
  for (Gpu& gpu : gpus_) {
    gpu.want(used.contains(gpu.uuid) || now_ns() < first_use_ns_ + unused_after_ns);
    if (starts_cuda) gpu.expect_work();
  }
}

SampledRun SamplingSession::finish() && {
  for (Gpu& gpu : gpus_) gpu.flush();
  for (Gpu& gpu : gpus_) {
    gpu.join();
    if (!gpu.problem.empty()) result_.problems[gpu.uuid] = gpu.problem;
  }
  if (!gpus_.empty()) result_.gpus = read_samples(gpus_.front().path.parent_path());
  gpus_.clear();
  return std::move(result_);
}

std::map<std::string, GpuSamples> read_samples(const fs::path& folder) {
  std::map<std::string, GpuSamples> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() != extension) continue;
    std::ifstream head(entry.path(), std::ios::binary);
    const auto header = read_one<SampleHeader>(head);
    if (!header || header->magic != SampleHeader().magic) continue;
    const auto read = [path = entry.path()]() -> SampleStream {
      const auto in = std::make_shared<std::ifstream>(path, std::ios::binary);
      in->seekg(sizeof(SampleHeader));
      return [in] { return read_one<CounterSample>(*in); };
    };
    found[entry.path().stem()] = {*header, read};
  }
  return found;
}

}  // namespace kanalyze::run
