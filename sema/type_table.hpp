// Makes C types, and knows how they relate: compatibility, promotions and the usual conversions.
#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_map>

#include "grammar/syntax.hpp"
#include "ir/tracer.hpp"

namespace accsh::sema {

using grammar::BasicType;
using ir::Type;
using ir::TypeKind;

constexpr std::uint32_t deepest_type = 512;
constexpr std::uint64_t largest_object = 1ULL << 47;

inline bool is_void(const Type* type) { return type->kind == TypeKind::void_type; }
inline bool is_pointer(const Type* type) { return type->kind == TypeKind::pointer; }
inline bool is_array(const Type* type) { return type->kind == TypeKind::array; }
inline bool is_record(const Type* type) { return type->kind == TypeKind::record; }
inline bool is_function(const Type* type) { return type->kind == TypeKind::function; }
inline bool is_integral(const Type* type) { return is_integer(type->scalar); }
inline bool is_scalar(const Type* type) { return type->scalar != Scalar::none; }
inline bool is_arithmetic(const Type* type) { return is_scalar(type) && !is_pointer(type); }
inline bool is_real(const Type* type) { return is_integral(type) || is_float(type->scalar); }

/// See sema/emulated_numbers.hpp.
inline bool is_emulated(const Type* type) {
  return is_record(type) && type->record->number != ir::Record::Number::none;
}
inline bool is_float16(const Type* type) {
  return is_record(type) && type->record->number == ir::Record::Number::float16;
}
inline bool is_int128(const Type* type) { return is_emulated(type) && !is_float16(type); }
inline bool is_any_number(const Type* type) { return is_arithmetic(type) || is_emulated(type); }

/// Whether it has a size, if only at run time.
bool is_complete(const Type* type);
bool is_variably_modified(const Type* type);

/// What is left when all array dimensions are stripped. It carries the array's qualifiers.
const Type* innermost(const Type* type);

/// C11 6.2.7. The loose form disregards the outermost qualifiers.
bool compatible(const Type* a, const Type* b);
bool loosely_compatible(const Type* a, const Type* b);

/// The type's name in quotes, for a message.
std::string quoted(const Type* type);

Signature signature_of(const Type* function);

/// Gives a variable its type, and the size and alignment that follow from it.
void lay_out(ir::Variable& variable, const Type* type);

/// The bytes in a complete type, and the length of a complete array, as i64.
ir::Expr bytes_of(const Type* type);
ir::Expr length_of(const Type* array);

/// The members that lead to `name`: anonymous structs and unions, then the member itself. Empty if none.
std::vector<const ir::Member*> path_to_member(const ir::Record& record, std::string_view name);

class TypeTable {
 public:
  explicit TypeTable(ir::Arena& arena);

  [[nodiscard]] const Type* basic(BasicType type) const { return basics_[static_cast<std::size_t>(type)]; }
  [[nodiscard]] const Type* void_type() const { return basic(BasicType::void_); }
  [[nodiscard]] const Type* int_type() const { return basic(BasicType::int_); }
  [[nodiscard]] const Type* size_type() const { return basic(BasicType::unsigned_long); }

  /// The plainest type that has this scalar: `long` for i64, `void *` for a pointer.
  [[nodiscard]] const Type* of(Scalar scalar) const { return scalars_[static_cast<std::size_t>(scalar)]; }

  /// Keeps a type that the caller has filled in.
  const Type* add(Type type);

  const Type* pointer_to(const Type* target);
  const Type* array_of(const Type* element, std::optional<std::uint64_t> count);
  const Type* function(const Type* result, std::vector<const Type*> parameters, bool is_variadic);
  const Type* unprototyped(const Type* result);

  const Type* qualified(const Type* type, grammar::Qualifiers more);
  const Type* qualified_like(const Type* type, const Type* model);
  const Type* unqualified(const Type* type);

  /// The integer promotions; the second form also makes a `float` a `double`.
  [[nodiscard]] const Type* promoted(const Type* type) const;
  [[nodiscard]] const Type* promoted_argument(const Type* type) const;

  /// The usual arithmetic conversions.
  [[nodiscard]] const Type* common(const Type* a, const Type* b) const;

  /// Marks the types that the table always has; and forgets those that were not marked.
  void trace(ir::Tracer& tracer) const;
  void forget_unmarked(const ir::Tracer& tracer);

 private:
  [[nodiscard]] const Type* integer(ir::Rank rank, bool has_sign) const;
  void add_emulated(BasicType type, ir::Record::Number number, std::string name, Scalar word,
                    std::uint32_t words);

  ir::Arena& arena_;
  std::array<const Type*, 19> basics_{};
  std::array<const Type*, 16> scalars_{};
  std::unordered_map<const Type*, const Type*> pointers_;
  std::unordered_map<const Type*, const Type*> unqualified_;
};

/// Of two compatible types, the one that says more: an array's length, a function's parameters.
const Type* composite(const Type* earlier, const Type* later);

}  // namespace accsh::sema
