// The `atomic` construct of OpenACC and OpenMP, in all its forms.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

/// `usual_order` is the memory order where no clause gives one.
void lower_atomic(Context& cx, const Clauses& clauses, const grammar::Stmt& body,
                  std::string_view usual_order = {});

}  // namespace accsh::sema
