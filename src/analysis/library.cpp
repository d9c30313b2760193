// Tells from a kernel's name which library it belongs to.
#include <re2/re2.h>

#include <array>

#include "analysis/steps.hpp"

namespace kanalyze::analysis {

void derive_library(const Subject& subject) {
  struct Library {
    const char* name;
    RE2 kernels;
    bool generated = false;  ///< Its names are not mangled, unlike those of most users' kernels.
  };
  // The first that fits counts. torch.compile writes Triton, but its user does not.
  static const std::array<Library, 7> libraries{{
      {"PyTorch",
       {R"(^(at::|at_cuda_detail::|c10::|pytorch_flash::|fmha_cutlass|triton_(poi|red|per|tem|for)_))"
        R"(|^\(anonymous namespace\)::(softmax_warp_|elementwise_kernel_with_index<))"}},
      {"cuDNN",
       {R"(^cudnn(::|_generated_|_infer|_train|_ops)|^(turing|ampere|volta)_\w*cudnn_|)"
        R"(_xmma_(fprop|dgrad|wgrad)|^implicit_convolve|^(dgrad|wgrad)\w*_engine|^winograd\w*[dD]ata)"
        R"(|cutlass_tensorop_\w*(fprop|dgrad|wgrad))"}},
      {"cuBLAS",
       {R"(^cublas(Lt)?::|^nvjet_|_xmma_gemm|^cutlass::Kernel2?<cutlass_\d+_|^cutlass3x_sm|^gemv2[NT]_kernel)"
        R"(|^gemmk1_kernel|^gemmSN_|^internal::gemvx::|^(turing|ampere|volta|hopper)_\w*gemm)"}},
      {"cuFFT", {R"(^(regular|vector|composite_2way|prime)_fft\w*<)"}},
      // Thrust's kernels are left out, since they mostly run their caller's functor.
      {"CUB",
       {R"(^cub::\S*Device(Reduce|Scan|RadixSort|Histogram|Select|MergeSort|SegmentedRadixSort))"}},
      {"XLA", {R"(^(loop|input)_\w*fusion(_\d+)?$|^gemm_fusion_|^wrapped_[a-z_]+(_\d+)?$)"}, true},
      {"CuPy", {R"(^cupy_)"}, true},
  }};
  Launch& launch = subject.launch;
  for (const Library& library : libraries) {
    if (!RE2::PartialMatch(launch.kernel, library.kernels)) continue;
    if (library.generated && launch.mangled.starts_with("_Z")) continue;
    launch.library = library.name;
    if (launch.source.empty() && !launch.instructions.empty())
      launch.unknown["source"] = *launch.library + " ships this kernel with no line information.";
    return;
  }
  // Only the recording knows a kernel of Triton's.
  if (launch.library != "Triton") launch.library.reset();
}

}  // namespace kanalyze::analysis
