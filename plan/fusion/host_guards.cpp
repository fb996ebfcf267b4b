#include "plan/fusion/host_guards.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "analysis/call_graph.hpp"
#include "analysis/effects.hpp"
#include "analysis/mod_ref.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "plan/code.hpp"
#include "support/construct.hpp"
#include "support/fusion.hpp"

namespace accsh::plan::fusion {
namespace {

namespace calls = ir::directive_call;

/// On shared memory these use none of the script's data but for pointers, which no held launch writes.
constexpr std::array harmless_builtins{calls::begin,
                                       calls::end,
                                       calls::map,
                                       calls::map_implicit,
                                       calls::translate,
                                       calls::map_result,
                                       calls::enter,
                                       calls::exit,
                                       calls::update,
                                       calls::apart,
                                       calls::queue,
                                       calls::is_on_host,
                                       calls::swap_device,
                                       ir::team_call::fills_cores,
                                       construct_call::entered,
                                       construct_call::left};
/// These read where their first argument points.
constexpr std::array reading_builtins{calls::guess_integer, calls::guess_pointer, calls::is_known};

bool is_among(const auto& names, const ir::Builtin* builtin) {
  return builtin != nullptr && std::ranges::count(names, builtin->name) != 0;
}

/// The addresses that a statement itself uses, inner ones first. `is_conditional` if it may not use one.
void for_each_address(const Stmt& stmt, const std::function<void(const Expr&, bool is_conditional)>& visit) {
  const std::function<void(const Expr&, bool)> search = [&](const Expr& expr, bool is_conditional) {
    for (const Expr& operand : expr->operands)
      search(operand, is_conditional || (expr->op == Op::select && &operand != expr->operands.data()));
    if (expr->op == Op::load) visit(expr->operands[0], is_conditional);
  };
  ir::for_each_operand(stmt, [&](const Expr& operand) { search(operand, false); });
  if (stmt.is<ir::Call>()) return;
  for (const MemoryAccess& access : effects_of(stmt).accesses) visit(access.address, false);
}

/// Whether it uses no memory but its own and, at the top, what its parameters point to.
bool stays_with_arguments(const ir::Function& function) {
  constexpr std::size_t most_functions = 8;
  if (!function.is_defined) return false;
  const CallGraph graph(function.body);
  if (graph.nodes().size() > most_functions) return false;
  const ModRef effects(function.body);
  bool stays = true;
  graph.walk([&](const Stmt& stmt, const CallGraph::Node& node) {
    const auto* call = stmt.as<ir::Call>();
    stays &= !stmt.is<ir::Compute, ir::Data>() &&
             (call == nullptr || (call->function != nullptr && call->function->is_defined));
    for_each_address(stmt, [&](const Expr& address, bool /*is_conditional*/) {
      const Expr base = split_address(address).first;
      Variable* variable = names_variable(*base) ? base->variable() : nullptr;
      const bool is_parameter = node.function == nullptr &&
                                std::ranges::count(function.parameters, variable) != 0 &&
                                !variable->in_memory() && effects.assignments(variable) == 0;
      stays &= base->op == Op::address ? variable->storage == ir::Storage::local || variable->is_read_only
                                       : is_parameter;
    });
  });
  return stays;
}

/// Whether a launch could be given an array of the function's own.
bool lends_local_arrays(const Block& code) {
  int lent = 0;
  const auto is_local_array = [](const ir::Node& node) {
    return node.op == Op::address && node.variable()->storage == ir::Storage::local &&
           node.variable()->scalar == Scalar::none;
  };
  ir::walk_nodes(code, [&](const ir::Node& node) { lent += is_local_array(node) ? 1 : 0; });
  ir::walk(code, [&](const Stmt& stmt) {
    for_each_address(stmt, [&](const Expr& address, bool /*is_conditional*/) {
      lent -= is_local_array(*split_address(address).first) ? 1 : 0;
    });
  });
  return lent != 0;
}

class Guards {
 public:
  Guards(const Context& context, const FunctionSet& launching) : context_(context), launching_(launching) {}

  void run(Block& code, Location where) {
    lends_ = lends_local_arrays(code);
    Block guarded;
    Emitter out(context_.arena(), guarded, where);
    has_permit_ = call(guard_call::take_permit, out);
    block(code, out);
    leave(out);
    code = std::move(guarded);
  }

 private:
  Expr call(std::string_view name, Emitter& out, std::vector<Expr> arguments = {}) const {
    return out.call(context_.builtin(name), std::move(arguments));
  }

  void leave(Emitter& out) const {
    ir::If unguarded{lends_ ? i32(1) : ir::logical_not(has_permit_)};
    Emitter then = out.into(unguarded.then);
    call(guard_call::settle, then);
    out.emit(std::move(unguarded));
  }

  void guard(const Expr& address, bool is_conditional, Emitter& out) const {
    const Expr base = split_address(address).first;
    const bool is_plain_load = base->op == Op::load && !is_conditional && !base->access().is_volatile;
    if (names_variable(*base) || is_plain_load) {
      call(guard_call::before_access, out, {base});
    } else {
      call(guard_call::settle, out);
    }
  }

  void guard_accesses(const Stmt& stmt, Emitter& out) const {
    std::vector<Expr> guarded;
    for_each_address(stmt, [&](const Expr& address, bool is_conditional) {
      const Expr base = split_address(address).first;
      if (std::ranges::any_of(guarded, [&](const Expr& other) { return ir::same(other, base); })) return;
      guarded.push_back(base);
      guard(address, is_conditional, out);
    });
  }

  bool is_tame(const ir::Function* function) {
    if (function == nullptr) return false;
    const auto [known, is_new] = tame_.try_emplace(function);
    if (is_new) known->second = stays_with_arguments(*function);
    return known->second;
  }

  void guard_call_of(const ir::Call& called, Emitter& out) {
    if (is_among(harmless_builtins, called.builtin)) return;
    if (!is_among(reading_builtins, called.builtin) && !is_tame(called.function))
      return void(call(guard_call::settle, out));
    for (const Expr& argument : called.arguments) {
      if (argument->type == Scalar::ptr) guard(argument, false, out);
    }
  }

  void block(Block& code, Emitter& outer) {
    for (Stmt& stmt : code) {
      Block part;
      Emitter out(context_.arena(), part, stmt.where);
      statement(stmt, out);
      out.append(std::move(stmt));
      outer.append(std::move(part));
    }
  }

  void statement(Stmt& stmt, Emitter& out) {
    if (is_plain_loop(stmt, launching_)) {
      bool has_access = ir::contains<ir::Call, ir::Return>(stmt);
      ir::walk(stmt, [&](const Stmt& inner) {
        for_each_address(inner, [&](const Expr& /*address*/, bool /*is_conditional*/) { has_access = true; });
      });
      if (has_access) call(guard_call::settle, out);
      return;
    }
    ir::for_each_block(stmt, [&](Block& inner) {
      Block source = std::exchange(inner, {});
      Emitter inside = out.into(inner);
      block(source, inside);
    });
    Emitter before = stmt.is<ir::Loop>() ? out.into(stmt.as<ir::Loop>()->test) : out;
    guard_accesses(stmt, before);
    if (launches(stmt, launching_)) {
      call(guard_call::permit, out);
    } else if (const auto* called = stmt.as<ir::Call>()) {
      guard_call_of(*called, out);
    } else if (stmt.is<ir::Return>()) {
      leave(out);
    } else if (const auto* declare = stmt.as<ir::Declare>(); declare != nullptr && declare->size) {
      call(guard_call::settle, out);
    }
  }

  const Context& context_;
  const FunctionSet& launching_;
  std::map<const ir::Function*, bool> tame_;
  Expr has_permit_;
  bool lends_ = false;
};

}  // namespace

bool has_host_guards(const ir::Function& function) {
  return begins_by_calling(function, guard_call::take_permit);
}

void add_host_guards(const Context& context, const FunctionSet& launching, Block& code, Location where) {
  Guards(context, launching).run(code, where);
}

}  // namespace accsh::plan::fusion
