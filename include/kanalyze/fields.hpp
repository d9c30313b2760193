// Field lists for plain structs, so that one generic reader and writer serves every record.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

/// Lists the members that are stored in files. A member's name is its key there.
/// `tied` is a template so that only the files that call it pay for compiling its tuple.
#define KANALYZE_FIELDS(...)                                   \
  static constexpr std::string_view field_list = #__VA_ARGS__; \
  template <class Tier = ::kanalyze::Tie>                      \
  [[nodiscard]] auto tied() {                                  \
    return Tier()(__VA_ARGS__);                                \
  }                                                            \
  template <class Tier = ::kanalyze::Tie>                      \
  [[nodiscard]] auto tied() const {                            \
    return Tier()(__VA_ARGS__);                                \
  }

namespace kanalyze {

struct Tie {
  template <class... Member>
  auto operator()(Member&... member) const {
    return std::tie(member...);
  }
};

template <class T>
concept HasFields = requires { std::remove_cvref_t<T>::field_list; };

template <HasFields T>
constexpr auto field_names() {
  std::array<std::string_view, std::tuple_size_v<decltype(std::declval<T>().tied())>> names;
  std::string_view rest = T::field_list;
  for (auto& name : names) {
    rest.remove_prefix(rest.find_first_not_of(", "));
    name = rest.substr(0, rest.find(','));
    rest.remove_prefix(name.size());
    if (name.ends_with('_')) name.remove_suffix(1);  // A keyword of C++, such as `operator_`.
  }
  return names;
}

/// Calls `visit(name, member)` for each listed member, in order.
template <HasFields T, class Visit>
void for_each_field(T& object, Visit&& visit) {
  static constexpr auto names = field_names<std::remove_const_t<T>>();
  std::size_t index = 0;
  std::apply([&](auto&... member) { (visit(names[index++], member), ...); }, object.tied());
}

}  // namespace kanalyze
