#include "plan/normalize/inline.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

/// Whether a routine's body has a loop that is parallel, or may turn out to be.
bool has_parallel_loops(const Block& body) {
  return ir::any_stmt(body, [](const Stmt& stmt) {
    return schedule_of(stmt) != nullptr && schedule_of(stmt)->directive.mode != Mode::sequential;
  });
}

bool is_small_and_plain(const ir::Function& function) {
  constexpr std::uint64_t most_nodes = 600;
  int returns = 0;
  ir::walk(function.body, [&](const Stmt& stmt) { returns += stmt.is<ir::Return>() ? 1 : 0; });
  const bool ends_in_return = !function.body.empty() && function.body.back().is<ir::Return>();
  if (cost_of(function.body).nodes > most_nodes || returns != (ends_in_return ? 1 : 0) ||
      ir::contains<ir::Label>(function.body))
    return false;
  const auto is_local_object = [](const Variable* each) {
    return each->storage == ir::Storage::local && each->in_memory();
  };
  if (std::ranges::none_of(mentioned(function.body), is_local_object)) return true;
  const PointsTo points_to(function.body);
  return std::ranges::none_of(points_to.escaped(), [](const Object& object) {
    return object.kind == Object::Kind::variable && object.variable->storage == ir::Storage::local;
  });
}

/// Library text is not the user's to read, so whatever faults in it is reported at the call.
void blame_call(Block& body, const ir::Call& call, ir::Arena& arena) {
  const auto moved = [&](const Site* site) { return site != nullptr ? arena.add(*call.site) : nullptr; };
  ir::rewrite(body, [&](const Expr& node) -> Expr {
    if (node->op != Op::load) return nullptr;
    ir::Access access = node->access();
    access.site = moved(access.site);
    return ir::load(node->type, node->operands[0], access);
  });
  ir::edit(body, [&](Stmt& stmt) {
    stmt.where = call.site->where;
    if (auto* store = stmt.as<ir::Store>()) store->access.site = moved(store->access.site);
    if (auto* inner = stmt.as<ir::Call>()) inner->site = moved(inner->site);
  });
}

Site within(Site site, const std::shared_ptr<const InlinedCall>& outermost) {
  site.inlined = !site.inlined ? outermost
                               : std::make_shared<const InlinedCall>(InlinedCall{
                                     within(site.inlined->call, outermost), site.inlined->aliases});
  return site;
}

/// Lets whatever faults in the body name the call.
void note_inlined(Block& body, InlinedCall call, ir::Arena& arena) {
  const auto outermost = std::make_shared<const InlinedCall>(std::move(call));
  std::map<const Site*, const Site*> copies{{nullptr, nullptr}};
  const auto note = [&](const Site*& site) {
    const auto [copy, is_new] = copies.try_emplace(site);
    if (is_new) copy->second = arena.add(within(*site, outermost));
    site = copy->second;
  };
  ir::rewrite(body, [&](const Expr& node) -> Expr {
    if (node->op != Op::load && !std::holds_alternative<const Site*>(node->detail)) return nullptr;
    auto copy = std::make_shared<ir::Node>(*node);
    note(node->op == Op::load ? std::get<ir::Access>(copy->detail).site
                              : std::get<const Site*>(copy->detail));
    return copy;
  });
  ir::edit(body, [&](Stmt& stmt) {
    std::visit(
        [&](auto& node) {
          if constexpr (requires { node.site; }) note(node.site);
          if constexpr (requires { node.access; }) note(node.access.site);
          if constexpr (requires { node.to_access; }) note(node.to_access.site), note(node.from_access.site);
        },
        stmt.node);
  });
}

/// Makes plain uses of the loads and stores that name a scalar by its address.
void use_scalars_by_name(Block& body) {
  const auto scalar_at = [](const Expr& address, Scalar type) {
    return address->op == Op::address && address->variable()->scalar == type ? address->variable() : nullptr;
  };
  ir::rewrite(body, [&](const Expr& node) {
    Variable* scalar = node->op == Op::load ? scalar_at(node->operands[0], node->type) : nullptr;
    return scalar != nullptr ? ir::read(scalar) : nullptr;
  });
  ir::edit(body, [&](Stmt& stmt) {
    const auto* store = stmt.as<ir::Store>();
    Variable* scalar = store != nullptr ? scalar_at(store->address, store->value->type) : nullptr;
    if (scalar != nullptr && !scalar->is_read_only) stmt.node = ir::Assign{scalar, Expr(store->value)};
  });
}

/// An address, or a variable that the body cannot change, takes the place of its parameter. The analyses then
/// see `next(&seed)` as setting `seed`, and `e = larger(e, x)` as accumulating.
std::vector<InlinedCall::Alias> pass_arguments(const ir::Call& call, const std::vector<Variable*>& parameters,
                                               Block& body, Emitter& out) {
  const ModRef effects(body);
  const auto reads_memory = [](const Expr& each) {
    return each->op == Op::read && each->variable()->in_memory();
  };
  if (std::ranges::any_of(call.arguments, reads_memory))
    std::ignore = effects.points_to();  // Before the body changes.
  // A loop's clauses may name a parameter.
  const bool has_clauses =
      has_parallel_loops(body) || ir::any_stmt(body, [](const Stmt& stmt) {
        return stmt.is<ir::Compute, ir::Data>() || (stmt.is<ir::Loop>() && stmt.as<ir::Loop>()->directive);
      });
  bool names_scalars = false;
  std::vector<InlinedCall::Alias> aliases;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    Variable* parameter = parameters[k];
    const Expr& argument = call.arguments[k];
    const bool is_scalar = names_variable(*argument) && argument->variable()->scalar != Scalar::none;
    const bool is_fixed =
        argument->op == Op::address || (argument->type != Scalar::ptr && effects.is_invariant(argument));
    if (!is_scalar || !is_fixed || effects.assignments(parameter) != 0 || parameter->in_memory() ||
        has_clauses) {
      out.emit(ir::Declare{parameter});
      out.emit(ir::Assign{parameter, argument});
      continue;
    }
    ir::rewrite(body, [&](const Expr& node) { return is_read_of(node, parameter) ? argument : nullptr; });
    names_scalars = names_scalars || argument->op == Op::address;
    if (argument->op == Op::read)
      aliases.push_back({parameter->name, parameter->where, argument->variable()->where});
  }
  if (names_scalars) use_scalars_by_name(body);
  return aliases;
}

/// From the bottom up, so that each function is judged as it will be.
void inline_where(Block& body, std::uint32_t& label_count, ir::Arena& arena,
                  const std::function<bool(const ir::Function&)>& is_chosen) {
  std::set<const ir::Function*> chosen;
  const auto inline_into = [&](Block& code, std::uint32_t& labels) {
    expand(code, arena, [&](Stmt& stmt, Emitter& out) {
      const auto* call = stmt.as<ir::Call>();
      if (call == nullptr || !chosen.contains(call->function)) return out.append(std::move(stmt));
      Block inlined;
      Emitter at = out.into(inlined);
      emit_inline(*call, *call->function, labels, at);
      ir::edit(inlined, [](Stmt& each) {
        if (schedule_of(each) != nullptr) ++each.as<ir::For>()->schedule->call_depth;
      });
      out.append(std::move(inlined));
    });
  };
  const CallGraph calls(body);
  std::map<const ir::Function*, ir::Function*> own;
  calls.walk([&](const Stmt& stmt, const CallGraph::Node& /*caller*/) {
    if (const auto* call = stmt.as<ir::Call>()) own[call->function] = call->function;
  });
  for (const CallGraph::Node* node : calls.bottom_up()) {
    ir::Function& function = *own.at(node->function);
    inline_into(function.body, function.label_count);
    if (!node->is_recursive && is_chosen(function)) chosen.insert(&function);
  }
  inline_into(body, label_count);
}

}  // namespace

void emit_inline(const ir::Call& call, const ir::Function& callee, std::uint32_t& label_count, Emitter& out) {
  ir::Function& copy = *clone(callee, out.arena());
  Block body = std::move(copy.body);
  std::vector<InlinedCall::Alias> aliases = pass_arguments(call, copy.parameters, body, out);
  if (call.site != nullptr) note_inlined(body, {*call.site, std::move(aliases)}, out.arena());
  if (callee.is_library) blame_call(body, call, out.arena());
  relabel(body, label_count);

  const auto set_result = [&](const Stmt& exit, Emitter& at) {
    const Expr& value = exit.as<ir::Return>()->value;
    if (value && call.result != nullptr) at.emit(ir::Assign{call.result, value});
  };
  Block tail;
  if (!body.empty() && body.back().is<ir::Return>()) {
    Emitter at_end(out.arena(), tail, body.back().where);
    set_result(body.back(), at_end);
    body.pop_back();
  }
  if (ir::contains<ir::Return>(body)) {
    const std::uint32_t end = label_count++;
    expand(body, out.arena(), [&](Stmt& stmt, Emitter& at) {
      if (!stmt.is<ir::Return>()) return at.append(std::move(stmt));
      set_result(stmt, at);
      at.emit(ir::Goto{end});
    });
    out.into(tail).emit(ir::Label{end});
  }
  out.append(std::move(body));
  out.append(std::move(tail));
}

void inline_routines(Block& body, std::uint32_t& label_count, ir::Arena& arena) {
  inline_where(body, label_count, arena, [](const ir::Function& function) {
    return function.is_library || has_parallel_loops(function.body);
  });
}

void inline_small_functions(Block& body, std::uint32_t& label_count, ir::Arena& arena) {
  inline_where(body, label_count, arena, is_small_and_plain);
}

}  // namespace accsh::plan
