#include "sema/flow_warnings.hpp"

#include <algorithm>
#include <unordered_set>

#include "analysis/effects.hpp"
#include "analysis/variables.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

/// Whether a statement gives the variable a value that does not need an earlier one.
bool gives_value(const ir::Stmt& stmt, const ir::Variable* variable) {
  const auto* assign = stmt.as<ir::Assign>();
  return assign == nullptr || !analysis::mentions(assign->value, variable);
}

/// Follows the text of a function once. It errs towards code that is never reached, and variables that are
/// set.
class Flow {
 public:
  /// `depth` is how many calls deep it looks for a function that never returns; with -1 all do.
  Flow(const ir::Function& function, int depth)
      : depth_(depth), set_(function.parameters.begin(), function.parameters.end()) {
    block(function.body);
  }

  [[nodiscard]] bool reaches_end() const { return is_reached_; }

  /// Each variable with its first use, where nothing can have set it.
  [[nodiscard]] std::vector<std::pair<const ir::Variable*, Location>> unset_uses() const {
    return jumps_back_ ? decltype(unset_){} : unset_;
  }

 private:
  void block(const ir::Block& code) {
    for (const ir::Stmt& stmt : code) statement(stmt);
  }

  void statement(const ir::Stmt& stmt) {
    // What a loop or another thread does later in the text may have happened already.
    const bool is_outermost = stmt.is<ir::Loop, ir::Compute>() && !in_loop_;
    if (is_outermost) ir::walk(stmt, [&](const ir::Stmt& inner) { note_targets(inner); });
    in_loop_ |= is_outermost;
    if (const auto* loop = stmt.as<ir::Loop>()) {
      follow_loop(*loop, stmt.where);
    } else {
      // To copy a value, or to pass it to a function of the program, is no use of it yet.
      const auto* call = stmt.as<ir::Call>();
      const bool copies = stmt.is<ir::Assign, ir::Store>() || (call != nullptr && call->builtin == nullptr);
      if (const auto* store = stmt.as<ir::Store>()) use(store->address, stmt.where);
      ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
        if (!stmt.is<ir::Atomic>() && !(copies && operand->op == ir::Op::read)) use(operand, stmt.where);
      });
      note_targets(stmt);
      follow(stmt);
    }
    in_loop_ &= !is_outermost;
  }

  void note_targets(const ir::Stmt& stmt) {
    ir::for_each_target(stmt, [&](const ir::Variable* target) {
      if (gives_value(stmt, target)) set_.insert(target);
    });
  }

  void use(const ir::Expr& expr, Location where) {
    if (!is_reached_) return;
    if (expr->op == ir::Op::select) return use(expr->operands.front(), where);
    for (const ir::Expr& operand : expr->operands) use(operand, where);
    const ir::Variable* variable = expr->op == ir::Op::read ? expr->variable() : nullptr;
    if (variable != nullptr && !variable->name.empty() && variable->type != nullptr &&
        !variable->in_memory() && !is_complex(variable->scalar) && set_.insert(variable).second)
      unset_.emplace_back(variable, where);
  }

  void follow(const ir::Stmt& stmt) {
    if (const auto* branch = stmt.as<ir::If>()) {
      const bool was_reached = is_reached_;
      const std::optional<std::int64_t> known = ir::constant_of(branch->condition);
      is_reached_ = was_reached && known != 0;
      block(branch->then);
      const bool ends_then = std::exchange(is_reached_, was_reached && known.value_or(0) == 0);
      block(branch->otherwise);
      // `assert(!"text")` tests an address, which is no constant yet.
      const bool is_fixed = !known && is_static(branch->condition);
      is_reached_ = is_fixed ? is_reached_ && ends_then : is_reached_ || ends_then;
    } else if (const auto* label = stmt.as<ir::Label>()) {
      passed_labels_.insert(label->number);
      is_reached_ |= targets_.contains(label->number);
    } else if (const auto* call = stmt.as<ir::Call>()) {
      is_reached_ = is_reached_ && returns(*call);
    } else if (stmt.is<ir::Goto, ir::Switch, ir::Break, ir::Continue, ir::Return, ir::Fail>()) {
      note_jump(stmt);
      is_reached_ = false;
    } else {
      ir::for_each_block(stmt, [&](const ir::Block& inner) { block(inner); });
    }
  }

  void note_jump(const ir::Stmt& stmt) {
    const auto* choice = stmt.as<ir::Switch>();
    for (const std::uint32_t label : analysis::jump_targets(stmt)) {
      jumps_back_ |= passed_labels_.contains(label);
      // The cases may cover all values that the program has.
      if (is_reached_ && (choice == nullptr || label != choice->otherwise)) targets_.insert(label);
    }
    breaks_ |= is_reached_ && stmt.is<ir::Break>();
    continues_ |= is_reached_ && stmt.is<ir::Continue>();
    returns_ |= is_reached_ && stmt.is<ir::Return>();
  }

  void follow_loop(const ir::Loop& loop, Location where) {
    block(loop.init);
    const bool outer_breaks = std::exchange(breaks_, false),
               outer_continues = std::exchange(continues_, false);
    const auto test = [&] {
      block(loop.test);
      use(loop.condition, where);
      breaks_ |= is_reached_ && ir::constant_of(loop.condition).value_or(0) == 0;
    };
    if (loop.tests_first) test();
    block(loop.body);
    is_reached_ |= continues_;
    block(loop.step);
    if (!loop.tests_first) test();
    is_reached_ = std::exchange(breaks_, outer_breaks);
    continues_ = outer_continues;
  }

  [[nodiscard]] bool returns(const ir::Call& call) const {
    if (call.result != nullptr || call.pointer) return true;
    if (call.builtin != nullptr || call.function->is_library) {
      const std::string_view name =
          call.builtin != nullptr ? call.builtin->name : std::string_view(call.function->name);
      return (call.builtin == nullptr || call.builtin->kind != ir::Builtin::Kind::fatal) &&
             name.find("longjmp") == std::string_view::npos &&
             name.find("unreachable") == std::string_view::npos &&
             !has_word("_exit _Exit quick_exit pthread_exit thrd_exit MPI_Abort __builtin_trap", name);
    }
    if (depth_ < 0) return true;
    if (depth_ == 0 || !call.function->is_defined) return false;
    const Flow callee(*call.function, depth_ - 1);
    return callee.is_reached_ || callee.returns_;
  }

  int depth_;
  bool is_reached_ = true, in_loop_ = false, jumps_back_ = false;
  bool breaks_ = false, continues_ = false, returns_ = false;
  std::unordered_set<const ir::Variable*> set_;
  std::unordered_set<std::uint32_t> targets_, passed_labels_;
  std::vector<std::pair<const ir::Variable*, Location>> unset_;
};

}  // namespace

void warn_of_flow(Context& cx, const ir::Function& function) {
  if (cx.scopes.in_library() || cx.diagnostics->error_count() != 0) return;
  const Flow flow(function, -1);
  for (const auto& [variable, where] : flow.unset_uses())
    cx.warn(Kind::uninitialized, where, "'{}' is used, but nothing has set it; give it a value first",
            variable->name);
  if (flow.reaches_end() && !is_void(function.type->element) && function.name != "main" &&
      Flow(function, 1).reaches_end()) {
    cx.warn(Kind::type, function.where,
            "'{}' can reach its end without a 'return', so its value would be 0; return one there",
            function.name);
  }
}

}  // namespace accsh::sema
