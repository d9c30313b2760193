// A candidate, loaded as a module of its own and ready to launch.
#pragma once

#include <set>

#include "device/memory_tools.hpp"
#include "saved/file.hpp"
#include "saved/order.hpp"

namespace kanalyze::rerun {

/// A module's variables lie wherever the driver puts them. So the saved ones stay at their old
/// addresses too, where pointers find them, and are copied in before a run and out after it.
class Kernel {
 public:
  /// Throws Error. For any thread on which the context is current.
  Kernel(const saved::Reader& file, const saved::Candidate& candidate, int architecture);

  /// The saved variables that the program and the launch left as the module defines them. Call
  /// before the first run.
  [[nodiscard]] std::set<const saved::Allocation*> untouched_variables(
      device::MemoryScanner& scanner) const;
  /// Those keep this module's values, so that an edit to a table of constants counts. Throws Error
  /// if another has changed its size.
  void leave_alone(const std::set<const saved::Allocation*>& untouched,
                   device::MemoryScanner& scanner);
  /// The first of those that a run has changed, such as "the variable calls".
  [[nodiscard]] std::optional<std::string> changed_constant(device::MemoryScanner& scanner) const;

  void set_variables(CUstream stream) const;
  void launch(CUstream stream) const;
  void collect_variables(device::MemoryScanner& scanner, CUstream stream) const;

  [[nodiscard]] int attribute(CUfunction_attribute which) const;
  /// Such as "byte 64 of argument 2".
  [[nodiscard]] std::string describe(replay::Address address) const;

 private:
  struct Variable {
    const saved::Allocation* saved = nullptr;
    replay::Span span;
  };

  std::string load(const saved::Reader& file, const saved::Candidate& candidate);
  void find_variables(const std::vector<std::string>& names);
  void take_parameters(replay::Kernel& kernel) const;
  [[nodiscard]] std::vector<bool> changed_chunks(const Variable& variable,
                                                 device::MemoryScanner& scanner) const;

  const saved::Index& index_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  replay::KernelLaunch launch_;
  std::vector<Variable> variables_;
  std::vector<std::pair<Variable, std::vector<replay::Fingerprint>>> constants_;
};

}  // namespace kanalyze::rerun
