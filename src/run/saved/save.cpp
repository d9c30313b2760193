#include "run/saved/save.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "model/names.hpp"
#include "run/assemble.hpp"
#include "run/diagnosis.hpp"
#include "saved/capture.hpp"

namespace kanalyze::run {
namespace {

namespace fs = std::filesystem;

/// The file that the library writes, beside its target.
class Draft {
 public:
  explicit Draft(const fs::path& target)
      : target_(fs::canonical(target)),
        path_(target_.parent_path() /
              fmt::format(".kanalyze-{}-{:08x}.tmp", getpid(), std::random_device()())) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  [[nodiscard]] const fs::path& path() const { return path_; }

  void publish() const {
    const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    // Network file systems report a full disk only here.
    if ((fsync(file.get()) == 0 || errno == EINVAL || errno == ENOTSUP) &&
        rename(path_.c_str(), target_.c_str()) == 0)
      return;
    throw Error(fmt::format("cannot write {}: {}. Choose another path with -o.", target_.string(),
                            std::strerror(errno)),
                exit_status::not_measured);
  }

 private:
  fs::path target_, path_;
};

/// Refusals that measuring shares end with advice about measuring.
std::string why_not(const journal::SelectedLaunch& launch) {
  const auto* skipped = std::get_if<journal::Skipped>(&launch.result);
  if (skipped == nullptr) return "The process ended before the launch did.";
  if (skipped->code == "collective")
    return "It is a collective (NCCL or NVSHMEM) or shares a graph with one, and cannot run alone.";
  if (skipped->code == "nested_launch")
    return "It launches kernels of its own, or shares a graph with a kernel that does.";
  return skipped->reason;
}

}  // namespace

Warning no_results() {
  return {Code("no_results"),
          "The launch changed no memory, so a kernel that does nothing would match it too. Its "
          "outputs may have held the same results already: save an earlier launch."};
}

Saving save_launch(launch::Supervisor& supervisor, Job job, const fs::path& path) {
  const Draft draft(path);
  job.plan.save_path = draft.path();
  const Recording recording = record_runs(supervisor, job);
  Outcome outcome = judge(job, recording);
  Saving saving{.status = outcome.status};
  std::optional<Warning> refusal;
  bool failed = false;
  for (const auto& process : recording.journals) {
    add_warnings(outcome.report, process);
    failed |= process.failure.has_value();
    for (const auto& [sequence, launch] : process.launches) {
      if (launch.is<journal::Measured>()) {
        saving.instance = launch.selected.instance;
      } else if (!refusal) {
        const std::string name = kernel_name(process.mangled(launch.selected.kernel));
        refusal = {saved::not_saved,
                   fmt::format("Launch {} of {} cannot be saved. {}", launch.selected.instance,
                               short_names({name}).front(), why_not(launch))};
      }
    }
  }
  saving.warnings = std::move(outcome.report.warnings);
  if (saving.instance > 0) {
    const saved::Reader file(draft.path());
    draft.publish();
    saving.index = file.index();
    saving.file_bytes = file.file_bytes();
    if (!file.index().has_results()) saving.warnings.push_back(no_results());
    return saving;
  }
  if (refusal) {
    std::erase_if(saving.warnings,
                  [](const Warning& known) { return known.code == "graph_unmeasured"; });
    saving.warnings.push_back(*refusal);
  } else if (!failed) {
    saving.warnings.push_back(recording.journals.empty()
                                  ? why_no_cuda()
                                  : why_none_selected(recording.journals, job.plan.options));
  }
  if (saving.status == exit_status::ok) saving.status = exit_status::not_measured;
  return saving;
}

}  // namespace kanalyze::run
