// Collects the statements of one function, and makes its locals and labels.
#pragma once

#include <string_view>

#include "ir/program.hpp"
#include "sema/override.hpp"

namespace accsh::sema {

class Emitter {
 public:
  explicit Emitter(ir::Arena& arena) : arena_(arena) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;

  template <typename Statement>
  void emit(Statement statement) {
    current_->emplace_back(std::move(statement), where);
  }
  void append(ir::Stmt stmt) { current_->push_back(std::move(stmt)); }
  void append(ir::Block block);

  /// The statements that `action` emits, as a block of their own.
  template <typename Action>
  ir::Block capture(const Action& action) {
    ir::Block block;
    {
      const Override into(current_, &block);
      action();
    }
    return block;
  }

  /// These emit the `Declare` too.
  ir::Variable* temporary(Scalar scalar);
  ir::Variable* temporary(const ir::Type* type);

  /// An expression that will go on giving what `value` gives now: itself if it is fixed, else a temporary.
  ir::Expr spill(ir::Expr value);

  /// An expression that is cheap to repeat, so long as nothing is assigned in between.
  ir::Expr repeatable(ir::Expr value);

  /// `value`, or a temporary if the tree has grown too deep.
  ir::Expr shallow(ir::Expr value);

  std::uint32_t new_label() { return label_count_++; }

  /// Makes all that was emitted the body of `function`.
  void finish(ir::Function& function);

  [[nodiscard]] bool is_empty() const { return body_.empty(); }
  [[nodiscard]] ir::Block& body() { return body_; }

  Location where;  ///< Of the statements that come next.

 private:
  ir::Arena& arena_;
  ir::Block body_;
  ir::Block* current_ = &body_;
  std::uint32_t label_count_ = 0;
};

/// Whether an expression is made of constants alone, and whether also of the addresses of globals and
/// functions.
bool is_constant(const ir::Expr& expr);
bool is_static(const ir::Expr& expr);

}  // namespace accsh::sema
