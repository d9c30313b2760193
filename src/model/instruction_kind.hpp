// What an instruction does, from its opcode.
#pragma once

#include <cstdint>
#include <string_view>

#include "kanalyze/source.hpp"

namespace kanalyze {

enum class InstructionKind : std::uint8_t {
  fp32,
  fp64,
  fp16,
  tensor,
  special,
  conversion,
  integer,
  move,
  uniform,
  global_load,
  global_store,
  global_atomic,
  shared_load,
  shared_store,
  shared_atomic,
  local,
  constant,
  texture,
  bulk_copy,
  shuffle,
  barrier,
  control,
  other,
};

/// Without its text, only an access to global or shared memory is known, and counts as a load.
InstructionKind kind_of(const Instruction& instruction);
/// As in `instruction_mix`, such as "global_load".
std::string_view kind_name(InstructionKind kind);
/// "global loads" for "global_load". An unknown name comes back as it is.
std::string_view kind_in_words(std::string_view name);

/// "LDG.E.64" for "@P0 LDG.E.64 R2, [R4]". Empty without its text.
std::string_view opcode_of(const Instruction& instruction);
/// The bytes that each thread moves in a memory access.
int access_bytes(const Instruction& instruction);

std::int64_t samples_of(const Instruction& instruction);
/// Zero where it was not counted.
double count_of(const Instruction& instruction, Number WorkCounts::* member);

}  // namespace kanalyze
