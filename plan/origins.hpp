// Which data a kernel may write, and which pointers in it the kernel follows.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

class Origins {
 public:
  /// Also takes the memory at each of `written_pointers` as written.
  explicit Origins(const Block& body, const std::vector<Variable*>& written_pointers = {});

  /// Whether the kernel may store to an aggregate, or to what a pointer of the host points to.
  [[nodiscard]] bool writes_through(Variable* root) const;

  /// Whether it may store through a pointer that it has loaded or made, which could lead anywhere.
  [[nodiscard]] bool writes_anywhere() const;

  /// The shape of that data, as far as the kernel goes into it.
  const Reach* reach_of(Variable* root, Descriptions& descriptions);

  /// Of a scalar itself, where the kernel uses its memory.
  const Reach* reach_of_scalar(Variable* scalar, bool is_written, Descriptions& descriptions);

 private:
  /// A variable, or a pointer of some type that was loaded from memory. Both null: a forged pointer.
  using Origin = std::pair<Variable*, const ir::Type*>;
  using OriginSet = std::set<Origin>;

  void scan(const Block& body, const ir::Function* function);
  void flow(const Expr& pointer, OriginSet& into);
  [[nodiscard]] bool writes_loaded(const ir::Type& pointer) const;
  const Reach* reach_of(const ir::Type* element, bool is_written, Descriptions& descriptions);
  void add_links(const ir::Type& type, std::uint64_t offset, Reach& reach, Descriptions& descriptions);

  std::map<Variable*, OriginSet> held_;
  std::map<const ir::Function*, OriginSet> returned_;
  OriginSet written_;
  OriginSet stored_;  ///< Pointers that the kernel puts in memory.
  std::set<const ir::Type*> loaded_;
  std::set<const ir::Function*> scanned_;
  bool has_grown_ = false;
  std::map<std::pair<const ir::Type*, bool>, const Reach*> reaches_;
};

}  // namespace accsh::plan
