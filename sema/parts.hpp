// Members and elements that a clause names, such as the `s.sum` of `reduction(+:s.sum)`.
//
// The plan makes private copies only of variables and their subarrays. So a pointer to the part is set before
// the construct, the clause names a subarray of that pointer, and the body reaches the part through it.
#pragma once

#include "sema/operand.hpp"

namespace accsh::sema {

/// The variable that a member, an element or a dereference begins with; null if there is none.
ir::Variable* root_variable(const Context& cx, const grammar::Expr& reference);

/// For the rest of the construct, whatever is spelled as `reference` is reached through a pointer, which is
/// set to `address` here. With `is_pointer_value`, the reference is itself a pointer, and stands for that
/// one.
ir::Variable* name_part(Context& cx, const grammar::Expr& reference, const ir::Expr& address,
                        bool is_pointer_value);

/// What `expr` stands for, if a construct around it has named it.
std::optional<Operand> find_part(Context& cx, const grammar::Expr& expr);

/// Runs `lower_construct`, and forgets the parts that its clauses name.
void with_own_parts(Context& cx, const std::function<void()>& lower_construct);

}  // namespace accsh::sema
