// The `device_type` clause, which picks among groups of clauses.
#pragma once

#include "sema/clauses.hpp"

namespace accsh::sema {

/// The clauses that hold for accsh: those for `nvidia`, or else for `*`, over those that come before any
/// `device_type`. The rest are checked and skipped.
Clauses for_this_device(Context& cx, const Clauses& clauses);
/// Whether a loop with these clauses is independent on a GPU, but `seq` or `auto` on the host.
bool is_seq_on_host(Context& cx, const Clauses& clauses);

/// The `acc_device_t` that a word in the `device_type` of `init`, `shutdown` or `set` stands for.
std::int64_t device_type_number(const grammar::Argument& word);

}  // namespace accsh::sema
