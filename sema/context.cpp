#include "sema/context.hpp"

namespace accsh::sema {
namespace {

// Past these, more messages help nobody.
constexpr std::size_t most_errors = 50;
constexpr std::size_t most_warnings = 200;

}  // namespace

bool Context::recover(const std::function<void()>& action) {
  if (has_given_up()) return false;
  try {
    action();
    return true;
  } catch (const Fault& fault) {
    diagnostics->add(fault.diagnostic);
    return false;
  } catch (const Abandoned&) {
    return false;
  }
}

bool Context::has_given_up() const { return diagnostics->error_count() >= most_errors; }

bool Context::wants_warning() { return !scopes.in_library() && pending.warnings++ < most_warnings; }

}  // namespace accsh::sema
