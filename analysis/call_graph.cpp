#include "analysis/call_graph.hpp"

#include <algorithm>

namespace accsh::analysis {
namespace {

constexpr std::size_t outside_graph = SIZE_MAX;

}  // namespace

const ir::Function& device_version(const ir::Function& function) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): functions live in the program.
  return function.routine && function.routine->bound != nullptr ? *function.routine->bound : function;
}

bool has_signature(const ir::Call& call, const Signature& signature) {
  return call.returns == signature.result &&
         std::ranges::equal(call.arguments, signature.parameters, {}, &ir::Node::type);
}

/// Tarjan's search for strongly connected components. A node's index is its place in the order of the search.
class CallGraph::Search {
 public:
  explicit Search(CallGraph& graph) : graph_(graph) {}

  /// Gives `outside_graph` for a function that has no code.
  std::size_t enter(const ir::Function& function) {
    const auto [place, is_new] = graph_.places_.try_emplace(&function, outside_graph);
    if (!is_new) return place->second;
    const auto& code_of = graph_.linkage_.code_of;
    const Block* code = code_of ? code_of(function) : function.is_defined ? &function.body : nullptr;
    if (code == nullptr) return outside_graph;
    place->second = graph_.nodes_.size();
    open({&function, *code});
    return place->second;
  }

  void open(Node node) {
    Visit visit{graph_.nodes_.size(), graph_.nodes_.size()};
    ir::walk(node.code, [&](const Stmt& stmt) { note_callees(stmt, visit); });
    std::ranges::reverse(visit.callees);
    states_[visit.node] = State::on_path;
    unassigned_.push_back(visit.node);
    graph_.nodes_.push_back(std::move(node));
    path_.push_back(std::move(visit));
  }

  void run() {
    while (!path_.empty()) path_.back().callees.empty() ? close() : follow_next_call();
  }

 private:
  enum class State : std::uint8_t { assigned, on_path, in_open_component };
  struct Visit {
    std::size_t node, lowest;
    std::vector<std::pair<const Stmt*, const ir::Function*>> callees;
  };

  void note_callees(const Stmt& stmt, Visit& visit) const {
    const auto* call = stmt.as<ir::Call>();
    if (call == nullptr) return;
    const auto note = [&](const ir::Function& callee) {
      visit.callees.emplace_back(&stmt, graph_.linkage_.follows_bind ? &device_version(callee) : &callee);
    };
    if (call->function != nullptr) note(*call->function);
    if (!call->pointer) return;
    for (const ir::Function* target : graph_.linkage_.pointer_targets) {
      if (has_signature(*call, target->signature)) note(*target);
    }
  }

  void follow_next_call() {
    const std::size_t depth = path_.size() - 1, caller = path_.back().node;
    const auto [call, function] = path_.back().callees.back();
    path_.back().callees.pop_back();
    const std::size_t callee = enter(*function);
    if (callee == outside_graph) return;
    graph_.nodes_[caller].edges.push_back({call, callee});
    if (path_.size() - 1 != depth || states_[callee] == State::assigned) return;
    path_.back().lowest = std::min(path_.back().lowest, callee);
    if (states_[callee] == State::on_path) graph_.nodes_[callee].heads_cycle = true;
  }

  void close() {
    const std::size_t node = path_.back().node, lowest = path_.back().lowest;
    path_.pop_back();
    if (lowest != node) {
      states_[node] = State::in_open_component;
      path_.back().lowest = std::min(path_.back().lowest, lowest);
      return;
    }
    const bool is_recursive = unassigned_.back() != node || graph_.nodes_[node].heads_cycle;
    for (; !unassigned_.empty() && unassigned_.back() >= node; unassigned_.pop_back()) {
      states_[unassigned_.back()] = State::assigned;
      graph_.nodes_[unassigned_.back()].is_recursive = is_recursive;
      graph_.finished_.push_back(unassigned_.back());
    }
  }

  CallGraph& graph_;
  std::vector<Visit> path_;
  std::vector<std::size_t> unassigned_;
  std::unordered_map<std::size_t, State> states_;
};

CallGraph::CallGraph(std::span<const Stmt> root, Linkage linkage) : linkage_(std::move(linkage)) {
  Search search(*this);
  search.open({.code = root});
  search.run();
}

void CallGraph::add(const ir::Function& function) {
  Search search(*this);
  search.enter(function);
  search.run();
}

const CallGraph::Node* CallGraph::find(const ir::Function* function) const {
  const auto place = places_.find(function);
  return place == places_.end() || place->second == outside_graph ? nullptr : &nodes_[place->second];
}

std::vector<const CallGraph::Node*> CallGraph::bottom_up() const {
  std::vector<const Node*> order;
  for (const std::size_t node : finished_) {
    if (node != 0) order.push_back(&nodes_[node]);
  }
  return order;
}

void CallGraph::walk(const std::function<void(const Stmt&, const Node&)>& visit) const {
  for (const Node& node : nodes_) ir::walk(node.code, [&](const Stmt& stmt) { visit(stmt, node); });
}

std::vector<const Stmt*> CallGraph::path_to(const std::function<bool(const Stmt&)>& matches) const {
  struct Arrival {
    const Stmt* call = nullptr;
    std::size_t caller = 0;
  };
  std::vector<Arrival> arrivals(nodes_.size());
  std::vector<std::size_t> queue{0};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    std::size_t node = queue[next];
    std::vector<const Stmt*> path;
    ir::walk(nodes_[node].code, [&](const Stmt& stmt) {
      if (path.empty() && matches(stmt)) path.push_back(&stmt);
    });
    if (!path.empty()) {
      for (; node != 0; node = arrivals[node].caller) path.push_back(arrivals[node].call);
      return path;
    }
    for (const auto& [call, callee] : nodes_[node].edges) {
      if (arrivals[callee].call != nullptr) continue;
      arrivals[callee] = {call, node};
      queue.push_back(callee);
    }
  }
  return {};
}

VariableList CallGraph::globals_of_functions() const {
  VariableList globals;
  for (const Node& node : functions()) {
    for (Variable* variable : mentioned(node.code)) {
      if (variable->storage == ir::Storage::global) globals.add(variable);
    }
  }
  return globals;
}

const ir::Call& users_call(std::span<const Stmt* const> path) {
  const auto enters_library = [](const Stmt* stmt) {
    const ir::Function* callee = stmt->as<ir::Call>()->function;
    return callee != nullptr && callee->is_library;
  };
  while (path.size() > 1 && enters_library(path[1])) path = path.subspan(1);
  return *path.front()->as<ir::Call>();
}

}  // namespace accsh::analysis
