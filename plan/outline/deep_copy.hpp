// Which data a kernel may write, and which pointers in it the kernel follows: the descriptors by which the
// runtime copies data that no clause names.
#pragma once

#include "analysis/mod_ref.hpp"
#include "plan/context.hpp"

namespace accsh::plan {

class DeepCopy {
 public:
  /// `points_to` is of `body`. Also takes the memory at each of `written_pointers` as written.
  DeepCopy(const Block& body, const PointsTo& points_to, const std::vector<Variable*>& written_pointers = {});

  /// Whether the kernel may store to an aggregate, or to what a pointer of the host points to.
  [[nodiscard]] bool writes_through(Variable* root) const;
  /// Whether it may store to a variable itself, through a pointer.
  [[nodiscard]] bool writes_to(Variable* variable) const;
  /// Whether it may store through a pointer that it has loaded or made, which could lead anywhere.
  [[nodiscard]] bool writes_anywhere() const;

  /// The shape of that data, as far as the kernel goes into it.
  const Reach* reach_of(Variable* root, Descriptions& descriptions);
  /// Of a scalar itself, where the kernel uses its memory.
  const Reach* reach_of_scalar(Variable* scalar, bool is_written, Descriptions& descriptions);

 private:
  [[nodiscard]] bool writes(const Object& object) const;
  [[nodiscard]] bool writes_loaded(const ir::Type& pointer) const;
  const Reach* reach_of(const ir::Type* element, bool is_written, Descriptions& descriptions);
  void add_links(const ir::Type& type, std::uint64_t offset, Reach& reach, Descriptions& descriptions);

  Objects written_, escaped_;
  std::set<const ir::Type*> moved_;  ///< The types of the pointers that the kernel loads or stores.
  bool copies_bytes_ = false;        ///< So a pointer may be loaded as another type than it was stored as.
  std::map<std::pair<const ir::Type*, bool>, const Reach*> reaches_;
};

}  // namespace accsh::plan
