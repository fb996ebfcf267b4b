// C types, with the layout of x86-64 Linux.
#pragma once

#include <cstdint>
#include <memory>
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
  std::uint64_t offset = 0;      ///< In bytes; for a bit-field, of the byte that holds its first bit.
  std::uint32_t bit_offset = 0;  ///< Within that byte.
  std::optional<std::uint32_t> bit_width;
};

/// A struct or union, shared by all qualified versions of its type.
struct Record {
  /// A number that fits no register is laid out and passed as a struct. Only sema computes with it.
  enum class Number : std::uint8_t { none, float16, int128, unsigned_int128 };

  std::string tag;
  bool is_union = false;
  Number number = Number::none;
  bool is_complete = false;
  std::vector<Member> members;
  std::uint64_t size = 0;
  std::uint32_t align = 1;
  bool has_const_member = false;  ///< At any depth, so the whole cannot be assigned.
  std::uint32_t depth = 1;        ///< As `Type::depth`, through its members.
  std::uint32_t generation = 0;   ///< Which compilation defined it.
};

/// The identity of an enumerated type.
struct Enumeration {
  std::string tag;
  std::uint32_t generation = 0;
};

/// Orders the integer types, and tells apart those that have the same scalar.
enum class Rank : std::uint8_t { none, boolean, plain_char, char_, short_, int_, long_, long_long };

enum class TypeKind : std::uint8_t { void_type, boolean, arithmetic, pointer, array, record, function };

struct Type {
  TypeKind kind = TypeKind::void_type;
  Scalar scalar = Scalar::none;  ///< `u8` for _Bool; `none` for void, arrays, records and functions.
  Rank rank = Rank::none;
  bool is_const = false;
  bool is_volatile = false;
  bool is_restrict = false;
  bool is_atomic = false;

  const Type* element = nullptr;       ///< What a pointer points to, an array holds or a function returns.
  std::optional<std::uint64_t> count;  ///< Of an array whose length is a constant.
  Variable* size_variable = nullptr;   ///< Holds the bytes (i64) of an array whose size is not a constant.
  Variable* count_variable = nullptr;  ///< Holds the length (i64) of an array, if that is not a constant.
  Record* record = nullptr;
  std::shared_ptr<const Enumeration> enumeration;
  const Type* declared_array = nullptr;  ///< What a pointer parameter was written as, if as an array.

  std::vector<const Type*> parameters;
  bool has_prototype = false;
  bool is_variadic = false;

  std::uint32_t alignment = 0;  ///< What an attribute of a typedef asks for; 0: the natural one.
  std::uint32_t depth = 1;  ///< How many types it is derived through. Sema bounds it, so passes may recurse.
};

// Without these, the overloads below would hide those for scalars.
using accsh::align_of;
using accsh::size_of;

/// In bytes; nothing for an incomplete type, or one whose size is known only at run time.
std::optional<std::uint64_t> size_of(const Type& type);
std::uint32_t align_of(const Type& type);

/// Whether these are one struct or union. As between the files of a C program (C11 6.2.7), two that
/// different compilations have defined alike are one, so a script that is loaded again keeps its types.
bool is_same_record(const Record* a, const Record* b);
bool is_same_enumeration(const Enumeration& a, const Enumeration& b);

/// The type as C writes it.
std::string to_string(const Type& type);

}  // namespace accsh::ir
