// The functions that are compiled together, and what is known of them as a whole.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "analysis/points_to.hpp"

namespace accsh::jit {

struct Definition {
  const ir::Function* function = nullptr;
  const ir::Block* code = nullptr;
  std::vector<const ir::Variable*> objects;  ///< Its local and shared variables that are in memory.
  bool heads_cycle = false;                  ///< Every recursion passes through a function that has this set.
};

class Closure {
 public:
  /// Gives the code to compile for a function, or null if it is not to be part of the closure.
  using CodeOf = std::function<const ir::Block*(const ir::Function&)>;

  /// `root`, all that it reaches by name, and a few functions that it is likely to reach through pointers.
  Closure(const ir::Function& root, const CodeOf& code_of);

  [[nodiscard]] const std::vector<Definition>& definitions() const { return definitions_; }

  /// The functions of the closure that a call through a pointer is worth testing for.
  [[nodiscard]] std::vector<const ir::Function*> likely_targets(const ir::Call& call) const;

  /// Whether the address of an object may reach memory, an integer, a caller, or code outside the closure.
  /// If not, it stays in registers with its bounds: nothing looks it up, and nothing uses it after its end.
  [[nodiscard]] bool escapes(const ir::Variable& object) const { return escaping_.contains(&object); }

  [[nodiscard]] const analysis::CallGraph& calls() const { return calls_; }
  [[nodiscard]] bool any_object(const std::function<bool(const ir::Variable&)>& matches) const;

 private:
  void add_likely_targets();

  analysis::CallGraph calls_;
  std::vector<Definition> definitions_;
  std::vector<const ir::Function*> targets_;
  std::set<const ir::Variable*> escaping_;
};

}  // namespace accsh::jit
