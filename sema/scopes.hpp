// What names mean: the library's scope, the file's inside it, and the blocks inside that.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/program.hpp"
#include "sema/revisable.hpp"

namespace accsh::sema {

struct NameHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view name) const { return std::hash<std::string_view>{}(name); }
};

template <typename T>
using NameMap = std::unordered_map<std::string, T, NameHash, std::equal_to<>>;

/// The entry of a map, or null.
template <typename Map, typename Key>
auto* find_in(Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

/// What a directive declares, such as a reduction, has a name with a space in it, which no program can spell.
struct Symbol {
  enum class Kind : std::uint8_t {
    broken,  ///< Its declaration was reported, so its uses are not.
    variable,
    function,
    enumerator,
    type_name,
  };

  Kind kind = Kind::broken;
  const ir::Type* type = nullptr;  ///< As this scope has declared it.
  Location where;
  ir::Variable* variable = nullptr;
  ir::Function* function = nullptr;      ///< A function is this,
  const ir::Builtin* builtin = nullptr;  ///< or this.
  ir::Expr constant;  ///< The value of an enumerator, or of a const scalar whose initialiser is a constant.
  bool has_linkage = false;
  bool is_reference = false;  ///< The name stands for what its variable, a pointer, points to.
  bool is_library = false;
  bool is_implicit = false;      ///< A function that was only called so far.
  std::uint32_t generation = 0;  ///< Which call of `analyze` declared it.

  /// Its variable or its function, if it has either.
  [[nodiscard]] const void* entity() const {
    return variable ? static_cast<const void*>(variable) : function;
  }
};

struct Tag {
  const ir::Type* type = nullptr;
  Location where;
  bool is_defined = false;  ///< Its body has begun.
  std::uint32_t generation = 0;
};

struct Scope {
  Revisable<NameMap<Symbol>> names;
  Revisable<NameMap<Tag>> tags;
};

/// The scopes that are open. It owns none of them.
class Scopes {
 public:
  /// Opens a scope for as long as it lives.
  class Nested {
   public:
    explicit Nested(Scopes& scopes, Scope contents = {});
    ~Nested();
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    Scopes& scopes_;
    Scope scope_;
  };

  /// For the library's own text, the two are the same.
  void begin_unit(Scope& library, Scope& file) { open_ = {&library, &file}; }

  [[nodiscard]] Scope& library() const { return *open_[0]; }
  [[nodiscard]] Scope& file() const { return *open_[1]; }
  [[nodiscard]] Scope& current() const { return *open_.back(); }
  [[nodiscard]] bool at_file_scope() const { return open_.size() == 2; }
  [[nodiscard]] bool in_library() const { return open_[0] == open_[1]; }

  [[nodiscard]] std::size_t depth() const { return open_.size(); }

  /// The second looks only in so many of the outermost scopes.
  [[nodiscard]] const Symbol* find(std::string_view name) const { return find(name, depth()); }
  [[nodiscard]] const Symbol* find(std::string_view name, std::size_t scopes) const;
  [[nodiscard]] const Tag* find_tag(std::string_view name) const;

  /// "; did you mean 'x'?" for a visible name that is close to `name`, else nothing.
  [[nodiscard]] std::string suggestion(std::string_view name) const;

 private:
  std::vector<Scope*> open_;
};

}  // namespace accsh::sema
