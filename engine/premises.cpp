#include "engine/premises.hpp"

#include <algorithm>

namespace accsh::engine {
namespace {

std::ptrdiff_t count_pointer_targets(const ir::Program& program) {
  return std::ranges::count_if(program.functions, &ir::Function::is_address_taken);
}

}  // namespace

Premises::Global::Global(const ir::Variable* global)
    : variable(global),
      is_unaliased(global->scalar != Scalar::none && !global->is_address_taken),
      declared(global->declared) {}

Premises::Premises(const ir::Program& program) : program_(program) {
  if (std::ranges::none_of(program.functions, &ir::Function::has_constructs)) return;
  pointer_targets_ = count_pointer_targets(program);
  for (const ir::Variable* global : program.globals) globals_.emplace_back(global);
}

bool Premises::hold() const {
  return !pointer_targets_ || (count_pointer_targets(program_) == pointer_targets_ &&
                               std::ranges::all_of(globals_, [](const Global& global) {
                                 return global == Global(global.variable);
                               }));
}

}  // namespace accsh::engine
