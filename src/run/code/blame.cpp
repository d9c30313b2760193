#include "run/code/blame.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>

#include "model/instruction_kind.hpp"

namespace kanalyze::run {
namespace {

using Indices = std::vector<std::size_t>;
using Kind = InstructionKind;

/// Whether a warp waits for it in the state long_scoreboard, and not in short_scoreboard.
bool passes_through_l1(Kind kind) {
  return kind == Kind::global_load || kind == Kind::global_store || kind == Kind::global_atomic ||
         kind == Kind::local || kind == Kind::texture;
}

class Blame {
 public:
  Blame(const Listing& listing, const std::vector<Instruction>& code)
      : listing_(listing), code_(code), before_(code.size()) {
    const bool counted =
        std::ranges::any_of(code, [](auto& one) { return one.counts.has_value(); });
    std::optional<std::size_t> last;
    for (std::size_t i = 0; i < code.size(); ++i) {
      kinds_.push_back(kind_of(code[i]));
      if (counted && !code[i].counts && code[i].stalls.empty()) continue;  // It never ran.
      if (last) before_[i].push_back(*last);
      if (listing[i].target) before_[*listing[i].target].push_back(i);
      last = falls_through(code[i]) ? std::optional(i) : std::nullopt;
    }
  }

  /// Empty when the instruction is itself the cause, as when it queues for a busy unit.
  [[nodiscard]] Indices causes(std::size_t waiter, std::string_view reason) const {
    if (reason.ends_with("_scoreboard")) return producers(waiter, reason == "long_scoreboard");
    if (reason == "barrier" && code_[waiter].text) return nearest(waiter, {Kind::barrier});
    // A warp that is leaving is sampled behind its EXIT, at an instruction that it never runs.
    const bool behind_exit = waiter > 0 && opcode_of(code_[waiter - 1]) == "EXIT";
    if (reason == "drain") {
      const Kind store = code_[waiter].text ? Kind::global_store : Kind::global_load;
      return nearest(behind_exit ? waiter - 1 : waiter, {store, Kind::global_atomic, Kind::local});
    }
    if (behind_exit && listing_[waiter].target == waiter) return {waiter - 1};
    if (reason == "gmma") return nearest(waiter, {Kind::tensor});
    const bool by_the_last = reason == "wait" || reason == "branch_resolving" ||
                             reason == "membar" || reason == "sleeping" || reason == "barrier";
    return by_the_last ? before_[waiter] : Indices();
  }

  /// Of several causes, one that moves more data or runs more often holds the warp up longer.
  [[nodiscard]] double weight(std::size_t cause) const {
    const auto count = [&](auto member) { return count_of(code_[cause], member); };
    return std::max({count(&WorkCounts::sectors), count(&WorkCounts::wavefronts),
                     count(&WorkCounts::executed), 1.0});
  }

 private:
  static bool falls_through(const Instruction& instruction) {
    const std::string text = instruction.text.value_or("");
    return !text.starts_with("BRA `") && text != "EXIT" && !text.starts_with("RET");
  }

  /// Visits what may have run before `from`, nearest first, along each path until `visit` says no.
  template <class Visit>
  void walk_back(std::size_t from, Visit visit) const {
    std::vector<bool> seen(code_.size());
    for (std::deque queue(before_[from].begin(), before_[from].end()); !queue.empty();
         queue.pop_front()) {
      const std::size_t at = queue.front();
      if (seen[at]) continue;
      seen[at] = true;
      if (visit(at)) queue.insert(queue.end(), before_[at].begin(), before_[at].end());
    }
  }

  [[nodiscard]] Indices nearest(std::size_t waiter, std::initializer_list<Kind> kinds) const {
    Indices found;
    walk_back(waiter, [&](std::size_t at) {
      if (found.empty() && std::ranges::count(kinds, kinds_[at]) > 0) found.push_back(at);
      return found.empty();
    });
    return found;
  }

  /// The instructions that signal a scoreboard which the waiter is the first to await.
  [[nodiscard]] Indices producers(std::size_t waiter, bool through_l1) const {
    // Asynchronous copies are awaited by an instruction of its own, and not by a mask.
    if (through_l1 && opcode_of(code_[waiter]).starts_with("DEPBAR"))
      return nearest(waiter, {Kind::global_load});
    Indices found;
    for (unsigned board = 1; board <= listing_[waiter].awaits; board *= 2) {
      if ((listing_[waiter].awaits & board) == 0) continue;
      walk_back(waiter, [&](std::size_t at) {
        if ((listing_[at].signals & board) != 0) found.push_back(at);
        return (listing_[at].awaits & board) == 0;
      });
    }
    const auto fits = [&](std::size_t at) { return passes_through_l1(kinds_[at]) == through_l1; };
    if (std::ranges::any_of(found, fits)) std::erase_if(found, std::not_fn(fits));
    return found;
  }

  const Listing& listing_;
  const std::vector<Instruction>& code_;
  std::vector<Kind> kinds_;
  std::vector<Indices> before_;  ///< What may run right before each.
};

}  // namespace

void charge_to_causes(const Listing& listing, std::vector<Instruction>& code) {
  const Blame blame(listing, code);
  std::vector<std::map<std::string, std::int64_t>> charged(code.size());
  for (std::size_t waiter = 0; waiter < code.size(); ++waiter) {
    for (const auto& [reason, samples] : code[waiter].stalls) {
      Indices causes = blame.causes(waiter, reason);
      if (causes.empty()) causes = {waiter};
      double weights = 0;
      for (const std::size_t cause : causes) weights += blame.weight(cause);
      // Rounding the running sum keeps the total.
      double exact = 0;
      std::int64_t given = 0;
      for (const std::size_t cause : causes) {
        exact += static_cast<double>(samples) * blame.weight(cause) / weights;
        const std::int64_t share = std::llround(exact) - given;
        if (share > 0) charged[cause][reason] += share;
        given += share;
      }
    }
  }
  for (std::size_t i = 0; i < code.size(); ++i) code[i].stalls = std::move(charged[i]);
}

}  // namespace kanalyze::run
