// The machine's loop. Each opcode ends in a jump of its own to the next, which processors predict better than
// the one jump of a `switch`. g++ skips destructors when such a jump leaves a scope: declare nothing here.
#include "interp/core.hpp"

namespace accsh::interp {

[[gnu::flatten]] void dispatch(Activation& activation, const Instruction* entry, std::byte* frame) {
  // clang-format off
#define ACCSH_TYPED_OPCODE(name, type) &&name##_##type,
#define ACCSH_UNTYPED_OPCODE(name) &&name,  // NOLINT(bugprone-macro-parentheses): a label takes none.
  static const std::array<const void*, static_cast<std::size_t>(Opcode::stop) + 1> labels{ACCSH_OPCODES &&stop};
#undef ACCSH_TYPED_OPCODE
#undef ACCSH_UNTYPED_OPCODE

  Core core(activation, entry, frame);

#define ACCSH_NEXT goto* labels[static_cast<std::size_t>(core.next())];
#define ACCSH_TYPED_OPCODE(name, type) name##_##type: core.name<types::type>(); ACCSH_NEXT
#define ACCSH_UNTYPED_OPCODE(name) name: core.name(); ACCSH_NEXT
  ACCSH_NEXT
  ACCSH_OPCODES
stop:;
#undef ACCSH_TYPED_OPCODE
#undef ACCSH_UNTYPED_OPCODE
#undef ACCSH_NEXT
  // clang-format on
}

}  // namespace accsh::interp
