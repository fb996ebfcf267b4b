#include "tests/simt/kernel.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/SourceMgr.h>

#include "jit/gpu_unit.hpp"
#include "jit/toolchain.hpp"
#include "stdlib/table.hpp"

namespace accsh::simt {
namespace {

void check_before(llvm::Instruction& access, llvm::Value* address, llvm::Value* bytes,
                  llvm::MaybeAlign align) {
  const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(address));
  if (table != nullptr && table->isConstant()) return;
  llvm::IRBuilder<> code(&access);
  llvm::Type* word = code.getInt64Ty();
  code.CreateCall(
      access.getModule()->getOrInsertFunction("simt.access", code.getVoidTy(), word, word, word, word, word),
      {code.CreatePtrToInt(address, word), code.CreateZExt(bytes, word),
       code.getInt64(align.valueOrOne().value()), code.getInt64(address->getType()->getPointerAddressSpace()),
       code.getInt64(access.isAtomic() ? 1 : 0)});
}

/// The hook takes the operands, and leaves the four results in memory.
void bind_matrix_multiply(llvm::CallInst& call) {
  llvm::IRBuilder<> code(&call);
  const std::vector<llvm::Value*> operands(call.arg_begin(), call.arg_end());
  auto* type = llvm::FunctionType::get(code.getPtrTy(), call.getFunctionType()->params(), false);
  llvm::Value* results = code.CreateCall(call.getModule()->getOrInsertFunction("simt.mma", type), operands);
  call.replaceAllUsesWith(code.CreateLoad(call.getType(), results));
  call.eraseFromParent();
}

void instrument(llvm::Instruction& instruction) {
  const auto check = [&](auto& access, llvm::Type* type) {
    const std::uint64_t bytes = instruction.getDataLayout().getTypeStoreSize(type);
    check_before(instruction, access.getPointerOperand(), llvm::IRBuilder<>(&instruction).getInt64(bytes),
                 access.getAlign());
  };
  if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    check(*load, load->getType());
  } else if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    check(*store, store->getValueOperand()->getType());
  } else if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
    check(*update, update->getType());
  } else if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
    check(*swap, swap->getNewValOperand()->getType());
  } else if (auto* move = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
    check_before(*move, move->getRawDest(), move->getLength(), move->getDestAlign());
    if (auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(move)) {
      check_before(*move, copy->getRawSource(), move->getLength(), copy->getSourceAlign());
    }
  } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
             call != nullptr && call->isInlineAsm()) {
    if (!call->getType()->isVoidTy()) return bind_matrix_multiply(*call);
    call->setCalledFunction(
        instruction.getModule()->getOrInsertFunction("simt.exit", call->getFunctionType()));
  }
}

void bind_declaration(llvm::Function& function, jit::Symbols& imports) {
  llvm::StringRef name = function.getName();
  if (name.consume_front("llvm.nvvm.")) {
    const bool is_barrier = function.getName() == jit::block_barrier_intrinsic;
    function.setName("simt." + (is_barrier ? "barrier" : name.str()));
    function.setAttributes({});
  } else if (name.consume_front(jit::math_prefix)) {
    const stdlib::Entry* entry = stdlib::Table::standard().find(name);
    if (entry != nullptr) imports[function.getName().str()] = jit::number_of(entry->native);
  }
}

/// Lays the shared variables out in the kernel's own buffer.
void bind_shared(llvm::Module& module, Kernel& kernel, jit::Symbols& imports) {
  constexpr std::uint64_t room = 128 << 10;
  kernel.shared_storage.resize(room);
  kernel.shared.start = jit::number_of(kernel.shared_storage.data());
  std::uint64_t next = kernel.shared.start;
  for (llvm::GlobalVariable& global : module.globals()) {
    if (global.getAddressSpace() != jit::shared_space) continue;
    next = llvm::alignTo(next, global.getAlign().valueOrOne());
    imports[global.getName().str()] = next;
    next += module.getDataLayout().getTypeAllocSize(global.getValueType());
    global.setInitializer(nullptr);
    global.setLinkage(llvm::GlobalValue::ExternalLinkage);
    global.setDSOLocal(false);
  }
  kernel.shared.bytes = next - kernel.shared.start;
}

void bind_entry(llvm::Function& entry, Kernel& kernel) {
  kernel.name = entry.getName();
  if (llvm::Type* block = entry.getParamByValType(0))
    kernel.parameter_bytes = entry.getDataLayout().getTypeAllocSize(block);
  entry.removeParamAttr(0, llvm::Attribute::ByVal);
  entry.setCallingConv(llvm::CallingConv::C);
}

}  // namespace

struct Translator::State {
  jit::Symbols hooks;
  std::unique_ptr<llvm::TargetMachine> machine = jit::host_machine();
  jit::Linker linker;
};

Translator::Translator(jit::Symbols hooks) : state_(new State{std::move(hooks)}) {}

Translator::~Translator() = default;

std::unique_ptr<Kernel> Translator::translate(const char* text) {
  llvm::LLVMContext context;
  jit::silence(context);
  llvm::SMDiagnostic error;
  const auto module = llvm::parseAssemblyString(text, error, context);
  if (!module) throw jit::llvm_failure(error.getMessage());
  module->setTargetTriple(jit::triple_argument(state_->machine->getTargetTriple()));
  module->setDataLayout(state_->machine->createDataLayout());

  auto kernel = std::make_unique<Kernel>();
  jit::Symbols imports = state_->hooks;
  bind_shared(*module, *kernel, imports);
  for (llvm::Function& function : *module) {
    if (function.isDeclaration()) {
      bind_declaration(function, imports);
    } else if (function.hasExternalLinkage()) {
      bind_entry(function, *kernel);
    }
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
      instrument(instruction);
  }
  kernel->code = state_->linker.load(
      jit::generate(*module, *state_->machine, llvm::CodeGenFileType::ObjectFile), imports);
  kernel->run = reinterpret_cast<void (*)(const void*)>(kernel->code->address_of(kernel->name));
  return kernel;
}

}  // namespace accsh::simt
