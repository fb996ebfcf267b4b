// Finds all that some functions, variables and types lead to, so that the rest of a program can be freed.
#pragma once

#include <unordered_set>
#include <variant>
#include <vector>

#include "ir/program.hpp"

namespace accsh::ir {

/// It follows bodies as sema wrote them, not their plans. Null is allowed wherever a pointer is taken.
class Tracer {
 public:
  void mark(const Function* function) { add(function); }
  void mark(const Variable* variable) { add(variable); }
  void mark(const Type* type) { add(type); }
  void mark(const Site* site);
  void mark(const Expr& expr);
  void mark(Location where) { files_.insert(where.file); }

  /// Marks all that the marked objects lead to.
  void finish();

  [[nodiscard]] bool has(const void* object) const { return objects_.contains(object); }
  [[nodiscard]] bool has_file(std::uint32_t file) const { return files_.contains(file); }

 private:
  template <typename T>
  void add(const T* object) {
    if (object != nullptr && objects_.insert(object).second) unfollowed_.emplace_back(object);
  }

  void follow(const Function& function);
  void follow(const Variable& variable);
  void follow(const Type& type);
  void follow(const Record& record);
  void follow(const Stmt& stmt);
  void follow(const Access& access);
  void follow(const Section& section);

  std::unordered_set<const void*> objects_;
  std::unordered_set<std::uint32_t> files_;
  std::vector<std::variant<const Function*, const Variable*, const Type*, const Record*>> unfollowed_;
};

}  // namespace accsh::ir
