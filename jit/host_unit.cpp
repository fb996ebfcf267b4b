#include "jit/host_unit.hpp"

namespace accsh::jit {

namespace {

/// The interpreter's registers have no more.
constexpr llvm::Align value_alignment = llvm::Align::Constant<8>();

}  // namespace

HostUnit::HostUnit(const llvm::TargetMachine& machine, const Closure& functions, Options choices,
                   bool for_kernel, runtime::Runtime& owner, CallTable& calls, Literals& literals)
    : Unit(machine, functions, choices, for_kernel), runtime(owner), table(calls), literals_(literals) {
  context.setDiscardValueNames(true);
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
  imports["accsh.stray_mask"] = number_of(&pages.stray_mask());
  imports["accsh.directory"] = number_of(pages.directory());
  no_bounds = import_bounds("accsh.no_bounds", runtime::no_bounds,
                            llvm::ConstantPointerNull::get(llvm::PointerType::getUnqual(context)));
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

llvm::Value* HostUnit::literal(Builder& code, CheckSite check) {
  std::vector<const CheckSite*>& known = checks_[check.site];
  const auto same = std::ranges::find(known, check.shown, &CheckSite::shown);
  return literal(code, same != known.end()
                           ? *same
                           : known.emplace_back(&literals_.checks.emplace_back(std::move(check))));
}

llvm::Value* HostUnit::literal(Builder& code, const void* address) {
  const auto [number, is_new] = literal_numbers_.try_emplace(address, literals_.addresses.size());
  if (is_new) literals_.addresses.push_back(address);
  llvm::Value* all = import_object("accsh.literals", 0, 0, alignof(void*));
  llvm::LoadInst* load = load_state(code, code.getPtrTy(), code.at(all, number->second * sizeof(void*)));
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context, {}));
  return load;
}

llvm::Value* HostUnit::table_head() {
  return import_object("accsh.functions", number_of(&table.head()), sizeof(CallTable::Head),
                       alignof(CallTable::Head));
}

llvm::Value* HostUnit::target_at(Builder& code, llvm::Value* index) {
  llvm::Value* targets = load_state(code, code.getPtrTy(), table_head());
  return code.CreatePtrAdd(targets, code.CreateMul(index, code.getInt64(sizeof(CallTable::Target))));
}

llvm::Value* HostUnit::target_count(Builder& code) {
  return load_state(code, code.getInt64Ty(), code.at(table_head(), offsetof(CallTable::Head, count)));
}

llvm::Function* HostUnit::stub_for(const ir::Function& function) {
  llvm::Function* stub = function_for(function);
  if (!stub->isDeclaration()) return stub;
  stub->setUWTableKind(llvm::UWTableKind::Sync);
  stub->addFnAttr(llvm::Attribute::NoInline);
  stub->addFnAttr(llvm::Attribute::OptimizeNone);
  Builder code(*stub);
  const Signature& signature = function.signature;
  const std::size_t result = signature.parameters.size() * sizeof(runtime::Value);
  llvm::AllocaInst* values =
      code.new_slot(llvm::ArrayType::get(code.getInt8Ty(), result + sizeof(runtime::Value)));
  values->setAlignment(llvm::Align(alignof(runtime::Value)));
  unsigned next = 1;
  for (const auto& [index, type] : llvm::enumerate(signature.parameters)) {
    llvm::SmallVector<llvm::Value*> parts(part_types(type).size());
    for (llvm::Value*& part : parts) part = stub->getArg(next++);
    store_value(code, type, code.assemble(type_of(type), parts),
                code.at(values, index * sizeof(runtime::Value)));
  }
  code.call("accsh.call_function", code.getVoidTy(),
            {stub->getArg(0), code.getInt64(function.index), values, code.at(values, result)});
  signature.result == Scalar::none
      ? code.CreateRetVoid()
      : code.CreateRet(load_value(code, signature.result, code.at(values, result)));
  return stub;
}

void HostUnit::finish() {
  imports["accsh.literals"] = number_of(literals_.addresses.data());
  std::unordered_set<const llvm::Function*> visible;
  for (const ir::Function* function : exported) visible.insert(function_for(*function));
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.getName().starts_with("entry")) continue;
    function.setLinkage(visible.contains(&function) ? llvm::GlobalValue::ExternalLinkage
                                                    : llvm::GlobalValue::InternalLinkage);
    function.setDSOLocal(true);
  }
}

llvm::LoadInst* HostUnit::load_state(llvm::IRBuilder<>& code, llvm::Type* type, llvm::Value* address) const {
  llvm::LoadInst* load = code.CreateLoad(type, address);
  load->setMetadata(llvm::LLVMContext::MD_tbaa, runtime_memory);
  return load;
}

llvm::Value* HostUnit::load_value(Builder& code, Scalar type, llvm::Value* address) {
  if (type != Scalar::ptr) return code.CreateAlignedLoad(type_of(type), address, value_alignment);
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
  code.CreateAlignedStore(
      is_integer(type) ? code.CreateIntCast(value, code.getInt64Ty(), is_signed(type)) : value, address,
      value_alignment);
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
  llvm::CallInst* result = code.CreateCall(function_for(function), arguments);
  if (exported.contains(&function)) result->setIsNoInline();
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
