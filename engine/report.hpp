// Turns diagnostics and faults into what the host program sees.
#pragma once

#include <accsh/accsh.hpp>
#include <span>

#include "support/diagnostic.hpp"

namespace accsh::engine {

Place place_of(Location where, const Sources& sources);

/// A line of `--info`.
Message make_remark(Location where, std::string text, const Sources& sources);

/// Hands a diagnostic that ends nothing to the host program, in the form that its options ask for.
void tell(const Options& options, const Diagnostic& diagnostic, const Sources& sources);

/// One `Error` for all the errors among `diagnostics`, of which there is at least one.
Error make_error(Error::Phase phase, std::span<const Diagnostic> diagnostics, const Sources& sources,
                 std::vector<Error::Call> stack = {});

/// Adds the calls that led to a fault, innermost first, as notes. A fault inside the built-in library
/// moves to the script's call, as users cannot see that text. Gives all the calls, as the notes may skip
/// some.
std::vector<Error::Call> add_call_stack(Diagnostic& fault, std::span<const Site* const> calls,
                                        const Sources& sources);

/// Gives the result of `action`. What the stages throw leaves as an `Error` of `phase`, after `amend` has
/// seen it and given its stack; the host's own exceptions, from its callbacks, pass.
template <typename Action, typename Amend>
auto with_errors(Error::Phase phase, const Sources& sources, const Action& action, const Amend& amend) {
  Diagnostic failure;
  try {
    return action();
  } catch (Fault& fault) {
    failure = std::move(fault.diagnostic);
  } catch (const std::bad_alloc&) {
    failure = {.kind = Kind::out_of_memory, .message = "accsh has run out of memory"};
  }
  std::vector<Error::Call> stack = amend(failure);
  throw make_error(phase, {&failure, 1}, sources, std::move(stack));
}

template <typename Action>
auto with_errors(Error::Phase phase, const Sources& sources, const Action& action) {
  return with_errors(phase, sources, action, [](Diagnostic&) { return std::vector<Error::Call>(); });
}

}  // namespace accsh::engine
