// Writes the parts of a fused kernel that are the same for every processor: its arguments, its reductions,
// and the work of a stage for one cell.
#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "ir/build.hpp"
#include "plan/fusion/demand.hpp"
#include "plan/lowering.hpp"

namespace accsh::plan::fusion {

/// Tests of where a cell lies. In code that is only for the interior, most are constants.
struct Edges {
  const Grid& grid;
  Box interior;
  bool is_inside = false;

  // Coordinates are i32.
  [[nodiscard]] Expr brought_round(std::size_t axis, const Expr& coordinate,
                                   std::int64_t most_negative) const;
  [[nodiscard]] Expr lies_in(const Box& box, std::size_t axis, const Expr& coordinate) const;
  /// A cell that lies outside its array stands for some other cell, whose value nothing uses.
  [[nodiscard]] Expr clamped(const Expr& coordinate, std::int64_t last) const;
};

Expr is_between(const Expr& value, const Expr& low, const Expr& count);
inline Expr narrow(const Expr& value) { return ir::convert(Scalar::i32, value); }
inline Expr as_unsigned(const Expr& value) { return ir::convert(Scalar::u32, value); }
inline Expr scaled(const Expr& value, std::int64_t factor) {
  return multiply(value, ir::integer(value->type, factor));
}

struct CellPlace {
  const Edges& edges;
  std::function<Expr(std::size_t axis)> coordinate;  ///< Brought round.
  std::function<Expr(const Box&)> is_in;
  std::function<Expr(const Box&)> owns;  ///< Whether it is in the box, and one of its tile's own.
  std::function<Expr(std::size_t version, const Point& shift)> value;
};

class StageWriter {
 public:
  using Kind = Fusion::Argument::Kind;

  /// Fills in the kernel's arguments and reductions, and `arguments`. `is_stored` is by array.
  StageWriter(const Grid& grid, const Demand& demand, const std::vector<bool>& is_stored, Kernel& kernel,
              Lowering& lowering, std::vector<Fusion::Argument>& arguments);

  /// Sets the kernel's body: what `walk` emits, and around it what the reductions need.
  void write(const std::function<void(Emitter&)>& walk);

  Expr argument(Fusion::Argument source, Scalar type);
  Expr start_of(std::size_t array, Kind kind = Kind::array);
  Expr destination_of(std::size_t array) {
    return start_of(array, grid_.arrays[array].moves ? Kind::destination : Kind::array);
  }
  /// Whether this launch is to store the array.
  Expr is_wanted(std::size_t array);

  /// Runs the body as an iteration of the stage, wherever the cell lies. Gives the needed versions that it
  /// makes.
  std::map<std::size_t, Expr> compute(std::size_t number, const CellPlace& place, Emitter& out);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] const Demand& demand() const { return demand_; }
  [[nodiscard]] Lowering& lowering() const { return lowering_; }

 private:
  /// The body of a stage for any cell.
  struct CellCode {
    Block body;
    std::vector<Variable*> loaded;  ///< By reference; set for each load by cells.
    std::map<std::size_t, Variable*>
        current;  ///< By field: what the stage's own cell holds, if it stores there.
    std::vector<Variable*> accumulators;
  };

  void forward_arguments(Block& code, std::size_t launch);
  void add_frame(std::size_t launch, Emitter& out, Block& finish);
  CellCode cell_code(std::size_t number);
  void rewrite_access(const Stmt& stmt, const GridReference& reference, CellCode& code, Emitter& out);

  const Grid& grid_;
  const Demand& demand_;
  const std::vector<bool>& is_stored_;
  Kernel& kernel_;
  Lowering& lowering_;
  ir::Arena& arena_;
  std::vector<Fusion::Argument>& arguments_made_;
  std::map<std::tuple<Kind, std::uint32_t, std::uint32_t>, Variable*> arguments_;
  std::vector<VariableMap> frames_;  ///< By launch: the names of the locals around its nest.
  VariableMap results_;
  std::vector<CellCode> cells_;  ///< By stage.
  VariableMap at_own_cell_;      ///< For a loaded value: whether the stage's own store stands in for it.
};

}  // namespace accsh::plan::fusion
