// How a kernel comes by the memory that it uses: from which argument, and through which pointers in memory.
//
// points_to.hpp takes all loaded pointers for one. These paths tell them apart by where they are stored, for
// a runtime that knows what is stored there. Like it, the analysis ignores the order of statements.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "analysis/call_graph.hpp"
#include "support/access_path.hpp"

namespace accsh::analysis {

class AccessPaths {
 public:
  explicit AccessPaths(const CallGraph& code);

  /// The paths that the code reads and writes by. Its own variables, and what it allocates, have none.
  [[nodiscard]] const PathSet& read() const { return read_; }
  [[nodiscard]] const PathSet& written() const { return written_; }

  /// Adds what `pointer` may point into, or with `is_table` what the pointers there do.
  void add_targets(const Expr& pointer, bool is_table, PathSet& paths) const;

 private:
  struct Targets {
    std::map<AccessPath, std::optional<std::int64_t>> offsets;  ///< From where each path leads, if constant.
    bool is_private = false;
    bool is_unknown = false;

    /// Gives whether that has changed anything.
    bool merge(const Targets& other);
    [[nodiscard]] Targets loaded() const;
  };
  /// A pointer variable, or the result of a function.
  using Holder = const void*;

  bool propagate(const Stmt& stmt, const CallGraph::Node& node, const CallGraph& code);
  void note_accesses(const Stmt& stmt, const CallGraph& code);
  [[nodiscard]] Targets held_by(Holder holder) const;
  [[nodiscard]] Targets targets(const Expr& pointer) const;

  std::unordered_map<Holder, Targets> held_;
  PathSet read_, written_;
};

}  // namespace accsh::analysis
