#include "run/origins/user_code.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "model/names.hpp"
#include "run/code/lines.hpp"

namespace kanalyze::run {
namespace {

/// Where a Python file lies, from the user's own to a framework's.
enum class Owner : std::uint8_t { user, text, package, framework };

Owner owner_of(const std::string& file) {
  static const RE2 framework(
      R"(-packages/(torch|triton|jax|jaxlib|cupy|cupyx|numba|numba_cuda|cuda|warp|tensorflow|)"
      R"(pycuda|pip|_pytest|pluggy|IPython|ipykernel)/|/torch/(nn|_\w+|autograd|cuda|optim|utils)/|)"
      R"(/torchinductor_|/torch_compile_cache/)",
      RE2::Latin1);
  static const RE2 standard(R"(/lib(64)?/python3[^/]*/)", RE2::Latin1);
  static const RE2 typed(R"(^<(stdin|ipython-input-|python-input-))", RE2::Latin1);
  if (RE2::PartialMatch(file, framework)) return Owner::framework;
  if (file.find("/site-packages/") != std::string::npos ||
      file.find("/dist-packages/") != std::string::npos) {
    return Owner::package;
  }
  if (file == "<string>") return Owner::text;  // From `python -c`, or generated.
  if (file.starts_with('<')) return RE2::PartialMatch(file, typed) ? Owner::user : Owner::framework;
  return RE2::PartialMatch(file, standard) ? Owner::framework : Owner::user;
}

/// The few lines that pip writes into bin/ to start a package.
bool is_starter(const journal::PythonFrame& frame) {
  const std::filesystem::path path = frame.file;
  return path.parent_path().filename() == "bin" && path.extension() != ".py" &&
         frame.function == "<module>";
}

/// "step" for "solver::step<float>".
std::string bare_name(const std::string& function) {
  std::string name = kernel_name(function);
  name = name.substr(0, name.find('<'));
  const std::size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

/// "step" for "__device_stub__ZN6solver4stepIfEEvPT_": the last of the names that follow each
/// other.
std::string kernel_of_stub(const std::string& stub) {
  static const RE2 start("__device_stub__ZN?L?"), length(R"(L?(\d{1,6}))");
  re2::StringPiece rest(stub);
  std::string name;
  if (!RE2::Consume(&rest, start)) return name;
  for (std::size_t size = 0; RE2::Consume(&rest, length, &size) && size <= rest.size();) {
    name.assign(rest.data(), size);
    rest.remove_prefix(size);
  }
  return name;
}

}  // namespace

Binary::Kind kind_of_binary(const std::string& path) {
  static const RE2 library(
      R"(^(/usr)?/lib(64)?/|^/usr/local/(cuda|nvidia)|/(site|dist)-packages/|/torchinductor_|/\.triton/|)"
      R"(/__triton_launcher|)"
      R"(/lib(cuda|cudart|cublas(Lt)?|cudnn\w*|cufftw?|curand|cusolver(Mg)?|cusparse(Lt)?|cupti|)"
      R"(cutensor(Mg)?|nccl|npp[a-z]*|nv(idia-[\w-]+|rtc[\w-]*|JitLink|jpeg|ToolsExt|shmem_host|)"
      R"(perf_\w+|omp|cpumath|[cf]|hpcatm|infer\w*|blas|vm)|cuda(for\w*|device)|kanalyze_\w+|)"
      R"(torch(_cuda\w*|_python)?|c10(_cuda)?|kokkos(core|containers|algorithms|simd|kernels)|RAJA|)"
      R"(mpi(ch|cxx|fort|_cxx|_mpifh)?|open-pal|uc[mpst]|g?omp|acc(host|dev\w*|cuda\w*)|ffi|)"
      R"(julia(-\w+)?|stdc\+\+|gcc_s|pthread|c)(-[0-9a-f.]+)?\.so[^/]*$|)"
      R"(/lib-dynload/|/ld-linux|/linux-vdso)",
      RE2::Latin1);
  if (path.ends_with("/libtorch_cpu.so")) return Binary::Kind::torch;
  if (journal::is_python(path)) return Binary::Kind::python;
  return RE2::PartialMatch(path, library) ? Binary::Kind::library : Binary::Kind::users;
}

const journal::PythonFrame* users_frame(std::span<const journal::PythonFrame* const> frames) {
  const journal::PythonFrame* best = nullptr;
  Owner best_owner = Owner::framework;
  for (const journal::PythonFrame* frame : frames) {
    const Owner owner = owner_of(frame->file);
    if (owner >= best_owner || frame->line <= 0 || (best != nullptr && is_starter(*frame)))
      continue;
    if (owner == Owner::user) return frame;
    if (owner == Owner::text && frames.back()->file != frame->file) continue;
    best = frame;
    best_owner = owner;
  }
  return best;
}

bool NativeUser::accepts(const CodePlace& place, bool is_inlined) {
  static const RE2 generated(
      R"(\.cudafe1\.|/tmpxft_|/nvcc_internal_|^/rustc/|/\.cargo/|/include/(pybind11|ATen|c10)/)",
      RE2::Latin1);
  static const RE2 library(
      R"(^(_ZL?\d+)?_*(cu(da|blas|blasLt|dnn|fft|rand|sparse|solver)?[A-Z]|libcu|cudart|nccl[A-Z])|)"
      R"(^_ZZ?N?K?(St|6thrust|3cub|4cuda|6cudart|6Kokkos|4RAJA|7cutlass|2at|3c10|8pybind11)|)"
      R"(^_?_(start|libc_))",
      RE2::Latin1);
  // nvcc gives a kernel a host function of the same name and line, which only calls a stub. Where
  // that call is a jump, the function has no frame. An inlined stub may have lost its name.
  const std::size_t stub = place.function.find("__device_stub_");
  if (stub != std::string::npos || place.file.ends_with(".cudafe1.stub.c")) {
    if (kernel_.empty() && stub != std::string::npos)
      kernel_ = kernel_of_stub(place.function.substr(stub));
    kernel_follows_ = is_inlined;
    return false;
  }
  const std::string kernel = std::exchange(kernel_, {});
  if (std::exchange(kernel_follows_, false)) return false;
  if (!kernel.empty() && kernel == bare_name(place.function)) return false;
  // A helper that takes a device lambda launches them all from one line.
  static const RE2 takes_lambda("__nv_h?dl_wrapper_t", RE2::Latin1);
  if (RE2::PartialMatch(place.function, takes_lambda)) return false;
  if (place.line > 0)
    return !is_library_file(place.file) && !RE2::PartialMatch(place.file, generated);
  return !RE2::PartialMatch(place.function, library);
}

}  // namespace kanalyze::run
