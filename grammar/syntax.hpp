// The syntax tree of C, as written: no name is resolved and no type is checked.
//
// Nodes live in their Unit's arena and point at each other freely. A pointer is never null unless its
// comment says so. What programs make long (sums, else-if chains, runs of labels) is a flat list, so a
// recursive walk goes no deeper than `limits::nesting` nodes.
#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "grammar/directive_syntax.hpp"
#include "support/source.hpp"

namespace accsh::grammar {

struct Declaration;
struct Initializer;
struct Stmt;
struct Token;
struct TypeName;

/// What a run of type keywords, or a literal's form, comes to.
enum class BasicType : std::uint8_t {
  void_,
  bool_,
  char_,
  signed_char,
  unsigned_char,
  short_,
  unsigned_short,
  int_,
  unsigned_int,
  long_,
  unsigned_long,
  long_long,
  unsigned_long_long,
  float_,
  double_,
  long_double,
  float16,
  int128,
  unsigned_int128,
};

// Expressions. Parentheses leave no node.

/// A variable, function or enumerator; also `__func__` and the `__builtin_*` that are called like functions.
struct Identifier {
  std::string_view name;
};

/// An integer or character constant, `true` or `false`, with the type that C gives it.
struct IntegerLiteral {
  std::uint64_t value = 0;  ///< Sign-extended, for a character such as '\xff'.
  BasicType type = BasicType::int_;
};

struct FloatLiteral {
  long double value = 0;  ///< Already rounded to `type`.
  BasicType type = BasicType::double_;
  bool is_imaginary = false;  ///< `2.0i`; `2i` is read as that too.
};

/// Adjacent literals, joined.
struct StringLiteral {
  std::string_view bytes;  ///< Little-endian elements, without the final zero.
  BasicType element =
      BasicType::char_;  ///< `int_` for L"", `unsigned_short` for u"", `unsigned_int` for U"".
};

struct NullPointer {};

enum class UnaryOp : std::uint8_t {
  plus,
  minus,
  bit_not,
  logical_not,
  address,
  dereference,
  pre_increment,
  pre_decrement,
  post_increment,
  post_decrement,
  real,
  imag,
  size_of,
  align_of,
};

struct Unary {
  UnaryOp op;
  const Expr* operand;
};

enum class BinaryOp : std::uint8_t {
  multiply,
  divide,
  remainder,
  add,
  subtract,
  shift_left,
  shift_right,
  less,
  greater,
  less_equal,
  greater_equal,
  equal,
  not_equal,
  bit_and,
  bit_xor,
  bit_or,
  logical_and,
  logical_or,
  comma,
};

struct Operation {
  Location where;  ///< Of the operator.
  BinaryOp op;
  const Expr* right;
};

/// Operators of one precedence, applied from left to right: `a - b + c * d` is `a` with `- b` and `+ (c *
/// d)`.
struct Binary {
  const Expr* first;
  std::span<const Operation> rest;  ///< Never empty.
};

struct Assign {
  const Expr* target;
  const Expr* value;
  bool is_compound = false;
  BinaryOp op = BinaryOp::comma;  ///< Of a compound assignment.
};

struct Conditional {
  const Expr* condition;
  const Expr* then;  ///< Null in `a ?: b`.
  const Expr* otherwise;
};

struct Cast {
  const TypeName* type;
  const Expr* operand;
};

struct Call {
  const Expr* callee;
  std::span<const Expr* const> arguments;
};

struct Index {
  const Expr* base;
  const Expr* index;
};

/// `base[lower:length]` or `base[lower:length:stride]`, only in a directive's list of variables.
struct Subarray {
  const Expr* base;
  const Expr* lower;   ///< May be null.
  const Expr* length;  ///< May be null.
  const Expr* stride;  ///< May be null.
};

struct Member {
  const Expr* base;
  Name member;
  bool is_arrow = false;
};

struct SizeofType {
  const TypeName* type;
};

struct AlignofType {
  const TypeName* type;
};

struct CompoundLiteral {
  const TypeName* type;
  const Initializer* initializer;
};

struct Association {
  Location where;
  const TypeName* type;  ///< Null for `default`.
  const Expr* value;
};

struct Generic {
  const Expr* control;
  std::span<const Association> associations;
};

/// GNU's `({ ... })`.
struct StatementExpr {
  const Stmt* block;  ///< Holds a Block.
};

struct VaArg {
  const Expr* list;
  const TypeName* type;
};

/// `.member`, `[index]` or `[index ... last]`.
struct Designator {
  Location where;
  std::string_view member;      ///< Empty for an index.
  const Expr* index = nullptr;  ///< Null for a member.
  const Expr* last = nullptr;   ///< Null but for a range.
};

struct Offsetof {
  const TypeName* type;
  std::span<const Designator> path;
};

struct TypesCompatible {
  const TypeName* left;
  const TypeName* right;
};

struct Expr {
  using Node =
      std::variant<Identifier, IntegerLiteral, FloatLiteral, StringLiteral, NullPointer, Unary, Binary,
                   Assign, Conditional, Cast, Call, Index, Subarray, Member, SizeofType, AlignofType,
                   CompoundLiteral, Generic, StatementExpr, VaArg, Offsetof, TypesCompatible>;

  /// The operator of an Assign or Conditional, the last operator of a Binary, else the first token.
  Location where;
  Node node;
  const Token* first = nullptr;  ///< For `spelling` and `start`.
  const Token* last = nullptr;
};

/// The expression as a message quotes it, after macro expansion: `land.heights`, `table[r + 1]`.
/// A long one is cut short, so the cost is bounded.
std::string spelling(const Expr& expr);
std::string_view spelling(BinaryOp op);

/// Where the expression's first token is.
Location start(const Expr& expr);

// Declarations.

struct Qualifiers {
  bool is_const = false;
  bool is_volatile = false;
  bool is_restrict = false;
  bool is_atomic = false;
};

/// `_Alignas(...)` or the attribute `aligned`. With neither pointer set: the largest alignment.
struct Alignment {
  Location where;
  const Expr* bytes = nullptr;
  const TypeName* type = nullptr;
};

/// The attributes that have an effect. Those that are only hints have been dropped.
struct Attributes {
  bool is_packed = false;
  bool is_weak = false;
  bool is_constructor = false;
  bool is_destructor = false;
  std::span<const Alignment> alignments;
};

struct BasicSpecifier {
  BasicType type = BasicType::int_;
  bool is_complex = false;
  bool is_implicit = false;  ///< No type was written, so it is `int`.
};

/// Also `__builtin_va_list`, which is a typedef name from the start.
struct TypedefName {
  Name name;
};

struct RecordSpecifier {
  Location where;
  bool is_union = false;
  Name tag;  ///< Empty text: none.
  bool has_body = false;
  std::span<const Stmt* const> members;  ///< Each holds a Declaration or a StaticAssert.
  Attributes attributes;
  std::uint32_t pack = 0;  ///< The `#pragma pack` in force; 0: none.
};

struct Enumerator {
  Name name;
  const Expr* value = nullptr;  ///< May be null.
};

struct EnumSpecifier {
  Location where;
  Name tag;  ///< Empty text: none.
  bool has_body = false;
  std::span<const Enumerator> enumerators;
  const TypeName* underlying = nullptr;  ///< C23's `enum e : type`; may be null.
  Attributes attributes;
};

/// Exactly one pointer is set.
struct Typeof {
  const Expr* expr = nullptr;
  const TypeName* type = nullptr;
  bool drops_qualifiers = false;  ///< `typeof_unqual`.
};

/// `auto` with no type, or `__auto_type`: the type is the initialiser's.
struct InferredType {};

enum class Storage : std::uint8_t { none, typedef_, extern_, static_, auto_, register_ };

struct Specifiers {
  using Type = std::variant<BasicSpecifier, TypedefName, const RecordSpecifier*, const EnumSpecifier*, Typeof,
                            InferredType>;

  Location where;
  Type type;
  Storage storage = Storage::none;
  Qualifiers qualifiers;
  bool is_inline = false;
  bool is_noreturn = false;
  bool is_constexpr = false;
  bool is_thread_local = false;
  Attributes attributes;
};

struct Parameter;

struct PointerTo {
  Qualifiers qualifiers;
};

struct ArrayOf {
  const Expr* size = nullptr;  ///< Null for `[]` and `[*]`.
  Qualifiers qualifiers;
  bool is_static = false;
  bool is_star = false;
};

struct FunctionReturning {
  /// Empty for `(void)` and `()`. Those of an old-style definition have the types that were declared for
  /// them (else implicit `int`), and `has_prototype` is false.
  std::span<const Parameter> parameters;
  bool is_variadic = false;
  bool has_prototype = true;
};

struct Derivation {
  Location where;
  std::variant<PointerTo, ArrayOf, FunctionReturning> node;
};

struct Declarator {
  Name name;  ///< Empty text in an abstract declarator; the place is always set.
  /// Applied in this order to the specifiers' type: `int *a[3]` has a pointer, then an array.
  std::span<const Derivation> derivations;
  Attributes attributes;
  std::string_view link_name;  ///< From `asm("name")`; else empty.
};

struct Parameter {
  const Specifiers* specifiers;  ///< Shared by the old-style parameters of one declaration.
  Declarator declarator;
};

struct TypeName {
  const Specifiers* specifiers;
  Declarator declarator;
};

struct InitializerItem {
  std::span<const Designator> designators;
  const Initializer* value;
};

struct Initializer {
  Location where;
  const Expr* expr = nullptr;  ///< Null for a list in braces.
  std::span<const InitializerItem> items;
};

struct InitDeclarator {
  Declarator declarator;
  const Initializer* initializer = nullptr;  ///< May be null.
  const Expr* bit_width = nullptr;           ///< Null but for a bit-field.
};

struct Declaration {
  const Specifiers* specifiers;
  std::span<const InitDeclarator> declarators;  ///< Empty in `struct s { ... };` and an anonymous member.
};

struct StaticAssert {
  const Expr* condition;
  std::string_view message;
};

/// Only at top level. The declarator's last derivation is a FunctionReturning.
struct FunctionDefinition {
  const Specifiers* specifiers;
  const Declarator* declarator;
  const Stmt* body;  ///< Holds a Block.
};

// Statements.

struct Empty {};

struct ExprStmt {
  const Expr* expr;
  bool is_result = false;  ///< The last expression of a REPL entry, with no `;`: its value is to be shown.
};

struct Block {
  std::span<const Stmt* const> items;
  Location end;  ///< The closing brace.
};

struct Branch {
  Location where;  ///< Of `if`.
  const Expr* condition;
  const Stmt* body;
};

/// A whole chain of `if`, `else if` and `else`.
struct If {
  std::span<const Branch> branches;
  const Stmt* otherwise;  ///< May be null.
};

struct Switch {
  const Expr* value;
  const Stmt* body;
};

struct While {
  const Expr* condition;
  const Stmt* body;
};

struct DoWhile {
  const Stmt* body;
  const Expr* condition;
};

struct For {
  const Stmt* init;       ///< Holds a Declaration or an ExprStmt; may be null.
  const Expr* condition;  ///< May be null.
  const Expr* step;       ///< May be null.
  const Stmt* body;
};

/// `name:`, `case value:`, `case value ... last:`, or with none of these `default:`.
struct Label {
  Location where;
  std::string_view name;
  const Expr* value = nullptr;
  const Expr* last = nullptr;
};

struct Labeled {
  std::span<const Label> labels;
  const Stmt* body;  ///< Empty before a declaration or a closing brace; the declaration is the next item.
};

struct Goto {
  Name label;
};

struct Break {};
struct Continue {};

struct Return {
  const Expr* value;  ///< May be null.
};

/// GNU's `asm` statement.
struct Assembly {
  std::string_view text;
  std::span<const Expr* const> operands;
  bool sets_operands = false;  ///< One is an output, and no input.
};

/// `routine` with no name, `declare simd` and `declare target` stand alone, before what they apply to.
struct DirectiveStmt {
  const Directive* directive;
  const Stmt* body;  ///< Null for a directive that stands alone.
};

struct Stmt {
  using Node =
      std::variant<Empty, ExprStmt, Block, If, Switch, While, DoWhile, For, Labeled, Goto, Break, Continue,
                   Return, Declaration, StaticAssert, FunctionDefinition, Assembly, DirectiveStmt>;

  Location where;  ///< The first token.
  Node node;
  bool may_contract = true;  ///< What `FP_CONTRACT` says at that token.
};

/// A file, or one entry of the REPL. It is valid while its Reader and the Sources live.
struct Unit {
  /// Declarations and definitions of the library names that `items` is the first to mention, dependencies
  /// first. They belong in a scope around the file's.
  std::vector<const Stmt*> library;
  std::vector<const Stmt*> items;
  std::unique_ptr<std::pmr::memory_resource> arena;
};

}  // namespace accsh::grammar
