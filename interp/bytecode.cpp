#include "interp/bytecode.hpp"

#include <fmt/core.h>

namespace accsh::interp {
namespace {

std::string operands_to_string(const Instruction& instruction, std::int64_t number) {
  const std::array operands{instruction.a, instruction.b, instruction.c, instruction.d(), instruction.e()};
  const std::string_view letters = operand_letters(operation_of(instruction.opcode));
  std::string text;
  for (std::size_t i = 0; i < letters.size(); ++i) {
    switch (letters[i]) {
      case 'r': text += fmt::format(" r{}", operands[i] / slot_bytes); break;
      case 'j':
        text += fmt::format(" ->{}", number + 1 + operands[i] / std::int64_t{sizeof instruction});
        break;
      case 'n': text += fmt::format(" {}", operands[i]); break;
      case 'W': text += fmt::format(" {}", instruction.wide<std::int64_t>()); break;
      default: break;
    }
  }
  return text;
}

}  // namespace

std::string to_string(const Code& code) {
  std::string text;
  for (std::size_t i = 1; i < code.instructions.size(); ++i) {
    const Instruction& instruction = code.instructions[i];
    text += fmt::format("{} {}{}\n", i, spelling(instruction.opcode),
                        operands_to_string(instruction, static_cast<std::int64_t>(i)));
  }
  return text;
}

}  // namespace accsh::interp
