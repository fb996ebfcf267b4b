#include "plan/schedule/product.hpp"

#include <algorithm>

#include "analysis/locality.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/schedule/unroll_and_jam.hpp"

namespace accsh::plan {
namespace {

class ProductMatcher {
 public:
  ProductMatcher(std::vector<ir::For*> loops, ir::Arena& arena, Location where)
      : loops_(std::move(loops)), arena_(arena), where_(where), locals_(declared(loops_[0]->body)) {}

  std::optional<Product> run() {
    Block& body = loops_.back()->body;
    const auto inner = std::ranges::find_if(body, [](const Stmt& stmt) { return stmt.is<ir::For>(); });
    if (inner == body.end()) return std::nullopt;
    inner_ = inner->as<ir::For>();
    const auto is_plain = [](const Stmt& stmt) {
      return stmt.is<ir::Declare, ir::Assign, ir::If, ir::Store>();
    };
    if (ir::any_stmt(inner_->body, std::not_fn(is_plain)) || !take_operands()) return std::nullopt;
    for (const ir::For* loop : loops_) {
      product_.counters.push_back(loop->counter);
      if (loop != loops_.back())
        product_.before.insert(product_.before.end(), loop->body.begin(), loop->body.end() - 1);
    }
    product_.before.insert(product_.before.end(), body.begin(), inner);
    std::erase_if(product_.before, [&](const Stmt& stmt) {
      return stmt.is<ir::Declare>() &&
             std::ranges::count(product_.counters, stmt.as<ir::Declare>()->variable) != 0;
    });
    product_.step = std::move(inner_->body);
    if (!take_sums({inner + 1, body.end()}) || !keep_used_operands()) return std::nullopt;
    find_factors();
    return std::move(product_);
  }

 private:
  /// Puts variables in the place of the inner loop's loads. What many iterations read cannot change, so a
  /// guess that it does not is a proof.
  bool take_operands() {
    Nest nest(*loops_[0], Nest::Trust::guesses);
    bool is_product = true;
    nest.for_each_access([&](const NestAccess& access) -> Nest::Replacement {
      if (access.levels.back().loop != inner_ || !is_product) return {};
      const auto is_fixed = [&](const NestLevel& level) {
        return nest.is_invariant(level.count) && !can_fault(level.count);
      };
      is_product = access.kind == NestAccess::Kind::written && !access.access.is_volatile &&
                   !nest.has_unknowns(access.resolved) && access.access.align >= size_of(access.type) &&
                   std::ranges::all_of(access.levels, is_fixed) &&
                   !(access.access.is_checked && access.is_conditional);
      if (!product_.depth) {
        for (std::size_t d = 0; d < loops_.size(); ++d) product_.counts.push_back(access.levels[d].count);
        product_.term = inner_->counter;
        product_.depth = access.levels.back().count;
      }
      const bool is_constant =
          nest.is_invariant(access.resolved) && !access.is_write && !access.access.is_checked;
      if (!is_product || is_constant) return {};
      Variable* value = variable_for(nest, access);
      is_product = value != nullptr;
      return {.value = value != nullptr && !access.is_write ? ir::read(value) : nullptr};
    });
    return is_product;
  }

  static bool is_number(Scalar type) { return (is_integer(type) || is_float(type)) && size_of(type) <= 8; }

  /// Null if the access is neither an operand nor the one element that the loop accumulates in.
  Variable* variable_for(const Nest& nest, const NestAccess& access) {
    const bool is_left = !mentions(access.resolved, loops_.back()->counter);
    const bool is_operand = is_left || !mentions(access.resolved, loops_[loops_.size() - 2]->counter);
    if (is_operand ? access.is_write : mentions(access.resolved, inner_->counter)) return nullptr;
    const Expr load = ir::load(access.type, access.resolved, access.access);
    std::vector<Product::Operand>& known = is_operand ? product_.operands : element_;
    for (const Product::Operand& each : known) {
      if (ir::same(each.load, load)) return each.value;
    }
    if (!is_operand && !element_.empty()) return nullptr;
    const bool is_plain = !access.access.is_checked && access.address.widenings.empty() &&
                          !can_fault(access.resolved) && nest.is_invariant(access.address.base);
    const auto offset = is_plain ? nest.affine(access.address.offset, access.levels) : std::nullopt;
    const bool follows_terms = stride_of(access, inner_->counter) == Stride::unit;
    return known
        .emplace_back(Product::Operand{arena_.temporary(access.type), load, offset, follows_terms, is_left})
        .value;
  }

  /// Makes `step` update sums of its own, which the other two blocks set and read.
  bool take_sums(const Block& rest) {
    const auto is_local = [&](Variable* variable) { return locals_.contains(variable); };
    if (!std::ranges::all_of(ModRef(product_.before).assigned_outside(), is_local)) return false;
    const bool changes_memory = std::ranges::any_of(product_.before, has_side_effect);
    std::ranges::remove_copy_if(product_.before, std::back_inserter(product_.after), has_side_effect);
    const auto sets_registers = [](const Stmt& stmt) {
      return has_side_effect(stmt) && !ModRef(stmt).assigned_outside().empty();
    };
    if (std::ranges::any_of(product_.before, sets_registers)) return false;
    const std::size_t repeated = product_.after.size();

    Emitter before(arena_, product_.before, where_), after(arena_, product_.after, where_);
    VariableMap sums;
    for (Variable* variable : ModRef(product_.step).assigned_outside()) {
      if (!is_local(variable) || !is_number(variable->scalar)) return false;
      Variable* sum = sums[variable] = product_.sums.emplace_back(arena_.temporary(variable->scalar));
      before.emit(ir::Assign{sum, ir::read(variable)});
      after.emit(ir::Assign{variable, ir::read(sum)});
    }
    rename(product_.step, sums);
    if (!element_.empty()) {
      Variable* sum = product_.sums.emplace_back(element_[0].value);
      const Expr& element = element_[0].load;
      if (!is_number(sum->scalar)) return false;
      before.emit(ir::Assign{sum, element});
      if (ir::contains<ir::Store>(product_.step))
        after.emit(ir::Store{element->operands[0], ir::read(sum), element->access()});
      ir::edit(product_.step, [&](Stmt& stmt) {
        if (const auto* store = stmt.as<ir::Store>()) stmt.node = ir::Assign{sum, Expr(store->value)};
      });
    }
    // What `after` computes again must come out the same.
    const auto loads = [](const Stmt& stmt) {
      bool is_found = false;
      ir::walk_nodes(stmt, [&](const ir::Node& node) { is_found = is_found || node.op == Op::load; });
      return is_found;
    };
    if (changes_memory && std::ranges::any_of(std::span(product_.after).first(repeated), loads)) return false;
    after.append(rest);

    drop_unused_values(product_.step);
    const VariableSet own = declared(product_.step);
    bool is_closed = !product_.sums.empty() && product_.sums.size() <= 2;
    ir::walk_nodes(product_.step, [&](const ir::Node& node) {
      Variable* named = names_variable(node) ? node.variable() : nullptr;
      const bool varies =
          named != nullptr && !own.contains(named) &&
          (is_local(named) || named == loops_[0]->counter || !ModRef(*loops_[0]).is_stable(node)) &&
          std::ranges::count(product_.sums, named) == 0;
      is_closed = is_closed && !varies && !is_checked(node);
    });
    return is_closed;
  }

  /// The load of an index or of a row pointer has become a part of the operand that it served.
  bool keep_used_operands() {
    constexpr std::size_t most_operands = 4;
    std::vector<Product::Operand>& operands = product_.operands;
    const VariableList used = mentioned(product_.step);
    const auto is_kept_in = [](const Product::Operand& whole, const Product::Operand& part) {
      return ir::any_node(whole.load->operands[0], [&](const ir::Node& node) {
        return node.op == Op::load && ir::same(node.operands[0], part.load->operands[0]);
      });
    };
    std::vector<Product::Operand> kept;
    std::ranges::copy_if(operands, std::back_inserter(kept), [&](const Product::Operand& each) {
      const auto holds_it = [&](const Product::Operand& other) { return is_kept_in(other, each); };
      return used.contains(each.value) ||
             (std::ranges::none_of(operands, holds_it) && std::ranges::none_of(element_, holds_it));
    });
    operands = std::move(kept);
    const auto on_left = std::ranges::count(operands, true, &Product::Operand::is_left);
    return on_left != 0 && on_left != std::ssize(operands) && operands.size() <= most_operands &&
           std::ranges::all_of(operands,
                               [](const Product::Operand& each) { return is_number(each.value->scalar); });
  }

  void find_factors() {
    Variable* sum = product_.sums[0];
    if (product_.sums.size() != 1 || sum->scalar != Scalar::f64 || ir::contains<ir::If>(product_.step))
      return;
    std::map<Variable*, Expr> values{{sum, ir::read(sum)}};
    for (const Stmt& stmt : product_.step) {
      const auto* assign = stmt.as<ir::Assign>();
      if (assign == nullptr) continue;
      const Expr value = ir::rewrite(assign->value, [&](const Expr& node) {
        return node->op == Op::read && values.contains(node->variable()) ? values[node->variable()] : nullptr;
      });
      constexpr int most_nodes = 64;
      int nodes = 0;
      if (ir::any_node(value, [&](const ir::Node& /*node*/) { return ++nodes > most_nodes; })) return;
      values[assign->variable] = value;
    }
    const Expr& total = values[sum];
    if ((total->op != Op::add && total->op != Op::subtract) || total->is_uncontracted()) return;
    const std::size_t first = total->op == Op::add && is_read_of(total->operands[1], sum) ? 1 : 0;
    const Expr& term = total->operands[1 - first];
    if (!is_read_of(total->operands[first], sum) || term->op != Op::multiply || term->is_uncontracted() ||
        mentions(term, sum))
      return;
    const auto has_only = [&](const Expr& factor, bool is_left) {
      return std::ranges::all_of(product_.operands, [&](const Product::Operand& each) {
        return each.is_left == is_left || !mentions(factor, each.value);
      });
    };
    for (std::size_t left = 0; left < 2; ++left) {
      const Expr& factor = term->operands[left];
      if (has_only(factor, true) && has_only(term->operands[1 - left], false))
        product_.factors = {total->op == Op::subtract ? ir::negate(factor) : factor,
                            term->operands[1 - left]};
    }
  }

  std::vector<ir::For*> loops_;
  ir::Arena& arena_;
  Location where_;
  VariableSet locals_;
  ir::For* inner_ = nullptr;
  Product product_;
  std::vector<Product::Operand> element_;  ///< One at most.
};

}  // namespace

std::optional<Product> match_product(const Stmt& stmt, ir::Arena& arena) {
  const Schedule* schedule = schedule_of(stmt);
  if (schedule == nullptr || !schedule->levels.gang || schedule->levels.vector) return std::nullopt;
  Stmt copy = stmt;
  std::vector<ir::For*> loops = tileable_nest(*copy.as<ir::For>());
  return loops.empty() ? std::nullopt : ProductMatcher(std::move(loops), arena, stmt.where).run();
}

std::int64_t product_element(const std::vector<NestAccess>& accesses, const std::vector<ir::For*>& loops) {
  bool reuses_across = false;
  bool reuses_down = false;
  std::int64_t size = 4;
  for (const NestAccess& access : accesses) {
    if (access.levels.size() <= loops.size() ||
        stride_of(access, access.levels.back().counter) == Stride::uniform)
      continue;
    const bool stays_across = stride_of(access, loops.back()->counter) == Stride::uniform;
    const bool stays_down = stride_of(access, loops[loops.size() - 2]->counter) == Stride::uniform;
    reuses_across = reuses_across || (stays_across && !stays_down);
    reuses_down = reuses_down || (stays_down && !stays_across);
    size = std::max(size, access.size.value_or(0));
  }
  return reuses_across && reuses_down && size <= 8 ? size : 0;
}

}  // namespace accsh::plan
