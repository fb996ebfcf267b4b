#include "plan/cpu/nan_flags.hpp"

#include <algorithm>
#include <ranges>

#include "analysis/mod_ref.hpp"
#include "plan/cpu/nan_probes.hpp"
#include "plan/nan_traps.hpp"

namespace accsh::plan {
namespace {

constexpr std::string_view undo_log_name = "undo log";

/// The iterations of a chunk. Its logs stay in the first cache, and in the native frame.
constexpr std::int64_t log_slots = 256;

/// A loop of no more iterations than this would not repay a flag.
constexpr std::int64_t few_iterations = 8;

/// In a log, for an iteration that has skipped the store.
constexpr std::int64_t not_stored = INT64_MIN;

bool has_node(const Block& code, const std::function<bool(const ir::Node&)>& matches) {
  bool is_found = false;
  ir::walk_nodes(code, [&](const ir::Node& node) { is_found = is_found || matches(node); });
  return is_found;
}

bool looks_at_memory(const ir::Node& node) {
  return node.op == Op::load || (node.op == Op::read && node.variable()->in_memory());
}

/// Whether only the `counters` can change `value` while a loop with these `effects` runs.
bool is_fixed_but_for(const Expr& value, const ModRef& effects, const VariableSet& counters = {}) {
  return !ir::any_node(value, [&](const ir::Node& node) {
    return can_fault(node) || looks_at_memory(node) ||
           (names_variable(node) && !counters.contains(node.variable()) &&
            (effects.declares(node.variable()) || effects.assignments(node.variable()) != 0));
  });
}

/// Whether a loop can go on past a NaN with no harm, and then run again.
bool can_run_again(const ir::For& loop, const ModRef& effects) {
  const auto is_own_object = [&](const Expr& address) {
    const Expr root = split_address(address).first;
    return root->op == Op::address && effects.declares(root->variable());
  };
  bool has_checks = has_node(loop.body, is_checked);
  const bool has_obstacle = ir::any_stmt(loop.body, [&](const Stmt& stmt) {
    if (const auto* declare = stmt.as<ir::Declare>()) return declare->size != nullptr;
    if (const auto* fill = stmt.as<ir::Fill>()) return !is_own_object(fill->to);
    if (const auto* copy = stmt.as<ir::Copy>()) return !is_own_object(copy->to);
    if (const auto* assign = stmt.as<ir::Assign>())
      return assign->variable->in_memory() && !effects.declares(assign->variable);
    const auto* store = stmt.as<ir::Store>();
    has_checks = has_checks || (store != nullptr && store->access.is_checked);
    return store != nullptr ? store->access.is_volatile : !stmt.is<ir::If, ir::For, ir::Continue>();
  });
  // An index or a count that is made from a NaN could fault first, or take for ever.
  const bool is_fragile = has_checks || ir::contains<ir::For>(loop.body);
  return !has_obstacle && !has_node(loop.body, [&](const ir::Node& node) {
    if (node.op == Op::load) return node.access().is_volatile;
    return is_fragile && node.op == Op::convert && is_integer(node.type) && is_float(node.operands[0]->type);
  });
}

bool has_tile_steps(const ir::For& loop) {
  return loop.schedule && loop.schedule->levels.gang && ir::constant_of(loop.step) != 1;
}

/// A loop, or the two of a tile.
std::vector<ir::For*> levels_of(ir::For& loop) {
  if (!has_tile_steps(loop) || !loop.body.back().is<ir::For>()) return {&loop};
  return {&loop, loop.body.back().as<ir::For>()};
}

void drop_tile_steps(ir::For& loop) {
  if (!has_tile_steps(loop)) return;
  for (ir::For* level : levels_of(loop)) level->step = i64(1);
}

class NanFlagger {
 public:
  NanFlagger(const Block& body, ir::Arena& arena) : original_(body), points_to_(original_), arena_(arena) {}

  void block(Block& code) {
    Block result;
    for (Stmt& stmt : code) {
      Emitter out(arena_, result, stmt.where);
      if (auto* loop = stmt.as<ir::For>()) {
        const bool is_fallback = loop->schedule && loop->schedule->is_fallback;
        if (is_fallback || !has_node(loop->body, is_trapped)) {
          out.append(std::move(stmt));
          continue;
        }
        if (try_flag(*loop, out)) continue;
        drop_tile_steps(*loop);
      }
      ir::for_each_block(stmt, [&](Block& inner) { block(inner); });
      out.append(std::move(stmt));
    }
    code = std::move(result);
  }

  VariableSet flagged;
  std::vector<Variable*> logs;  ///< All loops share them.

 private:
  bool try_flag(ir::For& loop, Emitter& out) {
    const ModRef effects(loop);
    if (ir::constant_of(loop.end).value_or(INT64_MAX) <= few_iterations && !ir::contains<ir::For>(loop.body))
      return false;
    if (!can_run_again(loop, effects)) return false;
    // What the columns of a tile hand on would need a probe after their loop.
    if (const std::vector<ir::For*> levels = levels_of(loop);
        levels.size() > 1 && std::ranges::any_of(ModRef(levels[1]->body).assigned_outside(),
                                                 [](const Variable* each) { return is_float(each->scalar); }))
      drop_tile_steps(loop);
    const std::set<const ir::Store*> logged = overwriting_stores(loop, effects);
    if (logged.empty()) {
      emit_flagged(std::move(loop), {}, {}, out);
      return true;
    }
    if (!can_log(loop, logged, effects)) return false;
    emit_chunks(loop, 0, logged, out);
    return true;
  }

  [[nodiscard]] bool may_overlap(const Objects& some, const Objects& others) const {
    const auto is_unaliased = [](const Object& each) {
      return each.kind == Object::Kind::pointee && each.variable->is_unaliased;
    };
    return std::ranges::any_of(some, [&](const Object& a) {
      return std::ranges::any_of(others, [&](const Object& b) {
        return is_unaliased(a) && is_unaliased(b) ? a == b : points_to_.may_alias(a, b);
      });
    });
  }

  /// Adds what the code may read, other than what the same iteration has surely `stored`.
  void add_inputs(const Block& code, std::vector<const ir::Store*> stored, Objects& read) const {
    for (const Stmt& stmt : code) {
      ir::for_each_operand(stmt, [&](const Expr& operand) {
        ir::walk_nodes(operand, [&](const ir::Node& node) {
          const auto is_its = [&](const ir::Store* store) {
            return store->value->type == node.type && ir::same(store->address, node.operands[0]);
          };
          if (node.op == Op::load && std::ranges::none_of(stored, is_its))
            read.merge(points_to_.targets(node.operands[0]));
          if (node.op == Op::read && node.variable()->in_memory())
            read.insert({Object::Kind::variable, node.variable()});
        });
      });
      if (const auto* copy = stmt.as<ir::Copy>()) read.merge(points_to_.targets(copy->from));
      ir::walk(stmt, [&](const Stmt& inner) {
        ir::for_each_target(inner, [&](const Variable* set) {
          std::erase_if(stored, [&](const ir::Store* store) { return mentions(store->address, set); });
        });
      });
      ir::for_each_block(stmt, [&](const Block& inner) { add_inputs(inner, stored, read); });
      if (const auto* store = stmt.as<ir::Store>();
          store != nullptr && !ir::any_node(store->address, looks_at_memory))
        stored.push_back(store);
    }
  }

  /// Those that may change what the loop reads, so that a second run would differ.
  [[nodiscard]] std::set<const ir::Store*> overwriting_stores(const ir::For& loop,
                                                              const ModRef& effects) const {
    Objects read;
    add_inputs(loop.body, {}, read);
    std::set<const ir::Store*> stores;
    ir::walk(loop.body, [&](const Stmt& stmt) {
      const auto* store = stmt.as<ir::Store>();
      if (store == nullptr) return;
      Objects written = points_to_.targets(store->address);
      std::erase_if(written, [&](const Object& each) {
        return each.kind == Object::Kind::variable && effects.declares(each.variable);
      });
      if (may_overlap(written, read)) stores.insert(store);
    });
    return stores;
  }

  /// Each store must run at most once in an iteration, and its root must stay the same.
  static bool can_log(ir::For& loop, const std::set<const ir::Store*>& stores, const ModRef& effects) {
    const std::vector<ir::For*> levels = levels_of(loop);
    if (levels.size() == 1 && ir::constant_of(loop.step) != 1) return false;
    const auto is_invariant = [&](const Expr& value) { return is_fixed_but_for(value, effects); };
    std::size_t found = 0;
    const std::function<void(const Block&)> count = [&](const Block& code) {
      for (const Stmt& stmt : code) {
        found += stores.count(stmt.as<ir::Store>());
        if (stmt.is<ir::If>()) ir::for_each_block(stmt, count);
      }
    };
    count(levels.back()->body);
    return found == stores.size() && is_invariant(levels.back()->begin) && is_invariant(levels.back()->end) &&
           std::ranges::all_of(stores, [&](const ir::Store* store) {
             const Scalar type = store->value->type;
             // Otherwise the log's read would take the blame for a bad address.
             const auto reads_it = [&](const ir::Node& node) {
               return node.op == Op::load && ir::same(node.operands[0], store->address);
             };
             return type != Scalar::ptr && size_of(type) <= sizeof(double) &&
                    is_invariant(split_address(store->address).first) &&
                    (!store->access.is_checked || has_node(loop.body, reads_it));
           });
  }

  /// A chunk is one turn of each level but the last, and as much of that as the logs then hold.
  void emit_chunks(ir::For& loop, std::size_t depth, const std::set<const ir::Store*>& stores, Emitter& out) {
    const std::vector<ir::For*> levels = levels_of(loop);
    if (depth == levels.size()) return emit_logged(std::move(loop), stores, out);
    const std::int64_t rows = levels.size() == 1 ? 1 : loop.step->integer();
    ir::For& level = *levels[depth];
    const Expr span = i64(depth + 1 == levels.size() ? log_slots / rows : rows), end = out.keep(level.end);
    Variable* start = out.variable(level.begin);
    ir::Loop chunks{.condition = less(ir::read(start), end)};
    Emitter chunk = out.into(chunks.body);
    level.begin = chunk.keep(ir::read(start));
    level.end = chunk.keep(minimum(add(level.begin, span), end));
    out.into(chunks.step).emit(ir::Assign{start, add(ir::read(start), span)});
    emit_chunks(loop, depth + 1, stores, chunk);
    out.emit(std::move(chunks));
  }

  Variable* log_at(std::size_t index) {
    if (index == logs.size()) {
      logs.push_back(arena_.add(
          Variable{.name = std::string(undo_log_name), .size = log_slots * sizeof(double), .align = 64}));
    }
    return logs[index];
  }

  static Expr entry_of(Variable* log, const Expr& slot, Scalar type) {
    return ir::offset(ir::address(log), multiply(slot, bytes(size_of(type))));
  }

  static Expr logged(Variable* log, const Expr& slot, Scalar type) {
    return ir::load(type, entry_of(log, slot, type), ir::trusted(type));
  }

  /// Each iteration logs what it overwrites, and where, unless the counters tell that.
  void emit_logged(ir::For loop, const std::set<const ir::Store*>& stores, Emitter& out) {
    ir::For tested = loop;
    const ModRef effects(tested);
    const std::vector<ir::For*> levels = levels_of(loop);
    Expr slot = i64(0);
    VariableSet counters;
    for (const ir::For* level : levels) {
      const Expr width = out.keep(subtract(level->end, level->begin));
      slot = add(multiply(slot, width), subtract(ir::read(level->counter), level->begin));
      counters.insert(level->counter);
    }
    const auto put = [&](Variable* log, const Expr& value, Emitter& at) {
      at.emit(ir::Store{entry_of(log, slot, value->type), value, ir::trusted(value->type)});
    };
    std::size_t used_logs = 0;
    Block body, restore;
    Emitter start = out.into(body);
    const std::function<void(Block&, bool)> log_stores = [&](Block& code, bool always_runs) {
      Block result;
      for (Stmt& stmt : code) {
        Emitter at(arena_, result, stmt.where);
        if (stmt.is<ir::If>()) ir::for_each_block(stmt, [&](Block& arm) { log_stores(arm, false); });
        if (const auto* store = stmt.as<ir::Store>(); stores.contains(store)) {
          const auto [root, offset] = split_address(store->address);
          const Scalar type = store->value->type;
          Variable* values = log_at(used_logs++);
          put(values, ir::load(type, store->address, store->access), at);
          ir::Store back{store->address, logged(values, slot, type), {.is_checked = false}};
          if (always_runs && is_fixed_but_for(offset, effects, counters)) {
            restore.emplace(restore.begin(), back, stmt.where);
          } else {
            Variable* offsets = log_at(used_logs++);
            put(offsets, i64(not_stored), start);
            put(offsets, offset, at);
            const Expr place = logged(offsets, slot, Scalar::i64);
            back.address = ir::offset(root, place);
            restore.emplace(restore.begin(), ir::If{equal(place, i64(not_stored)), {}, {{back, stmt.where}}},
                            stmt.where);
          }
        }
        at.append(std::move(stmt));
      }
      code = std::move(result);
    };
    log_stores(levels.back()->body, !has_exit(levels.back()->body));
    start.append(std::move(levels.back()->body));
    levels.back()->body = std::move(body);
    for (const ir::For* level : std::views::reverse(levels))
      restore = backwards(*level, std::move(restore), out);
    emit_flagged(std::move(loop), std::move(tested), std::move(restore), out);
  }

  /// `body`, which is written for the counter of `loop`, from the last iteration to the first.
  static Block backwards(const ir::For& loop, Block body, const Emitter& beside) {
    Block result;
    beside.into(result).repeat(subtract(loop.end, loop.begin), [&](Emitter& each, const Expr& turn) {
      rename(body, {{loop.counter, each.variable(subtract(subtract(loop.end, i64(1)), turn))}});
      each.append(std::move(body));
    });
    return result;
  }

  /// `tested` is the loop as it was, if that differs; `undo` restores the memory.
  void emit_flagged(ir::For loop, std::optional<ir::For> tested, Block undo, Emitter& out) {
    Emitter again = out.into(undo);
    for (Variable* variable : ModRef(loop.body).assigned_outside())
      again.emit(ir::Assign{variable, out.keep(ir::read(variable))});
    loop.begin = out.keep(loop.begin);
    loop.end = out.keep(loop.end);
    if (!tested) tested = loop;
    drop_tile_steps(*tested);
    VariableMap names{{loop.counter, again.declare(Scalar::i64)}};
    Block copy = clone({{std::move(*tested), out.where()}}, arena_, names);
    ir::edit(copy, [](Stmt& stmt) {
      if (schedule_of(stmt) != nullptr) stmt.as<ir::For>()->schedule->is_fallback = true;
    });
    again.append(std::move(copy));

    flagged.insert(loop.counter);
    const Expr is_raised = emit_with_nan_probes(std::move(loop), out);
    out.emit(ir::If{is_raised, std::move(undo), {}});
  }

  const Block original_;
  const PointsTo points_to_;
  ir::Arena& arena_;
};

}  // namespace

VariableSet add_nan_flags(Block& body, ir::Arena& arena) {
  NanFlagger flagger(body, arena);
  flagger.block(body);
  for (Variable* log : flagger.logs) body.emplace(body.begin(), ir::Declare{log});
  return std::move(flagger.flagged);
}

bool is_nan_flag_or_log(const Variable* variable) {
  return variable->name == nan_flag_name || variable->name == undo_log_name;
}

}  // namespace accsh::plan
