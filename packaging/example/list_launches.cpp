// Prints each launch of a report with its verdict.
#include <iostream>
#include <kanalyze/error.hpp>
#include <kanalyze/report.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw kanalyze::Error("usage: list_launches REPORT");
  for (const auto& launch : kanalyze::read_report(argv[1]).launches) {
    std::cout << launch.kernel << ": " << launch.verdict.bound.value_or("unknown") << '\n';
  }
  return 0;
} catch (const kanalyze::Error& error) {
  std::cerr << error.what() << '\n';
  return error.status();
}
