#include "interp/fault_values.hpp"

#include "interp/frame_layout.hpp"
#include "interp/registers.hpp"
#include "ir/shown_variables.hpp"
#include "runtime/fault_details.hpp"
#include "runtime/runtime.hpp"
#include "support/native_thread.hpp"

namespace accsh::interp {

std::vector<ShownValue> values_at(const Code& code, const Instruction* instruction, std::byte* frame,
                                  runtime::Runtime& runtime) {
  const ir::Stmt* stmt = code.statements[static_cast<std::size_t>(instruction - code.instructions.data())];
  // The operands of a call that the plan has made are not the program's.
  if (stmt == nullptr || (stmt->is<ir::Call>() && code.site_of(instruction).name.empty())) return {};
  std::vector<const ir::Variable*> variables;
  FrameLayout layout;
  on_large_stack([&] {
    variables = ir::find_shown_variables(code.function.code())[stmt];
    if (!variables.empty()) layout = lay_out_frame(code.function);
  });

  std::vector<ShownValue> values;
  for (const ir::Variable* variable : variables) {
    const void* place = nullptr;
    if (variable->storage == ir::Storage::global) {
      place = reinterpret_cast<const void*>(runtime.global(variable->index).address);
    } else {
      place = frame + layout.registers.at(variable);
      if (variable->storage != ir::Storage::argument && variable->in_memory())
        place = read_bytes<const void*>(place);
    }
    if (place == nullptr) continue;
    std::uint64_t bits = 0;
    std::memcpy(&bits, place, size_of(variable->scalar));
    values.push_back(runtime::ShownVariable{variable->name, variable->where, variable->scalar}.with(bits));
  }
  return values;
}

}  // namespace accsh::interp
