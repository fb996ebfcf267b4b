#include "jit/gpu_unit.hpp"

#include "runtime/gpu_abi.hpp"

namespace accsh::jit {

GpuUnit::GpuUnit(const llvm::TargetMachine& machine, const Closure& functions, Options choices,
                 const ir::LoweredKernel& lowered)
    : Unit(machine, functions, choices, true),
      kernel(lowered),
      code{.arguments = lowered.arguments, .scratch = lowered.scratch, .entry = "kernel_" + lowered.name},
      has_escaping_objects(
          functions.any_object([&](const ir::Variable& object) { return functions.escapes(object); })) {
  code.storage = sites_;
  code.call_paths = call_paths.paths;
  for (runtime::CallPath& path : code.call_paths)
    path.call = &sites_->emplace_back(path.call != nullptr ? *path.call : Site{});
  llvm::Type* word = type_of(Scalar::u64);
  hidden_parameters = {llvm::PointerType::get(context, global_space), word,
                       llvm::PointerType::getUnqual(context), word, llvm::PointerType::getUnqual(context)};
  for (const Scalar argument : kernel.arguments) {
    argument_parameters.push_back(static_cast<unsigned>(hidden_parameters.size()));
    llvm::append_range(hidden_parameters, part_types(argument));
  }
}

std::uint64_t GpuUnit::add_site(runtime::DeviceSite device_site, const Site& site) {
  if (code.sites.size() == runtime::gpu::most_sites) {
    throw Fault(Kind::limit, kernel.entry->where, "this region has more than {} checks; split it",
                runtime::gpu::most_sites);
  }
  device_site.site = &sites_->emplace_back(site);
  code.sites.push_back(std::move(device_site));
  return code.sites.size() - 1;
}

llvm::Constant* GpuUnit::add_shared(std::uint64_t bytes, std::uint64_t align) {
  llvm::Type* type = llvm::ArrayType::get(type_of(Scalar::u8), std::max<std::uint64_t>(bytes, 1));
  auto* memory = new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::InternalLinkage,
                                          llvm::UndefValue::get(type), "gang_memory", nullptr,
                                          llvm::GlobalValue::NotThreadLocal, shared_space);
  memory->setAlignment(llvm::Align(align));
  return llvm::ConstantExpr::getAddrSpaceCast(memory, llvm::PointerType::getUnqual(context));
}

/// Takes the place of the usual `accsh_fail`, with a word more for each of `FaultRecord::values`.
void GpuUnit::define_fail_with_values() {
  using runtime::gpu::FaultRecord;
  llvm::Function* fail = module.getFunction("accsh_fail");
  if (fail == nullptr) return;
  fail->setLinkage(llvm::GlobalValue::InternalLinkage);
  for (const auto kind : {llvm::Attribute::Cold, llvm::Attribute::NoInline, llvm::Attribute::NoReturn,
                          llvm::Attribute::NoUnwind})
    fail->addFnAttr(kind);
  llvm::SmallVector<llvm::Value*> words;
  for (llvm::Argument& parameter : fail->args()) words.push_back(&parameter);
  const std::size_t facts = words.size() - std::tuple_size_v<decltype(FaultRecord::values)>;

  Builder body(*fail);
  body.when(body.call("accsh_claim_fault", body.getInt1Ty(), {words[0]}), [&] {
    llvm::Value* record = body.CreateLoad(words[0]->getType(),
                                          body.at(words[0], offsetof(runtime::gpu::Context, fault_record)));
    for (std::size_t index = facts; index < words.size(); ++index)
      body.CreateStore(words[index], body.at(record, offsetof(FaultRecord, values) + 8 * (index - facts)));
    body.call("accsh_report_fault", body.getVoidTy(), llvm::ArrayRef(words).take_front(facts));
  });
  body.call("accsh_exit", body.getVoidTy(), {});
  body.CreateUnreachable();
}

void GpuUnit::define_entry() {
  if (kernel.expects_fault) define_fail_with_values();
  std::uint64_t words = runtime::gpu::header_words;
  for (const Scalar argument : kernel.arguments) words += runtime::gpu::words_of(argument);

  auto* type = llvm::FunctionType::get(type_of(Scalar::none), {llvm::PointerType::getUnqual(context)}, false);
  llvm::Function* entry =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, code.entry, module);
  mark_kernel(*entry, kernel.variant.lanes, kernel.variant.workers);
  entry->setConvergent();
  entry->setDoesNotThrow();
  if (8 * words <= runtime::gpu::most_parameter_bytes) {
    llvm::AttrBuilder by_value(context);
    entry->addParamAttrs(
        0, by_value.addByValAttr(llvm::ArrayType::get(type_of(Scalar::u64), words)).addAlignmentAttr(8));
  }

  Builder body(*entry);
  std::uint64_t offset = 0;
  const auto next = [&](llvm::Type* part) {
    return body.CreateAlignedLoad(part, body.at(entry->getArg(0), std::exchange(offset, offset + 8)),
                                  llvm::Align(8));
  };
  llvm::Value* stack_top = body.as_integer(body.new_slot(body.getInt64Ty()));
  llvm::Value* shared = next(hidden_parameters[context_parameter]);
  llvm::Value* budget = body.getInt64(0);
  if (code.stack_bytes != 0) {
    budget = body.CreateAlignedLoad(
        body.getInt64Ty(), body.at(shared, offsetof(runtime::gpu::Context, stack_budget)), llvm::Align(8));
  }
  llvm::SmallVector<llvm::Value*> arguments{
      shared, next(body.getInt64Ty()), llvm::ConstantPointerNull::get(body.getPtrTy()),
      body.CreateSub(stack_top, budget), llvm::ConstantPointerNull::get(body.getPtrTy())};
  for (std::uint32_t index = 0; index < kernel.arguments.size(); ++index) {
    if (kernel.arguments[index] != Scalar::ptr) {
      for (llvm::Type* part : part_types(kernel.arguments[index])) arguments.push_back(next(part));
      continue;
    }
    llvm::Value* address = next(body.getInt64Ty());
    llvm::Value* base = next(body.getInt64Ty());
    llvm::Value* size = next(body.getInt64Ty());
    const KnownArgument known = kernel.variant.known_of(index);
    if (known.begins_block) base = address = body.CreateAnd(address, body.getInt64(-widest_access));
    if (known.value) size = body.getInt64(*known.value);
    arguments.append({in_global_memory(body, address), base, size});
  }
  // However large it is: behind a call, LLVM would not know that the arguments lead to global memory.
  body.CreateCall(function_for(*kernel.entry), arguments)->addFnAttr(llvm::Attribute::AlwaysInline);
  body.CreateRetVoid();
}

llvm::Value* in_global_memory(Builder& code, llvm::Value* address) {
  return code.CreateAddrSpaceCast(code.CreateIntToPtr(address, code.getPtrTy(global_space)), code.getPtrTy());
}

}  // namespace accsh::jit
