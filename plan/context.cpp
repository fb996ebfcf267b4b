#include "plan/context.hpp"

#include <algorithm>

namespace accsh::plan {

const ir::Builtin& Context::builtin(std::string_view name) const {
  const ir::Builtin* found = library.find(name);
  if (found == nullptr) throw Fault(Kind::internal, {}, "the library lacks '{}'", name);
  return *found;
}

void Context::tolerate(Kind kind, Location where, std::string message) const {
  diagnostics.add(
      {options.strict ? Severity::error : Severity::warning, kind, where, std::move(message), {}});
}

const ir::DataItem* Region::clause_for(const Variable* variable) const {
  const auto found = std::ranges::find_if(visible, [&](const ir::DataItem* item) {
    return item->section.variable == variable && item->section.is_direct;
  });
  return found == visible.end() ? nullptr : *found;
}

bool Region::is_mapped(const Variable* scalar) const {
  // A clause on a pointer is about what it points to.
  return scalar->scalar != Scalar::ptr && (clause_for(scalar) != nullptr || scalar->declared);
}

}  // namespace accsh::plan
