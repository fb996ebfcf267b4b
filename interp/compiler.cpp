// Statements, and what a function does on entry and on return.
#include "interp/compiler.hpp"

#include <algorithm>
#include <unordered_map>

#include "interp/expression_compiler.hpp"
#include "interp/spot_marker.hpp"
#include "interp/switch_compiler.hpp"
#include "interp/tiers.hpp"
#include "ir/build.hpp"
#include "ir/cycles.hpp"
#include "ir/shown_variables.hpp"
#include "ir/walk.hpp"
#include "runtime/runtime.hpp"

namespace accsh::interp {
namespace {

using ir::Op;

/// Locals in memory are not in the frame, but they widen it all the same, by unused bytes. So a runaway
/// recursion with arrays overflows the stack before it exhausts the machine's memory.
std::int32_t stack_charge(const FrameLayout& layout) {
  constexpr std::uint64_t least = 128;
  constexpr std::uint64_t most = 256 << 10;
  if (!layout.has_memory) return 0;
  std::uint64_t bytes = least;
  for (const ir::Variable* variable : layout.in_memory) bytes = std::min(most, bytes + variable->size);
  return static_cast<std::int32_t>(runtime::align_up(bytes, slot_bytes));
}

bool is_read_of(const ir::Expr& expr, const ir::Variable* variable) {
  const ir::Expr& plain = without_free_conversions(expr);
  return plain->op == Op::read && plain->variable() == variable;
}

/// A step and a test that make one instruction: `counter += amount`, then `counter < limit` or the like.
struct CountedStep {
  Operation operation;
  const ir::Variable* counter;
  ir::Expr amount, limit;
};

std::optional<CountedStep> find_counted_step(const ir::Loop& loop) {
  if (!loop.test.empty() || loop.step.empty()) return std::nullopt;
  const auto* step = loop.step.back().as<ir::Assign>();
  if (step == nullptr || step->variable->in_memory()) return std::nullopt;
  const ir::Variable* counter = step->variable;
  if (!find_opcode(Operation::loop_less, counter->scalar)) return std::nullopt;

  const ir::Node& sum = *step->value;
  const bool adds = sum.op == Op::add || (sum.op == Op::subtract && sum.operands[1]->op == Op::constant);
  if (!adds || !is_read_of(sum.operands[0], counter)) return std::nullopt;

  const ir::Node& test = *loop.condition;
  if (test.op != Op::less && test.op != Op::less_equal) return std::nullopt;
  if ((test.operands[0]->type == Scalar::u64) != (counter->scalar == Scalar::u64)) return std::nullopt;
  const bool rises = is_read_of(test.operands[0], counter);
  if (!rises && !is_read_of(test.operands[1], counter)) return std::nullopt;
  const ir::Expr& limit = test.operands[rises ? 1 : 0];
  const auto reads_counter = [&](const ir::Node& node) {
    return node.op == Op::read && node.variable() == counter;
  };
  if (ir::any_node(limit, reads_counter)) return std::nullopt;

  const Operation strict = rises ? Operation::loop_less : Operation::loop_greater;
  const Operation inclusive = rises ? Operation::loop_less_equal : Operation::loop_greater_equal;
  return CountedStep{test.op == Op::less ? strict : inclusive, counter,
                     sum.op == Op::add ? sum.operands[1] : ir::negate(sum.operands[1]), limit};
}

class FunctionCompiler {
 public:
  FunctionCompiler(Code& code, const Environment& environment)
      : function_(code.function),
        environment_(environment),
        layout_(lay_out_frame(function_)),
        out_(code, layout_.end + stack_charge(layout_),
             environment.runtime.site(function_.where, function_.name)),
        expressions_(out_, layout_, environment),
        spots_(out_, environment.options.optimizer != nullptr) {}

  void run() {
    spots_.begin_function();
    enter();
    if (polls_) poll_on_entry();
    compile_block(function_.code());
    compile(ir::Return{});
    if (spots_.end_function()) leave(out_.code().result);
    out_.finish();
  }

 private:
  struct LoopExits {
    Label on_break, on_continue;
  };

  void enter() {
    if (layout_.cleared_slots != 0)
      out_.emit(Operation::clear, {layout_.first_cleared, layout_.cleared_slots});
    for (const ir::Variable* variable : layout_.null_pointers) {
      out_.emit(Operation::point_to, {register_of(*variable)}).set_wide(&runtime::no_bounds);
    }
    for (const ir::Variable* variable : layout_.kernel_arguments) {
      out_.emit(Operation::argument, moved_as(variable->scalar),
                {register_of(*variable), static_cast<std::int32_t>(variable->index)});
    }
    if (layout_.has_memory) make_locals();
  }

  /// Calls alone can take for ever, without a loop and without overflowing the stack.
  void poll_on_entry() {
    const auto calls_script = [](const ir::Stmt& stmt) {
      return stmt.is<ir::Call>() && stmt.as<ir::Call>()->builtin == nullptr;
    };
    if (ir::any_stmt(function_.code(), calls_script)) poll(function_.where);
  }

  void poll(Location where, bool may_spin = false) {
    runtime::Runtime& runtime = environment_.runtime;
    if (polls_ || may_spin)
      out_.emit(Operation::poll, {}, runtime.site(where, function_.name)).set_wide(&runtime.alarm());
  }

  void make_locals() {
    locals_mark_ = out_.temporary(Scalar::u64);
    out_.emit(Operation::mark_locals, {*locals_mark_});
    for (const ir::Variable* variable : layout_.in_memory) {
      out_.emit(Operation::make_local, {register_of(*variable)}, expressions_.site_of(*variable))
          .set_wide(variable);
    }
    for (Register argument = 0; const ir::Variable* parameter : function_.parameters) {
      if (parameter->in_memory()) expressions_.store_variable(*parameter, argument);
      argument += register_bytes(parameter->scalar);
    }
  }

  void compile_block(std::span<const ir::Stmt> block) {
    for (const ir::Stmt& stmt : block) {
      const Assembler::Scope scope(out_);
      if (const auto* loop = stmt.as<ir::Loop>()) compile_block(loop->init);
      const bool has_pool = open_pool(stmt);
      where_ = stmt.where ? stmt.where : where_;
      stmt_ = &stmt;
      const ir::Stmt* outer = out_.set_statement(&stmt);
      std::visit([this](const auto& node) { this->compile(node); }, stmt.node);
      out_.set_statement(outer);
      if (has_pool) out_.close_pool();
    }
  }

  void compile_arm(const ir::Block& arm) {
    if (!ir::only_fails(arm)) return compile_block(arm);
    const Assembler::Scope scope(out_);
    compile(*arm.front().as<ir::Call>());
  }

  bool open_pool(const ir::Stmt& stmt) {
    if (!stmt.is<ir::Loop, ir::For>()) return false;
    const auto constants = layout_.loop_constants.find(&stmt);
    return constants != layout_.loop_constants.end() && out_.open_pool(constants->second);
  }

  /// Constructs, which the plan removes, and what only a GPU has.
  void compile(const auto& /*node*/) {
    throw Fault(Kind::internal, function_.where, "'{}' was not planned for the interpreter", function_.name);
  }

  void compile(const ir::Declare& declare) {
    if (!declare.size) return;
    const ir::Variable& variable = *declare.variable;
    const Register size = value(declare.size);
    const Site* site = expressions_.site_of(variable);
    if (variable.storage == ir::Storage::global) {
      out_.emit(Operation::remake_global, {0, size}, site).set_wide(&variable);
    } else {
      out_.emit(Operation::remake_local, {register_of(variable), size}, site).set_wide(&variable);
    }
  }

  void compile(const ir::Assign& assign) { expressions_.assign(*assign.variable, assign.value); }
  void compile(const ir::Store& store) { expressions_.store(store); }

  void compile(const ir::Copy& copy) {
    const Assembler::Operands operands{value(copy.to), value(copy.from), value(copy.size)};
    require(operands.b, operands.c, copy.from_access, false);
    require(operands.a, operands.c, copy.to_access, true);
    out_.emit(Operation::copy, operands);
  }

  void compile(const ir::Fill& fill) {
    const Assembler::Operands operands{value(fill.to), value(fill.byte), value(fill.size)};
    require(operands.a, operands.c, fill.access, true);
    out_.emit(Operation::fill, operands);
  }

  void require(Register pointer, Register bytes, const ir::Access& access, bool is_write) {
    const Check check = expressions_.check_for(access, is_write);
    if (check == Check::none) return expressions_.tell_watcher(pointer, bytes, access, is_write);
    out_.emit(Operation::require, {0, pointer, bytes, static_cast<std::int32_t>(check)}, access.site);
  }

  void compile(const ir::Atomic& atomic) {
    const Scalar type = loaded_as(atomic.previous->scalar);
    const Register previous = register_of(*atomic.previous);
    const Register address = out_.temporary(Scalar::ptr);
    expressions_.compute(atomic.address, address);
    const Check check = expressions_.check_for(atomic.access, atomic.desired != nullptr);
    out_.emit(Operation::atomic_load, type, {previous, address, static_cast<std::int32_t>(check)},
              atomic.access.site);
    if (!atomic.desired) return;
    const Label retry = out_.new_label();
    out_.bind(retry);
    out_.emit(Operation::atomic_replace, type, {retry, address, previous, value(atomic.desired)});
  }

  void compile(const ir::Fence& /*fence*/) { out_.emit(Operation::fence, {}); }

  void compile(const ir::Call& call) {
    const Register result = call.result != nullptr ? register_of(*call.result) : out_.temporary(call.returns);
    if (Code* callee = call.function != nullptr ? environment_.find_callee(*call.function) : nullptr) {
      out_.emit(Operation::call, {result, as_parameters(call.arguments)}, call.site).set_wide(callee);
    } else {
      call_outside(call, result);
    }
  }

  Register as_parameters(const std::vector<ir::Expr>& arguments) {
    const Register first = out_.argument_area(0);
    for (const ir::Expr& argument : arguments) expressions_.compute(argument, out_.temporary(argument->type));
    return first;
  }

  void call_outside(const ir::Call& call, Register result) {
    OutsideCall& outside = out_.code().calls.emplace_back();
    outside.site = out_.or_function(call.site);
    outside.signature.result = call.returns;
    for (const ir::Expr& argument : call.arguments) outside.signature.parameters.push_back(argument->type);

    Operation operation = Operation::call_pointer;
    if (call.builtin != nullptr) {
      operation = Operation::call_builtin;
      if (call.builtin->name == ir::directive_call::launch) spots_.pass_launch();
      outside.invoke = call.builtin->invoke;
    } else if (call.function != nullptr) {
      operation = Operation::call_outside;
      outside.function = call.function->index;
    }
    const Register pointer = call.pointer ? value(call.pointer) : 0;
    out_.emit(operation, {result, expressions_.as_values(call.arguments), pointer}, call.site)
        .set_wide(&outside);
  }

  void compile(const ir::Return& exit) {
    const Scalar type = function_.signature.result;
    leave(type == Scalar::none ? 0 : value(exit.value ? exit.value : ir::number(type, 0)));
  }

  void leave(Register result) {
    const Scalar type = function_.signature.result;
    if (locals_mark_) out_.emit(Operation::release_locals, {*locals_mark_});
    if (type == Scalar::none) {
      out_.emit(Operation::return_nothing, {});
    } else {
      out_.emit(Operation::return_value, moved_as(type), {result});
    }
  }

  void compile(const ir::Fail& fail) {
    const Kind kind = fail.reason == ir::Fail::Reason::bad_call ? Kind::bad_call : Kind::out_of_memory;
    out_.emit(Operation::fail, {static_cast<std::int32_t>(kind)}, fail.site);
  }

  void compile(const ir::If& branch) {
    if (const std::optional<Label> target = only_jump(branch.then)) {
      expressions_.branch(branch.condition, true, *target);
      compile_arm(branch.otherwise);
      return;
    }
    const Label otherwise = out_.new_label();
    const Label end = out_.new_label();
    expressions_.branch(branch.condition, false, otherwise);
    const std::int64_t fork = spots_.path();
    compile_arm(branch.then);
    if (!branch.otherwise.empty()) out_.emit(Operation::jump, {end});
    out_.bind(otherwise);
    compile_arm(branch.otherwise);
    out_.bind(end);
    spots_.join(fork);
  }

  /// Where a block leads that does nothing else.
  std::optional<Label> only_jump(const ir::Block& block) {
    if (block.size() != 1) return std::nullopt;
    if (block[0].is<ir::Break>()) return loops_.back().on_break;
    if (block[0].is<ir::Continue>()) return loops_.back().on_continue;
    if (const auto* jump = block[0].as<ir::Goto>()) return label_of(jump->label);
    return std::nullopt;
  }

  /// All but the init, which precedes the pool. The test is at the bottom, so a turn takes one branch.
  void compile(const ir::Loop& loop) {
    const Location where = where_;
    // A test that is an expression may be made again.
    const bool counts_before_test = loop.tests_first && !loop.test.empty();
    spots_.begin_loop(*stmt_);
    const Label body = out_.new_label();
    const Label test = out_.new_label();
    const LoopExits exits = loops_.emplace_back(LoopExits{out_.new_label(), out_.new_label()});
    if (loop.tests_first && loop.test.empty()) {
      expressions_.branch(loop.condition, false, exits.on_break);
    } else if (loop.tests_first) {
      out_.emit(Operation::jump, {test});
    }
    out_.bind(body);
    if (!counts_before_test && ir::constant_of(loop.condition) != 0) spots_.count_turn();
    if (!loop.tests_first && ir::constant_of(loop.condition) != 0) poll(where, ir::may_spin(loop));
    compile_block(loop.body);
    out_.bind(exits.on_continue);
    if (loop.tests_first) poll(where, ir::may_spin(loop));
    if (const std::optional<CountedStep> step = find_counted_step(loop)) {
      compile_block(std::span(loop.step).first(loop.step.size() - 1));
      out_.emit(step->operation, step->counter->scalar,
                {body, register_of(*step->counter), value(step->amount), value(step->limit)});
    } else {
      compile_block(loop.step);
      out_.bind(test);
      if (counts_before_test) spots_.count_turn();
      compile_block(loop.test);
      expressions_.branch(loop.condition, true, body);
    }
    out_.bind(exits.on_break);
    spots_.end_loop();
    loops_.pop_back();
  }

  void compile(const ir::For& loop) {
    const Register counter = register_of(*loop.counter);
    const Register end = out_.temporary(Scalar::i64);
    const Register step = out_.temporary(Scalar::i64);
    expressions_.compute(loop.end, end);
    expressions_.compute(loop.step, step);
    expressions_.compute(loop.begin, counter);

    const Label body = out_.new_label();
    const LoopExits exits = loops_.emplace_back(LoopExits{out_.new_label(), out_.new_label()});
    out_.emit(Operation::if_not_less, Scalar::i64, {exits.on_break, counter, end});
    out_.bind(body);
    spots_.begin_loop(*stmt_, end, step);
    spots_.count_turn();
    poll(where_);
    compile_block(loop.body);
    out_.bind(exits.on_continue);
    spots_.end_body();
    out_.emit(Operation::loop_less, Scalar::i64, {body, counter, step, end});
    out_.bind(exits.on_break);
    spots_.end_loop();
    loops_.pop_back();
  }

  void compile(const ir::Break& /*jump*/) { out_.emit(Operation::jump, {loops_.back().on_break}); }
  void compile(const ir::Continue& /*jump*/) { out_.emit(Operation::jump, {loops_.back().on_continue}); }
  void compile(const ir::Goto& jump) { out_.emit(Operation::jump, {label_of(jump.label)}); }

  void compile(const ir::Label& label) {
    out_.bind(label_of(label.number));
    const bool repeats = repeating_labels_.contains(label.number);
    spots_.pass_label(*stmt_, repeats);
    if (repeats) poll(where_, true);
  }

  void compile(const ir::Switch& choice) {
    std::vector<CaseRange> cases;
    cases.reserve(choice.cases.size());
    for (const ir::Switch::Case& each : choice.cases) {
      const bool is_empty = choice.value->type == Scalar::u64
                                ? static_cast<std::uint64_t>(each.high) < static_cast<std::uint64_t>(each.low)
                                : each.high < each.low;
      if (!is_empty) cases.push_back({each.low, each.high, label_of(each.label)});
    }
    compile_switch(out_, value(choice.value), std::move(cases), label_of(choice.otherwise));
    spots_.pass_switch(choice);
  }

  Label label_of(std::uint32_t number) {
    const auto [entry, is_new] = labels_.try_emplace(number);
    if (is_new) entry->second = out_.new_label();
    return entry->second;
  }

  Register value(const ir::Expr& expr) { return expressions_.value(expr); }
  [[nodiscard]] Register register_of(const ir::Variable& variable) const {
    return expressions_.register_of(variable);
  }

  const ir::Function& function_;
  const Environment& environment_;
  FrameLayout layout_;
  Assembler out_;
  ExpressionCompiler expressions_;
  SpotMarker spots_;
  const ir::Stmt* stmt_ = nullptr;  ///< The latest that was begun.
  std::optional<Register> locals_mark_;
  std::vector<LoopExits> loops_;
  std::unordered_map<std::uint32_t, Label> labels_;
  const bool polls_ = environment_.runtime.options().limits.is_interruptible;
  const std::set<std::uint32_t> repeating_labels_ = ir::repeating_labels(function_.code());
  Location where_ = function_.where;  ///< Of the latest statement.
};

}  // namespace

void compile(Code& code, const Environment& environment) {
  FunctionCompiler(code, environment).run();
  grant_turns(code, environment.options);
  code.entry.store(code.instructions.data(), std::memory_order_release);
}

}  // namespace accsh::interp
