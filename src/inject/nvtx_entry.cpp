// NVTX's entry point. It may run before CUDA starts, once for each library that uses NVTX.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <bit>
#include <set>

#include "inject/probes/counters/select/nvtx_ranges.hpp"
#include "inject/utf8.hpp"

namespace kanalyze::inject {
namespace {

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  std::string utf8;
  for (; text != nullptr && *text != 0; ++text) {
    append_utf8(utf8, std::bit_cast<std::uint32_t>(*text));
  }
  return utf8;
}

/// Domains and registered strings are handed out as pointers to their text.
std::string text_of_handle(const void* handle) {
  return handle != nullptr ? *static_cast<const std::string*>(handle) : "";
}

std::string text_of(const nvtxEventAttributes_t* event) {
  switch (event != nullptr ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return text_of(event->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return text_of(event->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return text_of_handle(event->message.registered);
    default:
      return "";
  }
}

const std::string* keep(std::string text) {
  static std::mutex mutex;
  static auto& texts = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return &*texts.insert(std::move(text)).first;
}

template <class Text>
const void* make_handle(Text text) noexcept {
  return keep(text_of(text));
}

template <class Text>
const void* register_string(nvtxDomainHandle_t /*domain*/, Text text) noexcept {
  return make_handle(text);
}

template <class Message>
int push_in(nvtxDomainHandle_t domain, Message message) noexcept {
  return nvtx_ranges().push(this_thread(), {text_of_handle(domain), text_of(message)});
}
template <class Message>
nvtxRangeId_t start_in(nvtxDomainHandle_t domain, Message message) noexcept {
  return nvtx_ranges().start({text_of_handle(domain), text_of(message)});
}
int pop_in(nvtxDomainHandle_t domain) noexcept {
  return nvtx_ranges().pop(this_thread(), text_of_handle(domain));
}
void end_in(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) noexcept { nvtx_ranges().end(id); }

template <class Message>
int push(Message message) noexcept {
  return push_in(nullptr, message);
}
template <class Message>
nvtxRangeId_t start(Message message) noexcept {
  return start_in(nullptr, message);
}
int pop() noexcept { return pop_in(nullptr); }
void end(nvtxRangeId_t id) noexcept { end_in(nullptr, id); }

class Module {
 public:
  Module(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) table_ = nullptr;
  }
  template <class Function>
  void set(unsigned id, Function* function) const {
    if (table_ == nullptr || id >= size_ || table_[id] == nullptr) return;
    *table_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void attach(const NvtxExportTableCallbacks& callbacks) {
  using Event = const nvtxEventAttributes_t*;
  const Module core(callbacks, NVTX_CB_MODULE_CORE);
  core.set(NVTX_CBID_CORE_RangePushA, &push<const char*>);
  core.set(NVTX_CBID_CORE_RangePushW, &push<const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangePushEx, &push<Event>);
  core.set(NVTX_CBID_CORE_RangePop, &pop);
  core.set(NVTX_CBID_CORE_RangeStartA, &start<const char*>);
  core.set(NVTX_CBID_CORE_RangeStartW, &start<const wchar_t*>);
  core.set(NVTX_CBID_CORE_RangeStartEx, &start<Event>);
  core.set(NVTX_CBID_CORE_RangeEnd, &end);

  const Module domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &make_handle<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &make_handle<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push_in<Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop_in);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start_in<Event>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end_in);
}

}  // namespace
}  // namespace kanalyze::inject

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) noexcept {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  kanalyze::inject::attach(*callbacks);
  return 1;
}
