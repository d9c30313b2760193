#include "model/instruction_kind.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace kanalyze {
namespace {

struct KindRow {
  std::string_view name, words, opcodes;
};

/// In the order of InstructionKind. The opcodes are those of the instruction set reference in
/// NVIDIA's "CUDA Binary Utilities", from Turing to Blackwell.
constexpr auto kinds = std::to_array<KindRow>({
    {"fp32", "FP32 arithmetic",
     "FADD FADD2 FADD32I FCHK FFMA FFMA2 FFMA32I FMNMX FMNMX3 FMUL FMUL2 FMUL32I FSEL FSET FSETP "
     "FSWZADD"},
    {"fp64", "FP64 arithmetic", "DADD DFMA DMUL DSETP"},
    {"fp16", "FP16 arithmetic", "HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2"},
    {"tensor", "tensor products",
     "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA OMMA QGMMA QMMA UTCHMMA UTCIMMA UTCOMMA UTCQMMA"},
    {"special", "special functions", "MUFU"},
    {"conversion", "conversions", "F2F F2FP F2I F2IP FRND I2F I2FP I2I I2IP"},
    {"integer", "integer and address arithmetic",
     "BMSK BREV FLO IABS IADD IADD3 IADD32I IDP IDP4A IMAD IMNMX IMUL IMUL32I ISCADD ISETP LEA LOP "
     "LOP3 LOP32I PLOP3 POPC PSETP SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX "
     "VIMNMX3"},
    {"move", "register moves", "CS2R MOV MOV32I MOVM P2R PRMT R2P S2R SEL"},
    {"uniform", "warp-wide scalars", "LDCU R2UR S2UR VOTEU"},
    {"global_load", "global loads", "LD LDG LDGSTS"},
    {"global_store", "global stores", "ST STG"},
    {"global_atomic", "global atomics", "ATOM ATOMG RED REDG"},
    {"shared_load", "shared loads", "LDS LDSM"},
    {"shared_store", "shared stores", "STS STSM"},
    {"shared_atomic", "shared atomics", "ATOMS"},
    {"local", "local memory", "LDL STL"},
    {"constant", "constant loads", "LDC"},
    {"texture", "textures and surfaces", "SUATOM SULD SURED SUST TEX TLD TLD4 TMML TXD TXQ"},
    {"bulk_copy", "bulk copies", "UBLKCP UBLKPF UBLKRED UTMALDG UTMAPF UTMAREDG UTMASTG"},
    {"shuffle", "shuffles and votes", "MATCH REDUX SHFL VOTE"},
    {"barrier", "barriers", "BAR SYNCS UCGABAR_ARV UCGABAR_WAIT"},
    {"control", "branches",
     "BMOV BRA BREAK BRX BRXU BSSY BSYNC CALL EXIT JMP JMX JMXU RET WARPSYNC YIELD"},
    {"other", "other instructions", ""},
});
static_assert(kinds.size() == static_cast<std::size_t>(InstructionKind::other) + 1);

std::unordered_map<std::string_view, InstructionKind> index_opcodes() {
  std::unordered_map<std::string_view, InstructionKind> index;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    for (std::string_view rest = kinds[kind].opcodes; !rest.empty();) {
      const std::string_view opcode = rest.substr(0, rest.find(' '));
      index.emplace(opcode, static_cast<InstructionKind>(kind));
      rest.remove_prefix(std::min(opcode.size() + 1, rest.size()));
    }
  }
  return index;
}

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

InstructionKind kind_of(const Instruction& instruction) {
  using enum InstructionKind;
  const bool is_global = count_of(instruction, &WorkCounts::sectors) > 0;
  const bool is_shared = count_of(instruction, &WorkCounts::wavefronts) > 0 && !is_global;
  if (!instruction.text) {
    if (is_shared) return shared_load;
    return is_global ? global_load : other;
  }
  const std::string_view opcode = opcode_of(instruction);
  // The compiler spreads moves over the arithmetic pipes.
  if (opcode.starts_with("IMAD.MOV")) return move;
  if (opcode.starts_with("HFMA2") && has(*instruction.text, "-RZ, RZ")) return move;
  static const auto index = index_opcodes();
  const auto found = index.find(opcode.substr(0, opcode.find('.')));
  if (found == index.end()) return opcode.starts_with('U') ? uniform : other;
  // A generic access shows only in its counts where it went.
  if (is_shared && found->second == global_load) return shared_load;
  if (is_shared && found->second == global_store) return shared_store;
  return is_shared && found->second == global_atomic ? shared_atomic : found->second;
}

std::string_view kind_name(InstructionKind kind) {
  return kinds[static_cast<std::size_t>(kind)].name;
}

std::string_view kind_in_words(std::string_view name) {
  const auto* found = std::ranges::find(kinds, name, &KindRow::name);
  return found != kinds.end() ? found->words : name;
}

std::string_view opcode_of(const Instruction& instruction) {
  if (!instruction.text) return {};
  std::string_view text = *instruction.text;
  if (text.starts_with('@')) text.remove_prefix(text.find(' ') + 1);
  return text.substr(0, text.find(' '));
}

int access_bytes(const Instruction& instruction) {
  const std::string_view opcode = opcode_of(instruction);
  constexpr auto widths = std::to_array<std::pair<std::string_view, int>>({{"LDSM", 16},
                                                                           {".256", 32},
                                                                           {".128", 16},
                                                                           {".64", 8},
                                                                           {".F64", 8},
                                                                           {".U16", 2},
                                                                           {".S16", 2},
                                                                           {".U8", 1},
                                                                           {".S8", 1}});
  for (const auto& [suffix, bytes] : widths) {
    if (has(opcode, suffix)) return bytes;
  }
  return 4;
}

std::int64_t samples_of(const Instruction& instruction) {
  std::int64_t sum = 0;
  for (const auto& [reason, count] : instruction.stalls) sum += count;
  return sum;
}

double count_of(const Instruction& instruction, Number WorkCounts::* member) {
  return instruction.counts ? ((*instruction.counts).*member).value_or(0) : 0;
}

}  // namespace kanalyze
