#include "engine/callers.hpp"

#include <algorithm>

#include "ir/walk.hpp"

namespace accsh::engine {

void Callers::add(ir::Function& function) {
  ir::walk(function.body, [&](const ir::Stmt& stmt) {
    if (const auto* call = stmt.as<ir::Call>(); call != nullptr && call->function != nullptr)
      callers_[call->function].insert(&function);
  });
}

std::vector<ir::Function*> Callers::users_of(std::span<ir::Function* const> functions) const {
  std::vector<ir::Function*> users(functions.begin(), functions.end());
  std::unordered_set<const ir::Function*> seen(users.begin(), users.end());
  for (std::size_t next = 0; next < users.size(); ++next) {
    const auto callers = callers_.find(users[next]);
    if (callers == callers_.end()) continue;
    for (ir::Function* caller : callers->second) {
      if (seen.insert(caller).second) users.push_back(caller);
    }
  }
  std::ranges::sort(users, {}, &ir::Function::index);
  return users;
}

void Callers::forget_unmarked(const ir::Tracer& tracer) {
  std::erase_if(callers_, [&](const auto& entry) { return !tracer.has(entry.first); });
  for (auto& [callee, callers] : callers_)
    std::erase_if(callers, [&](const ir::Function* caller) { return !tracer.has(caller); });
}

}  // namespace accsh::engine
