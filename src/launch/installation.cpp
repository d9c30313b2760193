#include "launch/installation.hpp"

#include "kanalyze/error.hpp"

namespace kanalyze::launch {

namespace fs = std::filesystem;

fs::path private_file(std::string_view name) {
  const fs::path folder =
      fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib" / "kanalyze";
  std::error_code ignored;
  if (fs::is_regular_file(folder / name, ignored)) return folder / name;
  throw Error((folder / name).string() +
                  " is missing. Install kanalyze again, and keep its bin and lib folders together.",
              exit_status::not_measured);
}

}  // namespace kanalyze::launch
