#include "plan/gpu/staging.hpp"

#include <algorithm>
#include <bit>

#include "analysis/effects.hpp"
#include "analysis/locality.hpp"
#include "plan/bounds/hoist_checks.hpp"
#include "plan/gpu/folds.hpp"
#include "plan/schedule/windows.hpp"

namespace accsh::plan {
namespace {

Expr small(std::int64_t value) { return ir::integer(Scalar::u32, value); }
Expr small(const Expr& value) { return ir::convert(Scalar::u32, value); }

/// A window with its places in shared memory.
struct StagedWindow {
  Window window;
  Expr of_warp;              ///< Where the first lane's begins.
  Variable* own = nullptr;   ///< Where this thread's does.
  Expr masks;                ///< The warp's, if it is written.
  Variable* mask = nullptr;  ///< A bit for each word that this thread has written.

  [[nodiscard]] std::int64_t words() const { return window.size() / window.word; }
  [[nodiscard]] Scalar word_type() const {
    return window.word == 8   ? Scalar::u64
           : window.word == 4 ? Scalar::u32
           : window.word == 2 ? Scalar::u16
                              : Scalar::u8;
  }
};

/// One word that a thread copies for its warp.
struct CopiedWord {
  Expr global, shared;
  Expr owner, index;  ///< The lane whose window has it, and where.
  Expr is_real;       ///< If not, `global` may lie outside its array.
};

class Stager {
 public:
  Stager(Lowering& lowering, ir::For& loop, Windows& windows)
      : lowering_(lowering), loop_(loop), windows_(windows) {}

  /// The loop is rounded up to whole warps, whose spare threads only help to copy.
  void run(Emitter& before) {
    const Expr end = before.keep(loop_.end);
    Block body;
    Emitter out = before.into(body);
    // Taken from the counter, so that what is made of it is not kept in registers from one turn to the next.
    lane_ = out.keep(small(ir::binary(Op::bit_and, ir::read(loop_.counter), i64(warp - 1))));
    first_ = out.keep(subtract(ir::read(loop_.counter), wide(lane_)));
    live_lanes_ = out.keep(small(minimum(subtract(end, first_), i64(warp))));
    is_live_ = out.keep(less(lane_, live_lanes_));
    for (const Window& window : windows_.all()) place(window, out);
    windows_.redirect(
        [&](std::size_t index, const Expr& bytes) { return address_in(staged_[index], bytes); });
    note_writes(loop_.body);

    with_windows_of(loop_.counter, nullptr, guarded(std::exchange(loop_.body, {}), out), out);
    loop_.body = std::move(body);
    loop_.end = before.keep(ir::binary(Op::bit_and, add(end, i64(warp - 1)), i64(-std::int64_t{warp})));
  }

 private:
  void place(const Window& window, Emitter& out) {
    const Expr warp_start = subtract(lowering_.thread(), wide(lane_));
    const auto for_each_thread = [&](std::int64_t bytes) {
      return ir::offset(lowering_.shared(static_cast<std::uint64_t>(bytes) * lowering_.threads()),
                        multiply(warp_start, i64(bytes)));
    };
    StagedWindow& staged = staged_.emplace_back(StagedWindow{window});
    staged.of_warp = out.keep(ir::offset(for_each_thread(window.pitch()), i64(window.lead())));
    staged.own = out.variable(ir::offset(staged.of_warp, multiply(wide(lane_), i64(window.pitch()))));
    if (window.is_written) {
      staged.mask = out.declare(staged.words() > 32 ? Scalar::u64 : Scalar::u32);
      staged.masks = out.keep(for_each_thread(size_of(staged.mask->scalar)));
    }
    for (const NestLevel& level : std::span(window.levels).subspan(1)) counts_[level.counter] = level.count;
    if (window.is_row() && !chunks_.contains(window.levels.back().counter))
      chunks_[window.levels.back().counter] = {out.declare(Scalar::i64), window.chunk};
  }

  /// A window that moves backward begins at the last iteration of its chunk.
  static std::int64_t first_iteration(const Window& window) {
    return window.step() < 0 ? window.chunk - 1 : 0;
  }

  [[nodiscard]] Expr address_in(const StagedWindow& staged, Expr bytes) const {
    if (const Window& window = staged.window; window.is_row()) {
      Variable* counter = window.levels.back().counter;
      const Expr iteration = subtract(ir::read(counter), ir::read(chunks_.at(counter).first));
      bytes = add(bytes, multiply(subtract(iteration, i64(first_iteration(window))), i64(window.step())));
    }
    return ir::offset(ir::read(staged.own), bytes);
  }

  void note_writes(Block& code) const {
    expand(code, lowering_.arena(), [&](Stmt& stmt, Emitter& out) {
      for (const MemoryAccess& access : effects_of(stmt).accesses) {
        const std::pair<Expr, Expr> address = split_address(access.address);
        const auto staged = std::ranges::find_if(
            staged_, [&](const StagedWindow& each) { return is_read_of(address.first, each.own); });
        if (!access.is_write || staged == staged_.end()) continue;
        const Scalar type = staged->mask->scalar;
        const std::int64_t words = access.size->integer() / staged->window.word;
        const Expr ones = ir::integer(type, static_cast<std::int64_t>(UINT64_MAX >> (64 - words)));
        const Expr bits =
            ir::binary(Op::shift_left, ones,
                       ir::convert(type, divide(small(address.second), small(staged->window.word))));
        out.emit(ir::Assign{staged->mask, ir::binary(Op::bit_or, ir::read(staged->mask), bits)});
      }
      out.append(std::move(stmt));
    });
  }

  [[nodiscard]] bool walks_together(const Stmt& stmt) const {
    return stmt.is<ir::For>() && counts_.contains(stmt.as<ir::For>()->counter);
  }
  [[nodiscard]] bool has_walk(const Block& code) const {
    return std::ranges::any_of(code, [&](const Stmt& stmt) { return walks_together(stmt); });
  }

  /// Leaves the code to the live threads, but for the loops that all must walk together.
  Block guarded(Block code, Emitter& at) const {
    if (!has_walk(code)) return {{ir::If{is_live_, std::move(code), {}}, at.where()}};
    Block result, pending;
    Emitter out = at.into(result);
    const auto end_run = [&] {
      if (!pending.empty()) out.emit(ir::If{is_live_, std::exchange(pending, {}), {}});
    };
    for (Stmt& stmt : code) {
      if (walks_together(stmt)) {
        end_run();
        walk_together(std::move(*stmt.as<ir::For>()), out);
      } else {
        (stmt.is<ir::Declare>() ? result : pending).push_back(std::move(stmt));
      }
    }
    end_run();
    return result;
  }

  void walk_together(ir::For loop, Emitter& out) const {
    loop.end = out.keep(counts_.at(loop.counter));
    const auto chunk = chunks_.find(loop.counter);
    const bool is_innermost = !has_walk(loop.body);
    if (!is_innermost) loop.body = guarded(std::exchange(loop.body, {}), out);
    if (chunk == chunks_.end()) return out.emit(std::move(loop));

    const auto [start, most] = chunk->second;
    ir::For chunks{start, i64(0), loop.end, i64(most)};
    chunks.unroll = 1;
    Emitter in_chunk = out.into(chunks.body);
    const Expr length = in_chunk.keep(minimum(subtract(loop.end, ir::read(start)), i64(most)));
    Variable* counter = std::exchange(loop.counter, in_chunk.declare(Scalar::i64));
    loop.end = length;
    loop.schedule = nullptr;
    loop.unroll = is_innermost ? 4 : 1;
    loop.body.emplace(loop.body.begin(), ir::Assign{counter, add(ir::read(start), ir::read(loop.counter))},
                      out.where());
    Block work{{std::move(loop), out.where()}};
    with_windows_of(counter, length, is_innermost ? guarded(std::move(work), in_chunk) : std::move(work),
                    in_chunk);
    out.emit(std::move(chunks));
  }

  /// Runs `work` with the windows of one loop open, for `length` iterations if it walks a row.
  void with_windows_of(const Variable* counter, const Expr& length, Block work, Emitter& out) const {
    std::vector<const StagedWindow*> open;
    for (const StagedWindow& staged : staged_) {
      if (staged.window.levels.back().counter == counter) open.push_back(&staged);
    }
    if (open.empty()) return out.append(std::move(work));
    // Other lanes are about to load what this one has stored.
    out.emit(ir::Barrier{warp});
    fill(open, length, out);
    out.emit(ir::Barrier{warp});
    out.append(std::move(work));
    for (const StagedWindow* staged : open) {
      if (staged->mask != nullptr)
        out.emit(
            ir::Store{mask_of(*staged, lane_), ir::read(staged->mask), ir::trusted(staged->mask->scalar)});
    }
    out.emit(ir::Barrier{warp});
    for (const StagedWindow* staged : open) {
      if (staged->mask != nullptr) flush(*staged, length, out);
    }
    out.emit(ir::Barrier{warp});
  }

  static Expr mask_of(const StagedWindow& staged, const Expr& lane) {
    return ir::offset(staged.masks, multiply(wide(lane), i64(size_of(staged.mask->scalar))));
  }

  /// Shows `copy` each word that this thread copies.
  void for_each_word(const StagedWindow& staged, const Expr& length, Emitter& out,
                     const std::function<void(const CopiedWord&)>& copy) const {
    const Window& window = staged.window;
    const std::vector<Polynomial>& strides = window.offset.strides;
    Expr start = add(add(window.offset.start.expr(), i64(window.low)), multiply(first_, strides[0].expr()));
    for (std::size_t d = 1; d < window.levels.size(); ++d) {
      Variable* counter = window.levels[d].counter;
      const Expr iteration = d + 1 < window.levels.size()
                                 ? ir::read(counter)
                                 : add(ir::read(chunks_.at(counter).first), i64(first_iteration(window)));
      start = add(start, multiply(iteration, strides[d].expr()));
    }
    const Expr origin = ir::offset(window.base, out.keep(start));
    // A short chunk lacks words at one end.
    const Expr missing = length ? out.keep(small(multiply(subtract(i64(window.chunk), length),
                                                          i64(std::abs(window.step()) / window.word))))
                                : small(0);
    const Expr least = window.step() < 0 ? missing : small(0);
    const Expr most = subtract(small(staged.words() - 1), window.step() < 0 ? small(0) : missing);
    const auto copy_word = [&](const Expr& owner, const Expr& index, const Expr& from_origin,
                               const Expr& place) {
      const Expr is_real =
          both(less(owner, live_lanes_), both(less_equal(least, index), less_equal(index, most)));
      copy({ir::offset(origin, from_origin), ir::offset(staged.of_warp, place), owner, index, is_real});
    };
    const auto in_shared = [&](const Expr& owner, const Expr& index) {
      return wide(add(multiply(owner, small(window.pitch())), multiply(index, small(window.word))));
    };

    // Structs that lie end to end are one run of words.
    if (!length && strides[0].as_constant() == window.size()) {
      for (std::int64_t turn = 0; turn < staged.words(); ++turn) {
        const Expr number = add(lane_, small(turn * warp));
        const Expr owner = out.keep(divide(number, small(staged.words())));
        const Expr index = out.keep(modulo(number, small(staged.words())));
        const Expr bytes = multiply(add(wide(lane_), i64(turn * warp)), i64(window.word));
        copy_word(owner, index, bytes, window.pitch() == window.size() ? bytes : in_shared(owner, index));
      }
      return;
    }
    // Any other goes in stretches of a power of two, so that a thread's words are evenly spaced.
    for (std::int64_t done = 0, width = 0; done < staged.words(); done += width) {
      width = static_cast<std::int64_t>(std::bit_floor(std::min<std::uint64_t>(staged.words() - done, warp)));
      const Expr owner = out.keep(divide(lane_, small(width)));
      const Expr index = out.keep(add(modulo(lane_, small(width)), small(done)));
      const Expr bytes =
          out.keep(add(multiply(wide(owner), strides[0].expr()), multiply(wide(index), i64(window.word))));
      for (std::int64_t further = 0; further < warp; further += warp / width) {
        copy_word(add(owner, small(further)), index, add(bytes, multiply(i64(further), strides[0].expr())),
                  add(in_shared(owner, index), i64(further * window.pitch())));
      }
    }
  }

  /// Many loads start before the first is needed.
  void fill(const std::vector<const StagedWindow*>& open, const Expr& length, Emitter& out) const {
    constexpr std::size_t most_in_flight = 36;
    Block stores;
    for (const StagedWindow* staged : open) {
      if (staged->mask != nullptr) out.emit(ir::Assign{staged->mask, ir::integer(staged->mask->scalar, 0)});
      if (!staged->window.is_read) continue;
      const ir::Access access = ir::trusted(staged->word_type());
      for_each_word(*staged, length, out, [&](const CopiedWord& word) {
        out.into(stores).emit(
            ir::Store{word.shared,
                      out.keep(ir::select(word.is_real, ir::load(staged->word_type(), word.global, access),
                                          ir::integer(staged->word_type(), 0))),
                      access});
        if (stores.size() == most_in_flight) out.append(std::exchange(stores, {}));
      });
    }
    out.append(std::move(stores));
  }

  void flush(const StagedWindow& staged, const Expr& length, Emitter& out) const {
    const Scalar type = staged.mask->scalar;
    const ir::Access access = ir::trusted(staged.word_type());
    for_each_word(staged, length, out, [&](const CopiedWord& word) {
      const Expr mask = ir::load(type, mask_of(staged, word.owner), ir::trusted(type));
      const Expr bit =
          ir::binary(Op::bit_and, ir::binary(Op::shift_right, mask, ir::convert(type, word.index)),
                     ir::integer(type, 1));
      const ir::Store store{word.global, out.keep(ir::load(staged.word_type(), word.shared, access)), access};
      out.emit(ir::If{both(word.is_real, out.keep(ir::truth(bit))), {{store, out.where()}}, {}});
    });
  }

  struct Chunk {
    Variable* first = nullptr;
    std::int64_t length = 0;
  };

  Lowering& lowering_;
  ir::For& loop_;
  Windows& windows_;
  std::vector<StagedWindow> staged_;
  std::map<const Variable*, Expr> counts_;  ///< Of the loops that a warp walks together, by their counters.
  std::map<const Variable*, Chunk> chunks_;
  Expr lane_, first_, live_lanes_, is_live_;
};

bool can_be_staged(const Stmt& stmt) {
  const Schedule* schedule = schedule_of(stmt);
  return schedule != nullptr && schedule->levels.gang && schedule->levels.vector && !schedule->is_fallback;
}

bool stages(const Lowering& lowering) {
  return lowering.kernel.is_staged && lowering.variant().processor == Processor::gpu &&
         lowering.variant().lanes >= warp;
}

}  // namespace

bool test_windows(Lowering& lowering) {
  if (!stages(lowering)) return false;
  bool has_rows = false;
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    if (!can_be_staged(stmt)) return out.append(std::move(stmt));
    const Variable* counter = stmt.as<ir::For>()->counter;
    const std::vector<Window> windows =
        Windows(*stmt.as<ir::For>(), Nest::Trust::proofs, lowering.threads()).all();
    has_rows = has_rows || std::ranges::any_of(windows, &Window::is_row);
    // Tables that all lanes read go with them, or each short loop would get a test of its own.
    const auto is_tested = [&](const NestAccess& access) {
      return stride_of(access, counter) == Stride::uniform ||
             std::ranges::any_of(
                 windows, [&](const Window& window) { return ir::same(window.base, access.address.base); });
    };
    const auto is_outermost = [](const ir::For& /*loop*/, int depth) { return depth == 0; };
    Block code{std::move(stmt)};
    if (std::ranges::any_of(windows, &Window::has_checks))
      hoist_checks(code, {lowering.arena(), lowering.lowered.entry->label_count, is_outermost, is_tested});
    out.append(std::move(code));
  });
  return has_rows;
}

void stage_windows(Lowering& lowering) {
  if (!stages(lowering)) return;
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    if (can_be_staged(stmt)) {
      Windows windows(*stmt.as<ir::For>(), Nest::Trust::proofs, lowering.threads());
      if (!windows.all().empty() && std::ranges::none_of(windows.all(), &Window::has_checks))
        Stager(lowering, *stmt.as<ir::For>(), windows).run(out);
    }
    out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan
