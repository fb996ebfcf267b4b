#include "plan/residency/overwrites.hpp"

#include <algorithm>

namespace accsh::plan {
namespace {

/// Stores that differ at most in the constant part of their address.
struct StoreFamily {
  const NestAccess* first;
  Polynomial varying;
  std::map<std::pair<std::int64_t, std::int64_t>, std::set<const Stmt*>> by_bytes;  ///< From and to.
  std::vector<Widening> widenings;
};

bool are_in_one_loop(const NestAccess& a, const NestAccess& b) {
  return a.levels.back().loop == b.levels.back().loop;
}

std::vector<StoreFamily> group_stores(const ir::For& loop, const std::vector<NestAccess>& accesses) {
  // A nest shows its stores in the order of the code.
  std::vector<const Stmt*> stores;
  ir::walk(loop.body, [&](const Stmt& stmt) {
    if (stmt.is<ir::Store>()) stores.push_back(&stmt);
  });
  constexpr std::int64_t largest_constant = std::int64_t{1} << 40;
  constexpr std::size_t most_families = 64;
  std::vector<StoreFamily> families;
  auto next = stores.begin();
  for (const NestAccess& access : accesses) {
    if (!access.is_write || access.atomic != nullptr || access.type == Scalar::none) continue;
    const Stmt* store = *next++;
    const std::int64_t constant = access.address.offset.constant_term();
    if (constant < -largest_constant || constant > largest_constant) continue;
    const Polynomial varying = access.address.offset - Polynomial(constant);
    auto family = std::ranges::find_if(families, [&](const StoreFamily& other) {
      return are_in_one_loop(*other.first, access) && other.varying == varying &&
             ir::same(other.first->address.base, access.address.base);
    });
    if (family == families.end() && families.size() == most_families) continue;
    if (family == families.end()) family = families.insert(family, {&access, varying});
    family->by_bytes[{constant, constant + size_of(access.type)}].insert(store);
    std::ranges::copy(access.address.widenings, std::back_inserter(family->widenings));
  }
  return families;
}

/// Answers for the bodies of a nest's loops.
class Passages {
 public:
  /// Whether each iteration of each loop runs the next one.
  bool are_always_entered(const std::vector<NestLevel>& levels) {
    for (std::size_t d = 1; d < levels.size(); ++d) {
      const auto is_inner = [&](const Stmt& stmt) { return stmt.as<ir::For>() == levels[d].loop; };
      if (!flow_of(*levels[d - 1].loop).always_passes(is_inner)) return false;
    }
    return true;
  }

  /// The first unbroken run of bytes that each iteration stores; empty if there is none.
  std::pair<std::int64_t, std::int64_t> always_stored(const StoreFamily& family) {
    const Dataflow& flow = flow_of(*family.first->levels.back().loop);
    std::pair<std::int64_t, std::int64_t> run;
    for (const auto& [part, stores] : family.by_bytes) {
      if (!flow.always_passes([&](const Stmt& stmt) { return stores.contains(&stmt); })) continue;
      if (run.first == run.second) run = part;
      if (part.first <= run.second) run.second = std::max(run.second, part.second);
    }
    return run;
  }

 private:
  const Dataflow& flow_of(const ir::For& loop) { return flows_.try_emplace(&loop, loop.body).first->second; }

  std::map<const ir::For*, Dataflow> flows_;
};

bool runs_every_iteration(const NestLevel& level) {
  const auto breaks = [](const Block& body) {
    bool found = false;
    for_each_exit(body, [&](const Stmt& exit) { found |= !exit.is<ir::Continue>(); });
    return found;
  };
  return level.is_counted && ir::constant_of(level.loop->begin) == 0 &&
         ir::constant_of(level.loop->step) == 1 && !breaks(level.loop->body);
}

}  // namespace

/// Computes, before a launch, values that are the same throughout its kernel.
class Overwrites::Evaluator {
 public:
  Evaluator(const Dataflow& dataflow, const LaunchValues& values) : dataflow_(dataflow), values_(values) {}

  std::optional<KernelAccesses::Run> run_of(const Sweep& sweep) {
    is_known_ = true;
    steps_left_ = most_steps;
    if (!std::ranges::all_of(sweep.conditions, [&](const Expr& test) { return value(test) != 0; })) return {};
    counts_.clear();
    for (const Expr& count : sweep.counts) counts_.push_back(value(count));
    if (!std::ranges::all_of(counts_, [](std::int64_t count) { return count > 0 && count < largest; }))
      return {};
    for (const auto& [type, form] : sweep.narrow) {
      const auto [low, high] = span_of(form);
      is_known_ &= low >= least_value(type) && high < least_value(type) + count_of_values(type);
    }
    const Wide low = span_of(sweep.offset).first;
    std::ranges::sort(terms_);
    Wide bytes = sweep.bytes;
    for (const auto& [stride, last] : terms_) {
      is_known_ &= stride <= bytes;
      bytes += stride * last;
    }
    const auto base = static_cast<std::uint64_t>(value(sweep.base));
    if (!is_known_ || bytes >= largest || low <= -largest || low >= largest) return {};
    return {{base + static_cast<std::uint64_t>(low), static_cast<std::uint64_t>(bytes)}};
  }

 private:
  __extension__ using Wide = __int128;
  static constexpr std::int64_t largest = std::int64_t{1} << 48;
  static constexpr int most_steps = 1024;

  /// The least and the greatest value. It leaves the size of each stride, with its counter's last value.
  std::pair<Wide, Wide> span_of(const Form& form) {
    Wide low = value(form.start), high = low;
    terms_.clear();
    for (std::size_t d = 0; d < counts_.size(); ++d) {
      const Wide stride = value(form.strides[d]), last = counts_[d] - 1;
      (stride < 0 ? low : high) += stride * last;
      if (last != 0) terms_.emplace_back(stride < 0 ? -stride : stride, last);
    }
    return {low, high};
  }

  std::int64_t unknown() {
    is_known_ = false;
    return 0;
  }

  std::int64_t value(const Expr& expr) {
    if (!is_known_ || --steps_left_ < 0 || !(is_integer(expr->type) || expr->type == Scalar::ptr))
      return unknown();
    const Scalar type = expr->type == Scalar::ptr ? Scalar::u64 : expr->type;
    const auto operand = [&](std::size_t k) { return static_cast<std::uint64_t>(value(expr->operands[k])); };
    switch (expr->op) {
      case Op::constant: return expr->integer();
      case Op::read: return value_of(expr->variable());
      case Op::load: {
        const std::optional<std::uint64_t> bits = values_.load(operand(0), size_of(type));
        return bits ? wrap(type, *bits) : unknown();
      }
      case Op::select: return value(expr->operands[operand(0) != 0 ? 1 : 2]);
      case Op::convert: return wrap(type, operand(0));
      case Op::offset:
      case Op::add: return wrap(type, operand(0) + operand(1));
      case Op::multiply: return wrap(type, operand(0) * operand(1));
      default: return folded(*expr);
    }
  }

  std::int64_t value_of(Variable* variable) {
    if (variable->storage == ir::Storage::argument) return values_.argument(variable->index);
    const Stmt* definition = dataflow_.sole_definition(variable);
    return definition != nullptr ? value(definition->as<ir::Assign>()->value) : unknown();
  }

  std::int64_t folded(const ir::Node& node) {
    if (node.op < Op::negate || node.op > Op::less_equal) return unknown();
    std::vector<Expr> operands;
    for (const Expr& operand : node.operands) {
      if (!is_integer(operand->type)) return unknown();
      operands.push_back(ir::integer(operand->type, value(operand)));
    }
    const auto result =
        is_known_ ? ir::constant_of(ir::with_operands(node, std::move(operands))) : std::nullopt;
    return result ? *result : unknown();
  }

  const Dataflow& dataflow_;
  const LaunchValues& values_;
  std::vector<std::int64_t> counts_;
  std::vector<std::pair<Wide, Wide>> terms_;
  bool is_known_ = true;
  int steps_left_ = 0;
};

Overwrites::Overwrites(const Kernel& kernel)
    : switches_(kernel.switches), body_(kernel.body), dataflow_(body_) {
  scan(body_, {});
}

/// Whether the plan has made it, to choose between two versions of the same code. The second takes nothing
/// for granted.
bool Overwrites::has_fallback(const ir::If& choice) const {
  const auto is_fallback = [](const Stmt& stmt) {
    return schedule_of(stmt) != nullptr && schedule_of(stmt)->is_fallback;
  };
  if (!ir::any_stmt(choice.otherwise, is_fallback)) return false;
  // A program's own conditions hold neither a switch nor a range test.
  VariableSet seen;
  std::vector<Expr> parts{choice.condition};
  const auto is_the_plans = [&](const ir::Node& node) {
    if (node.op != Op::read) return node.op == Op::readable || node.op == Op::writable;
    Variable* variable = node.variable();
    if (variable->storage == ir::Storage::argument)
      return std::ranges::count(switches_, variable->index) != 0;
    const Stmt* definition = seen.insert(variable).second ? dataflow_.sole_definition(variable) : nullptr;
    if (definition != nullptr) parts.push_back(definition->as<ir::Assign>()->value);
    return false;
  };
  while (!parts.empty()) {
    const Expr part = std::move(parts.back());
    parts.pop_back();
    if (ir::any_node(part, is_the_plans)) return true;
  }
  return false;
}

void Overwrites::scan(Block& code, const std::vector<Expr>& conditions) {
  for (Stmt& stmt : code) {
    if (auto* loop = stmt.as<ir::For>()) scan_nest(*loop, conditions);
    if (has_exit(stmt)) return;
    auto* choice = stmt.as<ir::If>();
    if (choice == nullptr) continue;
    if (has_fallback(*choice)) {
      scan(choice->otherwise, conditions);
      continue;
    }
    std::vector<Expr> inner = conditions;
    inner.push_back(choice->condition);
    scan(choice->then, inner);
    inner.back() = ir::logical_not(choice->condition);
    scan(choice->otherwise, inner);
  }
}

// What the nest only guesses to be invariant is a load, whose value a launch gives only if it is.
void Overwrites::scan_nest(ir::For& loop, const std::vector<Expr>& conditions) {
  Nest nest(loop, Nest::Trust::guesses);
  const std::vector<NestAccess> accesses = nest.accesses();
  Passages passages;
  for (const StoreFamily& family : group_stores(loop, accesses)) {
    const std::vector<NestLevel>& levels = family.first->levels;
    const auto [from, to] = passages.always_stored(family);
    bool is_sure = from != to && nest.is_invariant(family.first->address.base) &&
                   std::ranges::all_of(levels, runs_every_iteration) && passages.are_always_entered(levels);
    const auto form_of = [&](const Polynomial& value) {
      const std::optional<Affine> affine = nest.affine(value, levels);
      is_sure &= affine.has_value();
      if (!affine) return Form{};
      Form form{affine->start.expr()};
      for (const Polynomial& stride : affine->strides) form.strides.push_back(stride.expr());
      return form;
    };
    Sweep sweep{
        family.first->address.base, form_of(family.varying + Polynomial(from)), to - from, {}, conditions};
    for (const Widening& widening : family.widenings)
      sweep.narrow.emplace_back(widening.narrow->type, form_of(widening.value));
    for (const NestLevel& level : levels) {
      is_sure &= nest.is_invariant(level.count);
      sweep.counts.push_back(level.count);
      if (level.test) sweep.conditions.push_back(level.cannot_wrap);
    }
    if (is_sure) sweeps_.push_back(std::move(sweep));
  }
}

std::vector<KernelAccesses::Run> Overwrites::at(const LaunchValues& values) const {
  std::vector<KernelAccesses::Run> runs;
  Evaluator evaluator(dataflow_, values);
  for (const Sweep& sweep : sweeps_) {
    if (const auto run = evaluator.run_of(sweep)) runs.push_back(*run);
  }
  return runs;
}

}  // namespace accsh::plan
