// Shares a thread's device with native code, such as cuBLAS.
#pragma once

namespace accsh::runtime {

class Thread;
struct Unit;

/// While one lives, the thread's synchronous work has ended and its GPU's context is current. Afterwards,
/// all work comes after what was queued on CUDA's default stream, and a queue's work includes what was
/// queued on its own. Other threads may use the device meanwhile.
class NativeWork {
 public:
  explicit NativeWork(Thread& thread);
  ~NativeWork();
  NativeWork(const NativeWork&) = delete;
  NativeWork& operator=(const NativeWork&) = delete;

 private:
  Unit* unit_ = nullptr;
};

}  // namespace accsh::runtime
