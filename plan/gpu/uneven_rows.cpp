#include "plan/gpu/uneven_rows.hpp"

#include <algorithm>

#include "analysis/jumps.hpp"
#include "analysis/mod_ref.hpp"
#include "analysis/nest.hpp"
#include "plan/reductions/reduce.hpp"

namespace accsh::plan {
namespace {

/// The last launch has one thread fold a row's pieces.
constexpr std::int64_t most_pieces_of_row = 1024;
/// An entry of the list begins with its row and its number in the row. The first has the list's length
/// instead.
constexpr std::int64_t entry_heading = 8;

/// The body of a loop over rows, in its parts.
struct RowParts {
  Block head;
  ir::For inner;
  Block folding;  ///< Ends with the last fold.
  Block tail;
  std::vector<Fold> folds;
};

bool takes_rows(const Stmt& stmt) {
  const Schedule* schedule = schedule_of(stmt);
  return schedule != nullptr && schedule->levels.gang;
}

bool is_shared_out(const Stmt& stmt) { return ir::any_stmt(stmt, needs_whole_group); }

/// With all that follows the first inner loop as the tail.
std::optional<RowParts> parts_of_whole_row(const ir::For& rows) {
  const Block& body = rows.body;
  const auto inner = std::ranges::find_if(body, is_shared_out);
  if (!rows.schedule->levels.worker || inner == body.end() || schedule_of(*inner) == nullptr ||
      !schedule_of(*inner)->levels.vector || ir::contains<ir::Label>(body) ||
      std::ranges::any_of(body, declares_memory))
    return std::nullopt;
  RowParts parts{{body.begin(), inner}, *inner->as<ir::For>(), {}, {inner + 1, body.end()}};
  if (std::ranges::any_of(parts.head, has_side_effect) || !ModRef(parts.head).assigned_outside().empty())
    return std::nullopt;
  return parts;
}

/// Nothing unless the row can be cut.
std::optional<RowParts> parts_of_row(const ir::For& rows) {
  std::optional<RowParts> parts = parts_of_whole_row(rows);
  if (!parts || has_exit(rows.body)) return std::nullopt;
  Block& rest = parts->tail;
  const auto tail = std::find_if(rest.rbegin(), rest.rend(), is_shared_out).base();
  parts->folding.assign(rest.begin(), tail);
  rest.erase(rest.begin(), tail);
  for (const Stmt& stmt : parts->folding) {
    if (const auto fold = fold_of(stmt)) {
      parts->folds.push_back(*fold);
    } else if (is_shared_out(stmt) || has_side_effect(stmt)) {
      return std::nullopt;
    }
  }
  const VariableSet own = declared(rows.body);
  const auto is_partial = [&](Variable* variable) {
    return own.contains(variable) && variable->is_accumulator;
  };
  if (std::ranges::any_of(parts->inner.body, is_shared_out) ||
      !std::ranges::all_of(ModRef(parts->inner).assigned_outside(), is_partial))
    return std::nullopt;
  return parts;
}

/// Whether no piece of a row can change what the head of another piece reads.
bool can_repeat_head(const RowParts& parts) {
  bool reads_only_constants = !ir::contains<ir::Call>(parts.head);
  ir::walk_nodes(parts.head, [&](const ir::Node& node) {
    const Expr array = node.op == Op::load ? split_address(node.operands[0]).first : nullptr;
    const bool is_constant =
        array && is_argument(array) && array->variable()->is_unaliased && array->variable()->is_read_only;
    if (array ? !is_constant : names_variable(node) && node.variable()->in_memory())
      reads_only_constants = false;
  });
  return reads_only_constants || std::ranges::none_of(parts.inner.body, has_side_effect);
}

/// Each row has a slot, which leads to its first entry in the list if it is long, and is 0 otherwise. The
/// first ticket counts the entries. If they overflow the list, entry `1 + row` stands for the whole of each
/// row.
class RowPhases {
 public:
  RowPhases(Lowering& lowering, const std::vector<Fold>& folds) : lowering_(lowering) {
    for (const Fold& fold : folds) {
      places_.push_back(entry_bytes_);
      entry_bytes_ += std::max<std::int64_t>(size_of(fold.number.type), 8);
    }
    using Owner = ScratchRequest::Owner;
    ticket_ = ir::read(lowering.request_scratch({.owner = Owner::ticket, .bytes = 8}));
    slots_ = ir::read(lowering.request_scratch({.owner = Owner::row, .bytes = 4}));
    list_ = ir::read(
        lowering.request_scratch({.owner = Owner::piece, .bytes = static_cast<std::uint64_t>(entry_bytes_)}));
  }

  void emit(ir::For rows, RowParts parts, Emitter& out) const {
    rows.body.clear();
    const RowPhase phase = lowering_.variant().row_phase;
    if (phase == RowPhase::short_rows) {
      defer_long_rows(rows, std::move(parts), out);
    } else if (!lowering_.kernel.cuts_rows) {
      take_whole_rows(rows, std::move(parts), out);
    } else {
      phase == RowPhase::pieces ? take_pieces(rows, std::move(parts), out)
                                : finish_long_rows(rows, std::move(parts), out);
    }
    out.emit(std::move(rows));
  }

 private:
  static Expr word_at(Scalar type, const Expr& address) {
    return wide(ir::load(type, address, ir::trusted(type)));
  }
  static void put_word(Scalar type, const Expr& address, const Expr& value, Emitter& out) {
    out.emit(ir::Store{address, ir::convert(type, value), ir::trusted(type)});
  }
  static Expr piece_length(const Expr& count) {
    return maximum(i64(shortest_piece),
                   divide(add(count, i64(most_pieces_of_row - 1)), i64(most_pieces_of_row)));
  }
  static Expr piece_count(const Expr& count) {
    return add(divide(subtract(count, i64(1)), piece_length(count)), i64(1));
  }

  [[nodiscard]] Expr slot(const Expr& row) const { return ir::offset(slots_, multiply(row, i64(4))); }
  /// The launch gives no row a slot where it expects no long one.
  [[nodiscard]] Expr has_slot(const Expr& row) const { return ir::accessible(slot(row), i64(4), true); }
  [[nodiscard]] Expr first_entry(const Expr& row) const {
    return ir::select(has_slot(row), word_at(Scalar::u32, slot(row)), i64(0));
  }
  [[nodiscard]] Expr entry(const Expr& index, std::int64_t place = 0) const {
    return ir::offset(list_, add(multiply(index, i64(entry_bytes_)), i64(place)));
  }
  [[nodiscard]] Expr has_entries(const Expr& first, const Expr& count) const {
    return ir::accessible(entry(first), multiply(count, i64(entry_bytes_)), true);
  }
  void in_first_gang(const std::function<void(Emitter&)>& action, Emitter& out) const {
    ir::If first{equal(lowering_.gang(), i64(0))};
    Emitter at = out.into(first.then);
    action(at);
    out.emit(std::move(first));
  }

  void defer_long_rows(ir::For& rows, RowParts parts, Emitter& at) const {
    Emitter out = at.into(rows.body);
    const Expr row = ir::read(rows.counter);
    out.append(std::move(parts.head));
    const Expr count = out.keep(parts.inner.end);
    ir::If is_long{out.keep(both(less(i64(lowering_.variant().longest_short_row), count), has_slot(row)))};
    const bool cuts = lowering_.kernel.cuts_rows;
    if (cuts) parts.inner.end = out.keep(ir::select(is_long.condition, i64(0), count));
    (cuts ? out : out.into(is_long.otherwise)).emit(std::move(parts.inner));
    out.append(std::move(parts.folding));

    Emitter deferring = out.into(is_long.then);
    const Expr pieces = deferring.keep(cuts ? piece_count(count) : i64(1));
    Variable* earlier = deferring.declare(Scalar::i64);
    deferring.emit(ir::Atomic{ticket_, earlier, add(ir::read(earlier), pieces), ir::trusted(Scalar::i64)});
    const Expr first = deferring.keep(add(ir::read(earlier), i64(1)));
    put_word(Scalar::u32, slot(row), minimum(first, i64(UINT32_MAX)), deferring);
    deferring.repeat(ir::select(has_entries(first, pieces), pieces, i64(0)),
                     [&](Emitter& each, const Expr& k) {
                       put_word(Scalar::u32, entry(add(first, k)), row, each);
                       put_word(Scalar::u32, entry(add(first, k), 4), k, each);
                     });
    is_long.then.back().as<ir::For>()->unroll = 1;

    ir::If marking{has_slot(row)};
    Emitter marks = out.into(marking.then);
    put_word(Scalar::u32, slot(row), i64(0), marks);
    out.into(is_long.otherwise).append(std::move(parts.tail));
    if (cuts) out.into(is_long.otherwise).emit(std::move(marking));
    out.emit(std::move(is_long));
  }

  // After a fault the list may hold anything, so the later phases test what they take from it.

  /// Makes the loop run over the list's entries, and gives whether the one at hand is of a long row.
  Expr walk_list(ir::For& rows, const Expr& total, const Expr& fits, Emitter& before) const {
    const Expr row_count = before.keep(rows.end);
    rows.end = before.keep(ir::select(fits, total, row_count));
    Variable* row = std::exchange(rows.counter, before.declare(Scalar::i64));
    Emitter out = before.into(rows.body);
    const Expr listed = word_at(Scalar::u32, entry(add(ir::read(rows.counter), i64(1))));
    out.emit(ir::Assign{row, ir::select(fits, listed, ir::read(rows.counter))});
    return both(less(ir::read(row), row_count), less(i64(0), first_entry(ir::read(row))));
  }

  /// The second launch keeps the list's length for the third, which clears the ticket.
  Expr take_length(Emitter& out) const {
    const bool is_second = lowering_.variant().row_phase == RowPhase::pieces;
    const Expr total = out.keep(word_at(Scalar::i64, is_second ? ticket_ : list_));
    in_first_gang(
        [&](Emitter& at) {
          put_word(Scalar::i64, is_second ? list_ : ticket_, is_second ? total : i64(0), at);
        },
        out);
    return total;
  }

  /// The rows are listed one by one, so the list has room. Each row's entry is struck out when it is run.
  void take_whole_rows(ir::For& rows, RowParts parts, Emitter& before) const {
    constexpr std::int64_t longest_for_warp = 4096;
    const Expr total = take_length(before);
    ir::If is_long{walk_list(rows, ir::select(has_entries(i64(1), total), total, i64(0)), i32(1), before)};
    Emitter out = before.into(rows.body);
    const Expr is_done = entry(add(ir::read(rows.counter), i64(1)), 4);
    is_long.condition = both(is_long.condition, equal(word_at(Scalar::u32, is_done), i64(0)));
    Emitter row = out.into(is_long.then);
    row.append(std::move(parts.head));
    const bool is_second = lowering_.variant().row_phase == RowPhase::pieces;
    ir::If is_own{is_second ? less_equal(parts.inner.end, i64(longest_for_warp)) : i32(1)};
    Emitter own = row.into(is_own.then);
    if (is_second) put_word(Scalar::u32, is_done, i64(1), own);
    own.emit(std::move(parts.inner));
    own.append(std::move(parts.tail));
    row.emit(std::move(is_own));
    out.emit(std::move(is_long));
  }

  void take_pieces(ir::For& rows, RowParts parts, Emitter& before) const {
    const Expr total = take_length(before);
    const Expr fits = before.keep(has_entries(i64(1), total));
    ir::If is_long{walk_list(rows, total, fits, before)};
    Emitter out = before.into(rows.body);
    const Expr index = out.keep(add(ir::read(rows.counter), i64(1)));
    Emitter piece = out.into(is_long.then);
    piece.append(std::move(parts.head));
    const Expr count = piece.keep(parts.inner.end);
    const Expr length = piece.keep(ir::select(fits, piece_length(count), count));
    const Expr start =
        piece.keep(ir::select(fits, multiply(word_at(Scalar::u32, entry(index, 4)), length), i64(0)));
    parts.inner.end =
        piece.keep(ir::select(less(start, i64(0)), i64(0), minimum(length, subtract(count, start))));
    Block step;
    Emitter in_step = piece.into(step);
    rename(parts.inner.body,
           {{parts.inner.counter, in_step.variable(add(start, ir::read(parts.inner.counter)))}});
    in_step.append(std::exchange(parts.inner.body, {}));
    parts.inner.body = std::move(step);
    piece.emit(std::move(parts.inner));
    piece.append(std::move(parts.folding));
    for (std::size_t k = 0; k < parts.folds.size(); ++k) {
      const Fold& fold = parts.folds[k];
      piece.emit(ir::Store{entry(index, places_[k]), ir::read(fold.variable), ir::trusted(fold.number.type)});
    }
    out.emit(std::move(is_long));
  }

  void finish_long_rows(ir::For& rows, RowParts parts, Emitter& before) const {
    const Expr total = take_length(before);
    const Expr fits = before.keep(has_entries(i64(1), total));
    const Expr row = ir::read(rows.counter);
    Emitter out = before.into(rows.body);
    ir::If is_long;
    // What a gang adds up must not depend on the order of the list.
    if (lowering_.kernel.reduces_across_gangs) {
      rows.end = before.keep(ir::select(less(i64(0), total), rows.end, i64(0)));
      is_long.condition = less(i64(0), first_entry(row));
    } else {
      const Expr is_listed = walk_list(rows, total, fits, before);
      const Expr is_first = equal(first_entry(row), add(ir::read(rows.counter), i64(1)));
      is_long.condition = both(is_listed, ir::select(fits, is_first, i32(1)));
    }
    Emitter finish = out.into(is_long.then);
    finish.append(std::move(parts.head));
    const Expr first = finish.keep(ir::select(fits, first_entry(row), add(row, i64(1))));
    const Expr pieces = finish.keep(ir::select(fits, piece_count(parts.inner.end), i64(1)));
    auto place = places_.begin();
    for (Stmt& stmt : parts.folding) {
      const auto fold = fold_of(stmt);
      if (!fold) {
        finish.append(std::move(stmt));
        continue;
      }
      ir::For gather{finish.declare(Scalar::i64), i64(0),
                     ir::select(has_entries(first, pieces), pieces, i64(0)), i64(1)};
      gather.unroll = 16;
      Emitter each = finish.into(gather.body);
      const Scalar type = fold->number.type;
      const Expr part =
          each.keep(ir::load(type, entry(add(first, ir::read(gather.counter)), *place++), ir::trusted(type)));
      each.emit(ir::Assign{fold->variable, combined(fold->op, fold->number, ir::read(fold->variable), part)});
      finish.emit(std::move(gather));
    }
    finish.append(std::move(parts.tail));
    out.emit(std::move(is_long));
  }

  Lowering& lowering_;
  std::int64_t entry_bytes_ = entry_heading;
  std::vector<std::int64_t> places_;  ///< Of each partial result in an entry.
  Expr ticket_, slots_, list_;
};

}  // namespace

void find_uneven_rows(Kernel& kernel) {
  const auto is_obstacle = [](const Stmt& stmt) {
    return !takes_rows(stmt) && !stmt.is<ir::Fold>() &&
           (has_side_effect(stmt) || declares_memory(stmt) || ir::any_stmt(stmt, takes_rows));
  };
  if (std::ranges::count_if(kernel.body, takes_rows) != 1 || std::ranges::any_of(kernel.body, is_obstacle))
    return;
  ir::For& rows = *std::ranges::find_if(kernel.body, takes_rows)->as<ir::For>();
  const std::optional<RowParts> parts = parts_of_whole_row(rows);
  kernel.cuts_rows = parts_of_row(rows).has_value();
  // What a gang adds up would depend on the order of the list.
  if (!parts || (!kernel.cuts_rows && kernel.reduces_across_gangs)) return;
  Nest nest(rows, Nest::Trust::guesses);
  kernel.has_uneven_rows = std::ranges::any_of(nest.loops(), [&](const std::vector<NestLevel>& levels) {
    return levels.back().counter == parts->inner.counter && !nest.can_be_predicted(levels.back().count);
  });
}

void balance_rows(Lowering& lowering) {
  const RowPhase phase = lowering.variant().row_phase;
  if (phase == RowPhase::none) return;
  // A range test may have left several versions of the loop. One that cannot be cut runs whole at first.
  std::optional<RowPhases> phases;
  const bool cuts = lowering.kernel.cuts_rows;
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    if (!takes_rows(stmt)) return out.append(std::move(stmt));
    std::optional<RowParts> parts = (cuts ? parts_of_row : parts_of_whole_row)(*stmt.as<ir::For>());
    if (parts && (!cuts || can_repeat_head(*parts))) {
      if (!phases) phases.emplace(lowering, parts->folds);
      phases->emit(std::move(*stmt.as<ir::For>()), std::move(*parts), out);
    } else if (phase == RowPhase::short_rows) {
      out.append(std::move(stmt));
    }
  });
}

}  // namespace accsh::plan
