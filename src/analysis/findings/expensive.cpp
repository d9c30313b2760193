// The finding about division, modulo and the math library, which only the instructions reveal.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/findings/culprit.hpp"
#include "analysis/findings/model.hpp"
#include "analysis/findings/rules.hpp"
#include "base/units.hpp"

namespace kanalyze::analysis::findings {
namespace {

struct Operation {
  std::string_view name, advice;
};

constexpr Operation integer_division{
    "integer division or modulo",
    "Make the divisor a compile-time constant, use a mask or a shift for a power of two, or step "
    "the quotient and the remainder along with the loop."};
constexpr Operation division{
    "floating-point division",
    "If the last bit may change, multiply by a reciprocal that is computed once, put fractions "
    "over one denominator, or use __fdividef for floats."};
constexpr Operation square_root{
    "square roots", "If the last bit may change, multiply by rsqrt, or compare squares instead."};
constexpr Operation slow_path{
    "the slow path of division or a math function",
    "The slow path serves zero, tiny and huge operands. Scale or skip those, or multiply by a "
    "reciprocal that is computed once."};
constexpr Operation math_function{
    "pow, exp, log or trigonometry",
    "Write small powers as products, and move calls out of loops. If about six digits will do, "
    "call __expf, __logf, __sinf or __powf."};

/// The compiler expands an operation around one telling instruction. The lengths are of nvcc 13's
/// code for sm_90, less the instruction that a repair would put in their place.
struct Mark {
  std::string_view opcode;
  double instructions;
  const Operation* operation;
};
constexpr auto marks = std::to_array<Mark>({{"I2F.RP", 8, &integer_division},
                                            {"I2F.U32.RP", 8, &integer_division},
                                            {"I2F.U64.RP", 30, &integer_division},
                                            {"IMAD.HI.U32", 6, &integer_division},
                                            {"FCHK", 9, &division},
                                            {"MUFU.RCP64H", 15, &division},
                                            {"MUFU.RSQ64H", 12, &square_root}});

bool is_arithmetic(const Instruction& instruction) {
  const Kind kind = kind_of(instruction);
  return kind <= Kind::uniform || kind == Kind::control ||
         (kind == Kind::other && !instruction.text);
}

bool in_compilers_routine(const Instruction& instruction) {
  return instruction.function && instruction.function->starts_with("__");
}

bool calls_math_function(const std::optional<std::string>& text) {
  static const RE2 call(
      R"(\b(pow|exp|exp10|expm1|log|log2|log10|log1p|a?sinh?|a?cosh?|a?tanh?|atan2|sincos|erfc?|cbrt|fmod)f?\s*\()");
  return text && RE2::PartialMatch(*text, call);
}

/// One source line's arithmetic, in executions.
struct Line {
  double arithmetic = 0, in_routines = 0;
  std::map<const Operation*, double> expensive;

  [[nodiscard]] double removable() const {
    double sum = 0;
    for (const auto& [operation, count] : expensive) sum += count;
    const double kept = 0.1 * (arithmetic - in_routines);  // The repair has instructions too.
    return arithmetic > 0 ? std::min(sum, arithmetic - kept) / arithmetic : 0;
  }
};

using Lines = std::map<std::optional<std::int64_t>, Line>;

Lines survey_lines(const Launch& launch) {
  Lines lines;
  // Without this mark, a multiplication's high half divides by a constant, which is cheap.
  const bool has_variable_divisor = std::ranges::any_of(
      launch.instructions, [](const Instruction& one) { return opcode_of(one).ends_with(".RP"); });
  for (const Instruction& one : launch.instructions) {
    if (!is_arithmetic(one)) continue;
    const double executed = count_of(one, &WorkCounts::executed);
    Line& line = lines[one.source_index];
    line.arithmetic += executed;
    const auto* mark = std::ranges::find(marks, opcode_of(one), &Mark::opcode);
    if (in_compilers_routine(one)) {
      const bool of_integers = RE2::PartialMatch(*one.function, "_(div|rem)_[su]");
      const bool of_library = one.function->starts_with("__internal");
      const Operation* other = of_library ? &math_function : &slow_path;
      if (!of_library) line.in_routines += executed;
      line.expensive[of_integers ? &integer_division : other] += executed;
    } else if (opcode_of(one).starts_with("CALL") &&
               RE2::PartialMatch(*one.text, R"([$(]__cuda)")) {
      constexpr double around_a_call = 6;  // It moves the operands and the result.
      line.expensive[&slow_path] += around_a_call * count_of(one, &WorkCounts::threads) / warp_size;
    } else if (mark != marks.end() &&
               (has_variable_divisor || mark->operation != &integer_division)) {
      line.expensive[mark->operation] += mark->instructions * executed;
    }
  }
  for (auto& [index, line] : lines) {
    if (!index || *index < 0 || *index >= std::ssize(launch.source)) continue;
    // An intrinsic leaves about a third of a function's instructions.
    constexpr double spared = 0.65;
    if (calls_math_function(launch.source[static_cast<std::size_t>(*index)].text))
      line.expensive[&math_function] += spared * line.arithmetic * (1 - line.removable());
  }
  return lines;
}

}  // namespace

Result expensive_arithmetic(const Subject& subject) {
  const Launch& launch = subject.launch;
  const Lines lines = survey_lines(launch);
  const auto removable = [&](const Instruction& one) {
    return is_arithmetic(one) ? lines.at(one.source_index).removable() : 0;
  };
  /// The fraction of `weight` that the repair leaves.
  const auto left = [&](const Weight& weight) {
    double all = 0, removed = 0;
    for (const Instruction& one : launch.instructions) {
      all += weight(one);
      removed += weight(one) * removable(one);
    }
    return share_left(all, removed);
  };
  const auto executed = [](const Instruction& one) { return count_of(one, &WorkCounts::executed); };
  const double instructions_left = left(executed);
  constexpr double most_left = 0.8;
  if (instructions_left > most_left) return std::nullopt;

  Loads repaired = measured_loads(subject);
  const Loads measured = repaired;
  repaired.scale_arithmetic(instructions_left);
  repaired.fp64 = measured.fp64 * left(executions_of({Kind::fp64}));
  repaired.fp64_flops *= left(executions_of({Kind::fp64}));
  repaired.narrow_flops *= left(executions_of({Kind::fp32}));
  repaired.xu = measured.xu * left(executions_of({Kind::special, Kind::conversion}));

  const Line& worst = std::ranges::max_element(lines, {}, [](const auto& entry) {
                        return entry.second.removable() * entry.second.arithmetic;
                      })->second;
  const Operation& operation =
      *std::ranges::max_element(worst.expensive, {}, [](auto& one) { return one.second; })->first;
  // Single precision, the earlier rule's repair, also brings shorter functions.
  if (&operation == &math_function &&
      std::ranges::count(launch.findings, "accidental_fp64", &Finding::id) > 0) {
    return std::nullopt;
  }
  return at_line(
      launch, [&](const Instruction& one) { return executed(one) * removable(one); },
      gain_from_less_work(subject, repaired, 1 - left(samples_of))
          .of({.summary = fmt::format("Much of the time goes to {}.", operation.name),
               .evidence = fmt::format("Divisions, roots and math functions are about {} of the "
                                       "instructions.",
                                       format_percent(100 * (1 - instructions_left))),
               .advice = std::string(operation.advice)}));
}

}  // namespace kanalyze::analysis::findings
