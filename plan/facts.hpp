// What holds of a program as a whole: which of the host's values a kernel may have changed behind its back.
#pragma once

#include "plan/code.hpp"

namespace accsh::plan {

class ProgramFacts {
 public:
  explicit ProgramFacts(const ir::Program& program);

  /// Whether a scalar may have a copy on the device: a clause names it, or a pointer to it may reach one.
  [[nodiscard]] bool may_be_present(Variable* scalar) const {
    return named_.contains(scalar) || is_pointed_to(scalar);
  }

  /// Whether a pointer to a scalar outlives the expression or the call that takes its address.
  [[nodiscard]] bool is_pointed_to(Variable* scalar) const { return pointed_to_.contains(scalar); }

  /// Whether the host's copy of what a `read` or a `load` gives can stand for the device's, to steer or to
  /// test by. Pointers and the members of structs describe data, and serve unless a kernel sets such a one.
  /// An element of an array is data.
  [[nodiscard]] bool is_known_to_host(const ir::Node& node) const;

 private:
  void note_host_code(const Stmt& stmt);
  void note_device_code(const Block& code, std::set<const ir::Function*>& seen);

  VariableSet named_;
  VariableSet pointed_to_;
  VariableSet set_on_device_;
  std::set<Scalar> descriptions_set_on_device_;
  std::set<Scalar> data_set_on_device_;
  bool has_loose_members_ = false;  ///< In device code, a plain pointer may lead to a member.
};

}  // namespace accsh::plan
