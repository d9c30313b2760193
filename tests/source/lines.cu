// Compiled to a cubin, never run. The tests find lines by their comments.

extern "C" __global__ void loads(const float* in, float* out) {
  const float x = __ldg(in + threadIdx.x);  // the load
  out[threadIdx.x] = 3 * x;                 // the use
}

extern "C" __global__ void divides(double* values) {
  const double x = values[threadIdx.x];
  values[threadIdx.x] = x / (x + 3);  // the division
}  // the brace
