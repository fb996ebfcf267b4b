// The words of the IR that every analysis and pass uses, and short forms for the arithmetic that they write.
#pragma once

#include <utility>

#include "ir/build.hpp"
#include "ir/program.hpp"
#include "ir/walk.hpp"

namespace accsh::analysis {

using ir::Block;
using ir::Expr;
using ir::i32;
using ir::i64;
using ir::Op;
using ir::Stmt;
using ir::Variable;

inline Expr add(const Expr& a, const Expr& b) { return ir::binary(Op::add, a, b); }
inline Expr subtract(const Expr& a, const Expr& b) { return ir::binary(Op::subtract, a, b); }
inline Expr multiply(const Expr& a, const Expr& b) { return ir::binary(Op::multiply, a, b); }
inline Expr divide(const Expr& a, const Expr& b) { return ir::binary(Op::divide, a, b); }
inline Expr modulo(const Expr& a, const Expr& b) { return ir::binary(Op::remainder, a, b); }
inline Expr minimum(const Expr& a, const Expr& b) { return ir::binary(Op::minimum, a, b); }
inline Expr maximum(const Expr& a, const Expr& b) { return ir::binary(Op::maximum, a, b); }
inline Expr equal(const Expr& a, const Expr& b) { return ir::binary(Op::equal, a, b); }
inline Expr less(const Expr& a, const Expr& b) { return ir::binary(Op::less, a, b); }
inline Expr less_equal(const Expr& a, const Expr& b) { return ir::binary(Op::less_equal, a, b); }
inline Expr magnitude(const Expr& a) { return maximum(a, ir::negate(a)); }
inline Expr wide(const Expr& a) { return ir::convert(Scalar::i64, a); }
inline Expr bytes(std::uint64_t count) { return i64(static_cast<std::int64_t>(count)); }
inline Expr null() { return ir::integer(Scalar::ptr, 0); }

/// `&&` and `||` of two tests that are 0 or 1 and cannot fault, folded if either is a constant.
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);

/// For containers in which expressions that are `ir::same` are one key.
struct SameExpr {
  std::size_t operator()(const Expr& expr) const;
  bool operator()(const Expr& a, const Expr& b) const { return ir::same(a, b); }
};

/// An address as the pointer that it starts from, and the bytes from there.
std::pair<Expr, Expr> split_address(Expr address);

/// Whether the node itself could fault: it loads, or divides by what may be zero.
inline bool can_fault(const ir::Node& node) {
  return node.op == Op::load || std::holds_alternative<const Site*>(node.detail);
}
bool can_fault(const Expr& expr);

}  // namespace accsh::analysis
