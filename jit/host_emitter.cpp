// What is particular to native code: objects of the runtime, faults that throw, and calls through it.
#include <bit>

#include "jit/emitter.hpp"
#include "jit/host_unit.hpp"
#include "runtime/alarm.hpp"

namespace accsh::jit {
namespace {

using runtime::Bounds;

// An object whose address never escapes lives in the native frame, within these limits.
constexpr std::uint64_t largest_frame_object = 2048;
constexpr std::uint64_t largest_frame = 16384;
constexpr std::uint64_t largest_recursive_frame = 256;

class HostEmitter final : public Emitter {
 public:
  HostEmitter(HostUnit& unit, const Definition& definition)
      : Emitter(unit, definition), host_(unit), thread_(code_.function().getArg(0)) {}

 private:
  void enter() override {
    describe_parameters();
    const std::uint64_t room = definition_.heads_cycle ? largest_recursive_frame : largest_frame;
    std::uint64_t frame = 0;
    for (const ir::Variable* object : definition_.objects) {
      const bool fits = object->size <= largest_frame_object && frame + object->size + object->align <= room;
      if (fits && !object->is_dynamic && !unit_.closure.escapes(*object)) {
        frame += object->size + object->align;
        objects_[object] = make_in_frame(*object);
      } else if (definition_.fragment == nullptr) {
        if (locals_mark_ == nullptr)
          locals_mark_ = call_quietly("accsh.mark_locals", code_.getInt64Ty(), {thread_});
        if (!object->is_dynamic) objects_[object] = make_local(*object);
      }
    }
    if (definition_.fragment != nullptr) take_over();
    // A recursion that leaves the closure comes back through a function that is exported.
    if (host_.exported.contains(definition_.function) || definition_.heads_cycle ||
        frame > largest_frame_object)
      test_stack();
  }

  void leave() override {
    if (locals_mark_ != nullptr)
      call_quietly("accsh.release_locals", code_.getVoidTy(), {thread_, locals_mark_});
    if (definition_.fragment != nullptr) hand_back();
  }

  llvm::Value* place_of(const ir::Home& home) {
    return code_.at(code_.CreateIntToPtr(code_.function().getArg(1), code_.getPtrTy()), home.offset);
  }

  static Scalar type_in(const ir::Home& home) {
    return home.variable->in_memory() ? Scalar::ptr : home.variable->scalar;
  }

  void take_over() {
    for (const ir::Home& home : definition_.fragment->homes) {
      llvm::Value* value = host_.load_value(code_, type_in(home), place_of(home));
      if (home.variable->in_memory() && !home.variable->is_dynamic) {
        objects_.try_emplace(home.variable, value);
      } else {
        code_.CreateStore(value, slot_of(*home.variable));
      }
    }
  }

  void hand_back() {
    for (const ir::Home& home : definition_.fragment->homes) {
      if (!home.is_set) continue;
      llvm::Value* value = code_.CreateLoad(unit_.type_of(type_in(home)), slot_of(*home.variable));
      HostUnit::store_value(code_, type_in(home), value, place_of(home));
    }
  }

  template <typename Target>
  llvm::Value* literal(Target target) {
    return host_.literal(code_, std::move(target));
  }

  llvm::Value* handle(const void* description) override { return code_.as_integer(literal(description)); }

  void describe_parameters() {
    llvm::Function& function = code_.function();
    function.setUWTableKind(llvm::UWTableKind::Sync);
    function.addDereferenceableParamAttr(0, sizeof(runtime::ThreadCore));
    unsigned index = 0;
    for (const Scalar type : definition_.function->signature.parameters) {
      index += type == Scalar::ptr || is_complex(type) ? 2 : 1;
      if (type == Scalar::ptr) function.addParamAttrs(index, bounds_attributes(unit_.context));
    }
  }

  void test_stack() {
    llvm::Value* frame =
        code_.CreateIntrinsic(llvm::Intrinsic::frameaddress, {code_.getPtrTy()}, {code_.getInt32(0)});
    llvm::LoadInst* limit = load_word(thread_, offsetof(runtime::ThreadCore, stack_limit));
    limit->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(unit_.context, {}));
    const ir::Function& function = *definition_.function;
    fail_if(code_.CreateICmpULT(code_.as_integer(frame), limit), [&] {
      fail("accsh.fail_stack_overflow", {literal(host_.runtime.site(function.where, function.name))});
    });
  }

  llvm::Value* site_of(const ir::Variable& variable) {
    return literal(host_.runtime.site(variable.where, variable.name));
  }

  /// The object and its record, which LLVM drops once no check is left that could report it. The record's
  /// site follows its bounds.
  llvm::Value* make_in_frame(const ir::Variable& variable) {
    llvm::AllocaInst* object = code_.new_slot(llvm::ArrayType::get(code_.getInt8Ty(), variable.size));
    object->setAlignment(llvm::Align(variable.align));
    code_.CreateMemSet(object, code_.getInt8(0), variable.size, object->getAlign());

    runtime::Allocation allocation;
    allocation.size = allocation.writable_size = variable.size;

    allocation.origin = runtime::Origin::local;
    allocation.is_live = true;
    const auto words = std::bit_cast<std::array<std::uint64_t, sizeof allocation / 8>>(allocation);
    llvm::AllocaInst* record = code_.new_slot(llvm::ArrayType::get(code_.getInt64Ty(), words.size()));
    for (std::size_t i = 0; i < words.size(); i++) {
      llvm::Value* word = 8 * i == offsetof(Bounds, base) ? code_.as_integer(object)
                          : 8 * i == sizeof(Bounds)       ? code_.as_integer(site_of(variable))
                                                          : code_.getInt64(words[i]);
      code_.CreateStore(word, code_.at(record, 8 * i))
          ->setMetadata(llvm::LLVMContext::MD_tbaa, host_.runtime_memory);
    }
    return pointer(object, record);
  }

  llvm::Value* make_local(const ir::Variable& variable) {
    return start_of(code_.call(
        "accsh.make_local", code_.getPtrTy(),
        {thread_, code_.getInt64(variable.size), code_.getInt64(variable.align), site_of(variable)}));
  }

  void make_array(const ir::Variable& variable, llvm::Value* bytes) override {
    if (variable.storage == ir::Storage::global) {
      code_.call("accsh.replace_global", code_.getVoidTy(),
                 {thread_, literal(&variable), bytes, site_of(variable)});
      return;
    }
    Values arguments = flatten({thread_}, {address_of(variable)});
    arguments.append({bytes, code_.getInt64(variable.align), site_of(variable)});
    code_.CreateStore(start_of(code_.call("accsh.replace_local", code_.getPtrTy(), arguments)),
                      slot_of(variable));
  }

  llvm::Value* address_of(const ir::Variable& variable) override {
    if (variable.storage == ir::Storage::global) return address_of_global(variable);
    if (variable.is_dynamic) return code_.CreateLoad(unit_.type_of(Scalar::ptr), slot_of(variable));
    return objects_.at(&variable);
  }

  /// Nothing can leave a constant stale, nor change it.
  bool may_be_watched(const ir::Variable& variable) const {
    if (!unit_.options.resumes) return false;
    if (variable.storage != ir::Storage::global)
      return variable.size > runtime::largest_unwatched && unit_.closure.escapes(variable);
    const runtime::Allocation* object = allocation_of(host_.runtime.global(variable.index));
    return object != nullptr && object->extent() > runtime::largest_unwatched && !object->is_read_only();
  }

  /// The bounds of a global that has its memory for good, or null.
  const Bounds* settled_bounds(const ir::Variable& global) {
    const runtime::Pointer cell = host_.runtime.global(global.index);
    return global.is_dynamic || cell.address == 0 ? nullptr : cell.bounds;
  }

  llvm::Value* address_of_global(const ir::Variable& global) {
    const std::string name = fmt::format("global.{}", global.index);
    if (const Bounds* bounds = settled_bounds(global); bounds != nullptr && may_be_watched(global)) {
      // With no size, LLVM cannot tell that a load is safe, and so leaves it behind its check.
      return pointer(
          host_.import_object(name, bounds->base, 0, global.align),
          host_.import_object(name + ".bounds", number_of(bounds), sizeof(Bounds), alignof(Bounds)));
    }
    if (const Bounds* bounds = settled_bounds(global)) {
      llvm::Constant* object = host_.import_object(name, bounds->base, bounds->size, global.align);
      if (global.scalar != Scalar::none && !global.is_address_taken)
        host_.unaliased_globals[object] = &global;
      return pointer(object, host_.import_bounds(name + ".bounds", *bounds, object));
    }
    const runtime::Pointer& cell = host_.runtime.global(global.index);
    return host_.load_value(
        code_, Scalar::ptr,
        host_.import_object(name + ".cell", number_of(&cell), sizeof cell, alignof(runtime::Pointer)));
  }

  std::optional<std::uint64_t> fixed_size(const ir::Variable& variable, bool for_writing) override {
    if (may_be_watched(variable)) return std::nullopt;
    if (variable.storage != ir::Storage::global) return Emitter::fixed_size(variable, for_writing);
    const Bounds* bounds = settled_bounds(variable);
    if (bounds == nullptr) return std::nullopt;
    return for_writing ? bounds->writable_size : bounds->size;
  }

  /// Computes something at the function's entry, as it does not change while a gang runs.
  llvm::Value* from_gang(std::size_t member, llvm::function_ref<llvm::Value*(llvm::Value*)> load) {
    const Builder::InsertPointGuard guard(code_);
    llvm::BasicBlock& entry = code_.function().getEntryBlock();
    code_.SetInsertPoint(&entry, entry.begin());
    return load(code_.at(thread_, offsetof(runtime::ThreadCore, gang) + member));
  }

  llvm::Value* kernel_argument(const ir::Variable& variable) override {
    llvm::Value*& value = kernel_arguments_[variable.index];
    if (value != nullptr) return value;
    return value = from_gang(offsetof(runtime::Gang, arguments), [&](llvm::Value* member) {
             llvm::Value* arguments = host_.load_state(code_, code_.getPtrTy(), member);
             llvm::Value* address = code_.at(arguments, variable.index * sizeof(runtime::Value));
             if (variable.scalar == Scalar::ptr) return host_.load_value(code_, Scalar::ptr, address);
             return static_cast<llvm::Value*>(
                 host_.load_state(code_, unit_.type_of(variable.scalar), address));
           });
  }

  llvm::Value* query(ir::Query what) override {
    if (what > ir::Query::gangs_z) return code_.getInt64(0);
    const std::size_t array =
        what <= ir::Query::gang_z ? offsetof(runtime::Gang, index) : offsetof(runtime::Gang, count);
    const std::size_t dimension = static_cast<std::size_t>(what) % 3;
    return from_gang(array + 8 * dimension, [&](llvm::Value* member) { return load_word(member, 0); });
  }

  llvm::Value* pointer(llvm::Value* address, llvm::Value* bounds) {
    return code_.assemble(unit_.type_of(Scalar::ptr), {address, bounds});
  }

  llvm::Value* start_of(llvm::CallInst* bounds) {
    bounds->setAttributes(
        bounds->getAttributes().addRetAttributes(unit_.context, bounds_attributes(unit_.context)));
    return pointer(code_.CreateIntToPtr(load_word(bounds, offsetof(Bounds, base)), code_.getPtrTy()), bounds);
  }

  llvm::LoadInst* load_word(llvm::Value* record, std::size_t member) {
    return host_.load_state(code_, code_.getInt64Ty(), code_.at(record, member));
  }

  llvm::Value* without_allocation(std::uint64_t address) override {
    return pointer(code_.CreateIntToPtr(code_.getInt64(address), code_.getPtrTy()), host_.no_bounds);
  }

  // It is defined only after optimisation. Until then LLVM can move it, or drop it, as a whole.
  llvm::Value* look_up(llvm::Value* address) override {
    if (unit_.options.mirrored)
      address = code_.call("accsh.mirror_to_host", code_.getInt64Ty(), {thread_, address});
    llvm::CallInst* bounds = code_.call("accsh.look_up", code_.getPtrTy(), {address});
    llvm::Function& routine = *bounds->getCalledFunction();
    mark_pure(routine, llvm::MemoryEffects::inaccessibleMemOnly(llvm::ModRefInfo::Ref));
    routine.addRetAttrs(bounds_attributes(unit_.context));
    return pointer(code_.CreateIntToPtr(address, code_.getPtrTy()), bounds);
  }

  llvm::Value* stored_address(llvm::Value* value) override {
    if (!unit_.options.mirrored) return Emitter::stored_address(value);
    return code_.call("accsh.mirror_to_device", code_.getInt64Ty(), flatten({thread_}, {value}));
  }

  // As `Pointer::is_stray`.
  void note_if_stray(llvm::Value* value) override {
    if (was_just_looked_up(value)) return;
    const Extent extent = extent_of(value, false);
    llvm::Value* address = code_.as_integer(code_.part(value, 0));
    llvm::Value* is_outside = code_.CreateICmpUGT(code_.CreateSub(address, extent.base), extent.size);
    llvm::Value* has_object = code_.CreateIsNotNull(unit_.options.resumes ? extent.base : extent.size);
    code_.rarely(code_.CreateAnd(is_outside, has_object), [&] {
      code_.call("accsh.note_stray", code_.getVoidTy(), {thread_, address, code_.part(value, 1)})
          ->setMemoryEffects(llvm::MemoryEffects::inaccessibleMemOnly() |
                             llvm::MemoryEffects::argMemOnly(llvm::ModRefInfo::Ref));
    });
  }

  /// Then the next look-up of its address will find the same.
  bool was_just_looked_up(llvm::Value* value) {
    const auto* bounds = llvm::dyn_cast<llvm::CallInst>(code_.part(value, 1));
    const auto* address = llvm::dyn_cast<llvm::IntToPtrInst>(code_.part(value, 0));
    return bounds != nullptr && address != nullptr && bounds->getArgOperand(0) == address->getOperand(0);
  }

  Extent extent_of(llvm::Value* value, bool for_writing) override {
    llvm::Value* bounds = code_.part(value, 1);
    return {load_word(bounds, offsetof(Bounds, base)),
            load_word(bounds, for_writing ? offsetof(Bounds, writable_size) : offsetof(Bounds, size))};
  }

  // Nothing checks alignment on the host, so no access claims any.
  llvm::Value* load_real(Scalar type, llvm::Value* address, const ir::Access& access) override {
    return in_script_memory(
        code_.CreateAlignedLoad(unit_.type_of(type), address, llvm::Align(), access.is_volatile));
  }

  void store_real(Scalar /*type*/, llvm::Value* value, llvm::Value* address,
                  const ir::Access& access) override {
    in_script_memory(code_.CreateAlignedStore(value, address, llvm::Align(), access.is_volatile));
  }

  void copy_bytes(llvm::Value* to, llvm::Value* from, llvm::Value* bytes, std::uint32_t /*align*/) override {
    in_script_memory(code_.CreateMemMove(to, llvm::Align(), from, llvm::Align(), bytes));
  }

  void fill_bytes(llvm::Value* to, llvm::Value* byte, llvm::Value* bytes, std::uint32_t /*align*/) override {
    in_script_memory(code_.CreateMemSet(to, byte, bytes, llvm::Align()));
  }

  llvm::Value* in_script_memory(llvm::Instruction* access) const {
    const bool is_unaliased = host_.unaliased_globals.contains(llvm::getLoadStorePointerOperand(access));
    access->setMetadata(llvm::LLVMContext::MD_tbaa,
                        is_unaliased ? host_.unaliased_memory : host_.script_memory);
    return access;
  }

  static void mark_failing(const llvm::CallInst& call) {
    call.getCalledFunction()->setDoesNotReturn();
    call.getCalledFunction()->addFnAttr(llvm::Attribute::Cold);
  }

  void fail(const char* routine, llvm::ArrayRef<llvm::Value*> arguments) {
    mark_failing(*code_.call(routine, code_.getVoidTy(), arguments));
  }

  /// Adds the values of the statement's variables to `words`, and describes them.
  std::vector<runtime::ShownVariable> add_shown(Values& words) {
    std::vector<runtime::ShownVariable> shown;
    for (const ir::Variable* variable : shown_variables()) {
      shown.push_back({variable->name, variable->where, variable->scalar});
      words.push_back(shown_bits(*variable));
    }
    return shown;
  }

  /// The routine takes a `CheckSite`, then `facts`, and then as many values as there are.
  void fail_check(const char* routine, const Site& site, Values facts) {
    llvm::SmallVector<llvm::Type*> fixed{code_.getPtrTy()};
    for (const llvm::Value* fact : facts) fixed.push_back(fact->getType());
    llvm::Value* check = literal(CheckSite{&site, add_shown(facts)});
    facts.insert(facts.begin(), check);
    llvm::FunctionCallee callee =
        unit_.module.getOrInsertFunction(routine, llvm::FunctionType::get(code_.getVoidTy(), fixed, true));
    mark_failing(*code_.CreateCall(callee, facts));
  }

  void fail_access(const Use& use, llvm::Value* root, llvm::Value* offset) override {
    const std::uint64_t kind = (use.is_write ? write_access : 0) | (use.is_block ? block_access : 0);
    fail_check("accsh.fail_access", *use.access.site,
               {thread_, offset, code_.part(root, 1), use.bytes, code_.getInt64(kind)});
  }

  /// LLVM is told that the call changes nothing. It brings only bytes that no earlier check has passed, and a
  /// size that was read before it is still safe to test.
  llvm::Value* resume_access(llvm::Value* root, llvm::Value* offset, llvm::Value* bytes,
                             bool for_writing) override {
    llvm::CallInst* call =
        code_.call("accsh.resume_access", code_.getInt8Ty(),
                   {offset, code_.part(root, 1), bytes, code_.getInt64(for_writing ? 1 : 0)});
    llvm::Function& routine = *call->getCalledFunction();
    routine.setMemoryEffects(llvm::MemoryEffects::inaccessibleMemOnly(llvm::ModRefInfo::Ref) |
                             llvm::MemoryEffects::argMemOnly(llvm::ModRefInfo::Ref));
    routine.addFnAttr(llvm::Attribute::Cold);
    return code_.CreateIsNotNull(call);
  }

  void fail_division(const Site& site) override { fail_check("accsh.fail_division", site, {}); }

  void fail_with(Kind kind, const Site& site) override {
    fail("accsh.fail_with", {literal(&site), code_.getInt64(static_cast<std::uint64_t>(kind))});
  }

  llvm::Value* call_quietly(const char* routine, llvm::Type* result, llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::CallInst* call = code_.call(routine, result, arguments);
    call->setDoesNotThrow();
    return call;
  }

  /// Calls script code. A fault that passes adds `site` to its call stack.
  llvm::Value* invoke(llvm::FunctionCallee callee, llvm::ArrayRef<llvm::Value*> arguments, const Site* site) {
    llvm::BasicBlock* returned = code_.new_block("returned");
    llvm::BasicBlock* unwound = code_.new_block("unwound");
    llvm::Value* result = code_.CreateInvoke(callee, returned, unwound, arguments);

    llvm::FunctionCallee personality =
        unit_.module.getOrInsertFunction("__gxx_personality_v0", code_.getInt32Ty());
    code_.function().setPersonalityFn(llvm::cast<llvm::Constant>(personality.getCallee()));
    code_.SetInsertPoint(unwound);
    llvm::LandingPadInst* fault =
        code_.CreateLandingPad(llvm::StructType::get(code_.getPtrTy(), code_.getInt32Ty()), 0);
    fault->setCleanup(true);
    call_quietly("accsh.note_unwound", code_.getVoidTy(), {thread_, literal(site)});
    code_.CreateResume(fault);

    code_.SetInsertPoint(returned);
    return result;
  }

  llvm::Value* call_function(const ir::Call& call, const Values& arguments) override {
    if (call.pointer) return call_pointer(call, code_.part(value_of(call.pointer), 0), arguments);
    if (unit_.is_kernel || unit_.closure.calls().find(call.function) != nullptr)
      return invoke(unit_.function_for(*call.function), flatten({thread_}, arguments), call.site);
    if (!call.function->is_defined)
      return call_through_runtime(
          call, code_.part(without_allocation(function_address(call.function->index)), 0), arguments);

    llvm::Function* stub = host_.stub_for(*call.function);
    llvm::Value* compiled = load_from(host_.target_at(code_, code_.getInt64(call.function->index)),
                                      offsetof(CallTable::Target, code));
    llvm::Value* callee = code_.CreateSelect(code_.CreateIsNull(compiled), stub, compiled);
    return invoke({stub->getFunctionType(), callee}, flatten({thread_}, arguments), call.site);
  }

  /// Another thread may be compiling the function.
  llvm::Value* load_from(llvm::Value* target, std::size_t member) {
    llvm::LoadInst* load = host_.load_state(code_, code_.getPtrTy(), code_.at(target, member));
    load->setAtomic(llvm::AtomicOrdering::Acquire);
    return load;
  }

  static Signature signature_of(const ir::Call& call) {
    Signature signature{call.returns};
    for (const ir::Expr& argument : call.arguments) signature.parameters.push_back(argument->type);
    return signature;
  }

  /// Tests for the likely targets first, so that they can be inlined, and then for any that is compiled.
  llvm::Value* call_pointer(const ir::Call& call, llvm::Value* address, const Values& arguments) {
    llvm::AllocaInst* result = call.result != nullptr ? code_.new_slot(unit_.type_of(call.returns)) : nullptr;
    llvm::BasicBlock* after = code_.new_block("called");
    const auto finish = [&](llvm::Value* value) {
      if (result != nullptr) code_.CreateStore(value, result);
      code_.CreateBr(after);
    };
    llvm::SwitchInst* choice = code_.CreateSwitch(code_.as_integer(address), code_.new_block("unknown"));
    for (const ir::Function* target : unit_.closure.likely_targets(call)) {
      code_.SetInsertPoint(code_.new_block("known"));
      choice->addCase(code_.getInt64(function_address(target->index)), code_.GetInsertBlock());
      finish(invoke(unit_.function_for(*target), flatten({thread_}, arguments), call.site));
    }
    code_.SetInsertPoint(choice->getDefaultDest());
    llvm::Value* distance =
        code_.CreateSub(code_.as_integer(address), code_.getInt64(first_function_address));
    llvm::Value* index = code_.CreateIntrinsic(
        llvm::Intrinsic::fshr, {code_.getInt64Ty()},
        {distance, distance, code_.getInt64(std::countr_zero(function_address(1) - function_address(0)))});
    code_.when(code_.CreateICmpULT(index, host_.target_count(code_)), [&] {
      const Signature signature = signature_of(call);
      llvm::Value* target = host_.target_at(code_, index);
      llvm::Value* actual = load_from(target, offsetof(CallTable::Target, signature));
      code_.when(code_.CreateICmpEQ(actual, literal(host_.table.intern(signature))), [&] {
        finish(invoke({unit_.function_type(signature), load_from(target, offsetof(CallTable::Target, code))},
                      flatten({thread_}, arguments), call.site));
      });
    });
    finish(call_through_runtime(call, address, arguments));
    code_.SetInsertPoint(after);
    return result != nullptr ? code_.CreateLoad(result->getAllocatedType(), result) : nullptr;
  }

  llvm::Value* call_through_runtime(const ir::Call& call, llvm::Value* address, const Values& arguments) {
    Values packed = pack(call, arguments);
    packed.push_back(address);
    llvm::Type* word = code_.getPtrTy();
    invoke(unit_.module.getOrInsertFunction("accsh.call_pointer", code_.getVoidTy(), word, word, word, word,
                                            word),
           packed, call.site);
    return unpack_result(call);
  }

  llvm::Value* call_builtin(const ir::Call& call, const Values& arguments) override {
    const bool has_details =
        call.site != nullptr && (call.builtin->kind == ir::Builtin::Kind::fatal || call.site->inlined);
    code_.call(has_details ? "accsh.call_with_details" : "accsh.call_builtin", code_.getVoidTy(),
               pack(call, arguments));
    return unpack_result(call);
  }

  /// Gives the thread, the `CallSite`, the arguments as an array of `runtime::Value`, and a `runtime::Call`.
  Values pack(const ir::Call& call, const Values& arguments) {
    if (values_ == nullptr) {
      values_ = code_.new_slot(llvm::ArrayType::get(code_.getInt8Ty(), sizeof(runtime::Value)));
      values_->setAlignment(llvm::Align(alignof(runtime::Value)));
      call_ = code_.new_slot(llvm::ArrayType::get(code_.getInt8Ty(), sizeof(runtime::Call)));
      call_->setAlignment(llvm::Align(alignof(runtime::Call)));
    }
    CallSite site{call.site, call.builtin, signature_of(call)};
    Values words;
    if (call.builtin != nullptr && call.builtin->kind == ir::Builtin::Kind::fatal)
      site.shown = add_shown(words);
    most_values_ = std::max(most_values_, arguments.size() + words.size());
    values_->setOperand(0, code_.getInt64(most_values_));

    for (std::size_t i = 0; i < arguments.size(); i++)
      HostUnit::store_value(code_, call.arguments[i]->type, arguments[i],
                            code_.at(values_, i * sizeof(runtime::Value)));
    for (std::size_t i = 0; i < words.size(); i++)
      code_.CreateStore(words[i], code_.at(values_, (arguments.size() + i) * sizeof(runtime::Value)));
    return {thread_, literal(std::move(site)), values_, call_};
  }

  llvm::Value* unpack_result(const ir::Call& call) {
    return call.result != nullptr
               ? host_.load_value(code_, call.returns, code_.at(call_, offsetof(runtime::Call, result)))
               : nullptr;
  }

  // Under a name of its own, so that LLVM does not trade it for other functions of libm.
  llvm::Value* call_math(const ir::Builtin& builtin, const Values& arguments) override {
    const std::string name = fmt::format("{}{}", HostUnit::math_prefix, builtin.name);
    host_.imports[name] = number_of(builtin.native);
    llvm::CallInst* call = code_.call(name, unit_.type_of(builtin.signature.result), arguments);
    mark_pure(*call->getCalledFunction());
    return call;
  }

  // Volatile, and not atomic, since LLVM would move no other access past an atomic one.
  void poll() override {
    const runtime::Alarm& alarm = host_.runtime.alarm();
    llvm::LoadInst* cause =
        host_.load_state(code_, code_.getInt32Ty(),
                         host_.import_object("accsh.alarm", number_of(&alarm.word()), sizeof(std::uint32_t),
                                             alignof(std::uint32_t)));
    cause->setVolatile(true);
    fail_if(code_.CreateIsNotNull(cause),
            [&] { fail("accsh.fail_alarm", {literal(&alarm), literal(host_.runtime.site(where_, {}))}); });
  }

  void fence() override { code_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent); }

  void collective(const ir::Stmt& /*stmt*/) override {
    throw Fault(Kind::internal, where_, "code for the host waits for the threads of a GPU");
  }

  HostUnit& host_;
  llvm::Value* thread_;
  llvm::Value* locals_mark_ = nullptr;  ///< Set if the function has objects among the thread's locals.
  llvm::AllocaInst* values_ = nullptr;  ///< Serves every call through the runtime.
  llvm::AllocaInst* call_ = nullptr;
  std::size_t most_values_ = 1;
  std::unordered_map<const ir::Variable*, llvm::Value*> objects_;
  std::unordered_map<std::uint32_t, llvm::Value*> kernel_arguments_;
};

}  // namespace

void emit_host_functions(HostUnit& unit) {
  for (const Definition& definition : unit.closure.definitions())
    HostEmitter(unit, definition).emit_function();
}

}  // namespace accsh::jit
