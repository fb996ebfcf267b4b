#include "analysis/flow_graph.hpp"

#include <ranges>

#include "analysis/effects.hpp"

namespace accsh::analysis {

FlowGraph::FlowGraph(std::span<const Stmt> code) : points_(2) {
  connect(entry, add_block(code, exit, {}));
  for (const auto& [from, label] : jumps_) {
    const auto target = labels_.find(label);
    connect(from, target != labels_.end() ? target->second : exit);
  }
  visits_.resize(points_.size());
}

FlowGraph::Point FlowGraph::add_point(const Stmt* stmt) {
  points_.push_back({stmt});
  return size() - 1;
}

void FlowGraph::connect(Point from, Point to) {
  points_[from].successors.push_back(to);
  points_[to].predecessors.push_back(from);
}

FlowGraph::Point FlowGraph::add_block(std::span<const Stmt> code, Point next, LoopExits exits) {
  for (const Stmt& stmt : std::views::reverse(code)) next = add_statement(stmt, next, exits);
  return next;
}

/// Gives the point at which the statement begins.
FlowGraph::Point FlowGraph::add_statement(const Stmt& stmt, Point next, LoopExits exits) {
  const Point own = add_point(&stmt);
  places_[&stmt] = {own, next};
  if (const auto* loop = stmt.as<ir::Loop>()) {
    const Point again = add_point();
    const Point step = add_block(loop->step, again, {next, again});
    const Point body = add_block(loop->body, step, {next, step});
    connect(again, add_block(loop->test, own, {next, step}));
    connect(own, body);
    connect(own, next);
    return add_block(loop->init, loop->tests_first ? again : body, exits);
  }
  if (const auto* loop = stmt.as<ir::For>()) {
    const Point again = add_point();
    connect(own, again);
    connect(again, add_block(loop->body, again, {next, again}));
    connect(again, next);
    return own;
  }
  if (const auto* label = stmt.as<ir::Label>()) labels_[label->number] = own;
  for (const std::uint32_t label : jump_targets(stmt)) jumps_.emplace_back(own, label);
  ir::for_each_block(stmt, [&](const Block& inner) { connect(own, add_block(inner, next, exits)); });
  if (stmt.is<ir::Break, ir::Continue>()) {
    connect(own, stmt.is<ir::Break>() ? exits.on_break : exits.on_continue);
  } else if (stmt.is<ir::Return>()) {
    connect(own, exit);
  } else if (!stmt.is<ir::Goto, ir::Switch, ir::If, ir::Data>()) {
    connect(own, next);  // Past a `Compute` too: what a region sets may be its own copy.
  }
  return own;
}

void FlowGraph::search(Direction direction, std::vector<Point> starts,
                       const std::function<bool(Point)>& arrive) const {
  const std::uint32_t mark = ++searches_;
  while (!starts.empty()) {
    const Vertex& from = points_[starts.back()];
    starts.pop_back();
    for (const Point point : direction == Direction::forward ? from.successors : from.predecessors) {
      if (std::exchange(visits_[point], mark) != mark && arrive(point)) starts.push_back(point);
    }
  }
}

std::vector<FlowGraph::Point> FlowGraph::postorder() const {
  std::vector<Point> order;
  std::vector<bool> is_seen(size());
  is_seen[entry] = true;
  for (std::vector<std::pair<Point, std::size_t>> path{{entry, 0}}; !path.empty();) {
    auto& [point, taken] = path.back();
    if (taken == points_[point].successors.size()) {
      order.push_back(point);
      path.pop_back();
    } else if (const Point next = points_[point].successors[taken++]; !is_seen[next]) {
      is_seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  return order;
}

/// By the method of Cooper, Harvey and Kennedy.
void FlowGraph::find_dominators() const {
  constexpr Point unknown = UINT32_MAX;
  const std::vector<Point> order = postorder();
  std::vector<Point> rank(size()), parents(size(), unknown);
  for (Point place = 0; place < order.size(); ++place) rank[order[place]] = place;
  const auto meet = [&](Point a, Point b) {
    while (a != b) rank[a] < rank[b] ? a = parents[a] : b = parents[b];
    return a;
  };
  parents[entry] = entry;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Point point : order | std::views::reverse | std::views::drop(1)) {
      Point parent = unknown;
      for (const Point before : points_[point].predecessors) {
        if (parents[before] != unknown) parent = parent == unknown ? before : meet(parent, before);
      }
      has_changed |= std::exchange(parents[point], parent) != parent;
    }
  }

  // A point comes before its dominator in postorder, which gives each subtree its size, and then its place.
  std::vector<Point> sizes(size(), 1), next_free(size());
  for (const Point point : std::span(order).first(order.size() - 1)) sizes[parents[point]] += sizes[point];
  dominators_.assign(size(), {unknown, 0});
  for (const Point point : std::views::reverse(order)) {
    const Point first =
        point == entry ? 0
                       : std::exchange(next_free[parents[point]], next_free[parents[point]] + sizes[point]);
    dominators_[point] = {first, first + sizes[point] - 1};
    next_free[point] = first + 1;
  }
}

bool FlowGraph::dominates(Point other, Point point) const {
  if (dominators_.empty()) find_dominators();
  const Interval above = dominators_[other], below = dominators_[point];
  const bool is_unreachable = below.first > below.last;
  return is_unreachable || (above.first < below.first && below.first <= above.last);
}

}  // namespace accsh::analysis
