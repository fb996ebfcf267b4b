// The host program's types: how each is written in C, and whether a script's type is the same.
#pragma once

#include <accsh/values.hpp>
#include <map>
#include <string>
#include <vector>

#include "ir/types.hpp"

namespace accsh::engine {

using detail::Passage;
using detail::Receiver;
using detail::View;
using Way = Passage::Way;

/// `Scalar::none` for void, a struct or an array.
Scalar scalar_of(const detail::Type& type);

/// Throws a `Fault` unless `name` is an identifier, and so may be put into C text.
void require_identifier(std::string_view name);

/// Its members throw a `Fault` when they meet a struct or a handle that it has not been told of.
class HostTypes {
 public:
  struct Struct {
    struct Member {
      std::string name;
      std::size_t offset;
      const detail::Type* type;

      bool operator==(const Member&) const = default;
    };

    std::string name;
    std::vector<Member> members;  ///< By offset.

    bool operator==(const Struct&) const = default;
  };

  [[nodiscard]] const Struct* find(const detail::Type& type) const;
  void add(const detail::Type& type, Struct described);

  /// C text that gives a struct the layout that it has in C++.
  [[nodiscard]] std::string definition(const detail::Type& type, const Struct& described) const;

  /// As in C: `float declarator[3]`, `const float *declarator`, `float declarator(int a0)`.
  [[nodiscard]] std::string declaration(const detail::Type& type, const std::string& declarator) const;
  [[nodiscard]] std::string declaration(Passage passage, const std::string& declarator) const;
  [[nodiscard]] std::string declaration(detail::Signature signature, const std::string& declarator) const;

  /// Whether the two have one layout and one meaning. A script's own struct may.
  [[nodiscard]] bool matches(const detail::Type& type, const ir::Type& scripts) const;

  /// Whether the host can give such a thing to the script, or take one from it. Neither may drop a `const`.
  [[nodiscard]] bool can_give(Passage passage, const ir::Type& scripts) const;
  [[nodiscard]] bool can_take(Passage passage, const ir::Type& scripts) const;

  [[nodiscard]] bool is_callable_as(detail::Signature signature, const ir::Type& function) const;

  /// Whether the elements of `scripts`, or those of an array that they are, are of `type`.
  [[nodiscard]] bool holds(const detail::Type& type, const ir::Type& scripts) const;

 private:
  [[nodiscard]] const Struct& described(const detail::Type& type) const;
  [[nodiscard]] bool is_alike(Passage passage, const ir::Type& scripts) const;

  std::map<const detail::Type*, Struct> structs_;
};

/// Whether an object of this type, or each element of it, is const.
bool is_constant(const ir::Type& type);

}  // namespace accsh::engine
