// The functions that are compiled together, and what is known of them as a whole.
#pragma once

#include <functional>
#include <unordered_set>
#include <vector>

#include "ir/program.hpp"

namespace accsh::jit {

struct Definition {
  const ir::Function* function = nullptr;
  const ir::Block* code = nullptr;
  std::vector<const ir::Variable*> objects;  ///< Its local and shared variables that are in memory.
  bool heads_cycle = false;                  ///< Every recursion passes through a function that has this set.
};

/// The pointer that `expr` turns into a 64-bit integer, or null.
ir::Expr converted_pointer(const ir::Expr& expr);

/// Whether no pointer could be made again from those that a node turns into integers: it takes their
/// difference, or tests their alignment.
bool forgets_pointers(const ir::Node& node);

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
  [[nodiscard]] bool any_object(const std::function<bool(const ir::Variable&)>& matches) const;

 private:
  void collect(const ir::Function& root, const CodeOf& code_of);
  void collect_targets(const CodeOf& code_of);

  std::vector<Definition> definitions_;
  std::unordered_set<const ir::Function*> seen_;
  std::vector<const ir::Function*> targets_;
  std::unordered_set<const ir::Variable*> escaping_;
};

}  // namespace accsh::jit
