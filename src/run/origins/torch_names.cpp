#include "run/origins/torch_names.hpp"

#include <re2/re2.h>

#include <cctype>
#include <charconv>

#include "model/names.hpp"

namespace kanalyze::run {
namespace {

std::string letters_of(std::string_view name) {
  std::string letters;
  for (const char c : name) {
    if (c != '_') letters += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return letters;
}

}  // namespace

std::string_view dispatched_overload(std::string_view symbol) {
  constexpr std::string_view prefix = "_ZN2at4_ops";
  if (!symbol.starts_with(prefix)) return {};
  std::size_t length = 0;
  const char* start =
      std::from_chars(symbol.data() + prefix.size(), symbol.data() + symbol.size(), length).ptr;
  return symbol.substr(static_cast<std::size_t>(start - symbol.data()), length);
}

/// The class joins the operator and its overload with an underscore. An overload starts with a
/// capital, or is one of these commonest words from PyTorch's native_functions.yaml. A rarer one
/// stays.
std::string operator_name(std::string_view overload) {
  static const RE2 parts(
      R"((_*[a-z0-9]\w*?)_([A-Z]\w*|(out|grad_input|dimname|int|dim|dims|vec|names|dtype|output|)"
      R"(generator|correction|tensor_lr|self|src|value|start|device|other|stable|)"
      R"(padding|low|memory_format|no_stats|values)(_\w+)?|from))");
  static const RE2 unfinished(R"(\w*_(along|except|with|get))");
  const std::string whole(overload);
  std::string name;
  if (!RE2::FullMatch(whole, parts, &name) || RE2::FullMatch(name, unfinished)) name = whole;
  return "aten::" + name;
}

std::string node_name(const std::string& type) {
  std::string name = kernel_name("_Z" + type);
  constexpr std::string_view custom = "torch::autograd::CppNode<";
  if (name.starts_with(custom)) name = name.substr(custom.size(), name.size() - custom.size() - 1);
  const std::size_t scope = name.rfind("::", name.find('<'));
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

bool creates(std::string_view overload, std::string_view node) {
  const std::size_t end = node.rfind("Backward");
  if (end == std::string_view::npos) return false;
  // NllLossBackward0 belongs to nll_loss_forward, but MulBackward0 not to multinomial.
  const std::string wanted = letters_of(node.substr(0, end));
  for (std::size_t cut = 1; cut <= overload.size(); ++cut) {
    const bool ends_word = cut == overload.size() || overload[cut] == '_';
    if (ends_word && letters_of(overload.substr(0, cut)) == wanted) return true;
  }
  return false;
}

}  // namespace kanalyze::run
