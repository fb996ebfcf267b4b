#include "plan/fusion/stage_writer.hpp"

#include <algorithm>
#include <utility>

#include "ir/walk.hpp"

namespace accsh::plan::fusion {

Expr is_between(const Expr& value, const Expr& low, const Expr& count) {
  return less(as_unsigned(subtract(value, low)), as_unsigned(count));
}

Expr Edges::brought_round(std::size_t axis, const Expr& coordinate, std::int64_t most_negative) const {
  if (!grid.wraps[axis] || is_inside) return coordinate;
  const std::int64_t length = grid.cells.length(axis);
  return narrow(modulo(as_unsigned(add(coordinate, i32(ceiling_divide(most_negative, length) * length))),
                       as_unsigned(i32(length))));
}

Expr Edges::lies_in(const Box& box, std::size_t axis, const Expr& coordinate) const {
  const std::int64_t shared = (box & interior).length(axis);
  if (is_inside && (shared == 0 || shared == interior.length(axis))) return i32(shared != 0 ? 1 : 0);
  if (grid.wraps[axis] && box.length(axis) == grid.cells.length(axis)) return i32(1);
  return is_between(coordinate, i32(box.low[axis]), i32(box.length(axis)));
}

Expr Edges::clamped(const Expr& coordinate, std::int64_t last) const {
  return is_inside ? coordinate : minimum(maximum(coordinate, i32(0)), i32(last));
}

StageWriter::StageWriter(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored,
                         Kernel& kernel, Lowering& lowering, std::vector<Fusion::Argument>& arguments)
    : grid_(grid),
      demand_(demand),
      is_stored_(is_stored),
      kernel_(kernel),
      lowering_(lowering),
      arena_(lowering.arena()),
      arguments_made_(arguments),
      frames_(grid.launches.size()) {}

void StageWriter::write(const std::function<void(Emitter&)>& walk) {
  Block code, finish;
  Emitter out(arena_, code, kernel_.site.where);
  for (std::size_t launch = 0; launch < grid_.launches.size(); ++launch) add_frame(launch, out, finish);
  for (std::size_t stage = 0; stage < grid_.stages.size(); ++stage) cells_.push_back(cell_code(stage));
  walk(out);
  if (!kernel_.reductions.empty()) {
    // Scratch memory is asked for after all arguments.
    const Expr reduces = argument({Kind::reduces}, Scalar::i32);
    lowering_.body() = std::move(finish);
    finish_gang_reductions(lowering_, results_);
    grid_.processor() == Processor::gpu ? share_among_threads(lowering_) : share_among_gangs(lowering_);
    ir::edit(lowering_.body(), [](Stmt& stmt) {
      if (auto* loop = stmt.as<ir::For>()) loop->schedule = nullptr;
    });
    out.emit(ir::If{reduces, std::move(lowering_.body())});
  }
  lowering_.body() = std::move(code);
}

Expr StageWriter::is_wanted(std::size_t array) {
  return is_stored_[array] ? i32(1)
                           : ir::truth(ir::binary(Op::bit_and, argument({Kind::stored}, Scalar::i64),
                                                  i64(std::int64_t{1} << array)));
}

Expr StageWriter::argument(Fusion::Argument source, Scalar type) {
  Variable*& variable = arguments_[{source.kind, source.index, source.argument}];
  if (variable != nullptr) return ir::read(variable);
  variable = lowering_.parameters.emplace_back(arena_.temporary(type));
  variable->storage = ir::Storage::argument;
  variable->index = static_cast<std::uint32_t>(arguments_made_.size());
  arguments_made_.push_back(source);
  kernel_.arguments.push_back(type);
  lowering_.lowered.arguments.push_back(type);
  KnownArgument& known = lowering_.lowered.variant.known.emplace_back();
  if (source.kind == Kind::array || source.kind == Kind::destination) {
    const GridArray& array = grid_.arrays[source.index];
    variable->is_unaliased = true;
    variable->is_read_only = source.kind == Kind::array && (!array.is_written || array.moves);
    known.begins_block = array.misalignment == 0;
  }
  return ir::read(variable);
}

Expr StageWriter::start_of(std::size_t array, Kind kind) {
  return argument({kind, static_cast<std::uint32_t>(array)}, Scalar::ptr);
}

void StageWriter::forward_arguments(Block& code, std::size_t launch) {
  const auto& own = grid_.launches[launch]->kernel().parameters;
  ir::rewrite(code, [&](const Expr& node) -> Expr {
    if (!is_argument(node) || std::ranges::count(own, node->variable()) == 0) return nullptr;
    return argument({Kind::forwarded, static_cast<std::uint32_t>(launch), node->variable()->index},
                    node->type);
  });
}

void StageWriter::add_frame(std::size_t launch, Emitter& out, Block& finish) {
  const FlatKernel& flat = grid_.launches[launch]->flat;
  VariableMap& names = frames_[launch];
  Block before = clone(flat.before, arena_, names), after = clone(flat.after, arena_, names);
  for (Block* part : {&before, &after}) forward_arguments(*part, launch);
  out.append(std::move(before));
  for (Stmt& stmt : after) {
    if (auto* fold = stmt.as<ir::Fold>()) fold->levels = {true, true, true};
    finish.push_back(std::move(stmt));
  }
  for (GangReduction reduction : flat.reductions) {
    for (Variable** variable : {&reduction.partial, &reduction.target}) {
      *variable = names.at(*variable);
      results_[*variable] = *variable;
    }
    for (Variable** given : {&reduction.initial, &reduction.echo}) {
      if (*given == nullptr) continue;
      *given =
          argument({Kind::forwarded, static_cast<std::uint32_t>(launch), (*given)->index}, (*given)->scalar)
              ->variable();
    }
    kernel_.reductions.push_back(reduction);
  }
}

StageWriter::CellCode StageWriter::cell_code(std::size_t number) {
  const Stage& stage = grid_.stages[number];
  if (demand_.stages[number].reach.empty()) return {};
  CellCode code{stage.sweep->nest.body};
  for (const std::size_t output : demand_.stages[number].outputs) {
    const std::size_t field = demand_.versions[output].field;
    code.current[field] = arena_.temporary(grid_.fields[field].type);
  }
  expand(code.body, arena_, [&](Stmt& stmt, Emitter& out) {
    if (!argument_of(stmt)) return out.append(std::move(stmt));
    const std::size_t index = code.loaded.size();
    code.loaded.push_back(nullptr);
    if (!stage.sweep->references[index].pieces.empty())
      rewrite_access(stmt, stage.references[index], code, out);
  });
  forward_arguments(code.body, stage.launch);
  rename(code.body, frames_[stage.launch]);
  drop_unused_values(code.body);
  for (Variable* accumulator : grid_.launches[stage.launch]->flat.accumulators)
    code.accumulators.push_back(frames_[stage.launch].at(accumulator));
  return code;
}

void StageWriter::rewrite_access(const Stmt& stmt, const GridReference& reference, CellCode& code,
                                 Emitter& out) {
  if (const auto* store = stmt.as<ir::Store>())
    return out.emit(ir::Assign{code.current.at(reference.field), store->value});
  Variable* result = stmt.as<ir::Assign>()->variable;
  if (reference.taps.empty()) {
    const Expr address = ir::offset(start_of(reference.array),
                                    add(split_address(*address_in(stmt)).second, i64(reference.start)));
    return out.emit(ir::Assign{result, ir::load(result->scalar, address, ir::trusted(result->scalar))});
  }
  Expr value = ir::read(code.loaded.back() = arena_.temporary(result->scalar));
  // The iteration may have stored to its own cell by now.
  if (code.current.contains(reference.field) &&
      std::ranges::count(reference.taps, Point{}, &Tap::shift) != 0) {
    Variable*& is_own = at_own_cell_[code.loaded.back()] = arena_.temporary(Scalar::i32);
    value = ir::select(ir::read(is_own), ir::read(code.current[reference.field]), value);
  }
  out.emit(ir::Assign{result, value});
}

std::map<std::size_t, Expr> StageWriter::compute(std::size_t number, const CellPlace& place, Emitter& out) {
  const Stage& stage = grid_.stages[number];
  const StageDemand& own = demand_.stages[number];
  const CellCode& code = cells_[number];
  VariableMap names;
  const auto bind = [&](Variable* variable, const Expr& value) { names[variable] = out.variable(value); };

  // The narrower the bounds of a counter, the more of the body's own tests LLVM can drop.
  const Box inner = stage.domain & place.edges.interior,
            &bounds = place.edges.is_inside && !inner.empty() ? inner : stage.domain;
  for (std::size_t k = 0; k < stage.sweep->nest.counters.size(); ++k) {
    const auto [axis, origin, sign] = stage.counters[k];
    const Expr nearest =
        minimum(maximum(place.coordinate(axis), i32(bounds.low[axis])), i32(bounds.high[axis] - 1));
    bind(stage.sweep->nest.counters[k], wide(scaled(subtract(nearest, i32(origin)), sign)));
  }
  std::map<std::size_t, Expr> earlier;  // What the cell held, where the stage may read it or leave it.
  for (const std::size_t output : own.outputs) {
    const Version& version = demand_.versions[output];
    if (version.before) earlier[version.field] = place.value(*version.before, {});
  }
  for (std::size_t k = 0; k < code.loaded.size(); ++k) {
    if (code.loaded[k] == nullptr) continue;
    const GridReference& reference = stage.references[k];
    Expr value, is_own = i32(0);
    for (const Tap& tap : reference.taps) {
      const Expr applies = value ? place.is_in(tap.from) : i32(1);
      if (ir::constant_of(applies) == 0) continue;
      const Expr there = tap.is_sure ? ir::number(code.loaded[k]->scalar, 0)
                                     : place.value(own.inputs[reference.field], tap.shift);
      if (tap.shift == Point{} && !tap.is_sure) earlier[reference.field] = there;
      value = value ? ir::select(applies, there, value) : there;
      is_own = ir::select(applies, i32(tap.shift == Point{} ? 1 : 0), is_own);
    }
    bind(code.loaded[k], value);
    if (at_own_cell_.contains(code.loaded[k])) bind(at_own_cell_[code.loaded[k]], is_own);
  }
  for (const auto& [field, current] : code.current)
    bind(current, earlier.contains(field) ? earlier[field] : ir::number(current->scalar, 0));
  for (Variable* accumulator : code.accumulators) {
    bind(accumulator, ir::read(accumulator));
    names[accumulator]->is_accumulator = true;
  }

  out.append(clone(code.body, arena_, names));

  for (Variable* accumulator : code.accumulators)
    out.emit(ir::Assign{accumulator, ir::select(place.owns(stage.domain), ir::read(names[accumulator]),
                                                ir::read(accumulator))});
  std::map<std::size_t, Expr> made;
  for (const std::size_t output : own.outputs) {
    const Version& version = demand_.versions[output];
    if (!version.is_needed()) continue;
    const Expr value = ir::read(names[code.current.at(version.field)]);
    const bool is_partial = version.before && !stage.domain.contains(version.needed);
    made[output] =
        out.keep(is_partial ? ir::select(place.is_in(stage.domain), value, earlier[version.field]) : value);
  }
  return made;
}

}  // namespace accsh::plan::fusion
