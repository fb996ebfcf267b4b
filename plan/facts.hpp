// What holds of a program as a whole: which variables pointers may reach, and which of the host's values a
// kernel may have changed behind its back.
#pragma once

#include <map>

#include "analysis/dataflow.hpp"
#include "analysis/points_to.hpp"
#include "plan/code.hpp"

namespace accsh::plan {

/// These take any variable. Of one that the plan has made they assume the worst.
class ProgramFacts {
 public:
  /// Of some `functions` and all that they call. Unless that `is_whole`, other code may call them, and do
  /// anything with a global that it can name; `others_move_pointers` is what was found of it.
  ProgramFacts(const ir::Program& program, std::span<ir::Function* const> functions, bool is_whole,
               bool others_move_pointers);

  /// Whether a pointer may lead to the variable.
  [[nodiscard]] bool is_exposed(Variable* variable) const;
  /// Whether a scalar may have a copy on the device. For a pointer that is of the pointer itself, and counts
  /// only if a kernel may set it there.
  [[nodiscard]] bool may_be_present(Variable* scalar) const;
  /// Whether the host's copy of what a `read` or a `load` gives can stand for the device's, to steer or to
  /// test by.
  [[nodiscard]] bool is_known_to_host(const ir::Node& node) const;
  /// Whether a kernel may put a pointer in memory that outlasts it. If none does, the device's pointers are
  /// those that the host attached.
  [[nodiscard]] bool moves_pointers() const { return moves_pointers_; }

  /// Whether the value may be read that a variable has when a statement of `function` has ended.
  [[nodiscard]] bool is_read_after(const ir::Function& function, const Stmt& stmt, Variable* variable) const;

  /// How a kernel's calls are followed.
  [[nodiscard]] Linkage device_linkage() const {
    return {.pointer_targets = pointer_targets_, .follows_bind = true};
  }

 private:
  void note_device_code();
  [[nodiscard]] bool is_beyond_sight(Variable* variable) const;
  [[nodiscard]] bool may_be_set_on_device(Variable* variable) const;
  [[nodiscard]] const Dataflow& dataflow_of(const ir::Function& function) const;
  [[nodiscard]] bool is_dead_between_functions(Variable* global) const;

  bool is_whole_;
  std::vector<ir::Function*> pointer_targets_;
  CallGraph calls_;
  PointsTo points_to_;
  Objects reached_on_device_, set_on_device_;
  bool moves_pointers_ = false;
  mutable std::map<const ir::Function*, Dataflow> dataflows_;
  mutable std::map<Variable*, bool> dead_globals_;
};

}  // namespace accsh::plan
