#include "jit/gpu_subscripts.hpp"

#include <algorithm>
#include <utility>

namespace accsh::jit {
namespace {

bool reads_argument(const ir::Node& node) {
  return node.op == ir::Op::read && node.variable()->storage == ir::Storage::argument;
}

class SubscriptSolver {
 public:
  SolvedSubscript solve(const ir::Node* address) {
    const ir::Node* index = nullptr;
    for (; address->op == ir::Op::offset; address = address->operands[0].get()) {
      const ir::Node& bytes = *address->operands[1];
      if (bytes.op == ir::Op::constant) {
        form_.displacement += static_cast<std::uint64_t>(bytes.integer());
      } else if (std::exchange(index, &bytes) != nullptr) {
        return {};
      }
    }
    if (index == nullptr || (address->op != ir::Op::address && !reads_argument(*address))) return {};
    if (reads_argument(*address)) form_.root = address->variable()->index;
    if (index->op == ir::Op::multiply && index->operands[1]->op == ir::Op::constant) {
      form_.stride = index->operands[1]->integer();
      index = index->operands[0].get();
    }
    // A sum that is narrower than the variable has lost some of its bits.
    if (form_.stride <= 0 || !add(*index, 1) || variable_ == nullptr ||
        narrowest_ < size_of(variable_->scalar))
      return {};
    return {variable_, form_};
  }

 private:
  bool add(const ir::Node& node, std::uint64_t sign) {
    if (!is_integer(node.type)) return false;
    if (!node.operands.empty()) narrowest_ = std::min(narrowest_, size_of(node.type));
    switch (node.op) {
      case ir::Op::constant: form_.constant += sign * static_cast<std::uint64_t>(node.integer()); return true;
      case ir::Op::convert: return add(*node.operands[0], sign);
      case ir::Op::negate: return add(*node.operands[0], -sign);
      case ir::Op::add: return add(*node.operands[0], sign) && add(*node.operands[1], sign);
      case ir::Op::subtract: return add(*node.operands[0], sign) && add(*node.operands[1], -sign);
      case ir::Op::read: break;
      default: return false;
    }
    if (reads_argument(node)) {
      form_.terms.push_back({node.variable()->index, sign});
      return true;
    }
    form_.sign = sign;
    return std::exchange(variable_, node.variable()) == nullptr;
  }

  runtime::Subscript form_;
  const ir::Variable* variable_ = nullptr;
  std::uint32_t narrowest_ = UINT32_MAX;
};

}  // namespace

SolvedSubscript solve_subscript(const ir::Node& address) { return SubscriptSolver().solve(&address); }

}  // namespace accsh::jit
