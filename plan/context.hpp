// What the passes of the plan share, and the region that they work on.
#pragma once

#include <deque>

#include "analysis/dataflow.hpp"
#include "plan/facts.hpp"
#include "plan/kernel.hpp"
#include "plan/planner.hpp"
#include "support/futures.hpp"

namespace accsh::plan {

/// What the runtime is handed by address. With the arena, it is all that plans are made of.
struct Descriptions {
  ir::Arena arena;
  std::deque<Kernel> kernels;
  std::vector<const ir::Function*> outlined;  ///< From the function that is being planned.

  std::deque<DataClause> clauses;
  std::deque<ImplicitData> implicit_data;
  std::deque<Reach> reaches;
  std::deque<Formula> formulas;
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

  /// Runs `action` with a context whose remarks and warnings go nowhere, as for a second version of a region.
  void quietly(const std::function<void(const Context&)>& action) const;

  [[nodiscard]] const Pipeline& pipeline() const { return *options.pipeline; }

  /// Reports where accsh accepts what OpenACC does not: a warning, or under `--strict` an error.
  void tolerate(Kind kind, Location where, std::string message) const;
};

/// A compute construct, or the part of a `kernels` construct that becomes one kernel.
struct Region {
  ir::ComputeDirective directive;
  Location where;
  std::string function;                      ///< The one that holds it.
  std::vector<const ir::DataItem*> visible;  ///< Its own data clauses, then those of the regions around it.
  bool inherits_data = false;  ///< A `kernels` construct has already accounted for its variables.
  bool is_last = true;  ///< Nothing of its construct comes after it, as more of a `kernels` region may.
  bool has_lone_threads = false;  ///< Each gang is one thread, which runs its iterations in order.
  bool knows_teams = false;       ///< It asks for the numbers of its teams, so a gang must be one team.
  VariableList named;  ///< The variables of its own text, as against those that only its routines use.
  VariableTest is_live_after;  ///< On the host.
  VariableTest is_exposed;     ///< Whether a pointer from outside may lead to the host's variable.

  Block body;
  std::uint32_t label_count = 0;

  /// Runs a pass on the body.
  void run(const Context& context, Pass pass, const std::function<void()>& action) const;

  /// The clause that says where a variable of the host lives, if there is one.
  [[nodiscard]] const ir::DataItem* clause_for(const Variable* variable) const;

  /// Whether a clause puts a scalar in device memory, where all threads share it.
  [[nodiscard]] bool is_mapped(const Variable* scalar) const;

  /// In OpenMP's `map(from: p)`, the pointer itself comes back, beside what accsh takes it to mean.
  [[nodiscard]] bool is_mapped_back(const Variable* pointer) const;

  /// Whether the host sees the values that the region gives to its scalars.
  [[nodiscard]] bool shares_scalars() const {
    return directive.kind == ir::ComputeDirective::Kind::kernels || directive.on_host;
  }

  /// Whether the value that a variable has at the end of the region can be read.
  [[nodiscard]] bool outlives(Variable* variable) const {
    return is_mapped(variable) || ((shares_scalars() || is_mapped_back(variable)) && is_live_after(variable));
  }
  /// `code` is the body, or what has become of it.
  [[nodiscard]] PointsTo points_to(const Block& code) const;
};

/// The analyses of a region, each made when it is first needed. They hold until its body changes.
class RegionAnalyses {
 public:
  explicit RegionAnalyses(const Region& analysed) : region(analysed) {}

  [[nodiscard]] const PointsTo& points_to() const;
  [[nodiscard]] const Dataflow& dataflow() const;
  /// Whether the value may be read that a scalar has when a statement has ended, in the region or after it.
  [[nodiscard]] bool is_read_after(const Stmt& stmt, Variable* scalar) const;

  const Region& region;

 private:
  mutable std::optional<PointsTo> points_to_;
  mutable std::optional<Dataflow> dataflow_;
};

}  // namespace accsh::plan
