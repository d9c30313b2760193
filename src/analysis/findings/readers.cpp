#include "analysis/findings/readers.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace kanalyze::analysis::findings {
namespace {

struct Wording {
  std::string_view id;
  std::string_view advice;   ///< Empty keeps the rule's own.
  std::string_view summary;  ///< The same.
};

constexpr std::string_view other_kernel =
    "Only the library's authors can repair this kernel. Other shapes, types or layouts, or a newer "
    "release, may make the library choose another.";

constexpr auto for_callers = std::to_array<Wording>({
    {"small_grid",
     "Use a larger batch, or stack several calls into one, as with a batched product.",
     "The call has too little work to fill the GPU."},
    {"tail_effect",
     "Try a batch or a dimension that is a little smaller or much larger, so that the work divides "
     "more evenly among the SMs."},
    {"uncoalesced_access",
     "An operand is transposed, sliced with a step, or indexed. Store it in the order in which it "
     "is read, such as channels_last for convolutions, and pass a transposed view to the next "
     "product instead of copying it.",
     "The call reads or writes an array across its layout."},
    {"divergent_gather", "Sort the indices or the items, so that neighbours are alike.",
     "The call gathers uneven amounts from scattered places."},
    {"accidental_fp64",
     "Unless the precision is needed, keep every operand and any dtype argument in float32."},
    {"atomic_contention",
     "Many items go to the same few targets. Sort them by target and reduce each run, or sum along "
     "a dimension instead of scattering."},
    {"tensor_cores_unused",
     "If three digits in each input will do, allow TF32 or use bf16. In PyTorch, call "
     "torch.set_float32_matmul_precision(\"high\") or use torch.autocast. In cuBLAS, pass "
     "CUBLAS_COMPUTE_32F_FAST_TF32.",
     "This product leaves the tensor cores idle."},
    {"unaligned_product"},
    {"low_occupancy", other_kernel},
    {"bank_conflicts", other_kernel},
    {"divergence", other_kernel},
    {"register_spills", other_kernel},
});

constexpr auto for_triton = std::to_array<Wording>({
    {"small_grid",
     "Use smaller block sizes, or split the longest dimension over more programs in the grid."},
    {"tail_effect",
     "Use smaller block sizes, or a persistent kernel with a grid of a few programs for each SM."},
    {"low_occupancy",
     "Use smaller block sizes or a lower num_stages. Or raise num_warps, which spreads a block's "
     "registers over more threads."},
    {"small_blocks", "Use block sizes of about 1,024 elements in all, with num_warps=4."},
    {"barrier_waits",
     "Lower num_warps, so that less of a reduction crosses warps, and reduce once after the loop."},
    {"uncoalesced_access",
     "Let the offsets from tl.arange run along the dimension with stride 1, and make the block "
     "size along it at least 32 elements.",
     "Neighbouring elements of a block are far apart in memory."},
    {"divergent_gather", "Sort the indices or the items, so that those of a block are alike."},
    {"divergence", "Choose block sizes that the masks leave mostly full."},
    {"repeated_loads", "Use larger block sizes, so that each loaded tile serves more results."},
    {"narrow_accesses",
     "Raise the block size or lower num_warps until each thread has 16 bytes. Keep sizes and "
     "strides multiples of 16, or say so with tl.multiple_of."},
    {"bank_conflicts",
     "Triton moves a block through shared memory to change its layout. Avoid tl.trans and mixed "
     "orders of loads and stores, or try other block sizes and num_warps."},
    {"register_spills", "Use smaller block sizes, a higher num_warps or a lower num_stages."},
    {"accidental_fp64", "Unless the precision is needed, convert operands with .to(tl.float32)."},
    {"expensive_arithmetic",
     "Make divisors tl.constexpr, multiply by a reciprocal, and move such work out of loops."},
    {"atomic_contention", "Reduce each block with tl.sum first, and use larger block sizes."},
    {"tensor_cores_unused",
     "If three digits in each input will do, use tl.dot with input_precision=\"tf32\" or with bf16 "
     "inputs, and block sizes of at least 64 x 64."},
});

}  // namespace

void address_to_reader(Launch& launch) {
  if (!launch.library) return;
  const std::span<const Wording> table =
      launch.library == "Triton" ? std::span<const Wording>(for_triton) : for_callers;
  // The slow kernel's other flaws go away with it.
  const bool is_unaligned =
      std::ranges::count(launch.findings, "unaligned_product", &Finding::id) > 0;
  std::vector<Finding> kept;
  for (Finding& finding : launch.findings) {
    const auto wording = std::ranges::find(table, finding.id, &Wording::id);
    if (wording == table.end() || (is_unaligned && finding.id != "unaligned_product")) continue;
    if (!wording->advice.empty()) finding.advice = wording->advice;
    if (!wording->summary.empty()) finding.summary = wording->summary;
    kept.push_back(std::move(finding));
  }
  launch.findings = std::move(kept);
}

}  // namespace kanalyze::analysis::findings
