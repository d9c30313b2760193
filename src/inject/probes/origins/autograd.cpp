#include "inject/probes/origins/autograd.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <memory>
#include <string_view>
#include <typeinfo>

namespace kanalyze::inject {

/// The start of torch::autograd::Node. Were these numbers to move, they would match no creation.
struct TorchNode {
  const std::type_info* const* virtual_table;
  std::weak_ptr<void> itself;
  std::uint64_t number, depth;
  bool has_parent;
  std::uint64_t thread;
};

/// Each only reads a variable of the calling thread.
struct Torch {
  std::uint64_t (*next_number)();
  std::uint64_t (*this_thread)();
  std::shared_ptr<const TorchNode> (*running_node)();
};

namespace {

// A step of a large model has some thousands of nodes.
constexpr std::uint64_t remembered = std::uint64_t{1} << 17U;

std::size_t place_of(std::uint64_t thread, std::uint64_t number) {
  return (mixed(0, thread) + number) % remembered;
}

/// Whether the nodes are held by std::shared_ptr, by the Itanium ABI's record of the base class.
bool is_shared(const std::type_info& node) {
  const std::string_view kind = typeid(node).name();
  const std::type_info* base = nullptr;
  if (kind.ends_with("__si_class_type_infoE")) {
    base = static_cast<const abi::__si_class_type_info&>(node).__base_type;
  } else if (kind.ends_with("__vmi_class_type_infoE")) {
    base = static_cast<const abi::__vmi_class_type_info&>(node).__base_info[0].__base_type;
  }
  return base != nullptr &&
         std::string_view(base->name()).starts_with("St23enable_shared_from_this");
}

}  // namespace

const Torch* find_torch(const std::string& binary) {
  void* library = binary.ends_with("/libtorch_cpu.so")
                      ? dlopen(binary.c_str(), RTLD_LAZY | RTLD_NOLOAD)
                      : nullptr;
  if (library == nullptr) return nullptr;
  const auto bind = [&]<class T>(T*& pointer, const char* name) {
    pointer = reinterpret_cast<T*>(dlsym(library, name));
    return pointer != nullptr;
  };
  Torch torch{};
  const std::type_info* node = nullptr;
  const bool is_known = bind(torch.next_number, "_ZN2at15sequence_number4peekEv") &&
                        bind(torch.this_thread, "_ZN2at14RecordFunction15currentThreadIdEv") &&
                        bind(torch.running_node, "_ZN5torch8autograd16get_current_nodeEv") &&
                        bind(node, "_ZTIN5torch8autograd4NodeE") && is_shared(*node);
  return is_known ? new Torch(torch) : nullptr;
}

Autograd::Node Autograd::running(const Torch& torch) const {
  const auto node = torch.running_node();
  if (!node) return {};
  const std::type_info* type = node->virtual_table[-1];
  if (type == nullptr) return {"4Node"};  // An extension that was built without type information.
  if (!latest_.empty()) {
    const Creation& creation = latest_[place_of(node->thread, node->number)];
    if (creation.thread == node->thread && creation.number == node->number) {
      return {type->name(), creation.before, creation.after};
    }
  }
  return {type->name()};
}

void Autograd::called(const Torch& torch, Entry site) {
  thread_local std::uint64_t seen = 0;
  thread_local Entry last_site = 0;
  if (const std::uint64_t next = torch.next_number(); next > seen) {
    latest_.resize(remembered);
    const std::uint64_t thread = torch.this_thread();
    for (seen = std::max(seen, next - std::min(next, remembered)); seen < next; ++seen) {
      latest_[place_of(thread, seen)] = {thread, seen, last_site, site};
    }
  }
  last_site = site;
}

}  // namespace kanalyze::inject
