#include <optional>

#include "analysis/counted_loop.hpp"
#include "ir/build.hpp"
#include "ir/program.hpp"
#include "tests/catch.hpp"

using namespace accsh;
using namespace accsh::analysis;

namespace {

/// `for (; i < bound; i += step)` with an index of 8 bits, which C compares and steps as an `int`.
struct Form {
  Scalar type;
  Op comparison;
  int step;

  [[nodiscard]] int least() const { return type == Scalar::i8 ? -128 : 0; }

  [[nodiscard]] bool goes_on(int index, int bound) const {
    if (comparison == Op::not_equal) return index != bound;
    const int ahead = step > 0 ? bound - index : index - bound;
    return comparison == Op::less ? ahead > 0 : ahead >= 0;
  }

  struct Run {
    std::int64_t trips = 0;
    bool wraps = false;
  };

  /// Nothing if the loop never ends.
  [[nodiscard]] std::optional<Run> run(int index, int bound) const {
    Run result;
    for (; goes_on(index, bound); ++result.trips) {
      if (result.trips > 256) return std::nullopt;
      const int next = index + step;
      index = ((next - least()) & 255) + least();
      result.wraps = result.wraps || index != next;
    }
    return result;
  }

  [[nodiscard]] CountedLoop recognised(ir::Arena& arena) const {
    Variable* index = arena.temporary(type);
    const Expr own = ir::convert(Scalar::i32, ir::read(index));
    const Expr bound = ir::read(arena.temporary(Scalar::i32));
    const ir::Assign advance{index, ir::convert(type, ir::binary(Op::add, own, ir::i32(step)))};
    const Stmt loop{ir::Loop{.condition = step > 0 ? ir::binary(comparison, own, bound)
                                                   : ir::binary(comparison, bound, own),
                             .step = {{advance, Location{}}}},
                    Location{}};
    const auto found = recognise(loop, {}, false);
    REQUIRE(std::holds_alternative<CountedLoop>(found));
    return std::get<CountedLoop>(found);
  }
};

}  // namespace

TEST_CASE("every loop over an index of 8 bits is counted right, or is known to wrap") {
  const Form form{GENERATE(Scalar::i8, Scalar::u8), GENERATE(Op::less, Op::less_equal, Op::not_equal),
                  GENERATE(1, -1, 3, -7, 100)};
  if (form.comparison == Op::not_equal && form.step != 1 && form.step != -1) return;
  ir::Arena arena;
  const CountedLoop loop = form.recognised(arena);
  for (int first = form.least(); first < form.least() + 256; ++first) {
    for (int bound = form.least() - 1; bound <= form.least() + 256; ++bound) {
      const auto run = form.run(first, bound);
      if (!run) continue;
      const LoopStart start{ir::integer(form.type, first), ir::i32(bound), loop.step};
      const bool is_trusted = ir::constant_of(cannot_wrap(loop, start)) == 1;
      if (is_trusted ? ir::constant_of(trip_count(loop, start)) == run->trips : run->wraps) continue;
      FAIL("from " << first << " to " << bound << " by " << form.step << " takes " << run->trips << " trips");
    }
  }
}
