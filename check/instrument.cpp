#include "check/instrument.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "check/hooks.hpp"
#include "check/values.hpp"
#include "ir/cycles.hpp"
#include "plan/check_marks.hpp"

namespace accsh::check {
namespace {

namespace calls = ir::directive_call;
namespace marks = plan::check_mark;
using ir::Block;
using ir::Op;
using ir::Variable;

/// The builtin's arguments that come before the kernel's own.
constexpr std::size_t launch_sizes = 8;

Expr place_of(const void* slot) {
  return ir::integer(Scalar::ptr, static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(slot)));
}
Expr take(const std::int32_t& slot) {
  return ir::load(Scalar::i32, place_of(&slot), ir::trusted(Scalar::i32));
}
void put(const std::int32_t& slot, const Expr& mark, Emitter& out) {
  out.emit(ir::Store{place_of(&slot), mark ? mark : ir::i32(clean), ir::trusted(Scalar::i32)});
}

/// These hand the program's variables to a region, which may never use them.
bool only_passes_on(std::string_view builtin) {
  return builtin == calls::launch || builtin == calls::translate || builtin == calls::map_implicit ||
         builtin == calls::apart || builtin == calls::to_host || builtin == ir::team_call::fork ||
         builtin == "__accsh_guarded_call";
}

bool takes_clause(std::string_view builtin) {
  return builtin == calls::map || builtin == calls::enter || builtin == calls::declare;
}

const DataClause& clause_of(const ir::Call& call) {
  return *static_cast<const DataClause*>(call.arguments[0]->handle());
}

/// A local goes to memory, where its accesses can be seen. Gives whether it is one.
bool expose(Variable* variable) {
  if (variable->storage != ir::Storage::local) return false;
  variable->is_address_taken = true;
  return true;
}

/// Exposes the scalars that the plan marks as carried, and gives them.
plan::VariableSet take_carried(const Block& code) {
  plan::VariableSet carried;
  ir::walk(code, [&](const ir::Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    if (call == nullptr || call->builtin != &marks::carried || call->arguments[0]->op != Op::read) return;
    if (expose(call->arguments[0]->variable())) carried.insert(call->arguments[0]->variable());
  });
  return carried;
}

/// Null unless it is a `simd` loop that can be watched.
Variable* simd_index(const ir::Loop& loop) {
  if (!loop.directive || !plan::can_watch_lanes(*loop.directive, loop.body)) return nullptr;
  Variable* index = ir::stepped_variable(loop);
  return index != nullptr && is_integer(index->scalar) ? index : nullptr;
}

/// For a `simd` loop, or the plan's mark of one.
std::vector<Variable*> scalars_across_lanes(const ir::Stmt& stmt) {
  constexpr std::size_t first_scalar = 3;
  if (const auto* loop = stmt.as<ir::Loop>(); loop != nullptr && simd_index(*loop) != nullptr)
    return plan::scalars_across_lanes(*loop->directive, loop->body);
  std::vector<Variable*> scalars;
  if (plan::builtin_of(stmt) != &marks::loop_begin) return scalars;
  for (const Expr& value : stmt.as<ir::Call>()->arguments | std::views::drop(first_scalar)) {
    if (value->op == Op::read) scalars.push_back(value->variable());
  }
  return scalars;
}

/// Exposes the scalars that the lanes of `simd` loops would share, and gives their names by loop.
std::map<const void*, std::vector<std::string>> take_shared_by_lanes(const Block& code) {
  std::map<const void*, std::vector<std::string>> names;
  ir::walk(code, [&](const ir::Stmt& stmt) {
    for (Variable* scalar : scalars_across_lanes(stmt)) {
      expose(scalar);
      const void* loop = stmt.as<ir::Loop>();
      names[loop != nullptr ? loop : stmt.as<ir::Call>()].push_back(scalar->name);
    }
  });
  return names;
}

class Instrumenter {
 public:
  Instrumenter(const ir::Function& function, State& state, ir::Arena& arena)
      : function_(function),
        state_(state),
        arena_(arena),
        carried_(take_carried(function.code())),
        shared_by_lanes_(take_shared_by_lanes(function.code())),
        flag_tests_(find_flag_tests(function.code())),
        values_(state, function, arena) {}

  Block run() {
    values_.note_directive(function_.where);
    ir::walk(function_.code(), [&](const ir::Stmt& stmt) {
      const auto* call = stmt.as<ir::Call>();
      if (call != nullptr && call->builtin == &marks::loop_begin) values_.note_directive(call->site->where);
    });
    Block body;
    Emitter out(arena_, body, function_.where);
    enter(out);
    out.append(scope(function_.code(), function_.parameters));
    if (function_.signature.result != Scalar::none) put(state_.channel.result, nullptr, out);
    return body;
  }

 private:
  void enter(Emitter& out) {
    const std::vector<Variable*>& parameters = function_.parameters;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const bool has_slot = index < Channel::width;
      set_initial_mark(parameters[index], has_slot ? take(state_.channel.arguments[index]) : ir::i32(clean),
                       out);
      if (has_slot) put(state_.channel.arguments[index], nullptr, out);
    }
    const bool may_skip_declarations = ir::contains<ir::Label>(function_.code());
    for (Variable* variable : plan::mentioned(function_.code())) {
      if (variable->storage == ir::Storage::argument && variable->index < Channel::width) {
        set_initial_mark(variable, take(state_.channel.kernel_arguments[variable->index]), out);
      } else if (may_skip_declarations && variable->storage == ir::Storage::local && variable->in_memory() &&
                 std::ranges::count(parameters, variable) == 0) {
        set_initial_mark(variable, ir::i32(clean), out);
      }
    }
  }

  void set_initial_mark(Variable* variable, const Expr& mark, Emitter& out) {
    if (variable->in_memory()) {
      const hook::Declared kind = variable->is_accumulator      ? hook::Declared::accumulator
                                  : carried_.contains(variable) ? hook::Declared::carried
                                                                : hook::Declared::plain;
      declare(address_of(variable), mark, kind, out);
    } else if (Variable* own = values_.mark_of(variable)) {
      out.emit(ir::Assign{own, mark});
    }
  }

  void declare(const Expr& object, const Expr& mark, hook::Declared kind, Emitter& out) {
    const Probe& probe = values_.probe(nullptr, Scalar::none, out);
    call_hook(hook::declare, {ir::handle(&probe), object, mark, ir::i32(static_cast<int>(kind))}, out);
  }

  /// For the body of a function, a loop or a branch, at whose end what it declares ends.
  Block scope(const Block& code, std::span<Variable* const> parameters = {}) {
    const std::size_t outer = living_.size();
    living_.insert(living_.end(), parameters.begin(), parameters.end());
    Block result = block(code);
    Emitter out(arena_, result, function_.where);
    // When the program ends, so do its queues.
    if (&code != &function_.code() || !ends_program()) end_locals(outer, out);
    living_.resize(outer);
    return result;
  }

  [[nodiscard]] bool ends_program() const { return function_.name == "main" || function_.type == nullptr; }

  void end_locals(std::size_t first, Emitter& out) {
    for (Variable* variable : std::span(living_).subspan(first)) {
      if (!variable->in_memory() || variable->name.empty()) continue;
      const Site site{variable->where, variable->name};
      call_hook(hook::end_scope, {ir::handle(&values_.probe(&site, Scalar::none, out)), address_of(variable)},
                out);
    }
  }

  Block block(const Block& code) {
    Block result;
    for (const ir::Stmt& stmt : code) {
      Emitter out(arena_, result, stmt.where);
      previous_ = &stmt != code.data() ? &stmt - 1 : nullptr;
      std::visit([&](const auto& node) { this->statement(node, out); }, stmt.node);
    }
    return result;
  }

  /// Jumps, and all else that has no operands.
  void statement(const auto& node, Emitter& out) { out.emit(node); }

  void statement(const ir::Declare& declaration, Emitter& out) {
    Variable* variable = declaration.variable;
    out.emit(ir::Declare{variable, declaration.size ? values_.used(declaration.size, out) : nullptr});
    if (variable->storage != ir::Storage::local) return;
    living_.push_back(variable);
    if (!variable->in_memory() && values_.mark_of(variable) == nullptr) return;
    if (variable->name.empty()) return set_initial_mark(variable, ir::i32(clean), out);
    // A private copy is declared at its clause, under the name of the original.
    const bool is_copy = variable->scalar != Scalar::none
                             ? out.where() && variable->where.line < out.where().line
                             : variable->where == out.where();
    const History history{.cause = is_copy ? History::Cause::made_private : History::Cause::declared,
                          .origin = Spot::of({is_copy ? out.where() : variable->where, variable->name})};
    set_initial_mark(variable, ir::i32(state_.inspector.marks.mark_for(history)), out);
  }

  void statement(const ir::Assign& assign, Emitter& out) {
    Variable* variable = assign.variable;
    if (variable->in_memory()) {
      const Expr value =
          store(values_.probe(*variable, out), address_of(variable), ir::read(variable), assign.value, out);
      return out.emit(ir::Assign{variable, value});
    }
    const Marked value = values_.copied(assign.value, out);
    out.emit(ir::Assign{variable, value.value});
    set_mark(variable, value.mark, out);
  }

  void set_mark(Variable* variable, const Expr& mark, Emitter& out) {
    if (Variable* own = values_.mark_of(variable)) out.emit(ir::Assign{own, mark ? mark : ir::i32(clean)});
  }

  void statement(const ir::Store& written, Emitter& out) {
    const Scalar type = written.value->type;
    const Expr address = values_.used_address(written.address, written.access, type, out);
    const Expr value = store(values_.probe(written.access, written.address, type, out), address,
                             ir::load(type, written.address, written.access), written.value, out);
    out.emit(ir::Store{address, value, written.access});
  }

  /// A pointer that the kernel declares is not, as the parameter of a routine whose code it has taken in.
  [[nodiscard]] bool is_known_at_loop(const std::string& name) const {
    return loop_depth_ != 0 && std::ranges::none_of(living_, [&](const Variable* local) {
             return local->scalar == Scalar::ptr && local->name == name;
           });
  }

  /// Gives the value to store. `target` is how the program would read what it sets.
  Expr store(Probe& writer, const Expr& address, const Expr& target, const Expr& source, Emitter& out) {
    Update update = find_update(target, source, std::exchange(guard_, nullptr));
    values_.note(update);
    if (const Expr captured = update.read == nullptr ? with_capture(source, previous_) : nullptr) {
      update = find_update(target, captured, nullptr);
      writer.is_captured = update.read != nullptr && previous_->as<ir::Assign>()->variable->name.empty();
    }
    writer.is_nameable = is_known_at_loop(writer.site.name);
    writer.is_count = update.is_count;
    writer.is_write = true;
    writer.update = update.op;
    const Marked value = values_.copied(source, out);
    writer.place = 2 * state_.inspector.probe_count() - 1;
    std::vector<Expr> arguments{ir::handle(&writer), address, repeatable(value.value, out)};
    const Expr kept = arguments.back();
    if (value.mark) arguments.push_back(value.mark);
    call_hook(hook::store, std::move(arguments), out);
    return kept;
  }

  void statement(const ir::Copy& copy, Emitter& out) {
    const Expr to = repeatable(values_.used(copy.to, out), out);
    const Expr from = repeatable(values_.used(copy.from, out), out);
    const Expr size = repeatable(values_.used(copy.size, out), out);
    Probe& reader = values_.probe(copy.from_access, copy.from, Scalar::none, out);
    Probe& writer = values_.probe(copy.to_access, copy.to, Scalar::none, out);
    // A struct is often copied for the sake of a few members, but memcpy means all that it names.
    reader.is_use = copy.from_access.type == nullptr;
    writer.is_write = true;
    call_hook(hook::copy, {ir::handle(&reader), ir::handle(&writer), to, from, size}, out);
    out.emit(ir::Copy{to, from, size, copy.to_access, copy.from_access});
  }

  void statement(const ir::Fill& fill, Emitter& out) {
    const Expr to = repeatable(values_.used(fill.to, out), out);
    const Expr byte = repeatable(values_.used(fill.byte, out), out);
    const Expr size = repeatable(values_.used(fill.size, out), out);
    Probe& writer = values_.probe(fill.access, fill.to, Scalar::none, out);
    writer.is_write = true;
    call_hook(hook::fill, {ir::handle(&writer), to, byte, size}, out);
    out.emit(ir::Fill{to, byte, size, fill.access});
  }

  void statement(const ir::Atomic& atomic, Emitter& out) {
    const Expr address = out.keep(values_.used(atomic.address, out));
    set_mark(atomic.previous, nullptr, out);
    if (atomic.desired) require_operands(atomic.desired, out);
    out.emit(ir::Atomic{address, atomic.previous, atomic.desired, atomic.access});
    // Writing a word as it is only tries whether the place can be written.
    if (atomic.desired && plan::is_read_of(atomic.desired, atomic.previous)) return;
    Probe& probe = values_.probe(atomic.access, atomic.address, atomic.previous->scalar, out);
    probe.is_atomic = true;
    probe.is_awaited = flag_tests_.contains(&atomic);
    if (probe.is_awaited) state_.inspector.handoffs.expect_flags();
    probe.is_write = atomic.desired != nullptr;
    probe.is_use = !atomic.desired || plan::mentions(atomic.desired, atomic.previous);
    call_hook(hook::atomic, {ir::handle(&probe), address, ir::read(atomic.previous)}, out);
  }

  /// For an expression that reads only registers, and must stay as it is.
  void require_operands(const Expr& expr, Emitter& out) {
    ir::walk_nodes(expr, [&](const ir::Node& node) {
      if (node.op == Op::read) values_.used(ir::read(node.variable()), out);
    });
  }

  void statement(const ir::If& branch, Emitter& out) {
    const ir::Stmt* only = branch.then.size() == 1 && branch.otherwise.empty() ? branch.then.data() : nullptr;
    const auto* written = only != nullptr ? only->as<ir::Store>() : nullptr;
    const auto* assign = only != nullptr ? only->as<ir::Assign>() : nullptr;
    const Expr target = written != nullptr ? ir::load(written->value->type, written->address, written->access)
                        : assign != nullptr && assign->variable->in_memory() ? ir::read(assign->variable)
                                                                             : nullptr;
    if (target)
      values_.note(
          find_update(target, written != nullptr ? written->value : assign->value, branch.condition));
    const Expr condition = values_.used(branch.condition, out);
    guard_ = target ? branch.condition : nullptr;
    out.emit(ir::If{condition, scope(branch.then), scope(branch.otherwise)});
  }

  void statement(const ir::Loop& loop, Emitter& out) {
    Variable* index = simd_index(loop);
    loop_depth_ += index != nullptr ? 1 : 0;
    ir::Loop copy{block(loop.init), block(loop.test), nullptr,
                  scope(loop.body), block(loop.step), loop.tests_first};
    Emitter test = out.into(copy.test);
    copy.condition = values_.used(loop.condition, test);
    if (ir::constant_of(loop.condition).value_or(0) != 0) call_hook(hook::tick, {ir::handle(&state_)}, test);
    if (index == nullptr) return out.emit(std::move(copy));

    --loop_depth_;
    const Expr state = ir::handle(&state_);
    const LoopSite& site = state_.loops.emplace_back(LoopSite{{loop.directive->where, index->name},
                                                              Sharing::lanes,
                                                              true,
                                                              loop.directive->safe_length,
                                                              shared_by_lanes_[&loop]});
    Emitter before = out.into(copy.init);
    call_hook(hook::begin_loop, {state, ir::handle(&site)}, before);
    call_hook(hook::next_iteration, {state, plan::wide(ir::read(index))}, test);
    out.emit(std::move(copy));
    call_hook(hook::end_loop, {state}, out);
  }

  void statement(const ir::For& loop, Emitter& out) {
    ir::For copy{loop.counter, values_.used(loop.begin, out), values_.used(loop.end, out),
                 values_.used(loop.step, out), scope(loop.body)};
    out.emit(std::move(copy));
  }

  void statement(const ir::Switch& choice, Emitter& out) {
    out.emit(ir::Switch{values_.used(choice.value, out), choice.cases, choice.otherwise});
  }

  void statement(const ir::Return& exit, Emitter& out) {
    const Marked result = exit.value ? values_.copied(exit.value, out) : Marked{};
    if (function_.signature.result != Scalar::none) put(state_.channel.result, result.mark, out);
    if (!ends_program()) end_locals(0, out);
    out.emit(ir::Return{result.value});
  }

  void statement(const ir::Call& call, Emitter& out) {
    if (call.builtin == nullptr) return call_function(call, out);
    if (!replace_mark(call, out)) call_builtin(call, out);
  }

  /// Instruments the arguments, and gives their marks.
  std::vector<Expr> pass(std::vector<Expr>& arguments, Emitter& out) {
    std::vector<Expr> passed;
    for (Expr& argument : arguments) {
      const Marked value = values_.copied(argument, out);
      argument = value.value;
      passed.push_back(value.mark);
    }
    return passed;
  }

  static void put_all(const std::array<std::int32_t, Channel::width>& slots, std::span<const Expr> passed,
                      Emitter& out) {
    for (std::size_t index = 0; index < std::min(passed.size(), slots.size()); ++index) {
      if (passed[index]) put(slots[index], passed[index], out);
    }
  }

  void note_library_call(const Site& call, Emitter& out) {
    if (function_.is_library || call.name.empty()) return;
    const Site* site = &state_.calls.emplace_back(call);
    out.emit(ir::Store{place_of(static_cast<const void*>(&state_.inspector.library_call)), ir::handle(site),
                       ir::trusted(Scalar::u64)});
  }

  void call_function(ir::Call call, Emitter& out) {
    if (call.pointer) call.pointer = values_.used(call.pointer, out);
    put_all(state_.channel.arguments, pass(call.arguments, out), out);
    if (call.pointer || call.function->is_library) note_library_call(*call.site, out);
    Variable* result = call.result;
    out.emit(std::move(call));
    if (result != nullptr) set_mark(result, take(state_.channel.result), out);
  }

  void call_builtin(ir::Call call, Emitter& out) {
    const std::string_view name = call.builtin->name;
    std::vector<Expr> passed;
    // OpenMP's `map(from: p)` may be there to give `p` its first value.
    const bool maps_pointer =
        name == calls::map && clause_of(call).whole_allocation && clause_of(call).modifiers.has_one_counter;
    if (only_passes_on(name) || maps_pointer) {
      passed = pass(call.arguments, out);
    } else {
      for (Expr& argument : call.arguments) argument = values_.used(argument, out);
    }
    if (name == calls::launch)
      put_all(state_.channel.kernel_arguments, std::span(passed).subspan(launch_sizes), out);
    if (takes_clause(name)) state_.describe(clause_of(call), name == calls::map);
    if (name == ir::team_call::await_turn || name == ir::team_call::pass_turn)
      values_.is_folding = name == ir::team_call::await_turn;
    if (const ir::Builtin* stand_in = hook::stand_in_for(*call.builtin, function_.is_library)) {
      call.arguments.insert(call.arguments.begin(), {ir::handle(&state_), ir::handle(call.builtin)});
      call.builtin = stand_in;
    }
    note_library_call(name == calls::exit ? clause_of(call).site : *call.site, out);
    out.emit(call);
    if (call.result == nullptr) return;
    set_mark(call.result, name == calls::translate ? passed[0] : nullptr, out);
    if (name != "__accsh_alloca") return;
    const Mark mark =
        state_.inspector.marks.mark_for({.cause = History::Cause::allocated, .origin = Spot::of(*call.site)});
    declare(ir::read(call.result), ir::i32(mark), hook::Declared::plain, out);
  }

  /// Gives whether the call was one of the plan's marks.
  bool replace_mark(const ir::Call& call, Emitter& out) {
    const Expr state = ir::handle(&state_);
    if (call.builtin == &marks::kernel) {
      call_hook(hook::begin_kernel, {state, call.arguments[0]}, out);
    } else if (call.builtin == &marks::loop_begin) {
      ++loop_depth_;
      LoopSite& site = state_.loops.emplace_back(LoopSite{
          *call.site, static_cast<Sharing>(call.arguments[0]->integer()), call.arguments[1]->integer() != 0});
      if (site.sharing == Sharing::lanes) {
        site.safe_length = static_cast<std::uint32_t>(call.arguments[2]->integer());
        site.carried = shared_by_lanes_[&call];
      }
      call_hook(hook::begin_loop, {state, ir::handle(&site)}, out);
    } else if (call.builtin == &marks::iteration) {
      call_hook(hook::next_iteration, {state, call.arguments[0]}, out);
    } else if (call.builtin == &marks::loop_end) {
      --loop_depth_;
      call_hook(hook::end_loop, {state}, out);
    } else if (call.builtin == &marks::fold) {
      values_.is_folding = call.arguments[0]->integer() != 0;
    } else {
      return call.builtin == &marks::carried;
    }
    return true;
  }

  const ir::Function& function_;
  State& state_;
  ir::Arena& arena_;
  plan::VariableSet carried_;
  std::map<const void*, std::vector<std::string>> shared_by_lanes_;
  std::set<const ir::Atomic*> flag_tests_;
  Values values_;
  std::vector<Variable*> living_;       ///< The locals that have begun by the present statement.
  int loop_depth_ = 0;                  ///< The parallel loops around it.
  const ir::Stmt* previous_ = nullptr;  ///< The statement before it in its block.
  Expr guard_;                          ///< The condition of an `if` around nothing but the next store.
};

}  // namespace

const ir::Function& instrument(const ir::Function& function, State& state, ir::Arena& arena) {
  ir::Function* copy = plan::copy_heading(function, arena);
  copy->parameters = function.parameters;
  copy->body = Instrumenter(function, state, arena).run();
  return *copy;
}

}  // namespace accsh::check
