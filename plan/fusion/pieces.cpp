#include "plan/fusion/pieces.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "analysis/affine.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"

namespace accsh::plan::fusion {
namespace {

__extension__ using Exact = __int128;

constexpr Exact largest_exact = Exact{1} << 60;
constexpr std::size_t most_visited_nodes = 1 << 21;
/// A quotient with more values than this is only bounded.
constexpr Exact most_cut_quotients = 3;

/// The values `dot(strides, counters) + low + k * step`, as far as `high`.
struct Linear {
  std::array<Exact, axes> strides{};
  Exact low = 0, high = 0, step = 0;

  static Linear between(Exact low, Exact high) { return {{}, low, high, low == high ? 0 : 1}; }

  Linear operator+(Linear other) const {
    for (std::size_t axis = 0; axis < axes; ++axis) other.strides[axis] += strides[axis];
    return {other.strides, low + other.low, high + other.high, common_step(step, other.step)};
  }

  Linear operator*(Exact factor) const {
    Linear product{strides, std::min(low * factor, high * factor), std::max(low * factor, high * factor),
                   step * (factor < 0 ? -factor : factor)};
    for (Exact& stride : product.strides) stride *= factor;
    return product;
  }

  [[nodiscard]] bool is_constant() const { return low == high && strides == decltype(strides){}; }
  static Exact common_step(Exact a, Exact b) {
    return std::gcd(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
  }
  auto operator<=>(const Linear&) const = default;
};

/// Nothing stands for any value of 64 bits, and for what is no integer.
using Abstract = std::optional<Linear>;

Abstract any_value(Scalar type) {
  if (!is_integer(type) || size_of(type) == 8) return std::nullopt;
  return Linear::between(least_value(type), least_value(type) + count_of_values(type) - 1);
}

/// One run of the body, for all iterations of a box at once.
class BoxRun {
 public:
  struct Reached {
    const Stmt* stmt;
    Abstract offset;
    bool follows_store;
  };

  BoxRun(const FlatNest& nest, const Box& box, std::size_t& visited) : box_(box), visited_(visited) {
    for (std::size_t axis = 0; axis < nest.counters.size(); ++axis) {
      Linear counter = Linear::between(box.low[axis], box.low[axis]);
      if (box.length(axis) > 1) (counter = {}).strides[axis] = 1;
      state_.values[nest.counters[axis]] = counter;
    }
    block(nest.body);
  }

  /// Of the box, where a smaller one would tell more.
  std::optional<std::pair<std::size_t, std::int64_t>> cut;
  std::vector<Reached> reached;
  bool may_divide_by_zero = false;

  [[nodiscard]] bool is_stored(const Stmt& stmt, const Abstract& offset) const {
    return offset && state_.stored.contains({argument_of(stmt), type_of(stmt), *offset});
  }

  static Scalar type_of(const Stmt& access) {
    return (access.is<ir::Store>() ? access.as<ir::Store>()->value : access.as<ir::Assign>()->value)->type;
  }

  [[nodiscard]] std::pair<Exact, Exact> range(const Linear& value) const {
    Exact low = value.low, high = value.high;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      const Exact first = value.strides[axis] * box_.low[axis],
                  last = value.strides[axis] * (box_.high[axis] - 1);
      low += std::min(first, last);
      high += std::max(first, last);
    }
    return {low, high};
  }

 private:
  struct State {
    std::unordered_map<const Variable*, Linear> values;
    std::set<std::tuple<std::optional<std::uint32_t>, Scalar, Linear>> stored;
  };

  /// `classify` is monotonic. Gives its one outcome, or asks for a cut where the outcome first changes.
  std::optional<Exact> settle(const Linear& value, const std::function<Exact(Exact)>& classify) {
    const auto [low, high] = range(value);
    if (classify(low) == classify(high)) return classify(low);
    const auto varies = [](Exact stride) { return stride != 0; };
    if (cut || value.low != value.high || std::ranges::count_if(value.strides, varies) != 1 ||
        classify(high) - classify(low) >= most_cut_quotients)
      return std::nullopt;
    const auto axis =
        static_cast<std::size_t>(std::ranges::find_if(value.strides, varies) - value.strides.begin());
    const auto outcome = [&](std::int64_t counter) {
      return classify(value.low + value.strides[axis] * counter);
    };
    std::int64_t same = box_.low[axis], other = box_.high[axis] - 1;
    while (other - same > 1) {
      const std::int64_t middle = std::midpoint(same, other);
      (outcome(middle) == outcome(box_.low[axis]) ? same : other) = middle;
    }
    cut = {axis, other};
    return std::nullopt;
  }

  /// As an integer of the type has it. Those of 64 bits are all taken as signed.
  Abstract wrapped(Scalar type, const Abstract& value) {
    if (!value) return any_value(type);
    const auto [low, high] = range(*value);
    const auto is_large = [](Exact part) { return part < -largest_exact || part > largest_exact; };
    if (std::ranges::any_of(std::array{low, high, value->low, value->high}, is_large) ||
        std::ranges::any_of(value->strides, is_large))
      return any_value(type);
    if (size_of(type) == 8) return value;
    const Exact count = count_of_values(type);
    const auto turns =
        settle(*value, [&](Exact each) { return floor_divide(each - least_value(type), count); });
    return turns ? *value + Linear::between(-*turns * count, -*turns * count) : any_value(type);
  }

  [[nodiscard]] bool is_natural(const Linear& value) const { return range(value).first >= 0; }

  std::optional<bool> compare(Op op, const Linear& difference) {
    if (op == Op::less || op == Op::less_equal) {
      const auto fails =
          settle(difference, [&](Exact each) { return each >= (op == Op::less ? 0 : 1) ? 1 : 0; });
      return fails ? std::optional(*fails == 0) : std::nullopt;
    }
    const auto sign = settle(difference, [](Exact each) { return std::clamp<Exact>(each, -1, 1); });
    return sign ? std::optional((*sign == 0) == (op == Op::equal)) : std::nullopt;
  }

  std::optional<bool> holds(const Expr& condition) {
    const Abstract tested = value(condition);
    return tested ? compare(Op::not_equal, *tested) : std::nullopt;
  }

  /// The quotient, rounded down, or else the remainder that goes with it.
  Linear divided(const Linear& dividend, Exact divisor, bool wants_remainder) {
    Linear whole, rest = dividend;
    for (std::size_t axis = 0; axis < axes; ++axis) {
      if (rest.strides[axis] % divisor == 0)
        whole.strides[axis] = std::exchange(rest.strides[axis], 0) / divisor;
    }
    const auto quotient = [&](Exact each) { return floor_divide(each, divisor); };
    if (const auto fixed = settle(rest, quotient)) {
      const Linear part = Linear::between(*fixed, *fixed);
      return wants_remainder ? rest + part * -divisor : whole + part;
    }
    const auto [low, high] = range(rest);
    return wants_remainder ? Linear::between(0, divisor - 1)
                           : whole + Linear::between(quotient(low), quotient(high));
  }

  Abstract truncated(const Linear& dividend, const Linear& divisor, bool wants_remainder) {
    if (!divisor.is_constant() || divisor.low <= 0) return std::nullopt;
    if (range(dividend).second <= 0) return divided(dividend * -1, divisor.low, wants_remainder) * -1;
    if (compare(Op::less, dividend) == false) return divided(dividend, divisor.low, wants_remainder);
    const auto [low, high] = range(dividend);
    return wants_remainder ? Linear::between(1 - divisor.low, divisor.low - 1)
                           : Linear::between(low / divisor.low, high / divisor.low);
  }

  [[nodiscard]] Abstract joined(const Abstract& a, const Abstract& b) const {
    if (!a || !b) return std::nullopt;
    if (a->strides == b->strides) {
      return Linear{a->strides, std::min(a->low, b->low), std::max(a->high, b->high),
                    Linear::common_step(Linear::common_step(a->step, b->step), a->low - b->low)};
    }
    return Linear::between(std::min(range(*a).first, range(*b).first),
                           std::max(range(*a).second, range(*b).second));
  }

  Abstract product(const Linear& a, const Linear& b) const {
    if (a.is_constant() || b.is_constant()) return a.is_constant() ? b * a.low : a * b.low;
    const auto [low, high] = range(a);
    const Linear other = Linear::between(range(b).first, range(b).second);
    const Linear first = other * low, last = other * high;
    return Linear::between(std::min(first.low, last.low), std::max(first.high, last.high));
  }

  Abstract bitwise(Op op, const Linear& a, const Linear& b) {
    if (op == Op::bit_and && b.is_constant() && b.low >= 0 &&
        std::has_single_bit(static_cast<std::uint64_t>(b.low + 1)))
      return divided(a, b.low + 1, true);
    if (!is_natural(a) || !is_natural(b)) return std::nullopt;
    if (op == Op::bit_and) return Linear::between(0, std::min(range(a).second, range(b).second));
    const auto most = static_cast<std::uint64_t>(std::max(range(a).second, range(b).second));
    return Linear::between(op == Op::bit_or ? std::max(range(a).first, range(b).first) : 0,
                           std::bit_ceil(most + 1) - 1);
  }

  Abstract binary(const ir::Node& node, const Linear& a, const Linear& b) {
    const Scalar type = node.operands[0]->type;
    if (a.is_constant() && b.is_constant()) {
      const auto operand = [&](const Linear& each) {
        return ir::integer(type, static_cast<std::int64_t>(each.low));
      };
      const auto folded = ir::constant_of(ir::binary(node.op, operand(a), operand(b)));
      return folded ? Abstract(Linear::between(*folded, *folded)) : std::nullopt;
    }
    const bool is_shift = b.is_constant() && b.low >= 0 && b.low < 32;
    switch (node.op) {
      case Op::add: return a + b;
      case Op::subtract: return a + b * -1;
      case Op::multiply: return product(a, b);
      case Op::shift_left:
        return is_shift && size_of(type) >= 4 ? Abstract(a * (Exact{1} << b.low)) : std::nullopt;
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return bitwise(node.op, a, b);
      default: break;
    }
    if (type == Scalar::u64 && (compare(Op::less, a) != false || compare(Op::less, b) != false))
      return std::nullopt;
    switch (node.op) {
      case Op::shift_right:
        return is_shift && size_of(type) >= 4 ? Abstract(divided(a, Exact{1} << b.low, false)) : std::nullopt;
      case Op::divide:
      case Op::remainder: return truncated(a, b, node.op == Op::remainder);
      case Op::minimum:
      case Op::maximum: return extreme(node.op == Op::minimum, a, b);
      default: break;
    }
    const auto outcome = compare(node.op, a + b * -1);
    return outcome ? Abstract(*outcome ? Linear::between(1, 1) : Linear{}) : std::nullopt;
  }

  Linear extreme(bool is_least, const Linear& a, const Linear& b) {
    if (const auto is_less = compare(Op::less, a + b * -1)) return *is_less == is_least ? a : b;
    const auto pick = [&](Exact x, Exact y) { return is_least ? std::min(x, y) : std::max(x, y); };
    return Linear::between(pick(range(a).first, range(b).first), pick(range(a).second, range(b).second));
  }

  Abstract value(const Expr& expr) {
    ++visited_;
    const Scalar type = expr->type;
    if (expr->op == Op::select) {
      if (const auto choice = holds(expr->operands[0])) return value(expr->operands[*choice ? 1 : 2]);
      const Abstract chosen = value(expr->operands[1]);
      return joined(chosen, value(expr->operands[2]));
    }
    std::array<Abstract, 2> operands;
    for (std::size_t k = 0; k < expr->operands.size(); ++k) operands[k % 2] = value(expr->operands[k]);
    if (!is_integer(type)) return std::nullopt;
    const auto& [a, b] = operands;
    if (can_fault(*expr) && !(b && range(*b).first > 0)) may_divide_by_zero = true;
    switch (expr->op) {
      case Op::constant: return wrapped(type, Linear::between(expr->integer(), expr->integer()));
      case Op::read: {
        const auto known = state_.values.find(expr->variable());
        return known != state_.values.end() ? known->second : any_value(type);
      }
      case Op::convert: return wrapped(type, a);
      case Op::negate: return wrapped(type, a ? Abstract(*a * -1) : a);
      default: break;
    }
    const bool is_binary = expr->op >= Op::add && expr->op <= Op::less_equal;
    const Abstract result = is_binary && a && b ? binary(*expr, *a, *b) : std::nullopt;
    return !result && is_binary && expr->op >= Op::equal ? Linear::between(0, 1) : wrapped(type, result);
  }

  void branch(const ir::If& choice) {
    if (const auto taken = holds(choice.condition)) return block(*taken ? choice.then : choice.otherwise);
    State other = state_;
    visited_ += other.values.size();
    block(choice.then);
    std::swap(state_, other);
    block(choice.otherwise);
    std::erase_if(state_.stored, [&](const auto& place) { return !other.stored.contains(place); });
    std::erase_if(state_.values, [&](const auto& entry) { return !other.values.contains(entry.first); });
    for (auto& [variable, known] : state_.values)
      known = joined(known, other.values.at(variable)).value_or(known);
  }

  void block(const Block& code) {
    for (const Stmt& stmt : code) {
      if (cut) return;
      const Expr* address = address_in(stmt);
      if (const auto* store = stmt.as<ir::Store>()) value(store->value);
      if (const auto* fill = stmt.as<ir::Fill>()) value(fill->byte);
      if (address != nullptr) {
        const Abstract offset = value(split_address(*address).second);
        reached.push_back({&stmt, offset, is_stored(stmt, offset)});
        if (stmt.is<ir::Store>() && offset && offset->low == offset->high)
          state_.stored.emplace(argument_of(stmt), type_of(stmt), *offset);
      }
      if (const auto* choice = stmt.as<ir::If>()) branch(*choice);
      if (const auto* assign = stmt.as<ir::Assign>()) {
        const Abstract given = address != nullptr ? std::nullopt : value(assign->value);
        state_.values.erase(assign->variable);
        if (given && !assign->variable->in_memory() && !assign->variable->is_accumulator)
          state_.values[assign->variable] = *given;
      }
    }
  }

  Box box_;
  std::size_t& visited_;
  State state_;
};

/// Gives the bytes that the access may touch, from its base.
std::pair<std::int64_t, std::int64_t> prove_safe(const BoxRun& run, const BoxRun::Reached& access,
                                                 const LaunchPattern& pattern) {
  const Scalar type = BoxRun::type_of(*access.stmt);
  const Variable& base = *split_address(*address_in(*access.stmt)).first->variable();
  Exact start = 0, bytes = base.size, skew = base.align;
  if (const auto argument = argument_of(*access.stmt)) {
    const LaunchPattern::Argument& pointer = pattern.arguments[*argument];
    start = pointer.value.value_or(0);
    bytes = pointer.is_writable || !access.stmt->is<ir::Store>() ? pointer.block_bytes : 0;
    skew = pointer.misalignment;
  }
  if (const Abstract& offset = access.offset) {
    const auto [low, high] = run.range(*offset);
    const auto is_aligned = [&](Exact part) { return part % align_of(type) == 0; };
    if (start + low >= 0 && start + high + size_of(type) <= bytes && is_aligned(skew + start + offset->low) &&
        is_aligned(offset->step) && std::ranges::all_of(offset->strides, is_aligned))
      return {static_cast<std::int64_t>(low), static_cast<std::int64_t>(high) + size_of(type)};
  }
  throw FusionObstacle("an index" + (base.name.empty() ? "" : " of '" + base.name + "'") +
                       " is not known to be in bounds");
}

}  // namespace

std::optional<std::uint32_t> argument_of(const Stmt& stmt) {
  const Expr* address = address_in(stmt);
  const Expr base = address != nullptr ? split_address(*address).first : nullptr;
  return base && is_argument(base) ? std::optional(base->variable()->index) : std::nullopt;
}

std::vector<NestReference> references_of(const FlatNest& nest, const LaunchPattern& pattern) {
  std::vector<NestReference> references;
  std::map<const Stmt*, std::size_t> places;
  ir::walk(nest.body, [&](const Stmt& stmt) {
    const auto argument = argument_of(stmt);
    if (!argument) return;
    places[&stmt] = references.size();
    references.push_back({*argument, BoxRun::type_of(stmt), stmt.is<ir::Store>()});
  });

  std::size_t visited = 0;
  for (std::vector<Box> boxes{{{}, nest.counts}}; !boxes.empty();) {
    Box box = boxes.back();
    const BoxRun run(nest, box, visited);
    if (visited > most_visited_nodes) throw FusionObstacle("its indices have too many cases");
    if (const auto& cut = run.cut) {
      box.high[cut->first] = boxes.back().low[cut->first] = cut->second;
      boxes.push_back(box);
      continue;
    }
    boxes.pop_back();
    if (run.may_divide_by_zero) throw FusionObstacle("it may divide by zero");
    for (const BoxRun::Reached& access : run.reached) {
      const auto [first, end] = prove_safe(run, access, pattern);
      if (!places.contains(access.stmt) || !access.offset) continue;
      NestReference& reference = references[places[access.stmt]];
      reference.first = reference.pieces.empty() ? first : std::min(reference.first, first);
      reference.end = reference.pieces.empty() ? end : std::max(reference.end, end);
      Piece& piece = reference.pieces.emplace_back(
          Piece{box,
                {},
                static_cast<std::int64_t>(access.offset->low),
                static_cast<std::int64_t>(access.offset->high),
                reference.is_store ? run.is_stored(*access.stmt, access.offset) : access.follows_store});
      std::ranges::transform(access.offset->strides, piece.strides.begin(),
                             [](Exact stride) { return static_cast<std::int64_t>(stride); });
    }
  }
  return references;
}

}  // namespace accsh::plan::fusion
