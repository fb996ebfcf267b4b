#include "ir/program.hpp"

namespace accsh::ir {

Stmt::Stmt(const Stmt& other) = default;
Stmt::Stmt(Stmt&& other) noexcept = default;
Stmt& Stmt::operator=(const Stmt& other) = default;
Stmt& Stmt::operator=(Stmt&& other) noexcept = default;
Stmt::~Stmt() = default;

Variable* Arena::temporary(Scalar scalar, std::string name) {
  return add(Variable{
      .name = std::move(name), .scalar = scalar, .size = size_of(scalar), .align = align_of(scalar)});
}

}  // namespace accsh::ir
