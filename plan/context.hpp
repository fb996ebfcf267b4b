// What the passes of the plan share, and the region that they work on.
#pragma once

#include <deque>

#include "plan/facts.hpp"
#include "plan/kernel.hpp"
#include "plan/liveness.hpp"
#include "plan/planner.hpp"

namespace accsh::plan {

/// What the runtime is handed by address. With the arena, it is all that plans are made of.
struct Descriptions {
  ir::Arena arena;
  std::deque<Kernel> kernels;
  std::deque<DataClause> clauses;
  std::deque<ImplicitData> implicit_data;
  std::deque<Reach> reaches;
};

struct Context {
  ir::Program& program;
  const ir::Library& library;
  const Options& options;
  const ProgramFacts& facts;
  Descriptions& descriptions;
  Diagnostics& diagnostics;
  std::vector<Remark>& remarks;

  [[nodiscard]] ir::Arena& arena() const { return descriptions.arena; }
  [[nodiscard]] const ir::Builtin& builtin(std::string_view name) const;

  template <typename... Args>
  void remark(Location where, fmt::format_string<Args...> text, Args&&... args) const {
    remarks.push_back({where, fmt::format(text, std::forward<Args>(args)...)});
  }

  /// Reports where accsh accepts what OpenACC does not: a warning, or under `--strict` an error.
  void tolerate(Kind kind, Location where, std::string message) const;
};

/// A compute construct, or the part of a `kernels` construct that becomes one kernel.
struct Region {
  ir::ComputeDirective directive;
  Location where;
  std::string function;                      ///< The one that holds it.
  std::vector<const ir::DataItem*> visible;  ///< Its own data clauses, then those of the regions around it.
  bool inherits_data = false;     ///< A `kernels` construct has already accounted for its variables.
  bool has_lone_threads = false;  ///< Each gang is one thread, which runs its iterations in order.
  VariableList named;     ///< The variables of its own text, as against those that only its routines use.
  LiveSet is_live_after;  ///< On the host.
  Block body;
  std::uint32_t label_count = 0;

  /// The clause that says where a variable of the host lives, if there is one.
  [[nodiscard]] const ir::DataItem* clause_for(const Variable* variable) const;

  /// Whether a clause puts a scalar in device memory, where all threads share it.
  [[nodiscard]] bool is_mapped(const Variable* scalar) const;

  /// Whether the host sees the values that the region gives to its scalars.
  [[nodiscard]] bool shares_scalars() const {
    return directive.kind == ir::ComputeDirective::Kind::kernels || directive.on_host;
  }

  /// Whether the value that a variable has at the end of the region can be read.
  [[nodiscard]] bool outlives(Variable* variable) const {
    return is_mapped(variable) || (shares_scalars() && is_live_after(variable));
  }
};

}  // namespace accsh::plan
