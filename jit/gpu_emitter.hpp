// What is particular to a GPU: pointers that carry their extent, faults that are recorded, and threads that
// work together.
#pragma once

#include <llvm/ADT/SetVector.h>

#include "jit/emitter.hpp"
#include "jit/gpu_unit.hpp"

namespace accsh::jit {

class GpuEmitter final : public Emitter {
 public:
  GpuEmitter(GpuUnit& unit, const Definition& definition);

 private:
  // gpu_frame.cpp
  void enter() override;
  llvm::Value* address_of(const ir::Variable& variable) override;
  void make_array(const ir::Variable& variable, llvm::Value* bytes) override;
  llvm::Value* kernel_argument(const ir::Variable& variable) override;
  llvm::Value* without_allocation(std::uint64_t address) override;
  llvm::Value* look_up(llvm::Value* address) override;
  Extent extent_of(llvm::Value* pointer, bool for_writing) override;
  bool begins_extent(const ir::Variable& argument) override {
    return gpu_.kernel.variant.known_of(argument.index).begins_block;
  }
  llvm::Value* load_real(Scalar type, llvm::Value* address, const ir::Access& access) override;
  void store_real(Scalar type, llvm::Value* value, llvm::Value* address, const ir::Access& access) override;
  void copy_bytes(llvm::Value* to, llvm::Value* from, llvm::Value* bytes, std::uint32_t align) override;
  void fill_bytes(llvm::Value* to, llvm::Value* byte, llvm::Value* bytes, std::uint32_t align) override;
  llvm::Value* is_thread_private(llvm::Value* address) override;

  /// Free bytes on each side of an object, which keep a pointer that strays a little its own.
  [[nodiscard]] std::uint64_t margin_of(const ir::Variable& object) const;
  llvm::Value* pointer_to(llvm::Value* address, llvm::Value* bytes);
  llvm::Value* make_local(const ir::Variable& variable);
  void add_link(const ir::Variable& object);
  void set_link(const ir::Variable& object);
  void need_stack(llvm::Value* bytes, const Site& site);

  // gpu_calls.cpp
  void fail_access(const Use& use, llvm::Value* root, llvm::Value* offset) override;
  void fail_division(const Site& site) override;
  void fail_with(Kind kind, const Site& site) override;
  llvm::Value* call_function(const ir::Call& call, const Values& arguments) override;
  llvm::Value* call_builtin(const ir::Call& call, const Values& arguments) override;
  llvm::Value* call_math(const ir::Builtin& builtin, const Values& arguments) override;

  llvm::Value* site_id(runtime::DeviceSite device_site, const Site& site);
  /// `facts` are the first members of the `FaultRecord` after its site.
  void fail(runtime::DeviceSite device_site, const Site& site, Values facts = {}, const Values& values = {});
  /// Says where the host finds the statement's variables. Gives those that the kernel is to record.
  Values add_shown(runtime::DeviceSite& device_site, bool may_record, const ir::Node* address = nullptr);
  void record_call(const ir::Call& call, const Values& arguments);

  // gpu_heap.cpp
  llvm::Value* call_heap(const ir::Call& call, const Values& arguments);

  // gpu_lifetimes.cpp
  llvm::Value* as_result(llvm::Value* pointer) override;
  static bool is_free(const ir::Call& call);
  void find_freeable_pointers();
  llvm::Value* ended_if(llvm::Value* has_ended, llvm::Value* pointer, std::uint64_t mark);
  void end_freed_pointers(const ir::Expr& operand, llvm::Value* freed);

  // gpu_threads.cpp
  llvm::Value* query(ir::Query what) override;
  void fence() override;
  void collective(const ir::Stmt& stmt) override;

  llvm::Value* thread_index(const char* dimension, std::uint32_t count);
  llvm::Value* thread_number();
  llvm::Value* group_mask(std::uint32_t threads);
  void barrier(std::uint32_t threads);
  llvm::Value* shuffle(llvm::Value* value, const ir::Shuffle& stmt);
  void broadcast(const ir::Broadcast& stmt);
  void multiply_matrices(const ir::MatrixMultiply& stmt);

  // gpu_polls.cpp
  void spend(std::uint64_t work) override;
  void poll() override;

  void begin_polling();
  void leave_if_claimed(bool is_fresh);
  void look_at_alarm();

  GpuUnit& gpu_;
  llvm::Value* context_;
  llvm::Value* fuel_ = code_.function().getArg(GpuUnit::fuel_parameter);
  llvm::Value* chain_;                     ///< With this function's own objects.
  llvm::AllocaInst* stack_top_ = nullptr;  ///< Holds the lowest address that this call is known to use.
  std::unordered_map<const ir::Variable*, llvm::Value*> objects_;
  std::unordered_map<const ir::Variable*, llvm::Value*> links_;
  llvm::SetVector<const ir::Variable*>
      freeable_;  ///< Pointers in slots, arguments too, if this function frees.
  std::unordered_map<const ir::Variable*, llvm::AllocaInst*> capacities_;  ///< Of arrays of run-time size.
};

}  // namespace accsh::jit
