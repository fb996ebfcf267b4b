// A GPU thread's objects, pointers and accesses.
#include "jit/gpu_emitter.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

constexpr std::uint64_t least_margin = 16;
constexpr std::uint64_t word_bytes = 8;

bool is_shared(const ir::Variable& variable) { return variable.storage == ir::Storage::shared; }

}  // namespace

GpuEmitter::GpuEmitter(GpuUnit& unit, const Definition& definition)
    : Emitter(unit, definition),
      gpu_(unit),
      context_(code_.function().getArg(GpuUnit::context_parameter)),
      chain_(code_.function().getArg(GpuUnit::chain_parameter)) {}

void GpuEmitter::enter() {
  llvm::Function& function = code_.function();
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  function.setDoesNotThrow();
  function.setConvergent();  // LLVM takes this back if it meets no barrier.

  stack_top_ = code_.new_slot(code_.getInt64Ty());
  code_.CreateStore(code_.as_integer(code_.new_slot(code_.getInt64Ty())), stack_top_);
  if (definition_.heads_cycle) {
    // Else a recursion without end could become a loop without end.
    function.addFnAttr("disable-tail-calls", "true");
    need_stack(code_.getInt64(0), {definition_.function->where, definition_.function->name});
  }

  for (const ir::Variable* object : definition_.objects) {
    if (is_shared(*object)) continue;
    if (object->is_dynamic) {
      capacities_[object] = code_.new_slot(code_.getInt64Ty());
      code_.CreateStore(code_.getInt64(0), capacities_[object]);
    } else {
      objects_[object] = make_local(*object);
    }
    add_link(*object);
  }
  find_freeable_pointers();
  if (definition_.function != gpu_.kernel.entry) return;
  if (unit_.options.polls) begin_polling();
  for (const Definition& definition : unit_.closure.definitions()) {
    for (const ir::Variable* object : definition.objects) {
      if (is_shared(*object)) add_link(*object);
    }
  }
}

std::uint64_t GpuEmitter::margin_of(const ir::Variable& object) const {
  return unit_.closure.escapes(object) ? std::max<std::uint64_t>(least_margin, object.align) : 0;
}

llvm::Value* GpuEmitter::pointer_to(llvm::Value* address, llvm::Value* bytes) {
  return code_.assemble(unit_.type_of(Scalar::ptr), {address, code_.as_integer(address), bytes});
}

llvm::Value* GpuEmitter::make_local(const ir::Variable& variable) {
  const std::uint64_t margin = margin_of(variable);
  const std::uint64_t bytes = llvm::alignTo(variable.size, word_bytes);
  llvm::AllocaInst* memory = code_.new_slot(llvm::ArrayType::get(code_.getInt8Ty(), bytes + 2 * margin));
  memory->setAlignment(llvm::Align(std::max<std::uint64_t>(variable.align, word_bytes)));
  llvm::Value* start = code_.at(memory, margin);
  fill_bytes(start, code_.getInt8(0), code_.getInt64(bytes), word_bytes);
  return pointer_to(start, code_.getInt64(variable.size));
}

/// Lets look-ups find an object. If the kernel has none, LLVM drops the link.
void GpuEmitter::add_link(const ir::Variable& object) {
  if (!unit_.closure.escapes(object) || links_.contains(&object)) return;
  llvm::Value* link = links_[&object] = code_.new_slot(llvm::ArrayType::get(code_.getInt64Ty(), 3));
  code_.CreateStore(std::exchange(chain_, link), link);
  set_link(object);
}

void GpuEmitter::set_link(const ir::Variable& object) {
  const auto link = links_.find(&object);
  if (link == links_.end()) return;
  const Extent extent = extent_of(address_of(object), false);
  code_.CreateStore(extent.base, code_.at(link->second, word_bytes));
  code_.CreateStore(extent.size, code_.at(link->second, 2 * word_bytes));
}

/// Frame sizes are known only to the driver, so this measures where the stack has got to.
void GpuEmitter::need_stack(llvm::Value* bytes, const Site& site) {
  gpu_.code.stack_bytes = runtime::gpu::usual_stack_budget;
  llvm::Value* top = code_.CreateLoad(code_.getInt64Ty(), stack_top_);
  llvm::Value* room = code_.CreateSub(top, code_.function().getArg(GpuUnit::stack_floor_parameter));
  llvm::Value* is_short = code_.CreateOr(code_.CreateIsNeg(room), code_.CreateICmpULT(room, bytes));
  fail_if(is_short, [&] { fail({.what = runtime::DeviceSite::What::stack_overflow}, site); });
}

// The stack shrinks only when the function returns. An array that is made again takes the place of the last
// if it fits, and otherwise asks for at least twice as much, so a loop wastes no more than it uses.
void GpuEmitter::make_array(const ir::Variable& variable, llvm::Value* bytes) {
  llvm::AllocaInst* slot = slot_of(variable);
  llvm::Value* capacity = code_.CreateLoad(code_.getInt64Ty(), capacities_.at(&variable));
  const std::uint64_t margin = margin_of(variable);
  const auto in_words = [&](llvm::Value* count) {
    return code_.CreateAnd(code_.CreateAdd(count, code_.getInt64(word_bytes - 1)), ~(word_bytes - 1));
  };
  code_.when(code_.CreateICmpUGT(bytes, capacity), [&] {
    llvm::Value* wanted =
        code_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, bytes, code_.CreateShl(capacity, 1));
    llvm::Value* extra = code_.getInt64(2 * margin + variable.align + word_bytes);
    need_stack(code_.CreateBinaryIntrinsic(llvm::Intrinsic::uadd_sat, wanted, extra),
               {variable.where, variable.name});
    llvm::AllocaInst* memory =
        code_.CreateAlloca(code_.getInt8Ty(), code_.CreateAdd(in_words(wanted), code_.getInt64(2 * margin)));
    memory->setAlignment(llvm::Align(std::max<std::uint64_t>(variable.align, word_bytes)));
    code_.CreateStore(code_.as_integer(memory), stack_top_);
    code_.CreateStore(wanted, capacities_.at(&variable));
    code_.CreateStore(pointer_to(code_.at(memory, margin), bytes), slot);
  });
  llvm::Value* start = code_.part(address_of(variable), 0);
  code_.CreateStore(pointer_to(start, bytes), slot);
  fill_bytes(start, code_.getInt8(0), in_words(bytes), word_bytes);
  set_link(variable);
}

llvm::Value* GpuEmitter::address_of(const ir::Variable& variable) {
  if (variable.storage == ir::Storage::global) {
    throw Fault(Kind::internal, where_, "the plan left the global '{}' in a kernel", variable.name);
  }
  if (variable.is_dynamic) return code_.CreateLoad(unit_.type_of(Scalar::ptr), slot_of(variable));
  if (!is_shared(variable)) return objects_.at(&variable);
  const std::uint64_t margin = margin_of(variable);
  llvm::Constant*& memory = gpu_.shared_objects[&variable];
  if (memory == nullptr)
    memory = gpu_.add_shared(variable.size + 2 * margin, std::max<std::uint64_t>(variable.align, word_bytes));
  return pointer_to(code_.at(memory, margin), code_.getInt64(variable.size));
}

llvm::Value* GpuEmitter::kernel_argument(const ir::Variable& variable) {
  if (freeable_.contains(&variable)) return code_.CreateLoad(unit_.type_of(Scalar::ptr), slot_of(variable));
  return parameter_at(gpu_.argument_parameters.at(variable.index), variable.scalar);
}

llvm::Value* GpuEmitter::without_allocation(std::uint64_t address) {
  llvm::Value* nothing = code_.getInt64(0);
  return code_.assemble(unit_.type_of(Scalar::ptr),
                        {code_.CreateIntToPtr(code_.getInt64(address), code_.getPtrTy()), nothing, nothing});
}

llvm::Value* GpuEmitter::look_up(llvm::Value* address) {
  llvm::Type* two_words = llvm::StructType::get(code_.getInt64Ty(), code_.getInt64Ty());
  llvm::CallInst* extent = code_.call("accsh_look_up", two_words, {context_, address});
  mark_pure(*extent->getCalledFunction());
  llvm::Value* typed = nullptr;
  if (gpu_.has_escaping_objects) {
    extent = code_.call("accsh_find_own", two_words, {chain_, address, code_.getInt64(least_margin), extent});
    typed = code_.CreateIntToPtr(address, code_.getPtrTy());
  } else {
    typed = in_global_memory(code_, address);
  }
  return code_.assemble(unit_.type_of(Scalar::ptr), {typed, code_.part(extent, 0), code_.part(extent, 1)});
}

Emitter::Extent GpuEmitter::extent_of(llvm::Value* pointer, bool /*for_writing*/) {
  return {code_.part(pointer, 1), code_.part(pointer, 2)};
}

llvm::Value* GpuEmitter::load_real(Scalar type, llvm::Value* address, const ir::Access& access) {
  return code_.CreateAlignedLoad(unit_.type_of(type), address, llvm::Align(access.align), access.is_volatile);
}

void GpuEmitter::store_real(Scalar /*type*/, llvm::Value* value, llvm::Value* address,
                            const ir::Access& access) {
  code_.CreateAlignedStore(value, address, llvm::Align(access.align), access.is_volatile);
}

void GpuEmitter::copy_bytes(llvm::Value* to, llvm::Value* from, llvm::Value* bytes, std::uint32_t align) {
  code_.CreateMemMove(to, llvm::Align(align), from, llvm::Align(align), bytes);
}

void GpuEmitter::fill_bytes(llvm::Value* to, llvm::Value* byte, llvm::Value* bytes, std::uint32_t align) {
  code_.CreateMemSet(to, byte, bytes, llvm::Align(align));
}

llvm::Value* GpuEmitter::is_thread_private(llvm::Value* address) {
  if (!unit_.closure.any_object([](const ir::Variable& object) { return !is_shared(object); }))
    return nullptr;
  return code_.call("llvm.nvvm.isspacep.local", code_.getInt1Ty(), {address});
}

}  // namespace accsh::jit
