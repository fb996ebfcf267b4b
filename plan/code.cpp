#include "plan/code.hpp"

#include <algorithm>

#include "ir/directive_parts.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

/// Applies a renaming to expressions, statements and the directives that they carry.
class Renamer {
 public:
  explicit Renamer(const VariableMap& names) : names_(names) {}

  void apply(Stmt& stmt) const {
    ir::for_each_operand(stmt, [&](Expr& expr) { apply(expr); });
    ir::for_each_target(stmt, [&](Variable*& variable) { apply(variable); });
    if (auto* declare = stmt.as<ir::Declare>()) apply(declare->variable);
    if (auto* loop = stmt.as<ir::Loop>()) apply_to_copy(loop->directive);
    if (auto* loop = stmt.as<ir::For>()) apply_to_copy(loop->schedule);
    if (auto* compute = stmt.as<ir::Compute>()) apply_to_copy(compute->directive);
  }

 private:
  void apply(Variable*& variable) const {
    if (const auto found = names_.find(variable); found != names_.end()) variable = found->second;
  }

  void apply(Expr& expr) const {
    if (!expr) return;
    expr = ir::rewrite(expr, [&](const Expr& node) -> Expr {
      if (!names_variable(*node)) return nullptr;
      const auto found = names_.find(node->variable());
      if (found == names_.end()) return nullptr;
      return node->op == Op::read ? ir::read(found->second) : ir::address(found->second);
    });
  }

  void apply(ir::Section& section) const {
    apply(section.variable);
    for (ir::Dimension& dimension : section.dimensions) {
      for (Expr* expr : {&dimension.start, &dimension.length, &dimension.stride}) apply(*expr);
    }
  }

  template <typename Directive>
  void apply(Directive& directive) const {
    ir::for_each_part(directive, [this](auto& part) { this->apply(part); });
  }

  void apply(ir::Schedule& schedule) const {
    apply(schedule.directive);
    for (Variable*& variable : schedule.carried) apply(variable);
  }

  template <typename T>
  void apply_to_copy(std::shared_ptr<T>& shared) const {
    if (!shared) return;
    auto copy = std::make_shared<std::remove_const_t<T>>(*shared);
    apply(*copy);
    shared = std::move(copy);
  }

  const VariableMap& names_;
};

}  // namespace

void Emitter::append(Block block) { std::ranges::move(block, std::back_inserter(block_)); }

Variable* Emitter::declare(Scalar type, std::string name) {
  Variable* variable = arena_.temporary(type, std::move(name));
  emit(ir::Declare{variable});
  return variable;
}

Variable* Emitter::variable(const Expr& initial, std::string name) {
  Variable* variable = declare(initial->type, std::move(name));
  emit(ir::Assign{variable, initial});
  return variable;
}

Expr Emitter::keep(const Expr& value) {
  return value->op == Op::constant ? value : ir::read(variable(value));
}

Expr Emitter::call(const ir::Builtin& builtin, std::vector<Expr> arguments) {
  const Scalar returns = builtin.signature.result;
  Variable* result = returns == Scalar::none ? nullptr : declare(returns);
  emit(ir::Call{.result = result,
                .builtin = &builtin,
                .returns = returns,
                .arguments = std::move(arguments),
                .site = arena_.add(Site{where_, {}})});
  return result != nullptr ? ir::read(result) : nullptr;
}

void Emitter::repeat(const Expr& count, const std::function<void(Emitter&, const Expr&)>& body,
                     std::shared_ptr<ir::Schedule> schedule) {
  ir::For loop{.counter = declare(Scalar::i64),
               .begin = i64(0),
               .end = count,
               .step = i64(1),
               .schedule = std::move(schedule)};
  Emitter inner = into(loop.body);
  body(inner, ir::read(loop.counter));
  emit(std::move(loop));
}

Variable* local_like(const Variable& original, ir::Arena& arena) {
  return arena.add(Variable{.name = original.name,
                            .where = original.where,
                            .type = original.type,
                            .scalar = original.scalar,
                            .size = original.size,
                            .align = original.align,
                            .is_dynamic = original.is_dynamic,
                            .is_accumulator = original.is_accumulator});
}

void rename(Block& block, const VariableMap& names) {
  if (names.empty()) return;
  const Renamer renamer(names);
  ir::edit(block, [&](Stmt& stmt) { renamer.apply(stmt); });
}

Block clone(const Block& block, ir::Arena& arena, VariableMap& names) {
  for (Variable* variable : declared(block)) names[variable] = arena.add(*variable);
  Block copy = block;
  rename(copy, names);
  return copy;
}

ir::Function* copy_heading(const ir::Function& function, ir::Arena& arena) {
  return arena.add(ir::Function{.name = function.name,
                                .where = function.where,
                                .type = function.type,
                                .signature = function.signature,
                                .index = function.index,
                                .is_defined = true,
                                .is_library = function.is_library,
                                .label_count = function.label_count});
}

ir::Function* clone(const ir::Function& function, ir::Arena& arena) {
  ir::Function* copy = copy_heading(function, arena);
  VariableMap names;
  for (Variable* parameter : function.parameters) names[parameter] = arena.add(*parameter);
  copy->body = clone(function.body, arena, names);
  for (Variable* parameter : function.parameters) copy->parameters.push_back(names[parameter]);
  return copy;
}

std::vector<ir::Function*> clone_callees(Block& entry, ir::Arena& arena) {
  std::vector<ir::Function*> copies;
  std::map<const ir::Function*, ir::Function*> copy_of;
  const auto redirect = [&](Stmt& stmt) {
    auto* call = stmt.as<ir::Call>();
    if (call == nullptr || call->function == nullptr) return;
    ir::Function*& copy = copy_of[call->function];
    if (copy == nullptr) copy = copies.emplace_back(clone(*call->function, arena));
    call->function = copy;
  };
  ir::edit(entry, redirect);
  for (std::size_t done = 0; done < copies.size();) ir::edit(copies[done++]->body, redirect);
  return copies;
}

void relabel(Block& block, std::uint32_t& label_count) {
  std::map<std::uint32_t, std::uint32_t> numbers;
  for (const std::uint32_t label : labels_of(block)) numbers[label] = label_count++;
  const auto renumber = [&](std::uint32_t& label) {
    if (const auto found = numbers.find(label); found != numbers.end()) label = found->second;
  };
  ir::edit(block, [&](Stmt& stmt) {
    if (auto* label = stmt.as<ir::Label>()) renumber(label->number);
    if (auto* jump = stmt.as<ir::Goto>()) renumber(jump->label);
    if (auto* choice = stmt.as<ir::Switch>()) {
      renumber(choice->otherwise);
      for (ir::Switch::Case& each : choice->cases) renumber(each.label);
    }
  });
}

void move_to_memory(Block& block, const std::map<Variable*, Expr>& pointers, ir::Arena& arena,
                    bool is_checked) {
  expand(block, arena, [&](Stmt& stmt, Emitter& out) {
    const auto access = [&](const Variable* variable) {
      return ir::Access{.site = arena.add(Site{stmt.where, variable->name}),
                        .type = variable->type,
                        .align = align_of(variable->scalar),
                        .is_checked = is_checked,
                        .is_volatile = variable->type != nullptr && variable->type->is_volatile};
    };
    ir::for_each_operand(stmt, [&](Expr& operand) {
      operand = ir::rewrite(operand, [&](const Expr& node) -> Expr {
        const auto moved = names_variable(*node) ? pointers.find(node->variable()) : pointers.end();
        if (moved == pointers.end()) return nullptr;
        const auto& [variable, pointer] = *moved;
        return node->op == Op::address ? pointer : ir::load(variable->scalar, pointer, access(variable));
      });
    });
    if (const auto* assign = stmt.as<ir::Assign>(); assign != nullptr && pointers.contains(assign->variable))
      return out.emit(ir::Store{pointers.at(assign->variable), assign->value, access(assign->variable)});
    // Any other statement can set only a register.
    std::vector<ir::Store> stores;
    ir::for_each_target(stmt, [&](Variable*& target) {
      if (!pointers.contains(target)) return;
      Variable* variable = std::exchange(target, out.declare(target->scalar));
      stores.push_back({pointers.at(variable), ir::read(target), access(variable)});
    });
    if (auto* atomic = stmt.as<ir::Atomic>(); !stores.empty() && atomic != nullptr && atomic->desired) {
      atomic->desired = ir::rewrite(atomic->desired, [&](const Expr& node) {
        return node->op == Op::load && node->operands[0] == stores[0].address ? stores[0].value : nullptr;
      });
    }
    out.append(std::move(stmt));
    for (ir::Store& store : stores) out.emit(std::move(store));
  });
}

void expand(Block& block, ir::Arena& arena, const std::function<void(Stmt&, Emitter&)>& expander) {
  Block result;
  for (Stmt& stmt : block) {
    ir::for_each_block(stmt, [&](Block& inner) { expand(inner, arena, expander); });
    Emitter out(arena, result, stmt.where);
    expander(stmt, out);
  }
  block = std::move(result);
}

void drop_dead_branches(Block& block, ir::Arena& arena) {
  const LabelUses uses = count_label_uses(block);
  expand(block, arena, [&](Stmt& stmt, Emitter& out) {
    auto* branch = stmt.as<ir::If>();
    const auto choice = branch != nullptr ? ir::constant_of(branch->condition) : std::nullopt;
    if (!choice || is_entered_by_jump(*choice != 0 ? branch->otherwise : branch->then, uses))
      return out.append(std::move(stmt));
    out.append(std::move(*choice != 0 ? branch->then : branch->otherwise));
  });
}

void drop_unused_values(Block& block) {
  const VariableSet own = declared(block);
  for (bool has_dropped = true; std::exchange(has_dropped, false);) {
    const ReadCounts reads(block);
    const auto drop_in = [&](Block& code) {
      has_dropped |= std::erase_if(code, [&](const Stmt& stmt) {
                       const auto* assign = stmt.as<ir::Assign>();
                       return assign != nullptr && own.contains(assign->variable) &&
                              !assign->variable->in_memory() && reads.of(assign->variable) == 0 &&
                              !ir::any_node(assign->value, is_checked);
                     }) != 0;
    };
    drop_in(block);
    ir::edit(block, [&](Stmt& stmt) { ir::for_each_block(stmt, drop_in); });
  }
}

bool is_checked(const ir::Node& node) {
  return node.op == Op::load ? node.access().is_checked || node.access().is_volatile : can_fault(node);
}

const std::vector<ir::Reduction>& reductions_of(const Stmt& stmt) {
  static const std::vector<ir::Reduction> none;
  if (const Schedule* schedule = schedule_of(stmt)) return schedule->directive.reductions;
  const auto* loop = stmt.as<ir::Loop>();
  return loop != nullptr && loop->directive ? loop->directive->reductions : none;
}

}  // namespace accsh::plan
