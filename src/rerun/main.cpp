// The replayer. Its one argument is a folder that holds an order, and gets the answer.
#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "rerun/session.hpp"

namespace {

using namespace kanalyze;

void carry_out(const char* folder, saved::Answer& answer) {
  const saved::Order order = saved::read_order(folder);
  const saved::Reader file(order.file);
  // Never destroyed: freeing memory would wait for a kernel that hangs.
  static auto& session = *new rerun::Session(order, file, answer);
  session.load_kernels();
  session.check_results();
  session.time_kernels();
  saved::write_answer(answer, folder);  // The times are good even if the counters end the process.
  session.run_for_counters();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("This program is a part of 'kanalyze rerun'.");
  // What a kernel prints would appear once for each of its runs.
  dup2(Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDOUT_FILENO);
  saved::Answer answer;
  try {
    carry_out(argv[1], answer);
    _exit(0);
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    answer.error = error.what();
    answer.status = known != nullptr ? known->status() : exit_status::not_measured;
    answer.address_taken = dynamic_cast<const rerun::AddressTaken*>(&error) != nullptr;
    if (const auto* fatal = dynamic_cast<const rerun::Fatal*>(&error))
      answer.culprit = fatal->culprit;
  }
  saved::write_answer(answer, argv[1]);
  _exit(0);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return exit_status::bad_input;
}
