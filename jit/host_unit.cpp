#include "jit/host_unit.hpp"

namespace accsh::jit {

HostUnit::HostUnit(const llvm::TargetMachine& machine, const Closure& functions, Options choices,
                   bool for_kernel, runtime::Runtime& owner, std::deque<CallSite>& calls)
    : Unit(machine, functions, choices, for_kernel), runtime(owner), calls_(calls) {
  hidden_parameters = {llvm::PointerType::getUnqual(context)};
  module.setUwtable(llvm::UWTableKind::Sync);

  llvm::MDBuilder metadata(context);
  llvm::MDNode* root = metadata.createTBAARoot("accsh");
  const auto region = [&](const char* name) {
    llvm::MDNode* type = metadata.createTBAAScalarTypeNode(name, root);
    return metadata.createTBAAStructTagNode(type, type, 0);
  };
  script_memory = region("script");
  runtime_memory = region("runtime");
  unaliased_memory = region("unaliased");

  const runtime::PageTable& pages = owner.memory().pages(runtime::Side::host);
  imports["accsh.pages"] = number_of(&pages);
  imports["accsh.directory"] = number_of(pages.directory());
  no_bounds = import_bounds("accsh.no_bounds", runtime::no_bounds, literal(nullptr));
}

llvm::GlobalVariable* HostUnit::import_object(const std::string& name, std::uint64_t address,
                                              std::uint64_t bytes, std::uint32_t align) {
  if (llvm::GlobalVariable* known = module.getNamedGlobal(name)) return known;
  imports[name] = address;
  llvm::Type* type = llvm::ArrayType::get(type_of(Scalar::u8), bytes);
  auto* object = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, type));
  object->setAlignment(llvm::Align(align));
  return object;
}

llvm::Constant* HostUnit::import_bounds(const std::string& name, const runtime::Bounds& bounds,
                                        llvm::Constant* base) {
  if (llvm::GlobalVariable* known = module.getNamedGlobal(name)) return known;
  imports[name] = number_of(&bounds);
  llvm::Type* word = type_of(Scalar::u64);
  auto* type = llvm::ArrayType::get(word, 3);
  auto* record = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(name, type));
  record->setInitializer(llvm::ConstantArray::get(
      type, {llvm::ConstantExpr::getPtrToInt(base, word), llvm::ConstantInt::get(word, bounds.size),
             llvm::ConstantInt::get(word, bounds.writable_size)}));
  record->setLinkage(llvm::GlobalValue::AvailableExternallyLinkage);
  record->setConstant(true);
  record->setAlignment(llvm::Align(alignof(runtime::Bounds)));
  return record;
}

llvm::Constant* HostUnit::literal(const void* address) {
  return llvm::ConstantExpr::getIntToPtr(llvm::ConstantInt::get(type_of(Scalar::u64), number_of(address)),
                                         llvm::PointerType::getUnqual(context));
}

llvm::LoadInst* HostUnit::load_state(Builder& code, llvm::Type* type, llvm::Value* address) const {
  llvm::LoadInst* load = code.CreateLoad(type, address);
  load->setMetadata(llvm::LLVMContext::MD_tbaa, runtime_memory);
  return load;
}

llvm::Value* HostUnit::load_value(Builder& code, Scalar type, llvm::Value* address) {
  if (type != Scalar::ptr) return code.CreateLoad(type_of(type), address);
  llvm::LoadInst* bounds =
      load_state(code, code.getPtrTy(), code.at(address, offsetof(runtime::Pointer, bounds)));
  const auto state = [&](unsigned kind, std::uint64_t number) {
    bounds->setMetadata(kind,
                        llvm::MDNode::get(context, llvm::ConstantAsMetadata::get(code.getInt64(number))));
  };
  state(llvm::LLVMContext::MD_dereferenceable, sizeof(runtime::Bounds));
  state(llvm::LLVMContext::MD_align, alignof(runtime::Bounds));
  return code.assemble(type_of(type), {load_state(code, code.getPtrTy(), address), bounds});
}

void HostUnit::store_value(Builder& code, Scalar type, llvm::Value* value, llvm::Value* address) {
  code.CreateStore(is_integer(type) ? code.CreateIntCast(value, code.getInt64Ty(), is_signed(type)) : value,
                   address);
}

void HostUnit::define_entry(const std::string& name, const ir::Function& function) {
  llvm::Type* address = llvm::PointerType::getUnqual(context);
  auto* type = llvm::FunctionType::get(type_of(Scalar::none), {address, address, address}, false);
  llvm::Function* entry = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, name, module);
  entry->setUWTableKind(llvm::UWTableKind::Sync);
  entry->addDereferenceableParamAttr(0, sizeof(runtime::ThreadCore));

  Builder code(*entry);
  llvm::SmallVector<llvm::Value*> arguments{entry->getArg(0)};
  for (const auto& [index, parameter] : llvm::enumerate(function.signature.parameters)) {
    arguments.append(
        code.parts(load_value(code, parameter, code.at(entry->getArg(1), index * sizeof(runtime::Value)))));
  }
  llvm::Value* result = code.CreateCall(function_for(function), arguments);
  if (function.signature.result != Scalar::none)
    store_value(code, function.signature.result, result, entry->getArg(2));
  code.CreateRetVoid();
}

llvm::AttrBuilder bounds_attributes(llvm::LLVMContext& context) {
  llvm::AttrBuilder attributes(context);
  attributes.addDereferenceableAttr(sizeof(runtime::Bounds)).addAlignmentAttr(alignof(runtime::Bounds));
  return attributes;
}

}  // namespace accsh::jit
