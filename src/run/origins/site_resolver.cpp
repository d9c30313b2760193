#include "run/origins/site_resolver.hpp"

#include <algorithm>
#include <stdexcept>

#include "model/names.hpp"
#include "model/range_names.hpp"
#include "run/origins/torch_names.hpp"
#include "run/origins/user_code.hpp"

namespace kanalyze::run {
namespace {

using journal::Entry;

/// Throws std::out_of_range.
template <class Row>
const Row& row(const std::vector<Row>& table, Entry entry) {
  return table.at(std::size_t{entry} - 1);
}

/// The modules that both paths are inside.
std::optional<std::string> shared_modules(const std::optional<std::string>& one,
                                          const std::optional<std::string>& other) {
  if (!one || !other) return std::nullopt;
  const std::string a = *one + '/', b = *other + '/';
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  const std::size_t end = a.substr(0, same).rfind('/');
  return end == std::string::npos ? std::nullopt : std::optional(a.substr(0, end));
}

}  // namespace

SiteResolver::SiteResolver(const journal::OriginTables& tables, Binaries& binaries)
    : tables_(tables), binaries_(binaries) {
  find_counting_ranges();
}

/// "step 1", "step 2" and so on are each opened once around the same code, and would give each step
/// groups of its own. "layer 1" comes again in every step, so it keeps its number.
void SiteResolver::find_counting_ranges() {
  constexpr std::size_t least_members = 3;
  std::set<std::string> recurring;
  for (const std::string& name : tables_.reopened_ranges) recurring.insert(without_numbers(name));
  std::map<std::tuple<std::string, Entry, Entry>, std::set<std::string_view>> members;
  for (const journal::Site& site : tables_.sites) {
    if (site.range_list == 0 || site.range_list > tables_.range_lists.size()) continue;
    for (const std::string& name : row(tables_.range_lists, site.range_list)) {
      std::string family = without_numbers(name);
      if (family == name) counting_.insert(family);  // The process has stopped keeping numbers.
      if (counting_.contains(family) || recurring.contains(family)) continue;
      auto& names = members[{family, site.native_stack, site.python_stack}];
      names.insert(name);
      if (names.size() >= least_members) counting_.insert(std::move(family));
    }
  }
}

const SiteResolver::Native& SiteResolver::native(Entry stack) {
  const auto [entry, is_new] = natives_.try_emplace(stack);
  Native& found = entry->second;
  if (!is_new) return found;
  NativeUser user;
  for (const Entry index : row(tables_.native_stacks, stack)) {
    const journal::NativeFrame& frame = row(tables_.native_frames, index);
    if (frame.binary == 0) continue;
    const Binary& binary = binaries_.at(row(tables_.binaries, frame.binary));
    found.has_python |= binary.kind == Binary::Kind::python;
    const auto places = binary.places.find(frame.address);
    if (places == binary.places.end()) continue;
    for (const CodePlace& place : places->second) {
      found.has_python |= place.function.starts_with("_PyEval_");
      if (found.has_python) return found;
      Line& line = found.line;
      if (binary.kind == Binary::Kind::torch) {
        found.has_torch = true;
        found.has_autograd_engine |= place.function.starts_with("_ZN5torch8autograd6Engine");
        const std::string_view overload = dispatched_overload(place.function);
        if (!overload.empty()) found.overloads.emplace_back(overload);
      } else if (!line.file && user.accepts(place, &place != &places->second.back())) {
        if (found.no_line_reason.empty()) found.no_line_reason = binary.no_lines_reason;
        if (place.line > 0) line = {place.file, place.line};
        if (!line.function && !place.function.empty()) line.function = kernel_name(place.function);
      }
    }
  }
  return found;
}

const SiteResolver::Python& SiteResolver::python(Entry stack, bool backward) {
  const auto [entry, is_new] = pythons_.try_emplace({stack, backward});
  Python& found = entry->second;
  if (!is_new || stack == 0) return found;
  std::vector<const journal::PythonFrame*> frames;
  std::string_view inner_module;
  for (const Entry index : row(tables_.python_stacks, stack)) {
    const journal::PythonFrame& frame = row(tables_.python_frames, index);
    // Beyond these lies the call of backward(), which is the same for every node.
    if (backward && (frame.file.ends_with("torch/autograd/graph.py") ||
                     frame.file.ends_with("torch/autograd/__init__.py"))) {
      break;
    }
    frames.push_back(&frame);
    found.in_custom_function |= frame.file.ends_with("torch/autograd/function.py");
    if (frame.module.empty() || std::exchange(inner_module, frame.module) == frame.module) continue;
    found.module = frame.module + (found.module ? "/" + *found.module : "");
  }
  if (const auto* frame = users_frame(frames))
    found.line = {frame->file, frame->line, frame->function};
  return found;
}

std::string SiteResolver::no_line_reason(const Native& stack, bool has_frames) const {
  if (stack.has_python && !tables_.python_problems.empty()) return tables_.python_problems.front();
  if (!has_frames && !stack.no_line_reason.empty()) return stack.no_line_reason;
  if (stack.has_python && !has_frames)
    return "Python is on the stack of the calling thread, but its frames could not be read.";
  return "Only library code was on the stack of the calling thread.";
}

Origin SiteResolver::own_origin(const journal::Site& site) {
  const Native& stack = native(site.native_stack);
  const Python& script = python(site.python_stack, site.node_type != 0);
  Line line = stack.line;
  if (!line.file && script.line.file) line = script.line;
  Origin origin{
      .module = script.module, .file = line.file, .line = line.line, .function = line.function};
  if (!stack.overloads.empty()) origin.operator_ = operator_name(stack.overloads.back());
  if (!origin.file) origin.unknown["line"] = no_line_reason(stack, site.python_stack != 0);
  return origin;
}

void SiteResolver::add_forward(const journal::Site& site, Origin& origin) {
  std::string& node = node_names_[site.node_type];
  if (node.empty()) node = node_name(row(tables_.node_types, site.node_type));
  origin.backward = true;
  const bool is_custom = node == "PyNode";
  // Such a line is in the user's backward function or hook, or in a recomputation.
  const bool own_line = origin.file && python(site.python_stack, true).line.file;
  if (own_line && origin.operator_) return;
  if (!is_custom) origin.operator_ = node;
  if (own_line) return;

  Origin forward;
  if (site.after_node != 0) {
    const journal::Site& after = row(tables_.sites, site.after_node);
    forward = own_origin(after);
    const auto creates_it = [&](const std::string& overload) { return creates(overload, node); };
    if (is_custom ? python(after.python_stack, false).in_custom_function
                  : std::ranges::any_of(native(after.native_stack).overloads, creates_it)) {
      if (!is_custom) origin.operator_ = forward.operator_;
    } else {
      // Its operator, such as a slice, called nothing. It lies between the calls around it.
      const Origin before =
          site.before_node != 0 ? own_origin(row(tables_.sites, site.before_node)) : Origin();
      if (before.file != forward.file || before.line != forward.line) forward.file.reset();
      forward.module = shared_modules(before.module, forward.module);
    }
  }
  origin.module = forward.module;
  if (!forward.file) {
    forward.line.reset();
    forward.function.reset();
  }
  std::tie(origin.file, origin.line, origin.function) =
      std::tie(forward.file, forward.line, forward.function);
  origin.unknown = forward.unknown;
  if (!origin.file) {
    origin.unknown.try_emplace("line", "The forward pass made no CUDA call for " + node + ".");
  }
}

std::optional<Origin> SiteResolver::resolve(Entry site) try {
  if (site == 0) return std::nullopt;
  const journal::Site& known = row(tables_.sites, site);
  if (tables_.native_stacks.empty()) return std::nullopt;
  Origin origin;
  if (known.native_stack == 0) {
    origin.unknown["line"] = "The process called CUDA from more places than kanalyze keeps.";
  } else {
    origin = own_origin(known);
    if (known.node_type != 0) {
      add_forward(known, origin);
    } else if (native(known.native_stack).has_autograd_engine && !origin.file) {
      origin.backward = true;
      origin.unknown["line"] = "No node of PyTorch's backward pass could be read for this call.";
    }
    if (!origin.operator_ && native(known.native_stack).has_torch) {
      origin.unknown["operator"] = "The call came from none of PyTorch's built-in operators.";
    }
  }
  if (known.range_list != 0) origin.nvtx = row(tables_.range_lists, known.range_list);
  for (std::string& name : origin.nvtx) {
    if (std::string family = without_numbers(name); counting_.contains(family)) name = family;
  }
  return origin;
} catch (const std::out_of_range&) {
  return std::nullopt;  // The journal is damaged.
}

}  // namespace kanalyze::run
