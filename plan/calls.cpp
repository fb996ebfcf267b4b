#include "plan/calls.hpp"

#include <algorithm>

#include "ir/native.hpp"
#include "plan/effects.hpp"

namespace accsh::plan {
namespace {

using FunctionSet = std::set<const ir::Function*>;

/// The first chain of direct calls from `code` that ends in one that `matches`, innermost first.
std::vector<const ir::Call*> find_call(const Block& code, FunctionSet& seen,
                                       const std::function<bool(const ir::Call&)>& matches) {
  std::vector<const ir::Call*> chain;
  ir::any_stmt(code, [&](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    if (call == nullptr) return false;
    if (!matches(*call)) {
      if (call->function == nullptr || !seen.insert(call->function).second) return false;
      chain = find_call(device_version(*call->function).body, seen, matches);
      if (chain.empty()) return false;
    }
    chain.push_back(call);
    return true;
  });
  return chain;
}

bool calls_builtin(const ir::Call& call, std::string_view name) {
  return call.builtin != nullptr && call.builtin->name == name;
}

std::vector<const ir::Call*> find_host_call(const Block& code) {
  FunctionSet seen;
  return find_call(code, seen, [](const ir::Call& call) {
    if (call.function != nullptr) return !device_version(*call.function).is_defined;
    return call.builtin != nullptr && call.builtin->kind == ir::Builtin::Kind::host &&
           !calls_builtin(call, ir::native_call::through_pointer);
  });
}

void add_globals_of_callees(const Block& code, VariableList& globals, FunctionSet& seen) {
  ir::walk(code, [&](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    if (call == nullptr || call->function == nullptr || !seen.insert(call->function).second) return;
    for (Variable* variable : mentioned(call->function->body)) {
      if (variable->storage == ir::Storage::global) globals.add(variable);
    }
    add_globals_of_callees(call->function->body, globals, seen);
  });
}

/// Library text is not the user's to read, so whatever faults in it is reported at the call.
void blame_call(Block& body, const ir::Call& call, ir::Arena& arena) {
  const auto moved = [&](const Site* site) {
    return site != nullptr ? arena.add(Site{call.site->where, call.site->name}) : nullptr;
  };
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
void pass_arguments(const ir::Call& call, const std::vector<Variable*>& parameters, Block& body,
                    Emitter& out) {
  const Effects effects(body);
  // A loop's clauses may name a parameter.
  const bool has_clauses = has_parallel_loops(body);
  bool names_scalars = false;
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
  }
  if (names_scalars) use_scalars_by_name(body);
}

}  // namespace

const ir::Function& device_version(const ir::Function& function) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): functions live in the program.
  return function.routine && function.routine->bound != nullptr ? *function.routine->bound : function;
}

void require_device_code(const Block& code) {
  auto chain = find_host_call(code);
  // The user's own call of a library function stands for the calls within the library.
  while (chain.size() > 1 && chain[1]->function->is_library) chain.erase(chain.begin());
  if (chain.empty()) return;
  const ir::Call& call = *chain[0];
  std::string_view reason = "only the host has it; call it before or after the region";
  if (call.site->name.find("rand") != std::string::npos)
    reason = "it uses the host's state; use 'accsh_uniform', or make the numbers before the region";
  if (call.function != nullptr && !call.function->is_library) reason = "it has no definition";
  if (calls_builtin(call, ir::native_call::direct))
    reason =
        "a native library has only host code; call it outside, under 'host_data' if it takes device arrays";
  Fault fault(Kind::no_device_code, call.site->where, "'{}' cannot be called in a compute region: {}",
              call.site->name, reason);
  for (std::size_t k = 1; k < chain.size(); ++k) {
    fault.diagnostic.note(chain[k]->site->where, "reached through this call of '{}'",
                          chain[k]->function->name);
  }
  throw std::move(fault);
}

void drop_native_calls(Block& code, ir::Arena& arena) {
  const auto is_native = [](const Stmt& stmt) {
    return stmt.is<ir::Call>() && calls_builtin(*stmt.as<ir::Call>(), ir::native_call::through_pointer);
  };
  expand(code, arena, [&](Stmt& stmt, Emitter& out) {
    auto* choice = stmt.as<ir::If>();
    if (choice == nullptr || std::ranges::none_of(choice->then, is_native))
      return out.append(std::move(stmt));
    out.append(std::move(choice->otherwise));
  });
}

VariableList globals_of_callees(const Block& code) {
  VariableList globals;
  FunctionSet seen;
  add_globals_of_callees(code, globals, seen);
  return globals;
}

bool has_parallel_loops(const Block& body) {
  return ir::any_stmt(body, [](const Stmt& stmt) {
    return schedule_of(stmt) != nullptr && schedule_of(stmt)->directive.mode != Mode::sequential;
  });
}

bool may_free(const Block& code) {
  FunctionSet seen;
  const auto is_free = [](const ir::Call& call) { return calls_builtin(call, "free"); };
  return !find_call(code, seen, is_free).empty();
}

bool is_recursive(const ir::Function& function) {
  FunctionSet seen;
  return !find_call(function.body, seen, [&](const ir::Call& call) {
            return call.pointer || (call.function != nullptr && &device_version(*call.function) == &function);
          }).empty();
}

bool is_small(const ir::Function& function) {
  constexpr int most_nodes = 200;
  int returns = 0;
  ir::walk(function.body, [&](const Stmt& stmt) { returns += stmt.is<ir::Return>() ? 1 : 0; });
  const bool ends_in_return = !function.body.empty() && function.body.back().is<ir::Return>();
  return nodes_in(function.body) <= most_nodes && returns == (ends_in_return ? 1 : 0) &&
         !ir::contains<ir::Label>(function.body);
}

void emit_dispatch(const Context& context, const ir::Call& call, Emitter& out) {
  Signature signature{.result = call.returns};
  ir::Call direct = call;
  direct.pointer = nullptr;
  const Expr target = out.keep(ir::convert(Scalar::u64, call.pointer));
  for (Expr& argument : direct.arguments) {
    signature.parameters.push_back(argument->type);
    argument = out.keep(argument);
  }

  const std::string message =
      fmt::format("'{}' does not point to a function of this type that a kernel can call", call.site->name);
  Block choice;
  out.into(choice).emit(
      ir::Fail{ir::Fail::Reason::bad_call, out.arena().add(Site{call.site->where, message})});
  for (ir::Function* function : context.program.functions) {
    if (!function->is_address_taken || !function->is_defined || function->signature != signature) continue;
    if (!find_host_call(device_version(*function).body).empty()) continue;
    direct.function = function;
    const Expr address =
        ir::integer(Scalar::u64, static_cast<std::int64_t>(function_address(function->index)));
    Block longer;
    out.into(longer).emit(ir::If{equal(target, address), {{direct, out.where()}}, std::move(choice)});
    choice = std::move(longer);
  }
  out.append(std::move(choice));
}

void emit_inline(const ir::Call& call, const ir::Function& callee, std::uint32_t& label_count, Emitter& out) {
  ir::Function& copy = *clone(callee, out.arena());
  Block body = std::move(copy.body);
  pass_arguments(call, copy.parameters, body, out);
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

}  // namespace accsh::plan
