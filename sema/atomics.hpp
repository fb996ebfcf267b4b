// The `atomic` construct of OpenACC and OpenMP, in all its forms.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

void lower_atomic(Context& cx, const Clauses& clauses, const grammar::Stmt& body);

}  // namespace accsh::sema
