// Each thread's copies of `threadprivate` and `_Thread_local` variables.
#include "runtime/faults.hpp"
#include "stdlib/openmp/parts.hpp"

namespace accsh::stdlib::openmp {
namespace {

void note_initial_value(const Call& call, Pointer original) {
  const std::string_view bytes = rest_of(original);
  Settings& settings = settings_of(call);
  const std::scoped_lock lock(settings.mutex);
  settings.initial_values[original.address] = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
}

Pointer own_copy(const Call& call, Pointer original, std::int64_t align) {
  runtime::Thread& thread = *call.thread;
  const runtime::Allocation* model = runtime::allocation_of(original);
  if (thread.is_initial || model == nullptr) return original;
  const auto known = thread.own_copies.find(original.address);
  if (known != thread.own_copies.end() && known->second->extent() == model->extent())
    return known->second->pointer();

  runtime::Allocation* copy = thread.memory().allocate(model->extent(), static_cast<std::uint64_t>(align),
                                                       runtime::Origin::library, model->site);
  if (copy == nullptr) runtime::fail_object_size(model->site, model->extent());
  // The variable has been defined anew.
  if (known != thread.own_copies.end()) thread.memory().release(*known->second);
  thread.own_copies[original.address] = copy;
  Settings& settings = settings_of(call);
  const std::scoped_lock lock(settings.mutex);
  settings.initial_values[original.address].copy(reinterpret_cast<char*>(copy->base), copy->extent());
  return copy->pointer();
}

}  // namespace

void add_thread_locals(Table& table) {
  table.hidden(ir::team_call::note_thread_local,
               [](Call& call, Pointer original) { note_initial_value(call, original); });
  table.hidden(ir::team_call::own_copy, [](Call& call, Pointer original, std::int64_t align) {
    return own_copy(call, original, align);
  });
}

}  // namespace accsh::stdlib::openmp
