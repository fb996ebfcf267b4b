#include "jit/unit.hpp"

#include "support/diagnostic.hpp"

#include <llvm/Analysis/ValueTracking.h>

#include "jit/toolchain.hpp"

namespace accsh::jit {

Unit::Unit(const llvm::TargetMachine& machine, const Closure& functions, Options choices, bool for_kernel)
    : module("accsh", context),
      closure(functions),
      options(choices),
      is_kernel(for_kernel),
      is_gpu(machine.getTargetTriple().isNVPTX()) {
  silence(context);
  module.setTargetTriple(triple_argument(machine.getTargetTriple()));
  module.setDataLayout(machine.createDataLayout());
}

llvm::Type* Unit::type_of(Scalar type) {
  if (is_integer(type)) return llvm::Type::getIntNTy(context, 8 * size_of(type));
  if (is_complex(type)) return llvm::StructType::get(type_of(part_of(type)), type_of(part_of(type)));
  llvm::Type* address = llvm::PointerType::getUnqual(context);
  llvm::Type* word = llvm::Type::getInt64Ty(context);
  switch (type) {
    case Scalar::f32: return llvm::Type::getFloatTy(context);
    case Scalar::f64: return llvm::Type::getDoubleTy(context);
    case Scalar::f80:
      if (is_gpu) throw Fault(Kind::internal, {}, "code for a GPU has a 'long double'");
      return llvm::Type::getX86_FP80Ty(context);
    case Scalar::ptr:
      return is_gpu ? llvm::StructType::get(address, word, word) : llvm::StructType::get(address, address);
    default: return llvm::Type::getVoidTy(context);
  }
}

llvm::SmallVector<llvm::Type*, 3> Unit::part_types(Scalar type) {
  llvm::Type* whole = type_of(type);
  return llvm::SmallVector<llvm::Type*, 3>(whole->isStructTy() ? whole->subtypes() : llvm::ArrayRef(whole));
}

llvm::FunctionType* Unit::function_type(const Signature& signature) {
  std::vector<llvm::Type*> parameters = hidden_parameters;
  for (const Scalar parameter : signature.parameters) llvm::append_range(parameters, part_types(parameter));
  return llvm::FunctionType::get(type_of(signature.result), parameters, false);
}

llvm::Function* Unit::function_for(const ir::Function& function) {
  llvm::Function*& result = functions_[&function];
  if (result != nullptr) return result;

  // The name must suit PTX, and never be that of something which the code links to.
  std::string name = fmt::format("f{}_{}", functions_.size(), function.name);
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  result = llvm::Function::Create(function_type(function.signature), llvm::GlobalValue::ExternalLinkage, name,
                                  module);
  return result;
}

// It is enough that one access of each pair lists the other's scope.
void Unit::set_apart(llvm::Instruction& access, const ir::Variable& argument) {
  llvm::MDBuilder metadata(context);
  if (alias_domain_ == nullptr) alias_domain_ = metadata.createAnonymousAliasScopeDomain();
  llvm::MDNode*& own = alias_scopes_[&argument];
  if (own == nullptr) own = metadata.createAnonymousAliasScope(alias_domain_);
  llvm::SmallVector<llvm::Metadata*> others;
  for (const auto& [variable, scope] : alias_scopes_) {
    if (variable != &argument) others.push_back(scope);
  }
  access.setMetadata(llvm::LLVMContext::MD_alias_scope, llvm::MDNode::get(context, {own}));
  access.setMetadata(llvm::LLVMContext::MD_noalias, llvm::MDNode::get(context, others));
  if (is_gpu && argument.is_read_only && llvm::isa<llvm::LoadInst>(access)) {
    access.setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context, {}));
  }
}

Builder::Builder(llvm::Function& function) : IRBuilder(function.getContext()), function_(function) {
  SetInsertPoint(new_block("entry"));
}

llvm::BasicBlock* Builder::new_block(const char* name) {
  return llvm::BasicBlock::Create(getContext(), name, &function_);
}

void Builder::fall_into(llvm::BasicBlock* block) {
  if (GetInsertBlock()->getTerminator() == nullptr) CreateBr(block);
  SetInsertPoint(block);
}

void Builder::when(llvm::Value* condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* after = new_block("after");
  CreateCondBr(condition, then, after);
  SetInsertPoint(then);
  body();
  fall_into(after);
}

void Builder::rarely(llvm::Value* condition, llvm::function_ref<void()> body) {
  if (condition == getFalse()) return;
  llvm::BasicBlock* from = GetInsertBlock();
  when(condition, body);
  from->getTerminator()->setMetadata(llvm::LLVMContext::MD_prof,
                                     llvm::MDBuilder(getContext()).createUnlikelyBranchWeights());
}

llvm::Value* Builder::choose(llvm::Value* condition, llvm::function_ref<llvm::Value*()> chosen,
                             llvm::function_ref<llvm::Value*()> other) {
  llvm::BasicBlock* then = new_block("chosen");
  llvm::BasicBlock* otherwise = new_block("other");
  llvm::BasicBlock* after = new_block("after");
  CreateCondBr(condition, then, otherwise);

  // A slot, as LLVM splits one that holds a struct but does not split a phi.
  SetInsertPoint(then);
  llvm::Value* first = chosen();
  llvm::AllocaInst* result = new_slot(first->getType());
  CreateStore(first, result);
  CreateBr(after);
  SetInsertPoint(otherwise);
  CreateStore(other(), result);
  fall_into(after);
  return CreateLoad(first->getType(), result);
}

llvm::AllocaInst* Builder::new_slot(llvm::Type* type) {
  const InsertPointGuard guard(*this);
  SetInsertPoint(&function_.getEntryBlock(), function_.getEntryBlock().begin());
  return CreateAlloca(type);
}

llvm::Value* Builder::part(llvm::Value* value, unsigned index) {
  llvm::Value* known = llvm::FindInsertedValue(value, index);
  return known != nullptr ? known : CreateExtractValue(value, index);
}

llvm::SmallVector<llvm::Value*, 3> Builder::parts(llvm::Value* value) {
  if (!value->getType()->isStructTy()) return {value};
  llvm::SmallVector<llvm::Value*, 3> result;
  for (unsigned i = 0; i < value->getType()->getStructNumElements(); i++) result.push_back(part(value, i));
  return result;
}

llvm::Value* Builder::assemble(llvm::Type* type, llvm::ArrayRef<llvm::Value*> parts) {
  if (!type->isStructTy()) return parts[0];
  llvm::Value* result = llvm::PoisonValue::get(type);
  for (unsigned i = 0; i < parts.size(); i++) result = CreateInsertValue(result, parts[i], i);
  return result;
}

llvm::CallInst* Builder::call(llvm::StringRef name, llvm::Type* result,
                              llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::SmallVector<llvm::Type*> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  auto* type = llvm::FunctionType::get(result, types, false);
  return CreateCall(function_.getParent()->getOrInsertFunction(name, type), arguments);
}

void mark_pure(llvm::Function& function, llvm::MemoryEffects memory) {
  function.setMemoryEffects(memory);
  function.setDoesNotThrow();
  function.setWillReturn();
  function.setNoSync();
  function.setDoesNotFreeMemory();
  function.setSpeculatable();
}

}  // namespace accsh::jit
