// Who calls whom. Nothing here recurses, as a chain of calls may be as long as the program.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/variables.hpp"

namespace accsh::analysis {

/// How calls are followed.
struct Linkage {
  /// The code of a function, or null to leave it outside the graph. By default, the body of a defined one.
  std::function<const Block*(const ir::Function&)> code_of;
  /// What a call through a pointer may reach: those of these that have its signature.
  std::span<ir::Function* const> pointer_targets;
  bool follows_bind = false;  ///< As a kernel does.
};

/// What a kernel calls for `function`: the one that `bind` names, or itself.
const ir::Function& device_version(const ir::Function& function);
bool has_signature(const ir::Call& call, const Signature& signature);

class CallGraph {
 public:
  struct Edge {
    const Stmt* call;
    std::size_t callee;
  };
  struct Node {
    const ir::Function* function = nullptr;  ///< Null for the root, which is the first node.
    std::span<const Stmt> code;
    std::vector<Edge> edges;
    bool is_recursive = false;
    bool heads_cycle = false;  ///< Every recursion passes through a function that has this set.
  };

  /// The code must outlive the graph.
  explicit CallGraph(std::span<const Stmt> root, Linkage linkage = {});
  /// Takes in a function that the root does not call, and all that it calls.
  void add(const ir::Function& function);

  /// In the order in which they were found.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] std::span<const Node> functions() const { return std::span(nodes_).subspan(1); }
  /// Null if it is outside the graph.
  [[nodiscard]] const Node* find(const ir::Function* function) const;
  /// The functions, each after those that it calls, except within a recursion.
  [[nodiscard]] std::vector<const Node*> bottom_up() const;

  /// Each statement of the root and of the functions.
  void walk(const std::function<void(const Stmt&, const Node&)>& visit) const;
  /// A statement that matches, then the calls that lead to it from the root, innermost first; or nothing.
  [[nodiscard]] std::vector<const Stmt*> path_to(const std::function<bool(const Stmt&)>& matches) const;
  /// The globals that the functions name, as against the root.
  [[nodiscard]] VariableList globals_of_functions() const;

 private:
  class Search;

  Linkage linkage_;
  std::vector<Node> nodes_;
  std::unordered_map<const ir::Function*, std::size_t> places_;
  std::vector<std::size_t> finished_;
};

/// Of the calls in a path, the innermost that is not the library's own. The path has such a one.
const ir::Call& users_call(std::span<const Stmt* const> path);

}  // namespace accsh::analysis
