// The functions that are compiled together, and what is known of them as a whole.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "analysis/points_to.hpp"
#include "ir/fragment.hpp"

namespace accsh::jit {

struct Definition {
  const ir::Function* function = nullptr;
  const ir::Block* code = nullptr;
  std::vector<const ir::Variable*> objects;  ///< Its local and shared variables that are in memory.
  const ir::Fragment* fragment = nullptr;    ///< If it is the function of one.
  bool heads_cycle = false;                  ///< Every recursion passes through a function that has this set.
};

class Closure {
 public:
  /// Gives the code to compile for a function, or null if it is not to be part of the closure.
  using CodeOf = std::function<const ir::Block*(const ir::Function&)>;

  /// Gives the functions that a call through a pointer is likely to reach.
  using TargetsOf = std::function<std::vector<const ir::Function*>(const ir::Call&)>;

  /// `root`, which may be that of the `fragment`, and what it reaches by name or is likely to through
  /// pointers.
  Closure(const ir::Function& root, const CodeOf& code_of, TargetsOf targets_of = {},
          const ir::Fragment* fragment = nullptr);

  [[nodiscard]] const std::vector<Definition>& definitions() const { return definitions_; }

  /// The functions of the closure that a call through a pointer is worth testing for.
  [[nodiscard]] std::vector<const ir::Function*> likely_targets(const ir::Call& call) const;

  /// Whether the address of an object may reach memory, an integer, a caller, or code outside the closure.
  /// If not, it stays in registers with its bounds: nothing looks it up, and nothing uses it after its end.
  [[nodiscard]] bool escapes(const ir::Variable& object) const { return escaping_.contains(&object); }

  [[nodiscard]] const analysis::CallGraph& calls() const { return calls_; }
  [[nodiscard]] bool any_object(const std::function<bool(const ir::Variable&)>& matches) const;

 private:
  void add_likely_targets(const CodeOf& code_of);
  void find_escapes(const ir::Fragment* fragment);

  analysis::CallGraph calls_;
  std::vector<Definition> definitions_;
  TargetsOf targets_of_;
  std::set<const ir::Function*> targets_;
  std::set<const ir::Variable*> escaping_;
};

}  // namespace accsh::jit
