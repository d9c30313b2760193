# Everything that a build needs, for machines without root or without a CUDA toolkit.
# CUDA 12.9 runs on the drivers of CUDA 12 and 13 alike. Its parts are named one by one, since
# the whole toolkit is gigabytes of tools that we do not use.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx 14.*
  - sysroot_linux-64 2.28.*
  - cmake >=3.25
  - ninja
  - python 3.12.*
  - nlohmann_json >=3.11
  - cxxopts
  - fmt
  - spdlog >=1.12
  - tomlplusplus
  - re2
  - libutf8proc
  - eigen
  - zstd
  - lz4-c
  - llvmdev
  - catch2
  - cuda-version 12.9.*
  - cuda-nvcc
  - cuda-cupti-dev
  - cuda-nvtx-dev
  - cuda-profiler-api
  - libcublas-dev
  - openmpi
