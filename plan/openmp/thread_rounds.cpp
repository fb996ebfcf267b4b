#include "plan/openmp/thread_rounds.hpp"

#include <algorithm>

#include "analysis/dataflow.hpp"
#include "plan/kernel.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

/// What the threads say of a round, as bits.
enum Outcome : std::uint8_t { has_stopped = 1, has_yielded = 2 };

bool is_call_of(const Stmt& stmt, std::string_view builtin) {
  return builtin_of(stmt) != nullptr && builtin_of(stmt)->name == builtin;
}

bool is_stop(const Stmt& stmt) {
  return is_call_of(stmt, yield_to_team.name) || is_call_of(stmt, ir::team_call::barrier) ||
         is_call_of(stmt, ir::team_call::await_turn);
}

/// `for (thread = 0; thread < size; thread++)`, as the source would have it.
ir::Loop loop_over_threads(Variable* thread, const Expr& size, Location where) {
  return {.init = {{ir::Declare{thread}, where}, {ir::Assign{thread, i64(0)}, where}},
          .condition = less(ir::read(thread), size),
          .step = {{ir::Assign{thread, add(ir::read(thread), i64(1))}, where}}};
}

class Rounds {
 public:
  Rounds(Variable* thread, Expr size, std::int64_t capacity, std::uint32_t& label_count, Emitter& team)
      : thread_(thread),
        size_(std::move(size)),
        capacity_(capacity),
        label_count_(label_count),
        team_(team),
        end_(label_count++),
        stops_(team.arena().temporary(Scalar::i32, "barrier")),
        outcome_(team.variable(i32(0))),
        is_held_(team.variable(i32(0))),
        is_first_(team.variable(i32(1))) {}

  void emit(Block body, ir::LoopDirective directive) {
    Block start;
    Emitter at_start = team_.into(start);
    std::map<Variable*, Expr> objects;
    move_objects(body, objects, at_start);
    move_to_memory(body, objects, team_.arena(), false);
    const Dataflow dataflow(body);
    Block code = with_stops(body, {}, dataflow);

    ir::Loop threads = loop_over_threads(thread_, size_, team_.where());
    directive.reductions.push_back({ir::ReductionOp::bit_or, section_for(outcome_, team_.where())});
    threads.directive = std::make_shared<ir::LoopDirective>(std::move(directive));
    Emitter each = team_.into(threads.body);
    each.append(std::move(start));
    const std::uint32_t beginning = label_count_++;
    cases_.push_back({0, 0, beginning});
    each.emit(
        ir::Switch{ir::select(ir::read(is_first_), i32(0), saved(stops_, ir::read(thread_))), cases_, end_});
    each.emit(ir::Label{beginning});
    each.append(std::move(code));
    save(stops_, ir::read(thread_), i32(-1), each);
    each.emit(ir::Label{end_});

    ir::Loop rounds{.condition = ir::read(outcome_), .tests_first = false};
    Emitter round = team_.into(rounds.body);
    round.emit(ir::Assign{outcome_, i32(0)});
    round.emit(std::move(threads));
    round.emit(ir::Assign{is_first_, i32(0)});
    round.emit(ir::Assign{is_held_, ir::binary(Op::bit_and, ir::read(outcome_), i32(has_yielded))});
    if (!turns_.empty()) round.emit(ir::If{ir::read(is_held_), {}, std::move(turns_)});
    team_.emit(std::move(rounds));
  }

 private:
  /// Where a thread keeps a variable of its own from round to round.
  Expr home_of(const Variable* variable, const Expr& thread) {
    const std::uint64_t size = variable->scalar != Scalar::none ? size_of(variable->scalar) : variable->size;
    const std::uint32_t align = std::max<std::uint32_t>(
        variable->align, variable->scalar != Scalar::none ? align_of(variable->scalar) : 1);
    const std::uint64_t stride = (size + align - 1) / align * align;
    Variable*& all = homes_[variable];
    if (all == nullptr) {
      all = team_.arena().add(Variable{
          .name = variable->name, .where = variable->where, .size = stride * capacity_, .align = align});
      team_.emit(ir::Declare{all});
    }
    return ir::offset(ir::address(all), multiply(thread, bytes(stride)));
  }

  Expr saved(const Variable* variable, const Expr& thread) {
    return ir::load(variable->scalar, home_of(variable, thread), ir::trusted(variable->scalar));
  }

  void save(const Variable* variable, const Expr& thread, const Expr& value, Emitter& out) {
    out.emit(ir::Store{home_of(variable, thread), value, ir::trusted(variable->scalar)});
  }

  /// A local in memory that lives through a stop lies in its home all along.
  void move_objects(Block& code, std::map<Variable*, Expr>& objects, Emitter& start) {
    if (!ir::any_stmt(code, is_stop)) return;
    std::erase_if(code, [&](const Stmt& stmt) {
      if (!declares_memory(stmt)) return false;
      Variable* object = stmt.as<ir::Declare>()->variable;
      if (object->is_dynamic) {
        throw Fault(Kind::unsupported, stmt.where,
                    "in a 'target' region, a thread's array '{}' needs a constant size to last through a "
                    "barrier or a reduction",
                    object->name);
      }
      objects[object] = ir::read(
          pointers_.emplace_back(start.variable(home_of(object, ir::read(thread_)), object->name), object)
              .first);
      return true;
    });
    for (Stmt& stmt : code)
      ir::for_each_block(stmt, [&](Block& inner) { move_objects(inner, objects, start); });
  }

  /// `own` has the thread's registers that are in scope.
  Block with_stops(const Block& code, std::vector<Variable*> own, const Dataflow& dataflow) {
    Block result;
    for (auto stmt = code.begin(); stmt != code.end(); ++stmt) {
      Emitter out(team_.arena(), result, stmt->where);
      if (stmt->is<ir::Declare>() && !declares_memory(*stmt))
        own.push_back(stmt->as<ir::Declare>()->variable);
      if (!is_stop(*stmt)) {
        out.append(ir::any_stmt(*stmt, is_stop) ? with_inner_stops(*stmt, own, dataflow) : *stmt);
        continue;
      }
      std::vector<Variable*> live;
      std::ranges::copy_if(own, std::back_inserter(live), [&](Variable* variable) {
        return dataflow.is_live_after(*stmt, variable, false);
      });
      emit_stop(live, is_call_of(*stmt, yield_to_team.name), out);
      if (!is_call_of(*stmt, ir::team_call::await_turn)) continue;
      const auto last = std::find_if(
          stmt, code.end(), [](const Stmt& each) { return is_call_of(each, ir::team_call::pass_turn); });
      add_turn({stmt + 1, last}, live);
      stmt = last;
    }
    return result;
  }

  Stmt with_inner_stops(const Stmt& stmt, std::vector<Variable*> own, const Dataflow& dataflow) {
    if (const auto* branch = stmt.as<ir::If>())
      return {ir::If{branch->condition, with_stops(branch->then, own, dataflow),
                     with_stops(branch->otherwise, own, dataflow)},
              stmt.where};
    const ir::Loop& loop = *stmt.as<ir::Loop>();
    const auto part = [&](const Block& code) {
      Block result = with_stops(code, own, dataflow);
      for (const Stmt& each : code) {
        if (each.is<ir::Declare>() && !declares_memory(each) && &code != &loop.body)
          own.push_back(each.as<ir::Declare>()->variable);
      }
      return result;
    };
    return {ir::Loop{part(loop.init), part(loop.test), loop.condition, part(loop.body), part(loop.step),
                     loop.tests_first, loop.directive},
            stmt.where};
  }

  void emit_stop(const std::vector<Variable*>& live, bool yields, Emitter& out) {
    const auto number = static_cast<std::int64_t>(cases_.size()) + 1;
    const Expr thread = ir::read(thread_);
    const auto leave = [&](Emitter at) {
      at.emit(ir::Assign{
          outcome_, ir::binary(Op::bit_or, ir::read(outcome_), i32(yields ? has_yielded : has_stopped))});
      at.emit(ir::Goto{end_});
    };
    for (Variable* variable : live) save(variable, thread, ir::read(variable), out);
    save(stops_, thread, i32(number), out);
    leave(out);
    out.emit(ir::Label{cases_.emplace_back(number, number, label_count_++).label});
    if (!yields) {
      // Not all threads have come to this barrier yet.
      ir::If waiting{ir::read(is_held_)};
      leave(out.into(waiting.then));
      out.emit(std::move(waiting));
    }
    for (Variable* variable : live) out.emit(ir::Assign{variable, saved(variable, thread)});
  }

  /// What the threads do in turn after the latest stop is done for them, between two rounds.
  void add_turn(Block turn, const std::vector<Variable*>& live) {
    Variable* thread = team_.arena().temporary(Scalar::i64);
    ir::Loop threads = loop_over_threads(thread, size_, team_.where());
    Emitter each = team_.into(threads.body);
    VariableMap names{{thread_, thread}};
    for (const auto& [pointer, object] : pointers_) {
      if (mentioned(turn).contains(pointer))
        names[pointer] = each.variable(home_of(object, ir::read(thread)));
    }
    for (Variable* variable : live) names[variable] = each.variable(saved(variable, ir::read(thread)));
    rename(turn, names);
    each.append(std::move(turn));
    for (Variable* variable : live) save(variable, ir::read(thread), ir::read(names[variable]), each);
    team_.into(turns_).emit(ir::If{
        equal(saved(stops_, i64(0)), i32(cases_.back().low)), {{std::move(threads), team_.where()}}, {}});
  }

  Variable* thread_;
  Expr size_;
  std::int64_t capacity_;
  std::uint32_t& label_count_;
  Emitter& team_;
  std::uint32_t end_;
  Variable* stops_;  ///< Its home says where each thread goes on.
  Variable *outcome_, *is_held_, *is_first_;
  std::map<const Variable*, Variable*> homes_;
  std::vector<std::pair<Variable*, Variable*>> pointers_;  ///< To the homes of objects, each with its object.
  std::vector<ir::Switch::Case> cases_;
  Block turns_;
};

}  // namespace

void emit_thread_rounds(Block body, Variable* thread, const Expr& size, std::int64_t capacity,
                        std::uint32_t& label_count, Emitter& out) {
  while (!body.empty() && is_call_of(body.back(), ir::team_call::barrier)) body.pop_back();
  // A jump may enter a `Loop`, but no `For`.
  ir::edit(body, [](Stmt& stmt) {
    auto* loop = stmt.as<ir::For>();
    if (loop == nullptr) return;
    loop->test = less(ir::read(loop->counter), loop->end);
    stmt.node = as_tested_loop(std::move(*loop), stmt.where);
  });
  ir::LoopDirective directive{.where = out.where(),
                              .mode = Mode::independent,
                              .levels = {.vector = true},
                              .is_openmp = true,
                              .is_of_threads = true};
  if (ir::any_stmt(body, is_stop))
    return Rounds(thread, size, capacity, label_count, out).emit(std::move(body), std::move(directive));
  ir::Loop threads = loop_over_threads(thread, size, out.where());
  threads.body = std::move(body);
  threads.directive = std::make_shared<ir::LoopDirective>(std::move(directive));
  out.emit(std::move(threads));
}

}  // namespace accsh::plan
