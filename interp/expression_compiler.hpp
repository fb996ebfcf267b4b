// Chooses the instructions for expressions, and for the reads and writes of variables and memory.
#pragma once

#include <optional>
#include <span>

#include "interp/assembler.hpp"
#include "interp/compiler.hpp"
#include "interp/frame_layout.hpp"

namespace accsh::interp {

/// The opcode type that moves a register of `type`, loads one, or stores one. Only the bits matter to these.
Scalar moved_as(Scalar type);
Scalar loaded_as(Scalar type);
Scalar stored_as(Scalar type);

/// `expr` without the outer conversions that leave its register as it is, as from i32 to i64.
const ir::Expr& without_free_conversions(const ir::Expr& expr);

/// Expressions change nothing, so a variable's own register can serve as an operand. Temporaries that a
/// member gives out last until the caller's `Assembler::Scope` ends.
class ExpressionCompiler {
 public:
  ExpressionCompiler(Assembler& assembler, const FrameLayout& layout, const Environment& environment)
      : out_(assembler), layout_(layout), environment_(environment) {}

  /// A register that holds the value, and must not be written.
  Register value(const ir::Expr& expr);

  /// Writes `result` only after the last read of anything else, so the expression may use it too.
  void compute(const ir::Expr& expr, Register result);

  /// Jumps if the truth of an integer is `when`.
  void branch(const ir::Expr& condition, bool when, Label target);

  /// Puts the arguments in a row of `runtime::Value`s, and gives the first.
  Register as_values(std::span<const ir::Expr> arguments);

  void assign(const ir::Variable& variable, const ir::Expr& expr);
  void store(const ir::Store& store);
  void store_variable(const ir::Variable& variable, Register source);

  [[nodiscard]] Check check_for(const ir::Access& access, bool is_write) const;

  /// An initialiser needs no check, but its object may be watched.
  void tell_watcher(Register pointer, Register bytes, const ir::Access& access, bool is_write);

  [[nodiscard]] Register register_of(const ir::Variable& variable) const {
    return layout_.registers.at(&variable);
  }

  /// Names a variable in messages.
  [[nodiscard]] const Site* site_of(const ir::Variable& variable) const;

 private:
  /// `base + index * scale + displacement`, which one instruction can reach.
  struct Place {
    Register base = 0;
    std::optional<Register> index;
    std::int32_t scale = 1;
    std::int32_t displacement = 0;
  };

  // expression_compiler.cpp
  [[nodiscard]] std::optional<Constant> as_constant(const ir::Node& node) const;
  std::optional<Register> existing_register(const ir::Node& node);
  void load_constant(const Constant& constant, Register result);
  void move(Scalar type, Register result, Register source);
  void compute_node(const ir::Node& node, Register result);
  void arithmetic(const ir::Node& node, Register result);
  bool fuse_product(const ir::Node& node, Register result);
  bool fuse_immediate(const ir::Node& node, Register result);
  void convert(const ir::Node& node, Register result);
  void select(const ir::Node& node, Register result);
  void math(const ir::Node& node, Register result);
  void take_part(const ir::Node& node, Register result);

  // conditions.cpp
  void compare(const ir::Node& node, Register result);
  void branch_on_comparison(const ir::Node& node, bool when, Label target);
  bool branch_on_choice(const ir::Node& node, bool when, Label target);

  // accesses.cpp
  [[nodiscard]] std::optional<runtime::Pointer> fixed_global(const ir::Variable& variable) const;
  Place place_of(const ir::Expr& address);
  void offset(const ir::Expr& address, Register result);
  void tell_watcher(const ir::Expr& address, Scalar type, const ir::Access& access, bool is_write);
  void load(const ir::Node& node, Register result);
  void find_global(const ir::Variable& variable, Register result);
  void access_variable(const ir::Variable& variable, Register data, bool is_write);

  Assembler& out_;
  const FrameLayout& layout_;
  const Environment& environment_;
};

}  // namespace accsh::interp
