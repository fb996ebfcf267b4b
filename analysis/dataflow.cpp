#include "analysis/dataflow.hpp"

#include <algorithm>

#include "analysis/call_graph.hpp"

namespace accsh::analysis {

using Direction = FlowGraph::Direction;

Dataflow::Dataflow(std::span<const Stmt> code, VariableTest is_read_by_calls)
    : code_(code), graph_(code), is_read_by_calls_(std::move(is_read_by_calls)) {
  for (Point point = 0; point < graph_.size(); ++point) {
    const Stmt* stmt = graph_.stmt_at(point);
    if (stmt == nullptr) continue;
    for_each_evaluated(*stmt, [&](const Expr& expr) {
      ir::walk_nodes(expr, [&](const ir::Node& node) {
        if (names_variable(node)) mentions_[node.variable()].reads.push_back(point);
      });
    });
    ir::for_each_target(*stmt, [&](Variable* target) { mentions_[target].assignments.push_back(point); });
    if (const auto* declare = stmt->as<ir::Declare>())
      mentions_[declare->variable].declarations.push_back(point);
    if (const auto* call = stmt->as<ir::Call>(); call != nullptr && call->builtin == nullptr)
      calls_.push_back(point);
  }
}

std::vector<bool> Dataflow::spread_backward(std::vector<Point> uses, const Mentions& mentions) const {
  std::vector<bool> is_live(graph_.size());
  for (const Point use : uses) is_live[use] = true;
  graph_.search(Direction::backward, std::move(uses), [&](Point point) {
    if (std::ranges::binary_search(mentions.assignments, point) ||
        std::ranges::binary_search(mentions.declarations, point))
      return false;
    is_live[point] = true;
    return true;
  });
  return is_live;
}

const std::vector<bool>& Dataflow::where_read(Variable* variable) const {
  const Mentions& mentions = mentions_of(variable);
  if (!mentions.is_read.empty()) return mentions.is_read;
  std::vector<Point> uses = mentions.reads;
  if (variable->storage == ir::Storage::global && !calls_.empty()) {
    if (!is_read_by_calls_) {
      is_read_by_calls_ = [globals = CallGraph(code_, {.follows_bind = true}).globals_of_functions()](
                              Variable* global) { return globals.contains(global); };
    }
    const bool is_read = is_read_by_calls_(variable);
    std::ranges::copy_if(calls_, std::back_inserter(uses), [&](Point call) {
      return is_read || graph_.stmt_at(call)->as<ir::Call>()->pointer;
    });
  }
  return mentions.is_read = spread_backward(std::move(uses), mentions);
}

const std::vector<bool>& Dataflow::where_kept(Variable* variable) const {
  const Mentions& mentions = mentions_of(variable);
  if (mentions.is_kept.empty()) mentions.is_kept = spread_backward({FlowGraph::exit}, mentions);
  return mentions.is_kept;
}

bool Dataflow::is_read_first(Variable* variable) const { return where_read(variable)[FlowGraph::entry]; }

bool Dataflow::may_keep(Variable* variable) const { return where_kept(variable)[FlowGraph::entry]; }

bool Dataflow::is_live_after(const Stmt& stmt, Variable* variable, bool is_live_at_end) const {
  const Point next = graph_.after(stmt);
  return where_read(variable)[next] || (is_live_at_end && where_kept(variable)[next]);
}

bool Dataflow::always_passes(const std::function<bool(const Stmt&)>& matches) const {
  bool ends = false;
  graph_.search(Direction::forward, {FlowGraph::entry}, [&](Point point) {
    ends |= point == FlowGraph::exit;
    return graph_.stmt_at(point) == nullptr || !matches(*graph_.stmt_at(point));
  });
  return !ends;
}

const Stmt* Dataflow::assignment_at(Point point) const {
  const Stmt* stmt = graph_.stmt_at(point);
  return stmt->is<ir::Assign>() && !stmt->as<ir::Assign>()->variable->in_memory() ? stmt : nullptr;
}

const Stmt* Dataflow::definition_at(const Stmt& user, Variable* variable) const {
  constexpr int longest_search = 1000;  // Keeps the time linear in the size of the code.
  const std::vector<Point>& assignments = mentions_of(variable).assignments;
  const Point use = graph_.point_of(user);
  if (assignments.empty()) return nullptr;
  if (assignments.size() == 1)
    return graph_.dominates(assignments[0], use) ? assignment_at(assignments[0]) : nullptr;

  std::vector<Point> reaching;
  int steps = 0;
  graph_.search(Direction::backward, {use}, [&](Point point) {
    const bool ends = point == FlowGraph::entry || std::ranges::binary_search(assignments, point);
    if (ends) reaching.push_back(point);
    return !ends && ++steps < longest_search;
  });
  const bool is_one = reaching.size() == 1 && reaching[0] != FlowGraph::entry && steps < longest_search;
  return is_one ? assignment_at(reaching[0]) : nullptr;
}

const Stmt* Dataflow::sole_definition(Variable* variable) const {
  const Mentions& mentions = mentions_of(variable);
  const auto follows = [&](Point read) { return graph_.dominates(mentions.assignments[0], read); };
  return mentions.assignments.size() == 1 && std::ranges::all_of(mentions.reads, follows)
             ? assignment_at(mentions.assignments[0])
             : nullptr;
}

std::vector<const Stmt*> Dataflow::definitions(Variable* variable) const {
  std::vector<const Stmt*> all;
  for (const Point point : mentions_of(variable).assignments) all.push_back(graph_.stmt_at(point));
  return all;
}

}  // namespace accsh::analysis
