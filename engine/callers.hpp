// Who calls each function by name, so that a redefinition drops only the plans and the code that used it.
#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/program.hpp"
#include "ir/tracer.hpp"

namespace accsh::engine {

/// It may list a caller that has since got another body.
class Callers {
 public:
  /// For a function that has got a body.
  void add(ir::Function& function);

  /// These, and all that lead to one, in the order of their indices.
  [[nodiscard]] std::vector<ir::Function*> users_of(std::span<ir::Function* const> functions) const;

  void forget_unmarked(const ir::Tracer& tracer);

 private:
  std::unordered_map<const ir::Function*, std::unordered_set<ir::Function*>> callers_;
};

}  // namespace accsh::engine
