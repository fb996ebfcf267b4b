#include "interp/opcodes.hpp"

#include <array>
#include <cstddef>

namespace accsh::interp {
namespace {

struct OpcodeInfo {
  Operation operation;
  Scalar type;
  std::string_view spelling;
};

constexpr std::array<OpcodeInfo, static_cast<std::size_t>(Opcode::stop)> opcodes{{
#define ACCSH_TYPED_OPCODE(name, type) {Operation::name, Scalar::type, #name "." #type},
#define ACCSH_UNTYPED_OPCODE(name) {Operation::name, Scalar::none, #name},
    ACCSH_OPCODES
#undef ACCSH_TYPED_OPCODE
#undef ACCSH_UNTYPED_OPCODE
}};

constexpr std::array letters{
#define X(name, types, operands) std::string_view(operands),
    ACCSH_OPERATIONS(X)
#undef X
};

constexpr auto by_operation_and_type = [] {
  constexpr std::size_t types = static_cast<std::size_t>(Scalar::ptr) + 1;
  std::array<std::array<std::optional<Opcode>, types>, letters.size()> table{};
  for (std::size_t i = 0; i < opcodes.size(); ++i) {
    table[static_cast<std::size_t>(opcodes[i].operation)][static_cast<std::size_t>(opcodes[i].type)] =
        static_cast<Opcode>(i);
  }
  return table;
}();

}  // namespace

std::optional<Opcode> find_opcode(Operation operation, Scalar type) {
  return by_operation_and_type[static_cast<std::size_t>(operation)][static_cast<std::size_t>(type)];
}

Operation operation_of(Opcode opcode) { return opcodes.at(static_cast<std::size_t>(opcode)).operation; }
std::string_view spelling(Opcode opcode) { return opcodes.at(static_cast<std::size_t>(opcode)).spelling; }
std::string_view operand_letters(Operation operation) { return letters[static_cast<std::size_t>(operation)]; }

}  // namespace accsh::interp
