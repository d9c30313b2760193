#include "cli/profile.hpp"

#include "kanalyze/error.hpp"

namespace kanalyze::cli {

int profile(const std::vector<std::string>& /*words*/) {
  throw Error("running a program is not available yet.");
}

}  // namespace kanalyze::cli
