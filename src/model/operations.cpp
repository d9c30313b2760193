#include "model/operations.hpp"

#include <re2/re2.h>

#include <array>
#include <cctype>
#include <map>
#include <string_view>

namespace kanalyze {
namespace {

using Name = std::optional<std::string>;

// What says most stands near the start, and names reach 512 KiB.
constexpr std::size_t most_bytes = 4096;

/// The first group of the first match.
std::string found(const std::string& text, const RE2& pattern) {
  std::string group;
  RE2::PartialMatch(text, pattern, &group);
  return group;
}

std::string type_name(const std::string& type) {
  static const std::map<std::string_view, const char*> names{{"BFloat16", "bf16"},
                                                             {"bfloat16_t", "bf16"},
                                                             {"__nv_bfloat16", "bf16"},
                                                             {"Half", "fp16"},
                                                             {"half_t", "fp16"},
                                                             {"__half", "fp16"},
                                                             {"f16", "fp16"},
                                                             {"float", "fp32"},
                                                             {"f32", "fp32"},
                                                             {"double", "fp64"},
                                                             {"f64", "fp64"},
                                                             {"long", "int64"},
                                                             {"int", "int32"},
                                                             {"short", "int16"},
                                                             {"signed char", "int8"},
                                                             {"i8", "int8"},
                                                             {"unsigned char", "uint8"},
                                                             {"unsigned short", "uint16"},
                                                             {"unsigned int", "uint32"},
                                                             {"unsigned long", "uint64"},
                                                             {"complex<float>", "complex64"},
                                                             {"complex<double>", "complex128"},
                                                             {"complex<c10::Half>", "complex32"}};
  const auto known = names.find(type);
  if (known != names.end()) return known->second;
  return type.starts_with("Float8_") ? "fp8 " + type.substr(type.find('_') + 1) : type;
}

const std::string types =
    R"((complex<[\w:]+>|BFloat16\b|bfloat16_t|__nv_bfloat16\b|Half\b|half_t|__half\b|Float8_\w+|)"
    R"((?:(?:un)?signed )?(?:float|double|long|int|short|bool)\b|(?:un)?signed char))";

std::string first_type(const std::string& arguments) {
  static const RE2 pattern(R"((?:[<:]|, ))" + types);
  return type_name(found(arguments, pattern));
}

/// "mul (bf16, strided)", with the details that are known.
std::string described(const std::string& operation, std::initializer_list<std::string> details) {
  std::string list;
  for (const std::string& detail : details) {
    if (!detail.empty()) list += (list.empty() ? "" : ", ") + detail;
  }
  return list.empty() ? operation : operation + " (" + list + ")";
}

/// "gelu" for "GeluCUDAKernelImpl".
std::string plain(std::string name) {
  static const RE2 hump("([a-z])([A-Z])"), capitals("([A-Z])([A-Z][a-z])");
  static const RE2 padding(
      R"((^|_)(cuda|gpu|cunn|launch|kernel|impl|functor|func|ops?|vectorized|internal|on_self|on_other|)"
      R"(out|frame|template|vec)(_|$))");
  static const RE2 edges("^_+|_+$");
  RE2::GlobalReplace(&name, hump, R"(\1_\2)");
  RE2::GlobalReplace(&name, capitals, R"(\1_\2)");
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  while (RE2::Replace(&name, padding, "_")) {
  }
  RE2::GlobalReplace(&name, edges, "");
  static const std::map<std::string_view, const char*> words{{"plus", "add"},
                                                             {"minus", "sub"},
                                                             {"multiplies", "mul"},
                                                             {"divides", "div"},
                                                             {"direct_copy", "copy"},
                                                             {"bfloat16_copy", "copy to bf16"},
                                                             {"float16_copy", "copy to fp16"}};
  if (const auto word = words.find(name); word != words.end()) return word->second;
  if (const std::size_t at = name.find("soft_max"); at != std::string::npos) name.erase(at + 4, 1);
  return name;
}

/// The first class or function among a wrapper's arguments that is not itself plumbing.
Name wrapped_operation(const std::string& arguments, std::string& rest) {
  static const RE2 word(R"(([A-Za-z_]\w*)(::)?)");
  static const RE2 plumbing(
      R"(void|const|volatile|unsigned|signed|char|bool|short|int|long|float|double|true|false|ul?|l|)"
      R"(operator|lambda\d*|anonymous|namespace|array|tuple|pair|complex|BFloat16|Half|Float8_\w+|)"
      R"(gpu_\w*kernel\w*|\w*TensorIterator\w*|[AB]?(Unary|Binary)Functor|ReduceOp|func_wrapper_t|)"
      R"(\w*Metadata|(Unary|Binary|Pointwise|Ternary)Op\w*Functor\w*|distribution_\w+|\w*OffsetCalculator|)"
      R"(CUDAGeneratorImpl|curand\w+|\w*GeneratorImpl|(float|double|u?int|ulonglong)[24]|Scalar|ArrayRef|)"
      R"(Tensor(Base)?|OpaqueType|\w*_and_transform)");
  re2::StringPiece text(arguments);
  for (std::string name, scope; RE2::FindAndConsume(&text, word, &name, &scope);) {
    if (!scope.empty() || RE2::FullMatch(name, plumbing) || plain(name).empty()) continue;
    rest.assign(text.data(), text.size());
    return plain(name);
  }
  return std::nullopt;
}

/// `rest` is what follows the operation's name among the wrapper's arguments.
std::string wrapped_type(const std::string& wrapper, const std::string& arguments,
                         const std::string& rest) {
  static const RE2 adapter(R"((?:Functor\w*|ReduceOp|nullary_kernel)<(?:c10::)?)" + types);
  static const RE2 parameter(R"('lambda\d*'\((?:c10::)?)" + types);
  // An adapter has the tensors' type, and the operation inside it the type that it computes in.
  const std::string outer = found(arguments.substr(0, arguments.size() - rest.size()), adapter);
  if (!outer.empty()) return type_name(outer);
  if (rest.starts_with("<at::native::") && rest.find("OpaqueType") < rest.find('>')) return "";
  if (!rest.starts_with('(')) return first_type(rest.substr(0, rest.find('(')));
  // A function's lambdas have the type in their parameters, but for those that take an index.
  if (wrapper.starts_with("index_") || wrapper.starts_with("_scatter")) return "";
  return type_name(found(rest.substr(0, rest.rfind("::'lambda'(int)>")), parameter));
}

Name of_torch(const std::string& kernel) {
  static const RE2 parts(
      R"(^(?:at::(?:native|cuda)::|pytorch_flash::|\(anonymous namespace\)::(?:softmax_warp_|elementwise_kernel_with_index)))");
  static const RE2 split(R"(^(?:\w+::|\(anonymous namespace\)::)*(\w+)(.*))");
  static const RE2 wrapper(
      R"(\w*elementwise_kernel\w*|reduce_kernel|multi_tensor_apply_kernel|\w*_grid_stride_kernel|kernelPointwiseApply\d)");
  std::string name, arguments, rest;
  if (!RE2::PartialMatch(kernel, parts) || !RE2::PartialMatch(kernel, split, &name, &arguments)) {
    return std::nullopt;
  }
  const Name inner = RE2::FullMatch(name, wrapper) ? wrapped_operation(arguments, rest) : Name();
  const auto has = [&](const char* text) { return arguments.find(text) != std::string::npos; };
  if (!inner) {
    const std::string own = (has("LogSoftMax") ? "log_" : "") + plain(name);
    // An opaque type has only a size.
    return described(own.empty() ? name : own, {has("OpaqueType") ? "" : first_type(arguments)});
  }

  const std::string type = wrapped_type(name, arguments, rest);
  if (has("PointwiseOp")) return described("foreach addc" + *inner, {type});
  if (inner->starts_with("copy to ")) return "copy (" + type + inner->substr(4) + ")";
  const bool with_scalar = has("UnaryFunctor<") || has("CUDAFunctorOn") || has("OpScalar");
  const char* access = name == "elementwise_kernel" ? "strided"
                       : has("LoadWithCast")        ? "casting"
                                                    : "";
  const char* kind = name == "multi_tensor_apply_kernel" ? "foreach " : "";
  return described(kind + *inner, {type, with_scalar ? "scalar" : "", access});
}

/// cuBLAS's, cuDNN's and CUTLASS's names, which list a kernel's settings.
Name of_generated(const std::string& kernel) {
  static const RE2 nvjet(R"(^nvjet_(?:sm\d+_)?([a-z])[a-z]+_(\d+x\d+)_\w*_([NT]{2})[NT]$)");
  static const RE2 attention(R"(^cudnn_generated_\w*_sdpa_\w*?_([fb])prop_\w*?_(\d+x\d+x\d+)_)");
  static const RE2 family(
      R"(^(?:cutlass\w*::\w+<)?(?:sm\d+_(xmma)|(cutlass)(?:3x_sm\d+|_\d+)?)_\w+>?$)");
  static const RE2 operation(R"((fprop|dgrad|wgrad|gemm))"),
      tile(R"((?:tilesize|_)(\d{2,}x\d+(?:x\d+)?)_)");
  static const RE2 type(R"(_(bf16|f16|f32|f64|i8|e4m3|e5m2))"), layout(R"(_([nt]{2})[nt]?_)");
  std::string first, second, third;
  if (RE2::PartialMatch(kernel, nvjet, &first, &second, &third)) {
    static const std::map<std::string, std::string> letters{{"t", "bf16"}, {"h", "fp16"}};
    const auto letter = letters.find(first);
    return described("gemm", {letter != letters.end() ? letter->second : ""}) + " nvjet " + second +
           " " + third;
  }
  if (RE2::PartialMatch(kernel, attention, &first, &second)) {
    return std::string(first == "f" ? "attention forward" : "attention backward") + " cudnn " +
           second;
  }
  // CUTLASS's own entry points take the kernel as their argument.
  static const RE2 entry(R"(^cutlass\w*::(?:Kernel2?|device_kernel)<(?:\w+::)+(\w+)(<.*))");
  if (RE2::PartialMatch(kernel, entry, &first, &second))
    return described(plain(first), {first_type(second)}) + " cutlass";
  if (!RE2::PartialMatch(kernel, family, &first, &second)) return std::nullopt;
  static const std::map<std::string, const char*> operations{{"gemm", "gemm"},
                                                             {"fprop", "convolution"},
                                                             {"dgrad", "convolution dgrad"},
                                                             {"wgrad", "convolution wgrad"}};
  const auto known = operations.find(found(kernel, operation));
  if (known == operations.end()) return std::nullopt;
  const auto has = [&](const char* text) { return kernel.find(text) != std::string::npos; };
  const std::string precision = has("tf32")     ? "tf32"
                                : has("_sgemm") ? "fp32"
                                : has("_dgemm") ? "fp64"
                                                : type_name(found(kernel, type));
  std::string name = described(known->second, {precision});
  for (const std::string& part : {first + second, found(kernel, tile), found(kernel, layout)}) {
    if (!part.empty()) name += " " + part;
  }
  return name;
}

/// The first class among a portability layer's arguments that is the user's.
Name users_functor(const std::string& arguments) {
  static const RE2 path(R"([<,] ?(?:\(anonymous namespace\)::)?([A-Za-z_]\w*)((?:::\w+)*))");
  static const RE2 foreign(
      R"(at|at_cuda_detail|c10|Kokkos|RAJA|camp|desul|thrust|cub|cuda|std|__\w+|void|const|(un)?signed|char|bool|short|int|)"
      R"(long|float|double|true|false|(float|double|u?int)[234])");
  re2::StringPiece text(arguments);
  for (std::string head, tail; RE2::FindAndConsume(&text, path, &head, &tail);) {
    if (!RE2::FullMatch(head, foreign))
      return tail.empty() ? head : tail.substr(tail.rfind(':') + 1);
  }
  return std::nullopt;
}

Name of_portability_layer(const std::string& kernel) {
  static const RE2 kokkos(R"(^Kokkos::[^<]*<Kokkos::Impl::(Parallel[A-Z][a-z]+))");
  static const RE2 raja(R"(^RAJA::[\w:]*?(forall|Kernel|launch))");
  static const RE2 thrust(
      R"(^(?:at_cuda_detail::)?(?:cub|thrust)::[\w:]*?(?:::Device(\w+)Kernel|(for_each|transform)::\w+)<)");
  static const RE2 own_functor(R"(Kokkos::Impl::(View[A-Z][a-z]+))");
  std::string operation, other;
  if (!RE2::PartialMatch(kernel, kokkos, &operation) &&
      !RE2::PartialMatch(kernel, raja, &operation) &&
      !RE2::PartialMatch(kernel, thrust, &operation, &other)) {
    return std::nullopt;
  }
  operation = operation == "Kernel" ? "kernel" : plain(operation + other);
  if (const Name owner = lambda_owner(kernel)) return operation + " lambda in " + *owner;
  const std::string arguments =
      kernel.substr(kernel.find('<') == std::string::npos ? 0 : kernel.find('<'));
  if (const std::string own = found(kernel, own_functor); !own.empty())
    return operation + " " + own;
  if (const Name functor = users_functor(arguments)) return operation + " " + *functor;
  // CUB's for_each names only the type of its index.
  const bool has_type = kernel.find("::Device") < kernel.find('<');
  return described(operation, {has_type ? first_type(arguments) : ""});
}

}  // namespace

std::optional<std::string> lambda_owner(const std::string& kernel) {
  std::size_t end = std::string_view(kernel).substr(0, most_bytes).find("::'lambda");
  if (end == std::string::npos || kernel.starts_with("at::") || kernel.starts_with("at_cuda")) {
    return std::nullopt;
  }
  // Go back over "<arguments>(parameters) const".
  if (std::string_view(kernel).substr(0, end).ends_with(" const")) end -= 6;
  for (int depth = 0; end > 0 && (depth > 0 || kernel[end - 1] == ')' || kernel[end - 1] == '>');) {
    const char c = kernel[--end];
    depth += static_cast<int>(c == ')' || c == '>') - static_cast<int>(c == '(' || c == '<');
  }
  static const RE2 last_word(R"((\w+)$)");
  const std::string owner = found(kernel.substr(0, end), last_word);
  return owner.empty() ? Name() : owner;
}

std::optional<std::string> operation_name(const std::string& kernel) {
  const std::string start = kernel.substr(0, most_bytes);
  for (const auto read : {of_torch, of_generated, of_portability_layer}) {
    if (Name name = read(start)) return name;
  }
  return std::nullopt;
}

}  // namespace kanalyze
