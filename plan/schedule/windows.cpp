#include "plan/schedule/windows.hpp"

#include <algorithm>
#include <bit>

#include "analysis/jumps.hpp"
#include "analysis/locality.hpp"

namespace accsh::plan {
namespace {

/// A thread notes which words it has written in one register.
constexpr std::int64_t most_window_words = 64;
constexpr std::int64_t largest_struct = 256;
/// Of a row, at a time: a cache line if there is room, and never less than a sector.
constexpr std::int64_t most_row_bytes = 128, least_row_bytes = 32;

bool moves_alike(const Window& a, const Window& b) {
  return ir::same(a.base, b.base) && a.levels.back().loop == b.levels.back().loop &&
         a.offset.start == b.offset.start && a.offset.strides == b.offset.strides;
}

/// Whether all threads of a warp can walk a row together.
bool is_walked_together(const std::vector<NestLevel>& levels) {
  for (std::size_t d = 1; d < levels.size(); ++d) {
    const auto is_next = [&](const Stmt& stmt) { return stmt.as<ir::For>() == levels[d].loop; };
    const auto is_obstacle = [](const Stmt& stmt) {
      return stmt.is<ir::Label>() || (stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->size);
    };
    const Block& around = levels[d - 1].loop->body;
    if (std::ranges::none_of(around, is_next) || ir::any_stmt(around, is_obstacle) ||
        has_exit(levels[d].loop->body))
      return false;
  }
  return true;
}

/// The cache serves a few neighbouring loads well enough, and a struct of which little is used.
bool repays_staging(const Window& window) {
  const std::int64_t span = window.high - window.low;
  if (window.is_row()) return 2 * std::min(window.accessed, span) >= std::abs(window.step());
  return span >= (window.is_written ? 12 : 24) && span >= 3 * window.word && 2 * window.accessed >= span;
}

}  // namespace

std::int64_t shared_bytes_of(const std::vector<Window>& windows) {
  std::int64_t bytes = 0;
  for (const Window& window : windows) bytes += window.pitch() + (window.is_written ? 8 : 0);
  return bytes;
}

Windows::Windows(ir::For& loop, Nest::Trust trust, std::int64_t threads) : trust_(trust), nest_(loop, trust) {
  constexpr std::size_t most_accesses = 256;
  if (has_exit(loop.body) || ir::contains<ir::Fence>(loop.body) || nest_.mod_ref().is_opaque() ||
      nest_.mod_ref().frees())
    return;
  accesses_ = nest_.all_accesses();
  if (accesses_.size() > most_accesses) return;
  // Beside a long loop that is not staged, a struct costs nothing.
  bool has_long_loop = ir::contains<ir::Loop>(loop.body);
  for (const NestAccess& access : accesses_) {
    if (std::optional<Part> part = part_of(access)) add(std::move(part->window));
    for (const NestLevel& level : std::span(access.levels).subspan(1))
      has_long_loop = has_long_loop || ir::constant_of(level.count).value_or(INT64_MAX) > most_window_words;
  }
  std::erase_if(windows_, [&](const Window& window) {
    return !repays_staging(window) || (has_long_loop && !window.is_row());
  });

  for (std::int64_t row_bytes = most_row_bytes; row_bytes >= least_row_bytes; row_bytes /= 2) {
    choose_chunks(row_bytes);
    if (shared_bytes_of(windows_) * threads <= most_staged_bytes) break;
  }
  // Each window that goes may leave an access outside that another must not have.
  while (!windows_.empty()) {
    const auto unfit = std::ranges::find_if(windows_, [&](const Window& window) {
      return window.size() > most_window_words * window.word || !is_exclusive(window);
    });
    if (unfit == windows_.end() && shared_bytes_of(windows_) * threads <= most_staged_bytes) break;
    windows_.erase(unfit != windows_.end() ? unfit
                                           : std::ranges::min_element(windows_, {}, &Window::is_written));
  }
}

bool Windows::is_own_array(const Expr& base) const {
  return trust_ == Nest::Trust::guesses ? base->op != Op::address && nest_.is_invariant(base)
                                        : is_argument(base) && base->variable()->is_unaliased;
}

std::optional<Windows::Part> Windows::part_of(const NestAccess& access) const {
  if (access.kind != NestAccess::Kind::written || access.atomic != nullptr || access.access.is_volatile ||
      !access.size || *access.size <= 0 || !is_own_array(access.address.base) ||
      stride_of(access, access.levels[0].counter) != Stride::strided)
    return std::nullopt;
  const auto form = nest_.affine(access.address.offset, access.levels);
  if (!form) return std::nullopt;
  const std::int64_t constant = form->start.constant_term();
  Part part{{.base = access.address.base, .low = constant, .high = constant + *access.size},
            Polynomial(constant)};
  Window& window = part.window;
  window.align = access.access.align;
  window.word = std::min<std::int64_t>(window.align, 8);
  window.aligned = constant;
  window.accessed = *access.size;
  (access.is_write ? window.is_written : window.is_read) = true;
  window.has_checks = access.access.is_checked || !access.address.widenings.empty();

  // Short loops lie within the window. The first other one from the inside walks the row.
  std::size_t depth = access.levels.size();
  for (; depth > 1; --depth) {
    const auto stride = form->strides[depth - 1].as_constant();
    const std::int64_t count = stride == 0 ? 1 : ir::constant_of(access.levels[depth - 1].count).value_or(0);
    // A loop that leaps, as from plane to plane, has no window.
    if (!stride || std::abs(*stride) > largest_struct || *stride % window.align != 0) return std::nullopt;
    if (count < 1 || count > largest_struct ||
        window.high - window.low + std::abs(*stride) * (count - 1) > largest_struct)
      break;
    (*stride < 0 ? window.low : window.high) += *stride * (count - 1);
    window.accessed *= count;
    part.place =
        part.place + Polynomial(*stride) * Polynomial::atom(ir::read(access.levels[depth - 1].counter));
  }
  window.levels.assign(access.levels.begin(), access.levels.begin() + static_cast<std::ptrdiff_t>(depth));
  window.offset = {form->start - Polynomial(constant),
                   {form->strides.begin(), form->strides.begin() + static_cast<std::ptrdiff_t>(depth)}};
  const auto is_fixed = [&](const NestLevel& level) {
    return level.is_counted && nest_.is_invariant(level.count);
  };
  if (*access.size % window.word != 0 || window.align > widest_access ||
      window.high - window.low > largest_struct || !std::ranges::all_of(window.levels, is_fixed) ||
      !is_walked_together(window.levels))
    return std::nullopt;
  return part;
}

void Windows::add(Window part) {
  for (Window& window : windows_) {
    const std::int64_t low = std::min(window.low, part.low), high = std::max(window.high, part.high);
    if (!moves_alike(window, part) || high - low > largest_struct) continue;
    window.low = low;
    window.high = high;
    window.word = std::min(window.word, part.word);
    if (part.align > window.align) window.aligned = part.aligned;
    window.align = std::max(window.align, part.align);
    window.accessed += part.accessed;
    window.is_read |= part.is_read;
    window.is_written |= part.is_written;
    window.has_checks |= part.has_checks;
    return;
  }
  windows_.push_back(std::move(part));
}

/// The windows of one loop open and close together.
void Windows::choose_chunks(std::int64_t row_bytes) {
  std::map<const ir::For*, std::int64_t> chunks;
  for (const Window& window : windows_) {
    if (!window.is_row()) continue;
    const std::int64_t room = most_window_words * window.word - (window.high - window.low);
    const std::int64_t fitting = std::min(room, row_bytes) / std::abs(window.step());
    std::int64_t& chunk = chunks.try_emplace(window.levels.back().loop, INT64_MAX).first->second;
    chunk = std::min(chunk, static_cast<std::int64_t>(std::bit_floor(
                                static_cast<std::uint64_t>(std::max<std::int64_t>(fitting, 2)))));
  }
  for (Window& window : windows_) window.chunk = window.is_row() ? chunks.at(window.levels.back().loop) : 1;
}

std::optional<std::size_t> Windows::find(const NestAccess& access) const {
  const std::optional<Part> part = part_of(access);
  if (!part) return std::nullopt;
  const Window& own = part->window;
  const auto found = std::ranges::find_if(windows_, [&](const Window& window) {
    return moves_alike(window, own) && window.low <= own.low && own.high <= window.high &&
           window.word <= own.word && window.align >= own.align &&
           (own.is_written ? window.is_written : window.is_read) && (window.has_checks || !own.has_checks);
  });
  return found != windows_.end() ? std::optional<std::size_t>(found - windows_.begin()) : std::nullopt;
}

/// Whether every other access while the window is open is to other bytes, or both only read.
bool Windows::is_exclusive(const Window& window) const {
  return std::ranges::all_of(accesses_, [&](const NestAccess& access) {
    const Expr& base = access.address.base;
    const bool is_elsewhere = base->op == Op::address || (is_own_array(base) && !ir::same(base, window.base));
    if (is_elsewhere || (!access.is_write && !window.is_written) ||
        std::ranges::count(access.levels, window.levels.back().loop, &NestLevel::loop) == 0)
      return true;
    const std::optional<std::size_t> index = find(access);
    if (!index || !moves_alike(windows_[*index], window)) return false;
    const Window& other = windows_[*index];
    return &other == &window || other.low - window.low >= window.size() ||
           window.low - other.low >= other.size();
  });
}

void Windows::redirect(const std::function<Expr(std::size_t, const Expr&)>& move) {
  nest_.for_each_access([&](const NestAccess& access) -> Nest::Replacement {
    const std::optional<std::size_t> index = find(access);
    const std::optional<Part> part = part_of(access);
    if (!index || !part) return {};
    return {move(*index, (part->place - Polynomial(windows_[*index].low)).expr())};
  });
}

}  // namespace accsh::plan
