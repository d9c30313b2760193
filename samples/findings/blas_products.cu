// One cuBLAS product of two 4096 x 4096 matrices for each argument, which names a number type.
#include <cublas_v2.h>

#include "sample.cuh"

namespace {

constexpr int side = 4096;

template <class Scalar>
void multiply(cudaDataType_t input, cudaDataType_t output, cublasComputeType_t compute) {
  // Large enough for every type.
  const sample::DeviceArray<double> a(side * side), b(side * side), c(side * side);
  const Scalar one = 1;
  const Scalar zero = 0;
  cublasHandle_t handle = nullptr;
  sample::expect(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cuBLAS did not start");
  const cublasStatus_t status = cublasGemmEx(
      handle, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &one, a.data(), input, side, b.data(),
      input, side, &zero, c.data(), output, side, compute, CUBLAS_GEMM_DEFAULT);
  sample::expect(status == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(status));
  CHECK(cudaDeviceSynchronize());
  cublasDestroy(handle);
}

}  // namespace

int main(int argc, char** argv) {
  return sample::run_scenarios(
      argc, argv,
      {{"bf16", [] { multiply<float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F); }},
       {"tf32", [] { multiply<float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32); }},
       {"fp64", [] { multiply<double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F); }},
       {"fp16", [] { multiply<float>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F); }},
       {"int8", [] { multiply<int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I); }},
       {"fp32", [] { multiply<float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F); }}});
}
