#include "jit/gpu_call_paths.hpp"

#include "analysis/call_graph.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

using CallNodes = std::vector<analysis::CallGraph::Node>;
using CallEdge = analysis::CallGraph::Edge;

std::vector<bool> reached_from(const CallNodes& nodes, std::size_t start) {
  std::vector<bool> is_reached(nodes.size());
  for (std::vector<std::size_t> open{start}; !open.empty();) {
    const std::size_t node = open.back();
    open.pop_back();
    for (const CallEdge& edge : nodes[node].edges) {
      if (!is_reached[edge.callee]) open.push_back(edge.callee);
      is_reached[edge.callee] = true;
    }
  }
  return is_reached;
}

/// The graph with each recursion drawn together into its first function.
std::vector<std::vector<CallEdge>> without_cycles(const CallNodes& nodes) {
  std::vector<std::size_t> leaders(nodes.size());
  std::vector<std::vector<bool>> reached(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    leaders[node] = node;
    if (!nodes[node].is_recursive) continue;
    reached[node] = reached_from(nodes, node);
    for (std::size_t other = 0; other < node; ++other) {
      if (nodes[other].is_recursive && reached[node][other] && reached[other][node])
        leaders[node] = leaders[other];
    }
  }
  std::vector<std::vector<CallEdge>> edges(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const CallEdge& edge : nodes[node].edges) {
      if (leaders[edge.callee] != leaders[node])
        edges[leaders[node]].push_back({edge.call, leaders[edge.callee]});
    }
  }
  return edges;
}

/// Adds the paths that go on from the last one, which leads to `node`. Gives false if there are too many.
bool add_paths(CallPaths& all, const std::vector<std::vector<CallEdge>>& edges, std::size_t node) {
  const auto own = static_cast<std::uint32_t>(all.paths.size() - 1);
  for (const CallEdge& edge : edges[node]) {
    if (all.paths.size() == runtime::gpu::most_call_paths) return false;
    const ir::Call* call = edge.call->as<ir::Call>();
    all.steps[call] = all.paths.size() - own;
    all.paths.push_back({call->site, own});
    if (!add_paths(all, edges, edge.callee)) return false;
  }
  return true;
}

}  // namespace

CallPaths::CallPaths(const ir::Function& entry) {
  const analysis::CallGraph calls(entry.code());
  if (calls.nodes().size() <= runtime::gpu::most_call_paths &&
      add_paths(*this, without_cycles(calls.nodes()), 0))
    return;
  paths.resize(1);
  steps.clear();
}

}  // namespace accsh::jit
