#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "kanalyze/counters.hpp"

namespace kanalyze::analysis {

/// A number, or the reason why there is none. Arithmetic passes the first reason on.
class Value {
 public:
  Value(double number)
      : number_(number), why_(std::isfinite(number) ? "" : "it would divide by a count of zero") {}
  /// `why` must outlive the value.
  static Value unknown(std::string_view why) { return {0, why}; }
  static Value of(Number number, std::string_view why) { return number ? *number : unknown(why); }

  [[nodiscard]] bool known() const { return why_.empty(); }
  [[nodiscard]] std::string_view why() const { return why_; }
  [[nodiscard]] Number number() const { return known() ? Number(number_) : std::nullopt; }
  [[nodiscard]] Value otherwise(Value other) const { return known() ? *this : other; }
  /// Only for a known value.
  double operator*() const { return number_; }

  friend Value operator+(Value a, Value b) { return both(a, b, *a + *b); }
  friend Value operator-(Value a, Value b) { return both(a, b, *a - *b); }
  friend Value operator*(Value a, Value b) { return both(a, b, *a * *b); }
  friend Value operator/(Value a, Value b) { return both(a, b, *a / *b); }
  friend Value larger(Value a, Value b) { return both(a, b, std::max(*a, *b)); }
  friend Value smaller(Value a, Value b) { return both(a, b, std::min(*a, *b)); }

  // No comparison holds for an unknown value.
  friend bool operator<(Value a, Value b) { return a.known() && b.known() && *a < *b; }
  friend bool operator<=(Value a, Value b) { return a.known() && b.known() && *a <= *b; }
  friend bool operator>(Value a, Value b) { return b < a; }
  friend bool operator>=(Value a, Value b) { return b <= a; }

 private:
  Value(double number, std::string_view why) : number_(number), why_(why) {}
  static Value both(Value a, Value b, double result) {
    if (!a.known()) return a;
    return b.known() ? result : b;
  }

  double number_;
  std::string_view why_;
};

/// `part / whole`, unknown for the reason `if_none` when `whole` is zero.
inline Value ratio(Value part, Value whole, std::string_view if_none) {
  return whole <= 0 ? Value::unknown(if_none) : part / whole;
}

}  // namespace kanalyze::analysis
