#include "analysis/access_paths.hpp"

#include "analysis/effects.hpp"

namespace accsh::analysis {
namespace {

// Beyond these, as in a walk along a list, a pointer counts as unknown.
constexpr std::size_t most_loads = 4, most_paths = 32;
constexpr int most_rounds = 16;

}  // namespace

bool AccessPaths::Targets::merge(const Targets& other) {
  if (is_unknown) return false;
  bool has_changed = other.is_unknown || (other.is_private && !is_private);
  is_private |= other.is_private;
  for (const auto& [path, offset] : other.offsets) {
    const auto [own, is_new] = offsets.try_emplace(path, offset);
    has_changed |= is_new || (own->second && own->second != offset);
    if (own->second != offset) own->second.reset();
  }
  is_unknown = other.is_unknown || offsets.size() > most_paths;
  return has_changed;
}

AccessPaths::Targets AccessPaths::Targets::loaded() const {
  Targets found{.is_unknown = is_unknown || is_private};
  for (const auto& [path, offset] : offsets) {
    AccessPath longer = path;
    longer.loads.push_back(offset);
    found.is_unknown |= longer.loads.size() > most_loads;
    found.offsets.emplace(std::move(longer), 0);
  }
  return found;
}

AccessPaths::AccessPaths(const CallGraph& code) {
  bool has_changed = true;
  for (int round = 0; has_changed && round < most_rounds; ++round) {
    has_changed = false;
    code.walk(
        [&](const Stmt& stmt, const CallGraph::Node& node) { has_changed |= propagate(stmt, node, code); });
  }
  read_.is_anywhere = written_.is_anywhere = has_changed;
  code.walk([&](const Stmt& stmt, const CallGraph::Node& /*node*/) { note_accesses(stmt, code); });
}

bool AccessPaths::propagate(const Stmt& stmt, const CallGraph::Node& node, const CallGraph& code) {
  bool has_changed = false;
  const auto give = [&](Holder holder, const Targets& value) { has_changed |= held_[holder].merge(value); };
  const auto* call = stmt.as<ir::Call>();
  if (call != nullptr && call->function != nullptr && code.find(call->function) != nullptr) {
    for (std::size_t k = 0; k < call->function->parameters.size(); ++k) {
      if (call->arguments[k]->type == Scalar::ptr)
        give(call->function->parameters[k], targets(call->arguments[k]));
    }
    if (call->result != nullptr && call->returns == Scalar::ptr) give(call->result, held_by(call->function));
  } else if (const auto* exit = stmt.as<ir::Return>()) {
    if (exit->value && exit->value->type == Scalar::ptr) give(node.function, targets(exit->value));
  } else {
    ir::for_each_target(stmt, [&](Variable* variable) {
      if (variable->scalar != Scalar::ptr) return;
      if (const auto* assign = stmt.as<ir::Assign>()) return give(variable, targets(assign->value));
      const bool is_new_memory = effects_of(stmt).result == StatementEffects::Result::heap;
      give(variable, {.is_private = is_new_memory, .is_unknown = !is_new_memory});
    });
  }
  return has_changed;
}

void AccessPaths::note_accesses(const Stmt& stmt, const CallGraph& code) {
  ir::for_each_operand(stmt, [&](const Expr& operand) {
    ir::walk_nodes(operand, [&](const ir::Node& node) {
      if (node.op == Op::load) add_targets(node.operands[0], false, read_);
    });
  });
  const StatementEffects effects = effects_of(stmt);
  for (const MemoryAccess& access : effects.accesses) {
    if (access.is_write) add_targets(access.address, false, written_);
    if (!access.is_write || access.is_atomic) add_targets(access.address, false, read_);
  }
  // A barrier is opaque only for what other threads do, and they run the same code.
  if (stmt.is<ir::Call>() &&
      (effects.is_opaque || (effects.callee != nullptr && code.find(effects.callee) == nullptr))) {
    read_.is_anywhere = written_.is_anywhere = true;
  }
}

void AccessPaths::add_targets(const Expr& pointer, bool is_table, PathSet& paths) const {
  Targets found = targets(pointer);
  if (is_table) {
    for (auto& [path, offset] : found.offsets) offset.reset();
    found = found.loaded();
  }
  paths.is_anywhere |= found.is_unknown;
  for (const auto& [path, offset] : found.offsets) paths.paths.insert(path);
}

AccessPaths::Targets AccessPaths::held_by(Holder holder) const {
  const auto found = held_.find(holder);
  return found != held_.end() ? found->second : Targets{};
}

AccessPaths::Targets AccessPaths::targets(const Expr& pointer) const {
  switch (pointer->op) {
    case Op::constant: return {.is_unknown = pointer->integer() != 0};
    case Op::function: return {};
    case Op::address: return {.is_private = true};
    case Op::read: {
      const Variable* variable = pointer->variable();
      if (variable->storage == ir::Storage::argument) return {{{AccessPath{variable->index}, 0}}};
      return variable->in_memory() ? Targets{.is_unknown = true} : held_by(variable);
    }
    case Op::offset: {
      Targets found = targets(pointer->operands[0]);
      const std::optional<std::int64_t> bytes = ir::constant_of(pointer->operands[1]);
      for (auto& [path, offset] : found.offsets) {
        if (!offset || !bytes || __builtin_add_overflow(*offset, *bytes, &*offset)) offset.reset();
      }
      return found;
    }
    case Op::select: {
      Targets found = targets(pointer->operands[1]);
      found.merge(targets(pointer->operands[2]));
      return found;
    }
    case Op::load:
      if (pointer->access().align < align_of(Scalar::ptr)) return {.is_unknown = true};
      return targets(pointer->operands[0]).loaded();
    default: return {.is_unknown = true};
  }
}

}  // namespace accsh::analysis
