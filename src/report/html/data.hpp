// The JSON that the page's script reads.
#pragma once

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <type_traits>

#include "base/text.hpp"
#include "kanalyze/fields.hpp"
#include "report/json/number.hpp"

namespace kanalyze::report {

/// Builds JSON that is safe inside a <script> element. A value can be written against a base:
/// members equal to the base's are left out, and `patch` in assets/dom.js puts them back.
/// Launches of one kernel share most of their wording, so this keeps the page small.
class PageData {
 public:
  template <class T>
  void add(const T& value, const T* base = nullptr) {
    if constexpr (HasFields<T>) {
      add_object(value, base, std::make_index_sequence<field_names<T>().size()>());
    } else if constexpr (std::is_same_v<T, std::string>) {
      add_string(value);
    } else if constexpr (std::is_same_v<T, bool>) {
      add_raw(value ? "true" : "false");
    } else if constexpr (std::is_arithmetic_v<T>) {
      std::isfinite(value) ? append_number(text_, value) : add_raw("null");
    } else if constexpr (requires { value.has_value(); }) {
      value ? add(*value, base != nullptr && *base ? &**base : nullptr) : add_raw("null");
    } else {
      text_ += '[';
      for (std::size_t i = 0; i < value.size(); ++i) {
        if (i > 0) text_ += ',';
        add(value[i], base != nullptr && i < base->size() ? &(*base)[i] : nullptr);
      }
      text_ += ']';
    }
  }

  void add_raw(std::string_view json) { text_ += json; }

  void flush(std::ostream& out) {
    out << text_;
    text_.clear();
  }

 private:
  template <class T>
  static bool same(const T& a, const T& b) {
    if constexpr (HasFields<T>) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return (same(std::get<I>(a.tied()), std::get<I>(b.tied())) && ...);
      }(std::make_index_sequence<field_names<T>().size()>());
    } else if constexpr (requires { a.has_value(); }) {
      return a && b ? same(*a, *b) : !a && !b;
    } else if constexpr (std::is_class_v<T> && !std::is_same_v<T, std::string>) {
      return std::ranges::equal(a, b, same<typename T::value_type>);
    } else {
      return a == b;
    }
  }

  template <class T, std::size_t... I>
  void add_object(const T& value, const T* base, std::index_sequence<I...> /*members*/) {
    static constexpr auto names = field_names<T>();
    text_ += '{';
    (add_member(names[I], std::get<I>(value.tied()),
                base != nullptr ? &std::get<I>(base->tied()) : nullptr),
     ...);
    text_ += '}';
  }

  template <class T>
  void add_member(std::string_view name, const T& value, const T* base) {
    if (base != nullptr && same(value, *base)) return;
    text_.append(text_.back() == '{' ? "\"" : ",\"").append(name).append("\":");
    add(value, base);
  }

  void add_string(std::string_view value) {
    text_ += '"';
    for (const char c : printable(value)) {
      if (c == '"' || c == '\\') text_ += '\\';
      c == '<' ? text_ += "\\u003c" : text_ += c;
    }
    text_ += '"';
  }

  std::string text_;
};

}  // namespace kanalyze::report
