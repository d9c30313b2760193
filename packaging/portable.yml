# What scripts/package builds with, beside a compiler and a glibc 2.28 for the packages' processor.
# Only headers are taken from these libraries. CUDA 12.9's kernels load on drivers of 12 and 13.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nlohmann_json >=3.11
  - cxxopts
  - fmt
  - spdlog >=1.12
  - tomlplusplus
  - eigen
  - catch2 2.*
  - cuda-version 12.9.*
  - cuda-nvcc-impl
  - cuda-cupti-dev
  - cuda-nvtx-dev
  - cuda-profiler-api
