#include "jit/ptx.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <bit>
#include <sstream>

#include "jit/device_math.hpp"
#include "jit/gpu_alignment.hpp"
#include "jit/gpu_batches.hpp"
#include "jit/gpu_emitter.hpp"
#include "jit/gpu_heap.hpp"
#include "jit/gpu_reciprocals.hpp"
#include "jit/gpu_routines.hpp"
#include "jit/gpu_stack.hpp"
#include "jit/toolchain.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

// What CUDA allows on every GPU.
constexpr std::uint64_t most_shared_bytes = 48 << 10;
constexpr std::uint64_t most_local_bytes = 512 << 10;

/// Turns a copy or fill into a call of a loop over the widest units that suit it.
void expand_block_move(llvm::MemIntrinsic& move) {
  const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&move);
  llvm::Align align = move.getDestAlign().valueOrOne();
  if (copy != nullptr) align = std::min(align, copy->getSourceAlign().valueOrOne());
  const unsigned low_zeros =
      std::min(llvm::Log2(align),
               llvm::computeKnownBits(move.getLength(), move.getDataLayout()).countMinTrailingZeros());
  const int bits = low_zeros >= 3 ? 64 : low_zeros == 2 ? 32 : 8;

  llvm::IRBuilder<> code(&move);
  llvm::Value* to = code.CreateAddrSpaceCast(move.getRawDest(), code.getPtrTy());
  llvm::Value* source = copy != nullptr ? code.CreateAddrSpaceCast(copy->getRawSource(), code.getPtrTy())
                                        : code.CreateZExt(move.getArgOperand(1), code.getInt64Ty());
  const std::string name = fmt::format("accsh_{}_{}", copy != nullptr ? "copy" : "fill", bits);
  code.CreateCall(move.getModule()->getOrInsertFunction(name, code.getVoidTy(), to->getType(),
                                                        source->getType(), code.getInt64Ty()),
                  {to, source, code.CreateZExt(move.getLength(), code.getInt64Ty())});
  move.eraseFromParent();
}

void spell_out(llvm::MemSetInst& fill, std::uint64_t bytes) {
  llvm::IRBuilder<> code(&fill);
  llvm::Value* word = code.CreateMul(code.CreateZExt(fill.getValue(), code.getInt64Ty()),
                                     code.getInt64(0x0101'0101'0101'0101));
  for (std::uint64_t done = 0, size = 0; done < bytes; done += size) {
    const llvm::Align align = llvm::commonAlignment(fill.getDestAlign().valueOrOne(), done);
    size = std::bit_floor(std::min({bytes - done, align.value(), sizeof(std::uint64_t)}));
    code.CreateAlignedStore(code.CreateTrunc(word, code.getIntNTy(8 * size)),
                            code.CreatePtrAdd(fill.getRawDest(), code.getInt64(done)), align);
  }
  fill.eraseFromParent();
}

/// The code generator spells out a short copy, but would do any other move byte by byte. Gives whether there
/// was one.
bool expand_block_moves(llvm::Module& module) {
  constexpr std::uint64_t shortest_loop = 128;
  std::vector<llvm::MemIntrinsic*> moves;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* move = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction);
      if (move == nullptr) continue;
      const auto* bytes = llvm::dyn_cast<llvm::ConstantInt>(move->getLength());
      if (bytes == nullptr || bytes->getZExtValue() >= shortest_loop) {
        moves.push_back(move);
      } else if (auto* fill = llvm::dyn_cast<llvm::MemSetInst>(move)) {
        spell_out(*fill, bytes->getZExtValue());
      }
    }
  }
  for (llvm::MemIntrinsic* move : moves) expand_block_move(*move);
  return !moves.empty();
}

/// Refuses what the driver would, in words that name the region.
void check_limits(GpuUnit& unit) {
  const Location where = unit.kernel.entry->where;
  std::uint64_t shared = 0;
  for (const llvm::GlobalVariable& global : unit.module.globals()) {
    if (global.getAddressSpace() != shared_space) continue;
    shared = llvm::alignTo(shared, global.getAlign().valueOrOne()) +
             unit.module.getDataLayout().getTypeAllocSize(global.getValueType());
  }
  if (shared > most_shared_bytes) {
    throw Fault(Kind::limit, where,
                "each gang of this region needs {} bytes of shared memory, and a GPU gives it {}; "
                "make its private arrays smaller",
                shared, most_shared_bytes);
  }
  // The driver sizes a stack that cannot grow. One that can is tested only after a frame is in use, so the
  // whole of every frame must fit beyond the budget.
  const Frames frames = measure_frames(unit.module);
  const bool grows = unit.code.stack_bytes != 0 && can_grow_stack(unit.module);
  unit.code.stack_bytes = grows ? runtime::gpu::usual_stack_budget + frames.callees + frames.spills : 0;
  const std::uint64_t local = frames.kernel + std::max(frames.callees, unit.code.stack_bytes);
  if (local > most_local_bytes) {
    throw Fault(Kind::limit, where,
                "each thread of this region needs {} bytes for its local variables, and a GPU gives it {}; "
                "allocate the large arrays outside the region",
                local, most_local_bytes);
  }
}

/// A call that no library defined would fail only in the driver, and a trap would end CUDA for the process.
void check_complete(const GpuUnit& unit) {
  for (const llvm::Function& function : unit.module) {
    if (!function.isDeclaration() || function.use_empty() || function.getName().starts_with(math_prefix))
      continue;
    if (!function.isIntrinsic() || function.getIntrinsicID() == llvm::Intrinsic::trap) {
      throw Fault(Kind::internal, unit.kernel.entry->where,
                  "the code for this region calls '{}', which a GPU cannot", function.getName().str());
    }
  }
}

/// Leaves each function one call of `fail`, which all its failed checks branch to.
void merge_faults(llvm::Function& fail) {
  llvm::MapVector<llvm::Function*, std::vector<llvm::CallInst*>> calls_by_caller;
  for (llvm::User* user : fail.users()) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    calls_by_caller[call->getFunction()].push_back(call);
  }
  for (const auto& [caller, calls] : calls_by_caller) {
    llvm::IRBuilder<> code(llvm::BasicBlock::Create(fail.getContext(), "fault", caller));
    llvm::SmallVector<llvm::Value*> facts;
    for (const llvm::Argument& parameter : fail.args()) {
      llvm::PHINode* fact = code.CreatePHI(parameter.getType(), static_cast<unsigned>(calls.size()));
      for (llvm::CallInst* call : calls)
        fact->addIncoming(call->getArgOperand(parameter.getArgNo()), call->getParent());
      facts.push_back(fact);
    }
    code.CreateCall(&fail, facts)->setCallingConv(fail.getCallingConv());
    code.CreateUnreachable();
    for (llvm::CallInst* call : calls) {
      llvm::BasicBlock* block = call->getParent();
      llvm::changeToUnreachable(call);
      llvm::ReplaceInstWithInst(block->getTerminator(), llvm::BranchInst::Create(code.GetInsertBlock()));
    }
  }
}

void force_inline(llvm::Function& function) {
  function.removeFnAttr(llvm::Attribute::NoInline);
  function.addFnAttr(llvm::Attribute::AlwaysInline);
}

// A call, even one that never runs, costs a kernel up to twice the registers and so half its resident
// threads. The rare paths are therefore calls only while LLVM optimises, which keeps loops small in its eyes.
void optimize(GpuUnit& unit, llvm::TargetMachine& machine) {
  constexpr unsigned most_inlined_searches = 32;
  llvm::Module& module = unit.module;
  link_needed(module, early_gpu_routines());
  if (unit.code.uses_heap) link_needed(module, gpu_heap_routines());
  run_passes(module, machine, "default<O3>");

  const llvm::Function* look_up = module.getFunction("accsh_look_up");
  const unsigned look_ups = look_up != nullptr ? look_up->getNumUses() : 0;
  unit.code.looks_up_pointers = look_ups != 0;
  if (expand_block_moves(module) || look_ups != 0) link_needed(module, late_gpu_routines());
  if (look_ups != 0 && look_ups <= most_inlined_searches) force_inline(*module.getFunction("accsh_search"));
  if (llvm::Function* fail = module.getFunction("accsh_fail")) {
    merge_faults(*fail);
    force_inline(*fail);
  }
  run_passes(module, machine,
             "always-inline,function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)),"
             "globaldce");
  if (!unit.kernel.variant.known.empty()) {
    share_reciprocal_tests(module);
    run_passes(module, machine, "function(dce,infer-address-spaces)");
    raise_alignments(module);
  }
  batch_loads(module, unit.kernel.batched_loads);
}

std::string image_of(llvm::Module& module, llvm::TargetMachine& machine, ImageFormat format) {
  if (format == ImageFormat::ptx) return generate(module, machine, llvm::CodeGenFileType::AssemblyFile);
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

/// All that the rest of a compilation depends on, beside accsh itself.
std::string recipe(const GpuUnit& unit, int architecture, ImageFormat format) {
  std::string text =
      fmt::format("{} {} {} {} {} {}\n", architecture, static_cast<int>(format), unit.options.fast_math,
                  unit.options.unchecked, unit.code.stack_bytes, unit.kernel.batched_loads);
  llvm::raw_string_ostream(text) << unit.module;
  return text;
}

runtime::KernelCode compile(const ir::LoweredKernel& kernel, int architecture, const Options& options,
                            ImageFormat format, DiskCache* cache) {
  const auto machine = gpu_machine(architecture);
  const Closure closure(*kernel.entry, [](const ir::Function& function) { return &function.code(); });
  GpuUnit unit(*machine, closure, options, kernel);
  unit.architecture = architecture;
  for (const Definition& definition : closure.definitions()) GpuEmitter(unit, definition).emit_function();
  unit.define_entry();

  const std::string key = cache != nullptr ? cache->key(recipe(unit, architecture, format)) : "";
  if (const auto entry = cache != nullptr ? cache->load(key) : std::nullopt) {
    std::istringstream stream(*entry);
    stream >> unit.code.looks_up_pointers >> unit.code.stack_bytes;
    unit.code.image = entry->substr(entry->find('\n') + 1);
    return std::move(unit.code);
  }
  if (format != ImageFormat::without_math) link_device_math(unit);
  optimize(unit, *machine);
  check_limits(unit);
  check_complete(unit);
  unit.code.image = image_of(unit.module, *machine, format);
  if (cache != nullptr)
    cache->store(
        key, fmt::format("{:d} {}\n{}", unit.code.looks_up_pointers, unit.code.stack_bytes, unit.code.image));
  return std::move(unit.code);
}

}  // namespace

runtime::KernelCode compile_for_gpu(const ir::LoweredKernel& kernel, int architecture, const Options& options,
                                    ImageFormat format, DiskCache* cache) {
  try {
    return compile(kernel, architecture, options, format, cache);
  } catch (Fault& fault) {
    if (!fault.diagnostic.where) fault.diagnostic.where = kernel.entry->where;
    throw;
  }
}

std::string join_modules(std::span<const std::string> modules, int architecture, ImageFormat format) {
  if (modules.empty()) return {};
  const auto machine = gpu_machine(architecture);
  llvm::LLVMContext context;
  silence(context);
  const auto whole = parse_module(modules.front(), context);
  for (const std::string& module : modules.subspan(1)) link_whole(*whole, parse_module(module, context));
  return image_of(*whole, *machine, format);
}

}  // namespace accsh::jit
