// The paths that control may take through a block. The dataflow questions are all searches in this graph,
// forward or backward, so `goto`, `switch` and `continue` are understood here alone.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/terms.hpp"

namespace accsh::analysis {

class FlowGraph {
 public:
  /// A place where a statement evaluates its operands and then sets its targets, or where paths only meet.
  using Point = std::uint32_t;
  static constexpr Point entry = 0;
  static constexpr Point exit = 1;  ///< Also where every jump out of the block leads.

  enum class Direction : std::uint8_t { forward, backward };

  /// No statement may be added, moved or taken away while this is in use.
  explicit FlowGraph(std::span<const Stmt> code);

  [[nodiscard]] Point size() const { return static_cast<Point>(points_.size()); }
  /// Null where paths only meet.
  [[nodiscard]] const Stmt* stmt_at(Point point) const { return points_[point].stmt; }
  [[nodiscard]] Point point_of(const Stmt& stmt) const { return places_.at(&stmt).own; }
  /// Where control goes when a statement, with all its blocks, has run to its end.
  [[nodiscard]] Point after(const Stmt& stmt) const { return places_.at(&stmt).next; }

  /// Shows `arrive` each point that a path from `starts` comes to, once. The path goes on if it gives true.
  void search(Direction direction, std::vector<Point> starts, const std::function<bool(Point)>& arrive) const;

  /// Whether every path from the entry to `point` passes `other` first.
  [[nodiscard]] bool dominates(Point other, Point point) const;

 private:
  struct Vertex {
    const Stmt* stmt = nullptr;
    std::vector<Point> successors, predecessors;
  };
  struct Place {
    Point own, next;
  };
  struct LoopExits {
    Point on_break = exit, on_continue = exit;
  };
  /// When a walk of the dominator tree enters and leaves a point.
  struct Interval {
    Point first = 0, last = 0;
  };

  Point add_point(const Stmt* stmt = nullptr);
  void connect(Point from, Point to);
  Point add_block(std::span<const Stmt> code, Point next, LoopExits exits);
  Point add_statement(const Stmt& stmt, Point next, LoopExits exits);
  [[nodiscard]] std::vector<Point> postorder() const;
  void find_dominators() const;

  std::vector<Vertex> points_;
  std::unordered_map<const Stmt*, Place> places_;
  std::unordered_map<std::uint32_t, Point> labels_;
  std::vector<std::pair<Point, std::uint32_t>> jumps_;
  mutable std::vector<Interval> dominators_;
  mutable std::vector<std::uint32_t> visits_;  ///< For each point, the last search that came to it.
  mutable std::uint32_t searches_ = 0;
};

}  // namespace accsh::analysis
