// The kernels of saved_launches.cu. Tests edit copies of this file, and rerun launches with them.
#include <cstdint>

struct Row {
  float* values;
  int length;
};
struct Table {
  Row* rows;
  float* sums;
};

__global__ void sum_rows(const Table* table) {
  const Row row = table->rows[threadIdx.x];
  float sum = 0;
  for (int i = 0; i < row.length; ++i) sum += row.values[i];
  table->sums[threadIdx.x] = sum;
}

namespace {

__constant__ float set_by_program;
__device__ float table_in_code[4] = {1, 2, 3, 4};
__device__ float passed_by_address[4];
__device__ unsigned calls;

__global__ void use_variables(float* values, const float* offsets) {
  const unsigned i = threadIdx.x;
  values[i] = set_by_program * table_in_code[i % 4] + offsets[i % 4];
  if (i == 0) ++calls;
}

}  // namespace

__global__ void count_up(float* values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = 1 + 0.37F * static_cast<float>(i % 9973);
}

__global__ void divide(float* values, float divisor, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = values[i] / divisor;
}

__global__ void add_up(const float* values, float* sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[i % 256], values[i]);
}

__global__ void write_disguised(std::uintptr_t inverted) {
  reinterpret_cast<float*>(~inverted)[threadIdx.x] = 7;
}

__global__ void use_heap(void** pointer) { *pointer = malloc(16); }

__global__ void read_texture(cudaTextureObject_t texture, float* values) {
  values[threadIdx.x] = tex1Dfetch<float>(texture, static_cast<int>(threadIdx.x));
}
