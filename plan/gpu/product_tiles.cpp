#include "plan/gpu/product_tiles.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/gpu/folds.hpp"
#include "plan/schedule/product.hpp"

namespace accsh::plan {
namespace {

/// Elements after each row of a slice, which put the rows in different banks.
constexpr std::int64_t slice_padding = 4;
/// The terms that tensor cores add at once.
constexpr std::int64_t tensor_depth = 4;

/// The rows or the columns of a tile, and those of them that one thread has: `count` in runs of neighbours.
struct TileSide {
  std::int64_t extent = 0;
  std::int64_t count = 0;
  std::int64_t lanes = 0;
  std::int64_t run = 1;
  Expr of_warp, lane;
  Expr first;  ///< Of the tile, in the result.
  Expr own;    ///< How far into the tile its own results begin.

  /// Within the tile.
  [[nodiscard]] Expr place(std::int64_t k) const {
    return add(add(of_warp, multiply(lane, i64(run))), i64(k / run * run * lanes + k % run));
  }
};

/// Takes from `code` what comes before its first effect or check.
Block take_harmless_start(Block& code, const VariableSet& sums, Emitter& at) {
  const VariableSet own = declared(code);
  const auto is_harmless = [&](const Stmt& stmt) {
    bool has_checks = false;
    ir::walk_nodes(stmt, [&](const ir::Node& node) { has_checks = has_checks || is_checked(node); });
    return !has_checks && !has_side_effect(stmt) && !ir::contains<ir::Call>(stmt) &&
           std::ranges::all_of(ModRef(stmt).assigned_outside(),
                               [&](Variable* each) { return own.contains(each) || sums.contains(each); });
  };
  const auto end = std::ranges::find_if_not(code, is_harmless);
  Block start(code.begin(), end);
  code.erase(code.begin(), end);
  auto* store = code.empty() ? nullptr : code.front().as<ir::Store>();
  if (store != nullptr && !ir::any_node(store->value, is_checked))
    store->value = at.into(start).keep(store->value);
  return start;
}

class ProductTiler {
 public:
  ProductTiler(Lowering& lowering, Product product, const ProductTile& tile)
      : lowering_(lowering),
        product_(std::move(product)),
        uses_tensor_cores_(tile.uses_tensor_cores && product_.factors) {
    rows_ = {tile.rows(), tile.thread_rows, ProductTile::lanes_down};
    columns_ = {tile.columns(), tile.thread_columns, ProductTile::lanes_across};
    const Expr warps = i64(ProductTile::warps_across);
    rows_.of_warp = multiply(divide(lowering.worker(), warps), i64(rows_.count * rows_.lanes));
    columns_.of_warp = multiply(modulo(lowering.worker(), warps), i64(columns_.count * columns_.lanes));
    rows_.lane = divide(lowering.lane(), i64(columns_.lanes));
    columns_.lane = modulo(lowering.lane(), i64(columns_.lanes));
    choose_slices();
  }

  void emit(Emitter& out) {
    const auto tiles_in = [&](const Expr& count, const TileSide& side) {
      return out.keep(divide(add(count, i64(side.extent - 1)), i64(side.extent)));
    };
    const Expr tiles_down = tiles_in(product_.rows(), rows_);
    const std::size_t batch_loops = product_.counts.size() - 2;
    ir::For down{out.declare(Scalar::i64), lowering_.gang_in(1), tiles_down, lowering_.gangs_in(1)};
    for (std::size_t d = 0; d < batch_loops; ++d) down.end = multiply(down.end, product_.counts[d]);
    ir::For across{out.declare(Scalar::i64), lowering_.gang_in(0), tiles_in(product_.columns(), columns_),
                   lowering_.gangs_in(0)};
    down.unroll = across.unroll = 1;

    Emitter tile = out.into(across.body);
    Expr rest = ir::read(down.counter);
    const auto next_digit = [&](const Expr& count) {
      const Expr digit = tile.keep(modulo(rest, count));
      rest = tile.keep(divide(rest, count));
      return digit;
    };
    place_side(rows_, batch_loops == 0 ? rest : next_digit(tiles_down), product_.rows(), tile);
    place_side(columns_, ir::read(across.counter), product_.columns(), tile);
    for (std::size_t d = batch_loops; d-- > 0;)
      batch_[product_.counters[d]] = tile.variable(d == 0 ? rest : next_digit(product_.counts[d]));
    emit_tile(tile);
    out.into(down.body).emit(std::move(across));
    out.emit(std::move(down));
  }

 private:
  /// An operand on its way through shared memory, where it lies as [term][row or column].
  struct Slice {
    const Product::Operand* operand = nullptr;
    const TileSide* side = nullptr;
    Scalar type = Scalar::none;
    Expr memory;
    Expr term, place;                            ///< Of the first element that this thread copies,
    std::int64_t term_step = 0, place_step = 0;  ///< and from each to the next.

    std::vector<Variable*> fetched;

    [[nodiscard]] std::int64_t pitch() const { return (side->extent + slice_padding) * size_of(type); }
  };

  /// The deepest slices that fit, with two of each if there is room: one barrier then separates their uses.
  void choose_slices() {
    constexpr std::int64_t most_bytes = 44 << 10, most_fetched_bytes = 192;
    std::int64_t term_bytes = 0, widest = 1;
    for (const Product::Operand& operand : product_.operands) {
      const Slice& slice =
          slices_.emplace_back(Slice{&operand, operand.is_left ? &rows_ : &columns_, operand.value->scalar});
      term_bytes += slice.pitch();
      widest = std::max<std::int64_t>(widest, size_of(slice.type));
    }
    const std::int64_t threads = lowering_.threads();

    while (depth_ * term_bytes > std::min(most_bytes, (most_fetched_bytes + 8) * threads)) depth_ /= 2;
    buffers_ = 2 * depth_ * term_bytes <= most_bytes ? 2 : 1;
    for (TileSide* side : {&rows_, &columns_}) side->run = std::min(side->count, widest_access / widest);
    if (uses_tensor_cores_) {
      rows_.run = 1;
      columns_.run = 2;
    }
    for (Slice& slice : slices_) {
      slice.memory = lowering_.shared(static_cast<std::uint64_t>(buffers_ * depth_ * slice.pitch()));
      const bool follows_terms = slice.operand->follows_terms;
      const std::int64_t width = follows_terms ? depth_ : slice.side->extent;
      (follows_terms ? slice.term : slice.place) = modulo(lowering_.thread(), i64(width));
      (follows_terms ? slice.place : slice.term) = divide(lowering_.thread(), i64(width));
      (follows_terms ? slice.place_step : slice.term_step) = threads / width;
    }
  }

  static void place_side(TileSide& side, const Expr& index, const Expr& count, Emitter& out) {
    const Expr wanted = out.keep(multiply(index, i64(side.extent)));
    side.first = out.keep(minimum(wanted, subtract(count, i64(side.extent))));
    side.own = out.keep(subtract(wanted, side.first));
  }

  void emit_tile(Emitter& out) {
    sums_.resize(static_cast<std::size_t>(rows_.count * columns_.count));
    for (VariableMap& sums : sums_) {
      for (Variable* sum : product_.sums) sums[sum] = out.variable(ir::number(sum->scalar, 0));
    }
    emit_for_results(product_.before, out);
    for (Slice& slice : slices_) locate(slice, out);

    // The terms that make no whole slice come first.
    const Expr odd = out.keep(modulo(product_.depth, i64(depth_)));
    ir::If has_odd{less(i64(0), odd)};
    Emitter first = out.into(has_odd.then);
    fetch(i64(0), first);
    publish(i64(0), first);
    ir::For terms{first.declare(Scalar::i64), i64(0), odd, i64(uses_tensor_cores_ ? tensor_depth : 1)};
    terms.unroll = 1;
    Emitter term = first.into(terms.body);
    accumulate(ir::read(terms.counter), odd, term);
    first.emit(std::move(terms));
    first.emit(ir::Barrier{});
    out.emit(std::move(has_odd));

    fetch(odd, out);
    Variable* buffer = out.variable(i64(0));
    ir::For slices{out.declare(Scalar::i64), odd, product_.depth, i64(depth_)};
    slices.unroll = 1;
    Emitter slice = out.into(slices.body);
    publish(ir::read(buffer), slice);
    fetch(slice.keep(
              minimum(add(ir::read(slices.counter), i64(depth_)), subtract(product_.depth, i64(depth_)))),
          slice);
    ir::For whole{slice.declare(Scalar::i64), i64(0), i64(depth_),
                  i64(uses_tensor_cores_ ? tensor_depth : 1)};
    // Other arithmetic than a product's may be long.
    whole.unroll =
        static_cast<std::uint32_t>(cost_of(product_.step).nodes <= 16 || uses_tensor_cores_ ? depth_ : 1);
    Emitter in_whole = slice.into(whole.body);
    accumulate(add(ir::read(buffer), ir::read(whole.counter)), nullptr, in_whole);
    slice.emit(std::move(whole));
    buffers_ == 1 ? slice.emit(ir::Barrier{})
                  : slice.emit(ir::Assign{buffer, ir::binary(Op::bit_xor, ir::read(buffer), i64(depth_))});
    out.emit(std::move(slices));
    out.emit(ir::Barrier{});
    emit_for_results(product_.after, out);
  }

  void locate(Slice& slice, Emitter& out) const {
    slice.fetched.resize(static_cast<std::size_t>(depth_ * slice.side->extent / lowering_.threads()));
    for (Variable*& element : slice.fetched) element = out.declare(slice.type);
  }

  /// Loads this thread's part of the slices that begin at a term.
  void fetch(const Expr& first_term, Emitter& out) const {
    for (const Slice& slice : slices_) {
      const Product::Operand& operand = *slice.operand;
      const std::size_t side = batch_.size() + (operand.is_left ? 0 : 1);
      const Expr term = out.keep(add(first_term, slice.term)),
                 place = out.keep(add(slice.side->first, slice.place));
      Expr first, step;
      if (const std::optional<Affine>& offset = operand.offset) {
        const Expr side_stride = offset->strides[side].expr(), term_stride = offset->strides.back().expr();
        first = add(offset->start.expr(), multiply(place, side_stride));
        for (std::size_t d = 0; d < batch_.size(); ++d)
          first = add(first, multiply(ir::read(batch_.at(product_.counters[d])), offset->strides[d].expr()));
        first = ir::offset(split_address(operand.load->operands[0]).first,
                           out.keep(add(first, multiply(term, term_stride))));
        step = add(multiply(term_stride, i64(slice.term_step)), multiply(side_stride, i64(slice.place_step)));
      }
      for (std::int64_t k = 0; k < std::ssize(slice.fetched); ++k) {
        if (first) {
          out.emit(ir::Assign{
              slice.fetched[k],
              ir::load(slice.type, ir::offset(first, multiply(step, i64(k))), ir::trusted(slice.type))});
          continue;
        }
        VariableMap names = batch_;
        names[product_.counters[side]] = out.variable(add(place, i64(k * slice.place_step)));
        names[product_.term] = out.variable(add(term, i64(k * slice.term_step)));
        out.append(clone({{ir::Assign{slice.fetched[k], operand.load}, out.where()}}, out.arena(), names));
      }
    }
  }

  static Expr address_in(const Slice& slice, const Expr& term, const Expr& place) {
    return ir::offset(slice.memory,
                      add(multiply(term, i64(slice.pitch())), multiply(place, i64(size_of(slice.type)))));
  }

  /// Stores what was fetched, from a row of the buffers on, for all threads to read.
  void publish(const Expr& buffer, Emitter& out) const {
    for (const Slice& slice : slices_) {
      const Expr first = out.keep(address_in(slice, add(buffer, slice.term), slice.place));
      const std::int64_t step = slice.term_step * slice.pitch() + slice.place_step * size_of(slice.type);
      for (std::size_t k = 0; k < slice.fetched.size(); ++k)
        out.emit(ir::Store{ir::offset(first, multiply(i64(step), bytes(k))), ir::read(slice.fetched[k]),
                           ir::trusted(slice.type)});
    }
    out.emit(ir::Barrier{});
  }

  /// Loads the operands of one side. `run` of them from this place on are aligned as one.
  VariableMap operands_at(const TileSide& side, const Expr& term, const Expr& place, std::int64_t run,
                          Emitter& out) const {
    VariableMap values;
    for (const Slice& slice : slices_) {
      if (slice.side != &side) continue;
      ir::Access access = ir::trusted(slice.type);
      access.align *= static_cast<std::uint32_t>(std::min(run, slice_padding));
      values[slice.operand->value] =
          out.variable(ir::load(slice.type, address_in(slice, term, place), access));
    }
    return values;
  }

  /// Adds the next term of the slices to each sum, or with tensor cores the next few that lie before `end`.
  void accumulate(const Expr& term, const Expr& end, Emitter& out) const {
    if (uses_tensor_cores_) return multiply_matrices(term, end, out);
    const auto operands_of = [&](const TileSide& side) {
      std::vector<VariableMap> all(static_cast<std::size_t>(side.count));
      for (std::int64_t k = 0; k < side.count; ++k)
        all[k] = operands_at(side, term, side.place(k), k % side.run == 0 ? side.run : 1, out);
      return all;
    };
    const std::vector<VariableMap> left = operands_of(rows_), right = operands_of(columns_);
    for (std::size_t k = 0; k < sums_.size(); ++k) {
      VariableMap names = sums_[k];
      for (const VariableMap* side : {&left[k / right.size()], &right[k % right.size()]})
        names.insert(side->begin(), side->end());
      out.append(clone(product_.step, out.arena(), names));
    }
  }

  void multiply_matrices(const Expr& first_term, const Expr& end, Emitter& out) const {
    const Expr term = add(first_term, columns_.lane);
    // Past the end the term is -0, which changes no sum.
    const auto factor_at = [&](const TileSide& side, const Expr& factor, std::int64_t k,
                               long double neutral) {
      const Expr place = add(add(side.of_warp, rows_.lane), i64(k * rows_.lanes));
      const VariableMap values = operands_at(side, term, place, 1, out);
      const Expr value = ir::rewrite(factor, [&](const Expr& node) {
        return node->op == Op::read && values.contains(node->variable())
                   ? ir::read(values.at(node->variable()))
                   : nullptr;
      });
      return out.keep(end ? ir::select(less(term, end), value, ir::floating(Scalar::f64, neutral)) : value);
    };
    std::vector<Expr> right(static_cast<std::size_t>(columns_.count / 2));
    for (std::int64_t k = 0; k < std::ssize(right); ++k)
      right[k] = factor_at(columns_, product_.factors->right, k, 0);
    for (std::int64_t row = 0; row < rows_.count; row += 2) {
      ir::MatrixMultiply step;
      for (std::int64_t k = 0; k < 2; ++k)
        step.left.at(k) = factor_at(rows_, product_.factors->left, row + k, -0.0L);
      for (std::int64_t column = 0; column < columns_.count; column += 2) {
        step.right = right[column / 2];
        for (std::int64_t k = 0; k < 4; ++k) {
          step.results.at(k) = sums_[(row + k / 2) * columns_.count + column + k % 2].begin()->second;
          step.addends.at(k) = ir::read(step.results.at(k));
        }
        out.emit(step);
      }
    }
  }

  /// Runs code for each of the thread's own results. What is harmless runs first for a whole row, own or not,
  /// so that its loads overlap.
  void emit_for_results(const Block& code, Emitter& out) const {
    for (std::int64_t row = 0; row < rows_.count; ++row) {
      Block effects;
      for (std::int64_t column = 0; column < columns_.count; ++column) {
        VariableMap names = sums_[row * columns_.count + column];
        VariableSet sums;
        for (const auto& [sum, own] : names) sums.insert(own);
        names.insert(batch_.begin(), batch_.end());
        names[product_.counters[batch_.size()]] = out.variable(add(rows_.first, rows_.place(row)));
        names[product_.counters.back()] = out.variable(add(columns_.first, columns_.place(column)));
        Block copy = clone(code, out.arena(), names);
        drop_unused_values(copy);
        out.append(take_harmless_start(copy, sums, out));
        const Expr is_own =
            both(less_equal(rows_.own, rows_.place(row)), less_equal(columns_.own, columns_.place(column)));
        if (!copy.empty()) out.into(effects).emit(ir::If{is_own, std::move(copy), {}});
      }
      out.append(std::move(effects));
    }
  }

  Lowering& lowering_;
  Product product_;
  bool uses_tensor_cores_;
  TileSide rows_, columns_;
  std::int64_t depth_ = ProductTile::most_depth;
  std::int64_t buffers_ = 1;
  std::vector<Slice> slices_;
  VariableMap batch_;
  std::vector<VariableMap> sums_;  ///< For each of the thread's results, row by row.
};

}  // namespace

void tile_products(Lowering& lowering) {
  const std::optional<ProductTile>& tile = lowering.variant().product_tile;
  if (!tile) return;
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    std::optional<Product> product = match_product(stmt, lowering.arena());
    if (!product) return out.append(std::move(stmt));
    out.repeat(
        i64(1),
        [&](Emitter& thread, const Expr& /*index*/) {
          ProductTiler(lowering, std::move(*product), *tile).emit(thread);
        },
        std::make_shared<Schedule>(Schedule{.is_per_thread = true}));
  });
}

}  // namespace accsh::plan
