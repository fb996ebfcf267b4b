#include "analysis/nest.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "analysis/jumps.hpp"

namespace accsh::analysis {

class Nest::Walker {
 public:
  explicit Walker(Nest& nest) : nest_(nest) {}

  std::function<Replacement(const NestAccess&)> visit_access;
  std::function<void(const std::vector<NestLevel>&)> visit_loop;
  IntegerVisit visit_integer;

  void run() { loop(nest_.loop_, nest_.loop_.end); }

 private:
  void loop(ir::For& loop, const Expr& count) {
    levels_.push_back({loop.counter, &loop, count});
    if (loop.test) {
      const Expr test = resolved(loop.test), cannot_wrap = resolved(loop.cannot_wrap);
      const bool can_be_shown = nest_.trust_ == Trust::guesses ? nest_.is_invariant(cannot_wrap)
                                                               : ir::constant_of(cannot_wrap) == 1;
      levels_.back() = {loop.counter, &loop,       count,
                        test,         cannot_wrap, can_be_shown && !nest_.has_unknowns(test)};
    }
    if (visit_loop) visit_loop(levels_);
    const bool was_conditional = is_conditional_;
    block(loop.body);
    is_conditional_ = was_conditional;  // No jump leaves a `For`.
    levels_.pop_back();
  }

  Expr unknown(Scalar type) {
    Variable* variable = &nest_.unknowns_.emplace_back(Variable{.scalar = type});
    nest_.is_unknown_.insert(variable);
    return ir::read(variable);
  }

  Expr resolved(const Expr& expr) {
    return ir::rewrite(expr, [&](const Expr& node) -> Expr {
      if (node->op == Op::address || nest_.is_stable(*node)) return nullptr;
      if (node->op != Op::read) return unknown(node->type);
      const auto level = std::ranges::find(levels_, node->variable(), &NestLevel::counter);
      if (level != levels_.end()) return level->is_counted ? nullptr : unknown(node->type);
      const auto value =
          values_.find(stmt_ != nullptr ? nest_.dataflow_.definition_at(*stmt_, node->variable()) : nullptr);
      return value != values_.end() ? value->second : unknown(node->type);
    });
  }

  void define(const Expr& value) {
    constexpr int most_nodes = 96;
    if (!is_integer(value->type) && value->type != Scalar::ptr) return;
    Expr definition = resolved(value);
    int nodes = 0;
    if (!ir::any_node(definition, [&](const ir::Node&) { return ++nodes > most_nodes; }))
      values_[stmt_] = std::move(definition);
  }

  /// `address` is as it was before any change.
  Replacement report(const Expr& address, NestAccess access) {
    if (!visit_access) return {};
    access.resolved = resolved(address);
    access.address = address_of(access.resolved);
    if (access.targets.empty()) access.targets = nest_.mod_ref_.points_to().targets(address);
    access.is_conditional |= is_conditional_;
    access.levels = levels_;
    return visit_access(access);
  }

  void report_by_name(Variable* scalar, bool is_write) {
    const ModRef& mod_ref = nest_.mod_ref_;
    if (!scalar->is_address_taken ||
        !(mod_ref.may_write_indirectly(scalar) || (is_write && mod_ref.may_read_indirectly(scalar))))
      return;
    report(ir::address(scalar), {.type = scalar->scalar,
                                 .size = size_of(scalar->scalar),
                                 .kind = NestAccess::Kind::named,
                                 .is_write = is_write});
  }

  /// What a function reaches, it reaches from its arguments, from a global, or through a pointer in memory.
  void report_call(const ir::Call& call, const std::vector<Expr>& arguments) {
    const PointsTo& points_to = nest_.mod_ref_.points_to();
    const ModRef of_call(*stmt_, &points_to);
    const ModRef::Footprint& footprint = of_call.footprint_of_calls();
    const auto report_if_used = [&](const Expr& address, const Objects& targets) {
      const auto has_any = [&](const Objects& used) {
        return std::ranges::any_of(targets, [&](const Object& each) { return used.contains(each); });
      };
      if (!has_any(footprint.read) && !has_any(footprint.written)) return;
      report(address, {.access = {.site = call.site},
                       .kind = NestAccess::Kind::called,
                       .is_write = has_any(footprint.written),
                       .is_conditional = true,
                       .targets = targets});
    };
    for (const Expr& argument : arguments) report_if_used(argument, points_to.targets(argument));
    // In the order of the source, so that the tests that are made of them are the same in every run.
    const CallGraph callees({stmt_, 1});
    for (Variable* global : callees.globals_of_functions()) {
      if (global->is_address_taken) report_if_used(ir::address(global), {{Object::Kind::variable, global}});
      if (global->scalar == Scalar::ptr)
        report_if_used(ir::read(global), points_to.targets(ir::read(global)));
    }
    Objects unnamed;
    for (const Objects* used : {&footprint.read, &footprint.written})
      unnamed.insert(used->lower_bound({Object::Kind::heap}), used->end());
    report_if_used(unknown(Scalar::ptr), unnamed);
  }

  Expr expression(const Expr& expr) {
    const bool is_shown = (expr->op >= Op::equal && expr->op <= Op::less_equal) ||
                          expr->op == Op::remainder || (expr->op == Op::read && is_integer(expr->type));
    if (Expr other = visit_integer && is_shown ? visit_integer(resolved(expr), levels_) : nullptr)
      return other;
    std::vector<Expr> operands;  // Empty while none has changed.
    const bool was_conditional = is_conditional_;
    for (std::size_t k = 0; k < expr->operands.size(); ++k) {
      if (Expr operand = expression(expr->operands[k]); operand != expr->operands[k]) {
        if (operands.empty()) operands = expr->operands;
        operands[k] = std::move(operand);
      }
      if (expr->op == Op::select) is_conditional_ = true;
    }
    is_conditional_ = was_conditional;
    if (expr->op == Op::read) report_by_name(expr->variable(), false);
    if (expr->op == Op::load) {
      ir::Access access = expr->access();
      const Replacement other =
          report(expr->operands[0], {.access = access, .type = expr->type, .size = size_of(expr->type)});
      if (other.value) return other.value;
      access.is_checked = false;
      if (other.unchecked_address) return ir::load(expr->type, other.unchecked_address, access);
    }
    return operands.empty() ? expr : ir::with_operands(*expr, std::move(operands));
  }

  void block(Block& code) {
    for (Stmt& stmt : code) statement(stmt);
  }

  void statement(Stmt& stmt) {
    stmt_ = &stmt;
    const bool was_conditional = is_conditional_;
    is_conditional_ |= stmt.is<ir::Loop>();
    const StatementEffects effects = effects_of(stmt);
    std::vector<Expr> originals;
    ir::for_each_operand(stmt, [&](Expr& expr) { originals.push_back(expr); });
    auto* inner = stmt.as<ir::For>();
    if (inner != nullptr) {
      // The code that counts the loop has the same loads as its `test`, which therefore stays as it is.
      for (Expr* bound : {&inner->begin, &inner->end, &inner->step}) *bound = expression(*bound);
      return loop(*inner, resolved(originals[1]));
    }
    ir::for_each_operand(stmt, [&](Expr& expr) { expr = expression(expr); });

    if (stmt.is<ir::Assign>()) define(originals[0]);
    if (effects.callee != nullptr && visit_access) report_call(*stmt.as<ir::Call>(), originals);
    for (const MemoryAccess& access : effects.accesses) own_access(stmt, access);
    ir::for_each_target(stmt, [&](Variable* variable) { report_by_name(variable, true); });
    ir::for_each_block(stmt, [&](Block& part) {
      is_conditional_ = true;
      block(part);
    });
    is_conditional_ = was_conditional || has_exit(stmt) || ir::contains<ir::Label>(stmt);
  }

  void own_access(Stmt& stmt, const MemoryAccess& access) {
    auto* atomic = stmt.as<ir::Atomic>();
    const Replacement other = report(access.address, {.access = access.access,
                                                      .type = access.type,
                                                      .size = ir::constant_of(access.size),
                                                      .is_write = access.is_write,
                                                      .atomic = atomic});
    if (!other.unchecked_address) return;
    const auto replace = [&](Expr& address, ir::Access& how) {
      address = other.unchecked_address;
      how.is_checked = false;
    };
    if (auto* store = stmt.as<ir::Store>()) replace(store->address, store->access);
    if (auto* fill = stmt.as<ir::Fill>()) replace(fill->to, fill->access);
    if (auto* copy = stmt.as<ir::Copy>())
      access.is_write ? replace(copy->to, copy->to_access) : replace(copy->from, copy->from_access);
    if (atomic != nullptr) replace(atomic->address, atomic->access);
  }

  Nest& nest_;
  const Stmt* stmt_ = nullptr;  ///< Whose operands are being resolved; null for the nest's own loop.
  std::unordered_map<const Stmt*, Expr> values_;  ///< Of the assignments so far, resolved.
  std::vector<NestLevel> levels_;
  bool is_conditional_ = false;
};

Nest::Nest(ir::For& loop, Trust trust, const PointsTo* around)
    : loop_(loop), trust_(trust), mod_ref_(loop, around), dataflow_(loop.body) {
  std::ignore = mod_ref_.points_to();  // Before a visitor changes the code.
}

void Nest::for_each_access(const std::function<Replacement(const NestAccess&)>& visit) {
  Walker walker(*this);
  walker.visit_access = visit;
  walker.run();
}

void Nest::for_each_integer(const IntegerVisit& visit) {
  Walker walker(*this);
  walker.visit_integer = visit;
  walker.run();
}

std::vector<NestAccess> Nest::all_accesses() {
  std::vector<NestAccess> all;
  for_each_access([&](const NestAccess& access) {
    all.push_back(access);
    return Replacement{};
  });
  return all;
}

std::vector<NestAccess> Nest::accesses() {
  std::vector<NestAccess> all = all_accesses();
  std::erase_if(all, [](const NestAccess& access) { return access.kind != NestAccess::Kind::written; });
  return all;
}

std::vector<std::vector<NestLevel>> Nest::loops() {
  std::vector<std::vector<NestLevel>> all;
  Walker walker(*this);
  walker.visit_loop = [&](const std::vector<NestLevel>& levels) { all.push_back(levels); };
  walker.run();
  return all;
}

bool Nest::is_stable(const ir::Node& node) const {
  return trust_ == Trust::guesses ? mod_ref_.is_likely_stable(node) : mod_ref_.is_stable(node);
}

bool Nest::has_unknowns(const Expr& resolved) const {
  return ir::any_node(resolved, [&](const ir::Node& node) {
    return node.op == Op::read && is_unknown_.contains(node.variable());
  });
}

bool Nest::is_invariant(const Expr& resolved) const {
  // A load that is not stable has become an unknown.
  return !ir::any_node(resolved, [&](const ir::Node& node) {
    if (!names_variable(node)) return false;
    Variable* variable = node.variable();
    return mod_ref_.declares(variable) || is_unknown_.contains(variable) ||
           (node.op == Op::read && mod_ref_.assignments(variable) != 0);
  });
}

bool Nest::can_be_predicted(const Expr& resolved) const {
  if (can_fault(*resolved) || resolved->op == Op::address) return is_invariant(resolved);
  if (resolved->op == Op::read) return !is_unknown_.contains(resolved->variable());
  return std::ranges::all_of(resolved->operands,
                             [&](const Expr& operand) { return can_be_predicted(operand); });
}

std::optional<Affine> Nest::affine(const Polynomial& value, const std::vector<NestLevel>& levels) const {
  Affine form{.start = value};
  for (const NestLevel& level : levels) {
    form.strides.push_back(value.coefficient(level.counter));
    form.start = form.start.without(level.counter);
  }
  const auto is_fixed = [&](const Polynomial& part) {
    return !part.any_atom([&](const Expr& atom) { return !is_invariant(atom); });
  };
  if (!is_fixed(form.start) || !std::ranges::all_of(form.strides, is_fixed)) return std::nullopt;
  return form;
}

std::vector<NestAccess> Nest::guesses_in(const Expr& resolved, const std::vector<NestLevel>& levels) const {
  std::vector<NestAccess> guesses;
  ir::walk_nodes(resolved, [&](const ir::Node& node) {
    const bool is_memory = node.op == Op::load || (node.op == Op::read && node.variable()->in_memory());
    if (!is_memory || mod_ref_.is_stable(node)) return;
    const Expr address = node.op == Op::load ? node.operands[0] : ir::address(node.variable());
    guesses.push_back({.resolved = address,
                       .address = address_of(address),
                       .access = node.op == Op::load ? node.access() : ir::Access{},
                       .type = node.type,
                       .size = size_of(node.type),
                       .targets = mod_ref_.points_to().targets(address),
                       .levels = levels});
  });
  return guesses;
}

}  // namespace accsh::analysis
