// The solver of weather.cu with a timer around its steps, for bench/steps.py.
#include <chrono>

#define main weather_main
#include "weather.cu"
#undef main

int main() {
  constexpr int steps = 1000;
  Solver solver(2048, 1024);
  solver.step();
  CHECK(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) solver.step();
  CHECK(cudaDeviceSynchronize());
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  sample::print("step_ns", std::to_string(taken.count() / steps));
}
