// C types, with the layout of x86-64 Linux.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/scalar.hpp"

namespace accsh::ir {

struct Type;
struct Variable;

struct Member {
  std::string name;  ///< Empty for an anonymous struct or union, or an unnamed bit-field.
  const Type* type = nullptr;
  std::uint64_t offset = 0;  ///< In bytes; for a bit-field, of the byte that holds its first bit.
  std::uint32_t bit_offset = 0;  ///< Within that byte.
  std::optional<std::uint32_t> bit_width;
};

/// A struct or union, shared by all qualified versions of its type.
struct Record {
  std::string tag;
  bool is_union = false;
  bool is_complete = false;
  std::vector<Member> members;
  std::uint64_t size = 0;
  std::uint32_t align = 1;
};

enum class TypeKind : std::uint8_t { void_type, boolean, arithmetic, pointer, array, record, function };

struct Type {
  TypeKind kind = TypeKind::void_type;
  Scalar scalar = Scalar::none;  ///< `u8` for _Bool; `none` for void, arrays, records and functions.
  bool is_const = false;
  bool is_volatile = false;
  bool is_restrict = false;

  const Type* element = nullptr;  ///< What a pointer points to, an array holds or a function returns.
  std::optional<std::uint64_t> count;  ///< Of an array whose length is a constant.
  Variable* size_variable = nullptr;  ///< Holds the bytes (i64) of an array whose size is not a constant.
  Record* record = nullptr;
};

/// In bytes; nothing for an incomplete type, or one whose size is known only at run time.
std::optional<std::uint64_t> size_of(const Type& type);
std::uint32_t align_of(const Type& type);

/// The type as C writes it.
std::string to_string(const Type& type);

}  // namespace accsh::ir
