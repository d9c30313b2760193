// Kernels that make the SM's pipes do needless work, and their repairs.
#pragma once

#include "twins.cuh"

namespace divergence {

/// The thread's item, where every `period`-th is alike. The repair gives a warp items of one kind.
template <class Version, unsigned period>
__device__ unsigned chosen_item() {
  if constexpr (flawed<Version>) return item_index();
  constexpr unsigned per_kind = block_size / period;
  return blockIdx.x * block_size + threadIdx.x % per_kind * period + threadIdx.x / per_kind;
}

template <class Version>
__global__ void two_materials(const float* in, float* out, int steps) {
  const unsigned i = chosen_item<Version, 2>();
  const float x = in[i];
  float y = x;
  if (i % 2 == 0) {
    y = iterate(x, steps);
  } else {
#pragma unroll 16
    for (int step = 0; step < steps / 2; ++step) y = __fmul_rn(y + x, 0.25F);
  }
  out[i] = y;
}

/// Items need from one to eight rounds, and a warp takes as long as its slowest.
template <class Version>
__global__ void uneven_loops(const float* in, float* out, int steps) {
  const unsigned i = chosen_item<Version, 8>();
  out[i] = iterate(in[i], (i % 8 + 1) * steps);
}

inline void run() {
  constexpr unsigned blocks = (1U << 22) / block_size;
  run_twins("two_materials", []<class Version>(Version, const float* in, float* out) {
    two_materials<Version><<<blocks, block_size>>>(in, out, 1024);
  });
  run_twins("uneven_loops", []<class Version>(Version, const float* in, float* out) {
    uneven_loops<Version><<<blocks, block_size>>>(in, out, 256);
  });
}

}  // namespace divergence

namespace accidental_fp64 {

/// A constant written as 0.3, or as 0.3f.
template <class Version>
using Literal = std::conditional_t<flawed<Version>, double, float>;

template <class Version>
__global__ void literals(const float* in, float* out) {
  const float x = in[item_index()];
  float y = x;
  for (int step = 0; step < 128; ++step) y = Literal<Version>(0.3) * y + x;
  out[item_index()] = y;
}

/// A double argument selects the double versions of exp and sin.
template <class Version>
__global__ void functions(const float* in, float* out) {
  const float x = in[item_index()];
  float y = 0;
  for (int mode = 1; mode <= 8; ++mode) {
    y += exp(Literal<Version>(-0.1) * mode * x) * sin(Literal<Version>(0.7) * mode * x);
  }
  out[item_index()] = y;
}

inline void run() {
  constexpr unsigned blocks = (1U << 23) / block_size;
  run_twins("literals", []<class Version>(Version, const float* in, float* out) {
    literals<Version><<<blocks, block_size>>>(in, out);
  });
  run_twins("functions", []<class Version>(Version, const float* in, float* out) {
    functions<Version><<<blocks, block_size>>>(in, out);
  });
}

}  // namespace accidental_fp64

namespace expensive_arithmetic {

/// `size` is a power of two, which the compiler cannot know.
template <class Version>
__global__ void wrap_around(const float* in, float* out, unsigned size) {
  unsigned cell = item_index() + static_cast<unsigned>(16 * in[item_index()]);
  for (unsigned step = 0; step < 64; ++step) {
    const unsigned moved = cell * 5 + step;
    cell = flawed<Version> ? moved % size : moved & (size - 1);  // The modulo.
  }
  out[item_index()] = static_cast<float>(cell);
}

/// The sums are too small for the short path of FP64 division.
template <class Version>
__global__ void tiny_quotients(const float* in, float* out, double divisor) {
  const double x = 1e-300 * in[item_index()];
  const double reciprocal = 1 / divisor;
  double sum = 0;
#pragma unroll 1
  for (int step = 0; step < 32; ++step) {
    sum = flawed<Version> ? (sum + x) / divisor : (sum + x) * reciprocal;  // The division.
  }
  out[item_index()] = static_cast<float>(sum * 1e300);
}

inline void run() {
  constexpr unsigned blocks = (1U << 23) / block_size;
  run_twins("wrap_around", []<class Version>(Version, const float* in, float* out) {
    wrap_around<Version><<<blocks, block_size>>>(in, out, 1U << 12);
  });
  run_twins("tiny_quotients", []<class Version>(Version, const float* in, float* out) {
    tiny_quotients<Version><<<blocks, block_size>>>(in, out, 3.0);
  });
}

}  // namespace expensive_arithmetic
