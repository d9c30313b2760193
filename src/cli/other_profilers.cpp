#include "cli/other_profilers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>

#include "base/text.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::cli {
namespace {

// The names are those that public scripts use. docs/other-profilers.md lists them too.

struct ForeignOption {
  std::string_view names;     ///< As in `Option`.
  std::string_view value;     ///< As in `Option`.
  std::string_view accepted;  ///< The values that ask for what kanalyze does anyway.
  std::string_view instead;

  [[nodiscard]] std::string_view name() const { return names.substr(names.find(',') + 1); }
};

constexpr auto counter_options = std::to_array<ForeignOption>({
    {"target-processes", "all", "all",
     "every process of the program is profiled. Put kanalyze before just the one that you want."},
    {"profile-child-processes", "", "yes", "every process of the program is profiled."},
    {"nvtx", "", "yes", "NVTX ranges are always recorded."},
    {"clock-control", "none", "none",
     "kanalyze never changes clocks. Each launch records its SM clock, and diff warns when clocks "
     "differ."},
    {"kernel-name-base", "demangled", "demangled",
     "-k takes a part of the demangled name, which has template arguments, or a whole mangled "
     "one."},
    {"launch-skip-before-match", "N", "0", "-s N passes over matching launches."},
    {"filter-mode", "global", "global",
     "-c and -s count in each process, or for each kernel with --per-kernel. --devices chooses "
     "GPUs."},
    {"graph-profiling", "node", "node", "each kernel of a graph is measured by itself."},
    {"check-exit-code", "yes", "yes",
     "kanalyze always exits with the program's status, and still writes the report."},
    {"apply-rules", "yes", "yes", "findings are always derived, and cost no time on the GPU."},
    {"app-replay-buffer", "file", "file",
     "application replay keeps its passes in files under TMPDIR."},
    {"config-file", "off", "no",
     "kanalyze reads no configuration file. --set FILE takes a counter set."},
    {"import-source", "yes", "no",
     "--source puts each launch's hottest source lines in the report."},
    {"source-level-analysis", "LIST", "", "--source finds each launch's hottest source lines."},
    {"source-folders", "LIST", "", "--source reads each file from where it was compiled."},
    {"sampling-interval", "auto", "auto", "--source chooses its own sampling."},
    {"sampling-max-passes", "N", "", "--source chooses its own sampling."},
    {"sampling-buffer-size", "BYTES", "", "--source chooses its own sampling."},
    {"rule", "NAME", "", "every finding is checked that the set has the counters for."},
    {"app-replay-match", "grid", "grid", "application replay matches launches by name and shape."},
    {"app-replay-mode", "MODE", "", "a launch that another run lacks is listed as unmeasured."},
    {"section", "NAME", "",
     "the default set has speed of light, occupancy and the roofline; --set full adds stalls and "
     "memory efficiency, and --source the hottest lines."},
    {"section-folder", "FOLDER", "", "--set FILE takes a counter set of your own."},
    {"analysis-metrics", "", "", "use --set full."},
    {"m", "LIST", "", "use --metrics."},
    {"e,events", "LIST", "", "use --metrics; 'kanalyze metrics TEXT' searches the counters."},
    {"kernels", "FILTER", "",
     "use -k NAME; for the Nth launch of each kernel, --per-kernel -s N-1 -c 1."},
    {"kernel-id", "FILTER", "",
     "use -k NAME; for the Nth launch of each kernel, --per-kernel -s N-1 -c 1."},
    {"kernel-regex", "E", "", "use -k regex:E."},
    {"call-stack", "", "no",
     "every launch gets the line of your code that made it, unless --origins is off."},
    {"csv", "", "no",
     "write the report with -o FILE, then run 'kanalyze report FILE --format csv'."},
    {"log-file", "PATH", "",
     "the summary goes to stderr, and 'kanalyze report FILE -o PATH' writes it again."},
    {"page", "NAME", "",
     "'kanalyze report FILE --all' shows every launch, and --counters its raw counters."},
    {"print-units", "base", "", "JSON and CSV are always in base units."},
    {"print-details", "LEVEL", "", "'kanalyze report FILE --all --counters' shows everything."},
    {"print-summary", "per-kernel", "per-kernel", "the summary always has a row for each kernel."},
    {"i,import", "FILE", "", "use 'kanalyze report FILE', on a report that kanalyze wrote."},
    {"query-metrics", "", "", "use 'kanalyze metrics --all'."},
    {"list-sets", "", "", "use 'kanalyze metrics'."},
    {"print-gpu-trace", "", "", "'kanalyze survey --trace FILE' writes a timeline."},
    {"print-api-trace", "", "", "'kanalyze survey --trace FILE' writes a timeline."},
    {"unified-memory-profiling", "off", "no", "managed memory's migrations are not traced."},
    {"t,trace", "LIST", "",
     "'kanalyze survey --trace FILE' writes a timeline of CUDA calls, kernels and copies."},
});

constexpr auto survey_options = std::to_array<ForeignOption>({
    {"t", "LIST", "", "a survey always traces CUDA calls, kernels and copies, and nothing else."},
    {"export", "FORMAT", "none",
     "-o names the JSON report, and 'kanalyze report FILE --format csv' converts it."},
    {"stats", "", "yes", "-q hides the summary."},
    {"s,sample", "none", "none", "a survey takes no samples of the host."},
    {"cpuctxsw", "none", "none", "a survey takes no samples of the host."},
    {"w,show-output", "", "yes", "the program's output always passes through."},
    {"x,stop-on-exit", "", "yes", "a survey ends when the program does."},
    {"e,env-var", "LIST", "", "the program gets your environment, so write A=1 kanalyze survey."},
    {"c,capture-range", "none", "none", "use --nvtx-include or --profile-from-start off."},
    {"capture-range-end", "HOW", "", "a survey covers the whole run."},
    {"y,delay", "0", "0", "a survey covers the whole run."},
    {"d,duration", "S", "", "use --timeout S."},
    {"cuda-graph-trace", "node", "node", "each kernel of a graph is traced by itself."},
    {"cuda-memory-usage", "", "yes", "a survey always records the GPU memory in use."},
});

std::span<const ForeignOption> options_of(const Syntax& syntax) {
  if (syntax.command.ends_with("survey")) return survey_options;
  return counter_options;
}

struct Metric {
  std::string_view nvprof;
  std::string_view ours;  ///< A report field, or a counter, which has "__" in its name.
  bool needs_full = false;
};

constexpr auto metrics = std::to_array<Metric>({
    {"achieved_occupancy", "occupancy.achieved_pct"},
    {"flop_count_sp", "flops.fp32"},
    {"flop_count_dp", "flops.fp64"},
    {"flop_count_hp", "flops.fp16"},
    {"flop_sp_efficiency", "speed_of_light.fp32_pct"},
    {"flop_dp_efficiency", "speed_of_light.fp64_pct"},
    {"dram_read_bytes", "bytes.dram_read"},
    {"dram_write_bytes", "bytes.dram_write"},
    {"dram_utilization", "speed_of_light.dram_pct"},
    {"l2_utilization", "speed_of_light.l2_pct"},
    {"tex_utilization", "speed_of_light.l1_pct"},
    {"tensor_precision_fu_utilization", "speed_of_light.tensor_pct"},
    {"gld_efficiency", "efficiency.load_bytes_per_sector (32 is 100 %)", true},
    {"gst_efficiency", "efficiency.store_bytes_per_sector (32 is 100 %)", true},
    {"warp_execution_efficiency", "efficiency.active_threads_per_warp (32 is 100 %)", true},
    {"global_hit_rate", "efficiency.l1_hit_pct", true},
    {"tex_cache_hit_rate", "efficiency.l1_hit_pct", true},
    {"l2_tex_hit_rate", "efficiency.l2_hit_pct", true},
    {"shared_efficiency", "efficiency.bank_conflicts", true},
    {"local_memory_overhead", "efficiency.local_bytes", true},
    {"stall_*", "stalls", true},
    {"branch_efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"},
    {"sm_efficiency", "smsp__cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"inst_per_warp", "smsp__average_inst_executed_per_warp.ratio"},
    {"flop_count_sp_fma", "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"},
    {"flop_count_dp_fma", "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum"},
    {"l2_read_throughput", "lts__t_sectors_op_read.sum.per_second"},
    {"l2_write_throughput", "lts__t_sectors_op_write.sum.per_second"},
    {"ipc", "sm__inst_executed.avg.per_cycle_active"},
    {"issued_ipc", "sm__inst_issued.avg.per_cycle_active"},
    {"inst_executed", "smsp__inst_executed.sum"},
    {"inst_issued", "smsp__inst_issued.sum"},
    {"eligible_warps_per_cycle", "smsp__warps_eligible.avg.per_cycle_active"},
    {"warp_nonpred_execution_efficiency",
     "smsp__thread_inst_executed_pred_on_per_inst_executed.pct"},
    {"inst_fp_32", "smsp__sass_thread_inst_executed_op_fp32_pred_on.sum"},
    {"inst_fp_64", "smsp__sass_thread_inst_executed_op_fp64_pred_on.sum"},
    {"inst_integer", "smsp__sass_thread_inst_executed_op_integer_pred_on.sum"},
    {"inst_control", "smsp__sass_thread_inst_executed_op_control_pred_on.sum"},
    {"dram_read_throughput", "dram__bytes_read.sum.per_second"},
    {"dram_write_throughput", "dram__bytes_write.sum.per_second"},
    {"dram_read_transactions", "dram__sectors_read.sum"},
    {"dram_write_transactions", "dram__sectors_write.sum"},
    {"l2_read_transactions", "lts__t_sectors_op_read.sum"},
    {"l2_write_transactions", "lts__t_sectors_op_write.sum"},
    {"gld_transactions", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"},
    {"gst_transactions", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
    {"gld_throughput", "l1tex__t_bytes_pipe_lsu_mem_global_op_ld.sum.per_second"},
    {"gst_throughput", "l1tex__t_bytes_pipe_lsu_mem_global_op_st.sum.per_second"},
    {"gld_transactions_per_request",
     "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio"},
    {"gst_transactions_per_request",
     "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_st.ratio"},
    {"shared_load_transactions", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"},
    {"shared_store_transactions", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"},
});

bool is_among(std::string_view word, std::string_view choices) {
  return !word.empty() &&
         fmt::format("|{}|", choices).find(fmt::format("|{}|", word)) != std::string::npos;
}

}  // namespace

std::vector<Option> foreign_options(const Syntax& syntax) {
  std::vector<Option> list = {{"export-profile", "PATH"}, {"force-overwrite"}};
  if (own_name(syntax, "export") == "output") list.push_back({"export", "PATH"});
  for (const ForeignOption& option : options_of(syntax)) {
    list.push_back({std::string(option.names), std::string(option.value)});
  }
  return list;
}

std::string own_name(const Syntax& syntax, const std::string& name) {
  if (std::ranges::count(options_of(syntax), name, &ForeignOption::name) > 0) return name;
  if (is_among(name, "export|export-profile")) return "output";
  return name == "force-overwrite" ? "force" : name;
}

std::optional<std::string> refuse_foreign_option(const Syntax& syntax, std::string_view name,
                                                 const std::string& value,
                                                 std::optional<bool> answer) {
  const ForeignOption& option = *std::ranges::find(options_of(syntax), name, &ForeignOption::name);
  if (is_among(value, option.accepted)) return std::nullopt;
  if (answer && is_among(*answer ? "yes" : "no", option.accepted)) return std::nullopt;
  const bool value_matters = !option.value.empty() && !option.accepted.empty();
  return fmt::format("drop {}{}{}: {}", name.size() > 1 ? "--" : "-", name,
                     value_matters ? " " + elide(value, 100) : "", option.instead);
}

void refuse_foreign_values(const Arguments& arguments) {
  std::vector<std::string> lines;
  const std::string set = arguments.text("set").value_or("");
  if (std::error_code ignored; !std::filesystem::exists(set, ignored)) {
    const auto answer = [&](std::string_view theirs, const char* ours) {
      if (is_among(set, theirs)) lines.push_back(fmt::format("for --set {}, use {}.", set, ours));
    };
    answer("basic|default|roofline", "--set sol, the default");
    answer("detailed", "--set full");
    answer("source", "--set full --source");
  }
  if (is_among(arguments.text("replay-mode").value_or(""), "range|app-range")) {
    lines.emplace_back(
        "kanalyze measures each kernel by itself, not a range as a whole. Select a range's kernels "
        "with --nvtx-include or --profile-from-start off.");
  }
  for (const std::string& name : arguments.list("metrics")) {
    if (auto ours = replacement_for_metric(name)) {
      lines.push_back(std::move(*ours));
    } else if (name.starts_with("launch__")) {
      lines.push_back(
          fmt::format("drop {}: every launch in the report has its grid, block, "
                      "registers_per_thread, shared_bytes and occupancy.",
                      elide(name, 100)));
    } else if (name == "all" || name.find(':') != std::string::npos) {
      lines.push_back(fmt::format(
          "--metrics takes single counters, not '{}'. 'kanalyze metrics TEXT' searches them, and "
          "--set full has all that the analysis uses.",
          elide(name, 100)));
    }
  }
  if (!lines.empty()) throw Error(fmt::format("{}", fmt::join(lines, "\n")));
}

std::optional<std::string> replacement_for_metric(std::string_view name) {
  const auto* metric =
      std::ranges::find(metrics, name.starts_with("stall_") ? "stall_*" : name, &Metric::nvprof);
  if (metric == metrics.end()) return std::nullopt;
  if (metric->ours.find("__") != std::string_view::npos) {
    return fmt::format("for nvprof's {}, use --metrics {}", name, metric->ours);
  }
  return fmt::format("for nvprof's {}, read {} in the report{}.", elide(name, 100), metric->ours,
                     metric->needs_full ? " of --set full" : "");
}

}  // namespace kanalyze::cli
