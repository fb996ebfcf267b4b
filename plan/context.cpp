#include "plan/context.hpp"

#include <algorithm>

namespace accsh::plan {

const ir::Builtin& Context::builtin(std::string_view name) const {
  const ir::Builtin* found = library.find(name);
  if (found == nullptr) throw Fault(Kind::internal, {}, "the library lacks '{}'", name);
  return *found;
}

void Context::quietly(const std::function<void(const Context&)>& action) const {
  Diagnostics unheard;
  std::vector<Remark> unread;
  action({program, library, options, facts, descriptions, unheard, unread});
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

bool Region::is_mapped_back(const Variable* pointer) const {
  return std::ranges::any_of(directive.data, [&](const ir::DataItem& item) {
    return item.section.variable == pointer && item.section.is_direct && item.section.dimensions.empty() &&
           item.modifiers.has_one_counter &&
           (item.action == DataAction::copy || item.action == DataAction::copyout);
  });
}

void Region::run(const Context& context, Pass pass, const std::function<void()>& action) const {
  context.pipeline().run(pass, {{where, function}, body}, action);
}

PointsTo Region::points_to(const Block& code) const {
  const CallGraph calls(code);
  return PointsTo(calls, [this, in_callees = calls.globals_of_functions()](Variable* variable) {
    const bool is_copied = variable->scalar != Scalar::none && !shares_scalars() && !is_mapped(variable) &&
                           named.contains(variable) && !in_callees.contains(variable);
    return !is_copied && is_exposed(variable);
  });
}

const PointsTo& RegionAnalyses::points_to() const {
  if (!points_to_) points_to_.emplace(region.points_to(region.body));
  return *points_to_;
}

const Dataflow& RegionAnalyses::dataflow() const {
  if (!dataflow_) dataflow_.emplace(region.body);
  return *dataflow_;
}

bool RegionAnalyses::is_read_after(const Stmt& stmt, Variable* scalar) const {
  return (scalar->is_address_taken && points_to().is_exposed(scalar)) ||
         dataflow().is_live_after(stmt, scalar, region.outlives(scalar));
}

}  // namespace accsh::plan
