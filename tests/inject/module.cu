// Compiled to cubins, never run.
#include <cstdio>

__device__ int initialised = 3;
static __device__ int zeroed;
__constant__ int constants[4];

extern "C" __global__ void plain(int* result) {
  static int calls;
  __shared__ int tile[32];
  tile[threadIdx.x] = ++calls + zeroed++ + constants[0];
  __syncthreads();
  *result = tile[0] + initialised++;
}

extern "C" __global__ void prints() { printf("%d\n", initialised); }

extern "C" __global__ void allocates(void** block) { *block = malloc(4); }
