#include "model/names.hpp"

#include <set>
#include <thread>

#include "model/kernel_filter.hpp"
#include "support/catch.hpp"

namespace kanalyze {
namespace {

using Strings = std::vector<std::string>;

constexpr std::size_t huge = 512UL * 1024;

std::string repeated(const std::string& text, std::size_t count) {
  std::string result;
  for (std::size_t i = 0; i < count; ++i) result += text;
  return result;
}

std::size_t distinct(const Strings& names) { return std::set(names.begin(), names.end()).size(); }

}  // namespace

TEST_CASE("a kernel name has template arguments but no return type or parameters") {
  CHECK(kernel_name("_Z20compute_tendencies_xPdS_i") == "compute_tendencies_x");
  CHECK(kernel_name("_Z4axpyIfLi4EEvPT_") == "axpy<float, 4>");
  CHECK(kernel_name("_Z1kI1aIiEEvv") == "k<a<int>>");
  CHECK(kernel_name("_ZN2at6native4fillEPFviE") == "at::native::fill");
  CHECK(kernel_name("_ZN12_GLOBAL__N_14stepEv") == "(anonymous namespace)::step");
  CHECK(kernel_name("_Z5applyIZ4mainEUliE0_EvT_") == "apply<main::'lambda0'(int)>");
}

TEST_CASE("a name that is not mangled comes back as it is") {
  for (const char* name : {"", "f", "triton_poi_fused_add_0", "_Z", "_Z99short", "_Z4axpyIf"}) {
    CHECK(kernel_name(name) == name);
  }
}

TEST_CASE("names of 512 KiB are demangled on any thread") {
  const std::string word(huge, 'k');
  Strings names;
  std::thread([&] {
    names = {
        kernel_name("_Z" + std::to_string(huge) + word + "v"),
        kernel_name("_Z1kI" + std::string(huge, 'i') + "Evv"),
        kernel_name("_Z1kI" + std::string(huge, 'P') + "iEvv"),
        kernel_name("_Z1kI" + repeated("1aI", huge / 4) + "i" + repeated("E", huge / 4) + "Evv")};
  }).join();
  // In brackets, so that a failure does not print megabytes.
  CHECK((names[0] == word));
  CHECK((names[1] == "k<" + repeated("int, ", huge - 1) + "int>"));
  CHECK((names[2] == "k<int" + std::string(huge, '*') + ">"));
  CHECK(names[3].starts_with("k<" + repeated("a<", huge / 4) + "int>"));
}

TEST_CASE("a name that would expand to gigabytes stays mangled") {
  // k<p<int, int>, p<p<int, int>, p<int, int>>, ...>: each argument holds the last one twice.
  const auto doubling = [](std::string_view references) {
    std::string name = "_Z1kI1pIiiE";
    for (const char id : references) name += std::string("S0_IS") + id + "_S" + id + "_E";
    return name + "Evv";
  };
  CHECK(kernel_name(doubling("1")).starts_with("k<p<int, int>, p<p<int, int>, p<int, int>"));
  const std::string bomb = doubling("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  CHECK(kernel_name(bomb) == bomb);
}

TEST_CASE("short names drop scopes and then late template arguments") {
  CHECK(short_names({"ns::axpy<float>", "ns::axpy<double>", "ns::axpy<float>"}) ==
        Strings{"ns::axpy<float>", "ns::axpy<double>", "ns::axpy<float>"});
  CHECK(short_names({"my::native::(anonymous namespace)::softmax<c10::BFloat16, main::'lambda'()>"})
            .front() == "softmax<BFloat16, main::'lambda'()>");
  CHECK(short_names({"my::native::vectorized_elementwise_kernel<4, "
                     "at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>>"})
            .front() == "vectorized_elementwise_kernel<4, CUDAFunctor_add<...>");
}

TEST_CASE("a library's kernel is named by its operation and type") {
  const auto [kernel, name] = GENERATE(table<std::string, std::string>({
      {"at::native::vectorized_elementwise_kernel<4, at::native::AUnaryFunctor<float, float, "
       "float, "
       "at::native::binary_internal::MulFunctor<float>>, std::array<char*, 2ul>>",
       "mul (fp32, scalar)"},
      {"at::native::vectorized_elementwise_kernel<8, at::native::GeluCUDAKernelImpl("
       "at::TensorIteratorBase&, at::native::GeluType)::'lambda0'()::operator()() "
       "const::'lambda2'()"
       "::operator()() const::'lambda'(c10::BFloat16), std::array<char*, 2ul>>",
       "gelu (bf16)"},
      {"at::native::elementwise_kernel<128, 2, void at::native::gpu_kernel_impl_nocast<"
       "at::native::CUDAFunctor_add<float>>(at::TensorIteratorBase&, "
       "at::native::CUDAFunctor_add<float> const&)::'lambda'(int)>",
       "add (fp32, strided)"},
      {"at::native::vectorized_elementwise_kernel<8, at::native::BinaryFunctor<c10::BFloat16, "
       "c10::BFloat16, c10::BFloat16, at::native::binary_internal::MulFunctor<float>>, "
       "std::array<char*, 3ul>>",
       "mul (bf16)"},
      {"at::native::reduce_kernel<128, 4, at::native::ReduceOp<float, at::native::func_wrapper_t<"
       "float, at::native::sum_functor<float, float, float>::operator()(at::TensorIterator&)::"
       "'lambda'(float, float)>, unsigned int, float, 4, 4>>",
       "sum (fp32)"},
      {"(anonymous namespace)::softmax_warp_forward<float, float, float, 9, false, false>",
       "softmax_warp_forward (fp32)"},
      {"nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_TNT", "gemm (bf16) nvjet 256x128 TN"},
      {"cutlass::Kernel2<cutlass_80_simt_sgemm_256x128_8x4_nn_align1>",
       "gemm (fp32) cutlass 256x128 nn"},
      {"sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x256x32_warpgroupsize2x1x1_execute_"
       "segment_k_off_kernel__5x_cublas",
       "gemm (tf32) xmma 128x256x32 nn"},
      {"cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_64x128x64_4x1x1_cga1x1x1"
       "_kernel0_0",
       "attention forward cudnn 64x128x64"},
      {"Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<app::Smooth<"
       "double>, Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda>>",
       "parallel_for Smooth"},
  }));
  CHECK(short_names({kernel}).front() == name);
  CHECK(KernelFilter({name}).matches(kernel, "_Z"));
}

TEST_CASE("a lambda is named by the line that launches it, if its function does") {
  const std::string kernel =
      "Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<"
      "app::step<double>(int) const::'lambda'(int), Kokkos::RangePolicy<Kokkos::Cuda>>>";
  Origin origin{.file = "/src/solver.cpp", .line = 12, .function = "app::step<double>"};
  CHECK(short_names({kernel}, {&origin}).front() == "parallel_for lambda at solver.cpp:12");
  origin.function = "run_later";
  CHECK(short_names({kernel}, {&origin}).front() == "parallel_for lambda in step");
}

TEST_CASE("generated names are told apart by the setting in which they differ") {
  const std::string start = "generated_" + std::string(40, 'a'), end = "_" + std::string(40, 'z');
  const Strings names = short_names({start + "_knob7" + end, start + "_knob31" + end});
  CHECK(names[0].ends_with("z [knob7]"));
  CHECK(names[1].ends_with("z [knob31]"));
}

TEST_CASE("short names keep template instances and lambdas apart") {
  const auto instance = [](const std::string& type, const std::string& lambda) {
    return "for_each<" + std::string(80, 'P') + ", " + type + ", main::" + lambda + "(int)>";
  };
  CHECK(short_names({instance("float", "'lambda'"), instance("float", "'lambda0'"),
                     instance("double", "'lambda'")}) ==
        Strings{"for_each<...> [float] ['lambda']", "for_each<...> [float] ['lambda0']",
                "for_each<...> [double]"});

  const std::string scope(60, 's');
  CHECK(short_names({scope + "::cpu::step", scope + "::gpu::step"}) ==
        Strings{"step [cpu]", "step [gpu]"});
}

TEST_CASE("different kernels never share a short name") {
  Strings kernels = {"a\n", "a\\x0a", std::string(huge, 'a'), std::string(huge + 1, 'a')};
  for (int bits = 0; bits < 64; ++bits) {
    std::string name = "gemm<" + std::string(80, 'T');
    for (int bit = 0; bit < 6; ++bit) name += (bits >> bit & 1) != 0 ? ", true" : ", false";
    kernels.push_back(name + ">");
  }
  const Strings names = short_names(kernels);
  CHECK(distinct(names) == kernels.size());
  for (const auto& name : names) CHECK(name.size() <= 150);
}

TEST_CASE("short names hold no control characters") {
  CHECK(short_names({"evil\x1b[2J"}).front() == "evil\\x1b[2J");
  const std::string start = "k<" + std::string(80, 'a') + ",";
  CHECK(short_names({start + "\x1b>", start + "\a>"}) ==
        Strings{"k<...> [\\x1b]", "k<...> [\\x07]"});
}

}  // namespace kanalyze
