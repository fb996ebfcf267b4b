#include "plan/launching.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "ir/walk.hpp"

namespace accsh::plan {
namespace {

bool uses_float_environment(const Stmt& stmt) {
  constexpr std::array<std::string_view, 6> users{"fetestexcept", "fegetexceptflag", "fegetenv",
                                                  "feholdexcept", "fesetround",      "fesetenv"};
  const auto* call = stmt.as<ir::Call>();
  return call != nullptr &&
         ((call->builtin != nullptr && std::ranges::count(users, call->builtin->name) != 0) ||
          (call->function != nullptr && std::ranges::count(users, call->function->name) != 0));
}

}  // namespace

FunctionSet launching_functions(std::span<ir::Function* const> functions,
                                bool (*was_launching)(const ir::Function&)) {
  FunctionSet launching;
  std::multimap<const ir::Function*, const ir::Function*> callers;
  std::vector<const ir::Function*> pending;
  const auto add = [&](const ir::Function* function) {
    if (launching.insert(function).second) pending.push_back(function);
  };
  for (const ir::Function* function : functions) {
    if (!function->is_defined || function->is_outlined || (function->planned && !was_launching(*function)))
      continue;
    if (ir::any_stmt(function->body, uses_float_environment)) return {};
    ir::walk(function->body, [&](const Stmt& stmt) {
      if (stmt.is<ir::Compute>() &&
          (team_of(stmt) == nullptr || team_of(stmt)->kind == ir::TeamDirective::Kind::parallel_for))
        add(function);
      const ir::Function* callee = stmt.is<ir::Call>() ? stmt.as<ir::Call>()->function : nullptr;
      if (callee == nullptr) return;
      callers.emplace(callee, function);
      if (was_launching(*callee)) add(callee);
    });
  }
  while (!pending.empty()) {
    const auto [first, last] = callers.equal_range(pending.back());
    pending.pop_back();
    for (auto caller = first; caller != last; ++caller) add(caller->second);
  }
  return launching;
}

bool begins_by_calling(const ir::Function& function, std::string_view builtin) {
  const ir::Builtin* first =
      function.planned && function.planned->size() > 1 ? builtin_of((*function.planned)[1]) : nullptr;
  return first != nullptr && first->name == builtin;
}

bool launches(const Stmt& stmt, const FunctionSet& launching) {
  const auto* call = stmt.as<ir::Call>();
  if (call == nullptr) return false;
  return call->function != nullptr
             ? launching.contains(call->function)
             : call->builtin != nullptr && call->builtin->name == ir::directive_call::launch;
}

bool is_plain_loop(const Stmt& stmt, const FunctionSet& launching) {
  return stmt.is<ir::Loop, ir::For>() && !ir::any_stmt(stmt, [&](const Stmt& inner) {
           return launches(inner, launching) || inner.is<ir::Label>();
         });
}

}  // namespace accsh::plan
