// It is compiled into several forms, which the tests read. It never runs.
__device__ float table[4] = {1, 2, 3, 4};

__global__ void __launch_bounds__(256, 2) first(float* values) {
  values[threadIdx.x] = sqrtf(values[0]) / table[threadIdx.x];
}

extern "C" __global__ void second(double* values) { values[0] /= values[1]; }
