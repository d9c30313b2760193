#include "inject/probes/origins/sites.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/threads.hpp"
#include "journal/codec.hpp"
#include "kanalyze/error.hpp"
#include "model/region.hpp"

namespace kanalyze::inject {
namespace {

constexpr std::size_t most_sites = std::size_t{1} << 18U;
// CUPTI hands over a call's records late, but seldom by more than a second.
constexpr std::size_t most_calls = std::size_t{1} << 20U;
constexpr std::size_t most_destroyed_nodes = std::size_t{1} << 17U;

/// Correlation numbers wrap around.
bool is_earlier(std::uint32_t a, std::uint32_t b) { return static_cast<std::int32_t>(a - b) < 0; }

}  // namespace

std::size_t Sites::Hash::operator()(const Key& key) const {
  const auto both = [](std::uint64_t high, Entry low) { return high << 32U | low; };
  return mixed(mixed(mixed(key.scope, both(key.native_stack, key.python_stack)),
                     both(key.before_node, key.after_node)),
               reinterpret_cast<std::uintptr_t>(key.node_type));
}

Sites::Sites(const Plan& plan, Output& output)
    : plan_(plan),
      output_(output),
      filter_(plan.options,
              [this](const std::string& pattern, const std::string& name) {
                return output_.launcher_finds(pattern, name);
              }),
      profiling_(plan.options.profile_from_start) {}

void Sites::start() {
  if (plan_.origins) look_for_python();
  if (!plan_.trace || !chooses_region(plan_.options)) return;
  mark_region(plan_.options.nvtx_include.empty() && nvtx_ranges().version() == 0 ? 0 : now_ns());
  if (filter_.has_patterns()) nvtx_ranges().watch([this] { mark_region(now_ns()); });
}

void Sites::look_for_python() try { python_ = find_python(); } catch (const Error& error) {
  python_refused_ = true;
  const std::scoped_lock lock(mutex_);
  unwritten_.python_problems.emplace_back(error.what());
}

/// A program may load either after it has started CUDA.
void Sites::find_runtimes(const UnwoundStack& stack) {
  const NoCancellation undisturbed;
  const std::string* previous = nullptr;
  for (const auto& frame : stack.frames) {
    if (previous != nullptr && frame.binary == *previous) continue;
    previous = &frame.binary;
    if (python_ == nullptr && !python_refused_ && journal::is_python(frame.binary)) {
      look_for_python();
    }
    if (torch_ != nullptr) continue;
    if (const Torch* torch = find_torch(frame.binary)) torch_ = torch;
  }
}

Entry Sites::native_stack(const void* base, std::unique_lock<std::mutex>& lock) {
  if (const Entry known = native_stacks_.recognise(base)) return known;
  lock.unlock();  // A thread that holds the loader's lock may be about to call CUDA.
  const UnwoundStack stack = unwind(base);
  find_runtimes(stack);
  lock.lock();
  return native_stacks_.add(stack);
}

Entry Sites::open_scope() {
  thread_local std::uint64_t seen = 0;
  thread_local Entry scope = 0;
  if (const std::uint64_t version = nvtx_ranges().version(); scope == 0 || version != seen) {
    scope = scopes_.add_open(filter_.judge(open_ranges()));
    seen = version;
  }
  return scope;
}

Entry Sites::enter(const void* base, std::uint32_t correlation) {
  std::unique_lock lock(mutex_);
  Key key{.scope = open_scope(), .profiling = profiling_};
  if (plan_.origins && keys_.size() < most_sites) {
    key.native_stack = native_stack(base, lock);
    if (const Python* python = python_) key.python_stack = python_stacks_.current(*python);
  }
  const Torch* torch = torch_;
  if (torch != nullptr) {
    const Autograd::Node node = autograd_.running(*torch);
    key.node_type = node.type;
    key.before_node = node.before;
    key.after_node = node.after;
  }
  const Entry site = number(key);
  if (torch != nullptr) autograd_.called(*torch, site);

  auto place = calls_.end();  // Threads arrive slightly out of order.
  while (place != calls_.begin() && is_earlier(correlation, std::prev(place)->correlation)) --place;
  calls_.insert(place, {correlation, site});
  if (calls_.size() > most_calls) calls_.pop_front();
  return site;
}

Entry Sites::number(Key key) {
  if (keys_.size() >= most_sites && !entries_.contains(key)) {
    key = {.scope = key.scope, .profiling = key.profiling};
  }
  const auto [found, is_new] = entries_.try_emplace(key, keys_.size() + 1);
  if (is_new) {
    keys_.push_back(key);
    // Numbered steps around numbered layers multiply the sites.
    if (keys_.size() == most_sites / 8) scopes_.economise();
    unwritten_.sites.push_back({key.native_stack, key.python_stack, scopes_.range_list(key.scope),
                                key.node_type != nullptr ? node_types_.of(key.node_type) : 0,
                                key.before_node, key.after_node,
                                !key.profiling || !scopes_.at(key.scope).is_inside()});
  }
  return found->second;
}

void Sites::set_profiling(bool on) {
  if (plan_.options.profile_from_start) return;
  profiling_ = on;
  if (plan_.trace) mark_region(now_ns());
}

void Sites::set_paused(bool on) {
  if (on) mark_region(0);  // Does nothing but for a run that had no marks so far.
  paused_ = on;
  mark_region(now_ns());
}

bool Sites::is_inside() {
  if (!profiling_ || !filter_.has_patterns()) return profiling_;
  const std::scoped_lock lock(mutex_);
  return scopes_.at(open_scope()).is_inside();
}

void Sites::set_capturing(bool on) { capture_began_ = on ? nvtx_ranges().version() : 0; }

void Sites::mark_region(std::int64_t time_ns) {
  const std::scoped_lock lock(mutex_);
  if (time_ns == 0 && in_region_) return;
  const bool inside =
      profiling_ && !paused_ && filter_.judge(nvtx_ranges().of_all_threads()).is_inside();
  if (std::exchange(in_region_, inside) != inside)
    unwritten_.region_marks.push_back({time_ns, inside});
}

void Sites::node_created(std::uint64_t node, Entry site) {
  const std::scoped_lock lock(mutex_);
  std::vector<NvtxRange> ranges = open_ranges();
  const auto older = std::ranges::count_if(
      ranges, [&](const NvtxRange& range) { return range.opening <= capture_began_; });
  Key key = keys_[site - 1];
  key.scope = scopes_.add_open(filter_.judge(std::move(ranges), static_cast<std::size_t>(older)));
  nodes_.try_emplace(node, number(key));
}

void Sites::node_cloned(std::uint64_t node, std::uint64_t original) {
  const std::scoped_lock lock(mutex_);
  const auto found = nodes_.find(original);
  if (found != nodes_.end()) nodes_.insert_or_assign(node, Entry{found->second});
}

/// Its records may still be on their way, so it is forgotten only much later.
void Sites::node_destroyed(std::uint64_t node) {
  const std::scoped_lock lock(mutex_);
  destroyed_nodes_.push_back(node);
  if (destroyed_nodes_.size() <= most_destroyed_nodes) return;
  nodes_.erase(destroyed_nodes_.front());
  destroyed_nodes_.pop_front();
}

Entry Sites::of_node(std::uint64_t node) {
  const std::scoped_lock lock(mutex_);
  const auto found = nodes_.find(node);
  return found != nodes_.end() ? found->second : 0;
}

Entry Sites::of_call(std::uint32_t correlation) const {
  const auto found = std::ranges::lower_bound(calls_, correlation, is_earlier, &Call::correlation);
  return found != calls_.end() && found->correlation == correlation ? found->site : 0;
}

Entry Sites::in_graph(Entry launch, Entry captured) {
  if (launch == 0 || captured == 0) return launch;
  const Key call = keys_[launch - 1];
  Key key = keys_[captured - 1];
  Entry& scope = joined_scopes_[{call.scope, key.scope}];
  if (scope == 0) scope = scopes_.add(filter_.join(scopes_.at(call.scope), scopes_.at(key.scope)));
  key.scope = scope;
  key.profiling = call.profiling;
  return number(key);
}

void Sites::annotate(std::span<activity::Event> events, std::span<const std::uint64_t> nodes) {
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (events[i].correlation == 0) continue;
    // The lock is taken for each, so that no launch waits for a whole buffer.
    events[i].origin = of_launch(events[i].correlation, nodes[i] != 0 ? of_node(nodes[i]) : 0);
  }
  write();
}

Entry Sites::of_launch(std::uint32_t correlation, Entry captured) {
  const std::scoped_lock lock(mutex_);
  return in_graph(of_call(correlation), captured);
}

Scope Sites::scope_of(Entry site) {
  const std::scoped_lock lock(mutex_);
  return scopes_.at(keys_[site - 1].scope);
}

bool Sites::is_stuck() {
  if (!lock_within(mutex_, 500)) return true;
  mutex_.unlock();
  return false;
}

void Sites::write() {
  const std::scoped_lock in_order(writing_);
  std::unique_lock lock(mutex_);
  if (unwritten_.sites.empty() && unwritten_.region_marks.empty() &&
      unwritten_.reopened_ranges.empty()) {
    return;
  }
  const journal::OriginTables tables = std::exchange(unwritten_, {});
  lock.unlock();
  output_.writer().write(journal::Block::origins, journal::format_origins(tables));
}

}  // namespace kanalyze::inject
