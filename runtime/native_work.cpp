#include "runtime/native_work.hpp"

#include <cstdlib>

#include "runtime/offload.hpp"
#include "runtime/rank.hpp"

namespace accsh::runtime {
namespace {

/// Native code that finds no context current takes the first GPU's, so that one need not be opened for it.
bool may_want_another_gpu(const Thread& thread) {
  static const bool is_chosen_outside =
      std::getenv("ACC_DEVICE_NUM") != nullptr || launched_rank().on_node != 0;
  return thread.selection.device < 0 ? is_chosen_outside : thread.selection.device != 0;
}

}  // namespace

NativeWork::NativeWork(Thread& thread) {
  thread.catch_up();
  Offload& offload = thread.runtime().offload();
  const auto unit = may_want_another_gpu(thread) ? offload.unit(thread) : offload.open_unit(thread);
  if (!unit) return;
  (*unit)->device->begin_native();
  unit_ = &**unit;
}

NativeWork::~NativeWork() {
  if (unit_ != nullptr) LockedUnit(*unit_)->device->end_native();
}

}  // namespace accsh::runtime
