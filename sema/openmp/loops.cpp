#include "sema/openmp/loops.hpp"

#include <algorithm>

#include "analysis/counted_loop.hpp"
#include "analysis/variables.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/conversions.hpp"
#include "sema/declarations.hpp"
#include "sema/declarators.hpp"
#include "sema/expressions.hpp"
#include "sema/parts.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

/// `for (counter = begin; counter < end; counter += step)`, whose body `action` emits.
ir::Stmt counted_loop(Context& cx, const ir::Expr& begin, const ir::Expr& end, std::int64_t step,
                      const std::function<void(const ir::Expr&)>& action) {
  const Location where = cx.out().where;
  ir::Variable* counter = nullptr;
  ir::Loop loop;
  loop.init =
      cx.out().capture([&] { cx.out().emit(ir::Assign{counter = cx.out().temporary(Scalar::i64), begin}); });
  loop.condition = analysis::less(ir::read(counter), end);
  loop.step = {{ir::Assign{counter, analysis::add(ir::read(counter), ir::i64(step))}, where}};
  loop.body = cx.out().capture([&] { action(ir::read(counter)); });
  return {std::move(loop), where};
}

/// Tiling: for (i) for (j) S  =>  for (ii += m) for (jj += n) for (i from ii) for (j from jj) S
class Tiling {
 public:
  /// Emits what computes the loops' counts.
  Tiling(Context& cx, const Clause& sizes, ir::Stmt nest) : cx_(cx), where_(sizes.where) {
    body_.push_back(std::move(nest));
    for (const grammar::Argument& argument : sizes.arguments) {
      const std::int64_t size = constant_value(cx, *argument.expr, "the size of a tile");
      if (size < 1 || size > INT32_MAX)
        throw Fault(Kind::directive, argument.where, "a tile cannot have the size {}", size);
      add_level(size);
    }
  }

  ir::Stmt loop() { return loop_from(0); }

  [[nodiscard]] std::vector<ir::Section> outer_indices() const {
    std::vector<ir::Section> indices;
    for (const Level& level : levels_) {
      if (!level.is_own)
        indices.push_back(
            {.site = {where_, level.index->name}, .variable = level.index, .element = level.index->type});
    }
    return indices;
  }

  void emit_last_values() const {
    for (const Level& level : levels_) {
      if (!level.is_own)
        cx_.out().emit(ir::Assign{level.index, analysis::index_after(level.start, level.count)});
    }
  }

 private:
  struct Level {
    ir::Variable* index;
    bool is_own;  ///< The loop declares it.
    analysis::LoopStart start;
    ir::Expr count;
    std::int64_t size;
    ir::Expr floor, counter;
  };

  void add_level(std::int64_t size) {
    if (body_.size() != 1 || !body_.front().is<ir::Loop>())
      throw Fault(Kind::loop_form, where_, "'tile' needs a loop for each size, with nothing between them");
    ir::Stmt stmt = std::move(body_.front());
    const auto found = analysis::recognise(stmt, {}, true);
    if (const auto* irregularity = std::get_if<analysis::Irregularity>(&found))
      throw Fault(Kind::loop_form, irregularity->where, "this loop cannot be tiled: {}",
                  irregularity->reason);
    const auto& form = std::get<analysis::CountedLoop>(found);
    ir::Loop& loop = *stmt.as<ir::Loop>();
    body_ = std::exchange(loop.body, {});
    if (std::ranges::any_of(levels_,
                            [&](const Level& outer) { return analysis::mentions(stmt, outer.index); }))
      throw Fault(Kind::loop_form, stmt.where,
                  "this loop cannot be tiled: its bounds depend on a loop around it");

    ir::Expr first = ir::read(form.index);
    if (const auto* set = loop.init.empty() ? nullptr : loop.init.back().as<ir::Assign>();
        set && set->variable == form.index) {
      first = set->value;
      loop.init.pop_back();
    }
    const bool is_own = std::erase_if(loop.init, [&](const ir::Stmt& each) {
                          return each.is<ir::Declare>() && each.as<ir::Declare>()->variable == form.index;
                        }) != 0;
    Emitter& out = cx_.out();
    out.append(std::move(loop.init));
    out.append(std::move(loop.test));
    const analysis::LoopStart start{out.spill(first), out.spill(form.bound), out.spill(form.step)};
    levels_.push_back({form.index, is_own, start, out.spill(analysis::trip_count(form, start)), size});
  }

  /// The loops over tiles come first, then those within a tile.
  ir::Stmt loop_from(std::size_t depth) {
    const bool is_floor = depth < levels_.size();
    Level& level = levels_[depth % levels_.size()];
    const auto inside = [&](const ir::Expr& counter) {
      (is_floor ? level.floor : level.counter) = counter;
      depth + 1 < 2 * levels_.size() ? cx_.out().append(loop_from(depth + 1)) : emit_body();
    };
    if (is_floor) return counted_loop(cx_, ir::i64(0), level.count, level.size, inside);
    return counted_loop(cx_, level.floor,
                        analysis::minimum(analysis::add(level.floor, ir::i64(level.size)), level.count), 1,
                        inside);
  }

  void emit_body() {
    for (const Level& level : levels_) {
      if (level.is_own) cx_.out().emit(ir::Declare{level.index});
      cx_.out().emit(ir::Assign{level.index, analysis::index_after(level.start, level.counter)});
    }
    cx_.out().append(std::move(body_));
  }

  Context& cx_;
  Location where_;
  std::vector<Level> levels_;
  ir::Block body_;
};

Tiling tiling_of(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Clause* sizes = find_clause(checked_clauses(*stmt.directive, "sizes"), "sizes");
  if (!sizes) throw Fault(Kind::directive, stmt.directive->where, "'tile' needs a 'sizes' clause");
  return {cx, *sizes, lower_associated_loop(cx, *stmt.directive, *stmt.body)};
}

/// Unrolling keeps the order of the iterations, and the back ends choose for themselves.
ir::Stmt lower_unrolled(Context& cx, const grammar::DirectiveStmt& stmt) {
  for (const Clause* clause : checked_clauses(*stmt.directive, "full partial")) {
    if (!clause->arguments.empty()) check_count(cx, *clause, only_argument(*clause));
  }
  return lower_associated_loop(cx, *stmt.directive, *stmt.body);
}

void emit_iterators(Context& cx, std::span<const Clause> ranges, const std::function<void()>& action) {
  if (ranges.empty()) return action();
  using namespace analysis;
  const Clause& range = ranges.front();
  const Type* type = range.arguments.size() > 2 ? resolve(cx, *range.arguments[2].type) : cx.types.int_type();
  if (!is_integral(type))
    throw Fault(Kind::unsupported, range.where, "the iterator '{}' must be an integer", range.name);
  const ir::Expr begin = fixed_integer(cx, range, range.arguments[0]),
                 end = fixed_integer(cx, range, range.arguments[1]);
  const ir::Expr step =
      range.step ? cx.out().spill(lower_integer(cx, *range.step, "the step of an iterator")) : i64(1);
  const ir::Expr span = ir::select(less(step, i64(0)), subtract(begin, end), subtract(end, begin));
  const ir::Expr count = ir::binary(Op::divide, add(span, subtract(magnitude(step), i64(1))), magnitude(step),
                                    cx.site(range.where, std::string(range.name)));
  emit_repeated(cx, count, [&](const ir::Expr& turn) {
    const Scopes::Nested scope(cx.scopes);
    cx.out().emit(ir::Assign{declare_local(cx, {range.name, range.where}, type),
                             ir::convert(type->scalar, add(begin, multiply(turn, step)))});
    emit_iterators(cx, ranges.subspan(1), action);
  });
}

bool is_section(const grammar::Stmt* stmt) {
  const auto* marker = std::get_if<grammar::DirectiveStmt>(&stmt->node);
  return marker && marker->directive->name == "section";
}

}  // namespace

const grammar::DirectiveStmt* as_transformation(const grammar::Stmt& stmt) {
  const auto* found = std::get_if<grammar::DirectiveStmt>(&stmt.node);
  return found && (found->directive->name == "tile" || found->directive->name == "unroll") ? found : nullptr;
}

void lower_transformation(Context& cx, const grammar::DirectiveStmt& stmt) {
  if (stmt.directive->name == "unroll") return cx.out().append(lower_unrolled(cx, stmt));
  Tiling tiling = tiling_of(cx, stmt);
  cx.out().append(tiling.loop());
  tiling.emit_last_values();
}

ir::Stmt lower_generated_loop(Context& cx, const grammar::DirectiveStmt& stmt) {
  if (stmt.directive->name == "unroll") return lower_unrolled(cx, stmt);
  std::optional<Tiling> tiling;
  const ir::Block counts = cx.out().capture([&] { tiling.emplace(tiling_of(cx, stmt)); });
  ir::Stmt result = tiling->loop();
  ir::Loop& loop = *result.as<ir::Loop>();
  loop.init.insert(loop.init.begin(), counts.begin(), counts.end());
  loop.directive =
      std::make_shared<ir::LoopDirective>(ir::LoopDirective{.privates = tiling->outer_indices()});
  return result;
}

ir::Stmt lower_sections(Context& cx, const Directive& directive, const grammar::Stmt& body) {
  const auto* block = std::get_if<grammar::Block>(&body.node);
  if (!block) throw Fault(Kind::directive, body.where, "a block in braces must follow '{}'", directive.name);
  std::vector<std::span<const grammar::Stmt* const>> sections;
  for (auto first = block->items.begin(); first != block->items.end();) {
    if (is_section(*first))
      checked_clauses(*std::get<grammar::DirectiveStmt>((*first++)->node).directive, "");
    const auto last = std::find_if(first, block->items.end(), is_section);
    sections.emplace_back(std::exchange(first, last), last);
  }
  const Override exits(cx.frame->exits, {});
  return counted_loop(cx, ir::i64(0), analysis::bytes(sections.size()), 1, [&](const ir::Expr& number) {
    for (std::size_t k = 0; k < sections.size(); ++k) {
      ir::Block section = lower_construct(cx, directive, [&] { lower_items(cx, sections[k]); });
      cx.out().emit(ir::If{analysis::equal(number, analysis::bytes(k)), std::move(section), {}});
    }
  });
}

void lower_loop_marker(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  if (directive.name == "section")
    throw Fault(Kind::nesting, directive.where, "'section' must stand right inside 'sections'");
  if (!cx.frame->openmp.has_scan)
    throw Fault(Kind::nesting, directive.where,
                "'scan' must stand in a loop that has 'reduction(inscan, ...)'");
  for (const Clause* clause : checked_clauses(directive, "inclusive exclusive")) {
    for (const grammar::Argument& argument : clause->arguments)
      cx.out().capture([&] { read_section(cx, *argument.expr, Naming::privatized); });
  }
}

void emit_repeated(Context& cx, const ir::Expr& count, const std::function<void(const ir::Expr&)>& action) {
  if (ir::constant_of(count) == 1) return action(ir::i64(0));
  cx.out().append(counted_loop(cx, ir::i64(0), cx.out().spill(count), 1, action));
}

void with_iterators(Context& cx, const Clause& clause, const std::function<void()>& action) {
  const Clause* iterators = find_part(clause, "iterator");
  emit_iterators(cx, iterators ? iterators->parts : std::span<const Clause>(), action);
}

std::vector<const ir::Variable*> outer_indices(const Context& cx, const grammar::Stmt& nest,
                                               std::uint32_t count) {
  std::vector<const ir::Variable*> indices;
  for (const auto* loop = std::get_if<grammar::For>(&unwrapped(nest).node); loop && count-- > 0;
       loop = std::get_if<grammar::For>(&unwrapped(*loop->body).node)) {
    const auto* init = loop->init ? std::get_if<grammar::ExprStmt>(&loop->init->node) : nullptr;
    if (const auto* set = init ? std::get_if<grammar::Assign>(&init->expr->node) : nullptr)
      indices.push_back(root_variable(cx, *set->target));
  }
  return indices;
}

}  // namespace accsh::sema
