// Programs of several processes, and ranks that wait for each other. See tracked.cuh for the
// output.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tracked.cuh"

using namespace sample;

struct First;
struct Second;
struct Child;
struct Parent;
struct Ranked;

void wait_for(pid_t child) {
  int status = -1;
  expect(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child failed");
}

template <class Tag>
void work(const std::string& label) {
  Tracked words(label);
  words.update<Tag>();
  words.update<Tag>();
  words.verify();
}

/// One child is forked before CUDA starts, and uses it. Two more are forked with a window open,
/// which is not theirs to replay, and leave by `_exit` and `exit`.
void forks() {
  const pid_t worker = fork();
  if (worker == 0) {
    Tracked words("child");
    words.update<Child>();
    words.verify_before_replay();
    _exit(exit_status);
  }
  Tracked words("parent");
  for (const bool abruptly : {true, false}) {
    words.update<Parent>();
    const pid_t bystander = fork();
    if (bystander == 0) abruptly ? _exit(0) : std::exit(0);
    wait_for(bystander);
  }
  wait_for(worker);
  words.verify();
}

/// Waits for the other of two ranks, through files in the working directory.
void meet(int rank, int round) {
  const auto file_of = [&](int whose) {
    return "arrived-" + std::to_string(round) + "-" + std::to_string(whose);
  };
  std::FILE* mine = std::fopen(file_of(rank).c_str(), "w");
  expect(mine != nullptr && std::fclose(mine) == 0, "cannot write " + file_of(rank));
  for (int waited_ms = 0; waited_ms < 60'000; ++waited_ms) {
    if (access(file_of(1 - rank).c_str(), F_OK) == 0) return;
    usleep(1000);
  }
  expect(false, "the other rank never arrived");
}

/// Each rank waits for the other with a window open, and then both replay at once.
void two_ranks() {
  const char* variable = std::getenv("OMPI_COMM_WORLD_RANK");
  if (variable == nullptr) variable = std::getenv("RANK");
  const int rank = variable != nullptr ? std::atoi(variable) : 0;
  Tracked words("rank_" + std::to_string(rank));
  for (int round = 0; round < 2; ++round) {
    update<Ranked><<<update_grid, update_block>>>(words.data());
    CHECK_LAUNCH();
    words.model.follow("rank_" + std::to_string(rank));
    meet(rank, round);
    end_window();
  }
  words.verify();
}

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

/// Dies a second into the replay of a kernel that takes about half a second a pass.
void die_in_replay() {
  work<First>("before_death");
  spin<<<1, 1>>>(1'000'000'000);
  CHECK(cudaDeviceSynchronize());
  std::signal(SIGALRM, [](int) { std::raise(SIGKILL); });
  alarm(1);
  end_window();
  pause();
}

int main(int argc, char** argv) {
  return run_scenarios(argc, argv,
                       {{"first", [] { work<First>("first"); }},
                        {"second", [] { work<Second>("second"); }},
                        {"forks", forks},
                        {"two_ranks", two_ranks},
                        {"die_in_replay", die_in_replay}});
}
