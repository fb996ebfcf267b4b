#include "plan/fusion/flatten.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "analysis/jumps.hpp"
#include "analysis/mod_ref.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "plan/code.hpp"

namespace accsh::plan::fusion {
namespace {

constexpr std::size_t most_flat_statements = 3000;
/// A parallel loop inside another is unrolled too, if it has at most this many iterations.
constexpr std::int64_t most_unrolled_parallel = 9;

bool has_load(const Expr& expr) {
  return ir::any_node(expr, [](const ir::Node& node) { return node.op == Op::load; });
}

Expr table_element(const Variable& table, std::int64_t offset, Scalar type) {
  if (offset < 0 || std::cmp_greater(offset + size_of(type), table.image.size())) return nullptr;
  const auto element = [&](auto value) {
    std::memcpy(&value, &table.image[offset], size_of(type));
    return value;
  };
  if (is_integer(type)) return ir::integer(type, element(std::int64_t{0}));
  if (type == Scalar::f32) return ir::floating(type, element(0.0F));
  return type == Scalar::f64 ? ir::floating(type, element(0.0)) : nullptr;
}

/// Shows the scalars that an object is made of. Gives the bytes that they cover.
std::int64_t for_each_scalar(const ir::Type& type, std::int64_t offset,
                             const std::function<void(Scalar, std::int64_t)>& visit) {
  if (type.scalar != Scalar::none) {
    visit(type.scalar, offset);
    return size_of(type.scalar);
  }
  std::int64_t covered = 0;
  if (type.kind == ir::TypeKind::array) {
    for (std::uint64_t index = 0; index < type.count.value_or(0); ++index)
      covered += for_each_scalar(*type.element, offset + covered, visit);
  } else if (type.kind == ir::TypeKind::record && !type.record->is_union) {
    for (const ir::Member& member : type.record->members) {
      if (!member.bit_width)
        covered += for_each_scalar(*member.type, offset + static_cast<std::int64_t>(member.offset), visit);
    }
  }
  return covered;
}

class Flattener {
 public:
  Flattener(bool has_one_gang, ir::Arena& arena)
      : has_one_gang_(has_one_gang), arena_(arena), jump_(arena.temporary(Scalar::i64, "jump")) {}

  /// Gives the place of the last nest in `body`.
  std::size_t run(const Block& body, Location where, FlatKernel& flat) {
    Block outside;
    Emitter out(arena_, outside, where);
    assign(jump_, i64(0), out);
    std::size_t place = 0, done = 0;
    for (std::size_t index = 0; index < body.size(); ++index) {
      if (!is_parallel_loop(body[index])) continue;
      block(std::span(body).subspan(done, index - done), out);
      nest_ = {.body = outside};
      Emitter inside = out.into(nest_.body);
      if (effect_depths_.contains(0) || (has_one_gang_ ? done != 0 : !schedule_of(body[index])->levels.gang))
        throw FusionObstacle("it does work outside its gang loops");
      effect_depths_.clear();
      share(*body[index].as<ir::For>(), inside);
      if (std::ranges::any_of(effect_depths_,
                              [&](std::size_t depth) { return depth != nest_.counters.size(); }))
        throw FusionObstacle("its loops are not tightly nested");
      if (!Box{{}, nest_.counts}.empty()) flat.nests.push_back(std::move(nest_));
      place = index;
      done = index + 1;
    }
    block(std::span(body).subspan(done), out);
    if (effect_depths_.contains(0)) {
      if (done != 0 || !has_one_gang_) throw FusionObstacle("it does work outside its gang loops");
      flat.nests.push_back({.body = std::move(outside)});
    }
    flat.accumulators.assign(accumulators_.begin(), accumulators_.end());
    for (const GangReduction& reduction : flat.reductions) require_own(reduction.partial);
    return place;
  }

 private:
  struct Knowledge {
    std::map<Variable*, Expr> values;  ///< Constants; for a pointer, what it is an offset from.
    VariableSet foreign;               ///< Another iteration may have set these.
  };
  struct Exits {
    std::int64_t leave = 0, next = 0;
  };

  void require_own(Variable* variable) const {
    if (known_.foreign.contains(variable))
      throw FusionObstacle("'" + variable->name + "' passes from one iteration to another");
  }

  Variable* offset_of(Variable* pointer) {
    Variable*& offset = offsets_[pointer];
    if (offset == nullptr) offset = arena_.temporary(Scalar::i64, pointer->name);
    return offset;
  }

  Expr read(Variable* variable) {
    require_own(variable);
    const auto known = known_.values.find(variable);
    if (known == known_.values.end()) return ir::read(variable);
    return variable->scalar == Scalar::ptr ? ir::offset(known->second, read(offset_of(variable)))
                                           : known->second;
  }

  static Expr plain_address(const Expr& address, const ir::Access& access, Scalar type) {
    if (access.is_volatile || access.align < align_of(type))
      throw FusionObstacle("it has a volatile or a packed access");
    const auto [base, offset] = split_address(address);
    return ir::offset(base, offset);
  }

  Expr load(Scalar type, const Expr& pointer, const ir::Access& access, Emitter& out) {
    const Expr address = plain_address(pointer, access, type);
    const auto [base, offset] = split_address(address);
    if (const auto place = ir::constant_of(offset);
        place && is_argument(base) && base->variable()->is_table) {
      if (Expr element = table_element(*base->variable(), *place, type)) return element;
    }
    Variable* loaded = arena_.temporary(type);
    emit(ir::Assign{loaded, ir::load(type, address, ir::trusted(type))}, out);
    return ir::read(loaded);
  }

  void store(const Expr& pointer, const Expr& stored, const ir::Access& access, Emitter& out) {
    const Expr address = plain_address(pointer, access, stored->type);
    note_store(split_address(address).first);
    emit(ir::Store{address, stored, ir::trusted(stored->type)}, out);
  }

  void note_store(const Expr& base) {
    if (base->op != Op::address) {
      effect_depths_.insert(depth_);
    } else if (declared_at_[base->variable()] != depth_) {
      throw FusionObstacle("its iterations share '" + base->variable()->name + "'");
    }
  }

  Expr value(const Expr& expr, Emitter& out) {
    if (expr->op == Op::read) return read(expr->variable());
    if (expr->operands.empty()) return expr;
    std::vector<Expr> operands{value(expr->operands[0], out)};
    if (expr->op == Op::load) return load(expr->type, operands[0], expr->access(), out);
    if (expr->op == Op::select) {
      if (const auto choice = ir::constant_of(operands[0]))
        return value(expr->operands[*choice != 0 ? 1 : 2], out);
      if (has_load(expr->operands[1]) || has_load(expr->operands[2])) {
        Variable* result = arena_.temporary(expr->type);
        const auto arm = [&](std::size_t k) {
          return [&, k](Emitter& at) { assign(result, value(expr->operands[k], at), at); };
        };
        branch(operands[0], arm(1), arm(2), out);
        return read(result);
      }
    }
    for (const Expr& operand : std::span(expr->operands).subspan(1)) operands.push_back(value(operand, out));
    return ir::with_operands(*expr, std::move(operands));
  }

  template <typename T>
  void emit(T statement, Emitter& out) {
    count_statement();
    out.emit(std::move(statement));
  }

  void count_statement() {
    if (++statements_ > most_flat_statements) throw FusionObstacle("an iteration is too long");
  }

  void assign(Variable* variable, const Expr& given, Emitter& out) {
    known_.foreign.erase(variable);
    known_.values.erase(variable);
    if (variable->in_memory()) {
      note_store(ir::address(variable));
    } else if (variable->is_accumulator && declared_at_[variable] == 0) {
      if (depth_ == 0) return;
      accumulators_.add(variable);
      effect_depths_.insert(depth_);
    } else if (variable->scalar == Scalar::ptr) {
      if (const auto [base, offset] = split_address(given); is_argument(base) || base->op == Op::address) {
        known_.values[variable] = base;
        return assign(offset_of(variable), offset, out);
      }
    } else if (given->op == Op::constant) {
      known_.values[variable] = given;
    }
    emit(ir::Assign{variable, given}, out);
  }

  using Arm = std::function<void(Emitter&)>;

  void branch(const Expr& condition, const Arm& then, const Arm& otherwise, Emitter& out) {
    if (const auto choice = ir::constant_of(condition)) return *choice != 0 ? then(out) : otherwise(out);
    ir::If choice{condition};
    Emitter first = out.into(choice.then), second = out.into(choice.otherwise);
    Knowledge other = known_;
    then(first);
    std::swap(known_, other);
    otherwise(second);
    known_.foreign.merge(other.foreign);
    std::erase_if(known_.values, [&](const auto& entry) {
      const auto found = other.values.find(entry.first);
      return found == other.values.end() || !ir::same(found->second, entry.second);
    });
    emit(std::move(choice), out);
  }

  // While `jump_` is not 0 it names the label that is being jumped to, and statements are passed over.

  static std::int64_t target_of(std::uint32_t label) { return std::int64_t{label} + 1; }

  void jump(std::int64_t target, Emitter& out) {
    if (!ahead_.contains(target)) throw FusionObstacle("it jumps backwards, or out of an iteration");
    awaited_.insert(target);
    assign(jump_, i64(target), out);
  }

  void arrive(std::int64_t target, Emitter& out) {
    ahead_.erase(target);
    if (awaited_.erase(target) == 0) return;
    assign(jump_,
           awaited_.empty() ? i64(0) : ir::select(equal(read(jump_), i64(target)), i64(0), read(jump_)), out);
  }

  std::int64_t new_target() { return *ahead_.insert(--last_target_).first; }

  void block(std::span<const Stmt> code, Emitter& out) {
    for (const Stmt& stmt : code) {
      if (const auto* label = stmt.as<ir::Label>()) ahead_.insert(target_of(label->number));
      if (const auto* declare = stmt.as<ir::Declare>()) declared_at_[declare->variable] = depth_;
    }
    while (!code.empty()) {
      const auto length =
          static_cast<std::size_t>(std::ranges::find_if(code, &Stmt::is<ir::Label>) - code.begin());
      straight(code.first(length), out);
      if (length == code.size()) break;
      arrive(target_of(code[length].as<ir::Label>()->number), out);
      code = code.subspan(length + 1);
    }
  }

  /// Of statements with no label between them.
  void straight(std::span<const Stmt> code, Emitter& out) {
    for (; !code.empty() && ir::constant_of(read(jump_)) == 0; code = code.subspan(1))
      statement(code.front(), out);
    if (code.empty()) return;
    const auto rest = [&](Emitter& at) {
      assign(jump_, i64(0), at);
      straight(code, at);
    };
    branch(equal(read(jump_), i64(0)), rest, [](Emitter& /*at*/) {}, out);
  }

  void turn(const Block& body, std::int64_t leave, Emitter& out) {
    count_statement();
    const std::int64_t next = new_target();
    exits_.push_back({leave, next});
    block(body, out);
    exits_.pop_back();
    arrive(next, out);
  }

  std::int64_t constant(const Expr& expr, Emitter& out) {
    const auto known = ir::constant_of(value(expr, out));
    if (!known) throw FusionObstacle("it has a loop whose length is not known at its launch");
    return *known;
  }

  /// The loop's counter becomes one of the nest's.
  void share(const ir::For& loop, Emitter& out) {
    if (nest_.counters.size() != depth_ || exits_.size() != depth_)
      throw FusionObstacle("its loops are not tightly nested");
    nest_.counts[depth_++] = constant(loop.end, out);
    assign(loop.counter, ir::read(nest_.counters.emplace_back(arena_.temporary(Scalar::i64))), out);
    const auto estrange = [&, carried = ModRef(loop).assigned_outside()] {
      for (Variable* variable : carried) {
        if (variable != loop.counter && (!variable->is_accumulator || declared_at_[variable] != 0))
          known_.foreign.insert(variable);
      }
    };
    estrange();
    const std::set<std::int64_t> outer = std::exchange(ahead_, {});
    turn(loop.body, 0, out);
    ahead_ = outer;
    estrange();
    known_.foreign.insert(loop.counter);
    --depth_;
  }

  void unroll(const ir::For& loop, Emitter& out) {
    const std::int64_t leave = new_target(), end = constant(loop.end, out), step = constant(loop.step, out);
    for (std::int64_t counter = constant(loop.begin, out); counter < end; counter += step) {
      assign(loop.counter, i64(counter), out);
      turn(loop.body, leave, out);
    }
    arrive(leave, out);
  }

  void unroll(const ir::Loop& loop, Emitter& out) {
    const std::int64_t leave = new_target();
    block(loop.init, out);
    for (bool tests = loop.tests_first;; tests = true) {
      if (tests) block(loop.test, out);
      if (tests && constant(loop.condition, out) == 0) break;
      turn(loop.body, leave, out);
      block(loop.step, out);
    }
    arrive(leave, out);
  }

  void copy(const ir::Copy& stmt, Emitter& out) {
    const Expr to = value(stmt.to, out), from = value(stmt.from, out);
    std::vector<std::pair<std::int64_t, Expr>> parts;
    const auto take = [&](Scalar type, std::int64_t offset) {
      count_statement();
      parts.emplace_back(offset, load(type, ir::offset(from, i64(offset)), stmt.from_access, out));
    };
    if (stmt.to_access.type == nullptr ||
        for_each_scalar(*stmt.to_access.type, 0, take) != ir::constant_of(value(stmt.size, out)))
      throw FusionObstacle("it copies a run of bytes");
    for (const auto& [offset, part] : parts) store(ir::offset(to, i64(offset)), part, stmt.to_access, out);
  }

  void fill(const ir::Fill& stmt, Emitter& out) {
    const Expr to = value(stmt.to, out);
    if (to->op != Op::address ||
        ir::constant_of(stmt.size) != static_cast<std::int64_t>(to->variable()->size))
      throw FusionObstacle("it fills a run of bytes");
    note_store(to);
    emit(ir::Fill{to, value(stmt.byte, out), stmt.size, ir::trusted(Scalar::u8)}, out);
  }

  void statement(const Stmt& stmt, Emitter& out) {
    std::visit(
        ir::Overloaded{[&](const ir::Declare& declare) {
                         if (declare.size) throw FusionObstacle("it has an array of run-time size");
                       },
                       [&](const ir::Assign& set) { assign(set.variable, value(set.value, out), out); },
                       [&](const ir::Fold& fold) { assign(fold.result, value(fold.value, out), out); },
                       [&](const ir::Store& put) {
                         const Expr address = value(put.address, out);
                         store(address, value(put.value, out), put.access, out);
                       },
                       [&](const ir::Copy& each) { copy(each, out); },
                       [&](const ir::Fill& each) { fill(each, out); },
                       [&](const ir::If& choice) {
                         branch(
                             value(choice.condition, out), [&](Emitter& at) { block(choice.then, at); },
                             [&](Emitter& at) { block(choice.otherwise, at); }, out);
                       },
                       [&](const ir::For& loop) {
                         const bool is_shared = is_parallel_loop(stmt) && depth_ != 0 && depth_ < axes &&
                                                (constant(loop.end, out) > most_unrolled_parallel ||
                                                 (exits_.size() == depth_ && depth_ + 1 < axes &&
                                                  ir::any_stmt(loop.body, is_parallel_loop)));
                         is_shared ? share(loop, out) : unroll(loop, out);
                       },
                       [&](const ir::Loop& loop) { unroll(loop, out); },
                       [&](const ir::Break& /*unused*/) { jump(exits_.back().leave, out); },
                       [&](const ir::Continue& /*unused*/) { jump(exits_.back().next, out); },
                       [&](const ir::Goto& go) { jump(target_of(go.label), out); },
                       [&](const ir::Atomic& /*unused*/) { throw FusionObstacle("it has an atomic access"); },
                       [&](const auto& /*unused*/) { throw FusionObstacle("it has a call or a 'switch'"); }},
        stmt.node);
  }

  bool has_one_gang_;
  ir::Arena& arena_;
  Variable* jump_;
  FlatNest nest_;
  Knowledge known_;
  std::size_t depth_ = 0;  ///< How many of the nest's loops are open.
  std::size_t statements_ = 0;
  std::set<std::size_t> effect_depths_;
  std::map<Variable*, std::size_t> declared_at_;
  std::map<Variable*, Variable*> offsets_;
  VariableList accumulators_;
  std::vector<Exits> exits_;
  std::set<std::int64_t> ahead_, awaited_;  ///< The targets that may be jumped to, and those that have been.
  std::int64_t last_target_ = 0;
};

/// Adds what the statements read that store, may fault or set a `needed` variable. Gives whether there are
/// any.
bool mark_needed(Block& code, VariableSet& needed, bool drops_others) {
  Block kept;
  bool has_any = false;
  for (Stmt& stmt : code | std::views::reverse) {
    const auto* assign = stmt.as<ir::Assign>();
    bool is_needed =
        stmt.is<ir::Store, ir::Fill>() ||
        (assign != nullptr && (needed.contains(assign->variable) || assign->variable->in_memory()));
    ir::for_each_operand(std::as_const(stmt),
                         [&](const Expr& operand) { is_needed |= ir::any_node(operand, is_checked); });
    ir::for_each_block(stmt, [&](Block& inner) { is_needed |= mark_needed(inner, needed, drops_others); });
    if (!is_needed) continue;
    has_any = true;
    ir::for_each_operand(std::as_const(stmt), [&](const Expr& operand) {
      ir::walk_nodes(operand, [&](const ir::Node& node) {
        if (node.op == Op::read) needed.insert(node.variable());
      });
    });
    if (drops_others) kept.push_back(std::move(stmt));
  }
  if (drops_others) code.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  return has_any;
}

void require_plain_values(const Block& body) {
  const auto check = [](const Expr& expr) {
    if (ir::any_node(expr,
                     [](const ir::Node& node) { return node.type == Scalar::ptr || node.op == Op::query; }))
      throw FusionObstacle("it loads, compares or chooses a pointer");
  };
  ir::walk(body, [&](const Stmt& stmt) {
    const Expr* address = address_in(stmt);
    if (address == nullptr)
      return stmt.is<ir::Fill>() ? check(stmt.as<ir::Fill>()->byte) : ir::for_each_operand(stmt, check);
    const auto [base, offset] = split_address(*address);
    check(is_argument(base) || base->op == Op::address ? offset : base);
    check(stmt.is<ir::Store>() ? stmt.as<ir::Store>()->value : ir::read(stmt.as<ir::Assign>()->variable));
  });
}

/// Keeps of the statements around the nest those that its reductions depend on.
void take_frame(const Block& body, std::size_t place, FlatKernel& flat) {
  VariableSet needed(flat.accumulators.begin(), flat.accumulators.end());
  for (const GangReduction& reduction : flat.reductions) needed.insert({reduction.partial, reduction.target});
  for (std::size_t index = body.size(); index-- > 0;) {
    const Stmt& stmt = body[index];
    const auto* declare = stmt.as<ir::Declare>();
    const auto is_needed = [&](Variable* variable) { return needed.contains(variable); };
    if (index == place ||
        !(declare != nullptr ? is_needed(declare->variable)
                             : std::ranges::any_of(ModRef(stmt).assigned_outside(), is_needed)))
      continue;
    bool is_plain = stmt.is<ir::Declare, ir::Assign, ir::Fold>();
    ir::walk_nodes(stmt,
                   [&](const ir::Node& node) { is_plain &= !can_fault(node) && node.op != Op::address; });
    if (!is_plain) throw FusionObstacle("its reduction has work outside the loop");
    for (Variable* variable : mentioned({&stmt, 1})) needed.insert(variable);
    Block& side = index < place ? flat.before : flat.after;
    side.insert(side.begin(), stmt);
  }
}

}  // namespace

const Expr* address_in(const Stmt& stmt) {
  if (const auto* store = stmt.as<ir::Store>()) return &store->address;
  const auto* assign = stmt.as<ir::Assign>();
  return assign != nullptr && assign->value->op == Op::load ? assign->value->operands.data() : nullptr;
}

void tidy_body(Block& body, const VariableSet& free) {
  VariableSet needed = free;
  for (std::size_t known = SIZE_MAX; std::exchange(known, needed.size()) != needed.size();)
    mark_needed(body, needed, false);
  mark_needed(body, needed, true);
  Block declarations;
  for (Variable* variable : mentioned(body)) {
    if (variable->storage != ir::Storage::argument && !free.contains(variable))
      declarations.emplace_back(ir::Declare{variable});
  }
  body.insert(body.begin(), declarations.begin(), declarations.end());
}

FlatKernel flatten(const Kernel& kernel, const Block& body, const VariableMap& names, bool has_one_gang,
                   ir::Arena& arena) {
  FlatKernel flat{.reductions = kernel.reductions};
  for (GangReduction& reduction : flat.reductions) {
    if (reduction.partial->scalar == Scalar::none) throw FusionObstacle("it reduces into an array");
    reduction.partial = names.at(reduction.partial);
    reduction.target = names.at(reduction.target);
  }
  const std::size_t place = Flattener(has_one_gang, arena).run(body, kernel.site.where, flat);
  if (!flat.reductions.empty()) {
    if (has_one_gang || kernel.reads_results || flat.nests.size() != 1 ||
        std::ranges::count_if(body, is_parallel_loop) != 1)
      throw FusionObstacle("its reduction is not that of one gang loop");
    take_frame(body, place, flat);
  } else if (!flat.accumulators.empty()) {
    throw FusionObstacle("its reduction is not across gangs");
  }
  for (FlatNest& nest : flat.nests) {
    VariableSet free(nest.counters.begin(), nest.counters.end());
    free.insert(flat.accumulators.begin(), flat.accumulators.end());
    tidy_body(nest.body, free);
    require_plain_values(nest.body);
  }
  return flat;
}

}  // namespace accsh::plan::fusion
