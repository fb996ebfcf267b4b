#include "jit/toolchain.hpp"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <llvm/Transforms/IPO/Internalize.h>

#include <mutex>

#include "jit/effort.hpp"
#include "jit/gpu_addresses.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

/// LLVM's registries belong to the process, so this is the one thing that no engine owns.
void start_llvm() {
  static std::once_flag started;
  std::call_once(started, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // Unwinding through LLVM leaks what it was working on, but the alternative ends the host program.
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) { throw llvm_failure(reason); });
  });
}

std::unique_ptr<llvm::TargetMachine> make_machine(const llvm::Triple& triple, llvm::StringRef processor,
                                                  llvm::StringRef features) {
  start_llvm();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple_argument(triple), error);
  if (target == nullptr) throw llvm_failure(error);
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple_argument(triple), processor, features, llvm::TargetOptions(),
                                  llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

/// Passes may add calls only to what the linker lists.
llvm::TargetLibraryInfoImpl library_of(const llvm::Triple& triple) {
  llvm::TargetLibraryInfoImpl library(triple);
  library.disableAllFunctions();
  if (!triple.isNVPTX()) {
    for (const auto function : {llvm::LibFunc_memcpy, llvm::LibFunc_memmove, llvm::LibFunc_memset}) {
      library.setAvailable(function);
    }
  }
  return library;
}

/// LLVM's own switches for its passes hold for the whole process.
class CodePasses final : public llvm::legacy::PassManager {
 public:
  explicit CodePasses(std::vector<llvm::StringRef> unwanted) : unwanted_(std::move(unwanted)) {}

  void add(llvm::Pass* given) override {
    std::unique_ptr<llvm::Pass> pass(given);
    if (!llvm::is_contained(unwanted_, pass->getPassName())) PassManager::add(pass.release());
  }

 private:
  std::vector<llvm::StringRef> unwanted_;
};

struct ThrowOnError : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (info.getSeverity() != llvm::DS_Error) return true;
    std::string message;
    llvm::raw_string_ostream stream(message);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    info.print(printer);
    throw llvm_failure(message);
  }
};

}  // namespace

Fault llvm_failure(std::string_view message) {
  return {Kind::internal, {}, "LLVM could not compile this program: {}", message.substr(0, 600)};
}

std::unique_ptr<llvm::TargetMachine> host_machine() {
  llvm::SubtargetFeatures features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.AddFeature(feature.first(), feature.second);
  }
  return make_machine(llvm::Triple(llvm::sys::getProcessTriple()), llvm::sys::getHostCPUName(),
                      features.getString());
}

// With no PTX version among the features, LLVM takes the lowest that has the architecture.
std::unique_ptr<llvm::TargetMachine> gpu_machine(int architecture) {
  // Kernels let the threads of a warp reach a barrier apart, which PTX leaves undefined before this.
  constexpr int oldest = runtime::gpu::oldest_architecture;
  constexpr int beyond_newest = 1000;
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  const auto generic = make_machine(triple, "", "");
  for (int known = std::min(architecture, beyond_newest); known >= oldest; known--) {
    const std::string name = fmt::format("sm_{}", known);
    // Before sm_87 that is older than 7.3, which has `alloca`.
    if (generic->getMCSubtargetInfo()->isCPUStringValid(name)) {
      return make_machine(triple, name, known < 87 ? "+ptx73" : "");
    }
  }
  throw Fault(
      Kind::no_device, {},
      "sm_{} is too old: accsh needs a GPU of compute capability 7.0 or later; --device cpu needs none",
      architecture);
}

void silence(llvm::LLVMContext& context) { context.setDiagnosticHandler(std::make_unique<ThrowOnError>()); }

void run_passes(llvm::Module& module, llvm::TargetMachine& machine, std::string_view pipeline,
                bool has_tiles) {
  std::string complaint;
  llvm::raw_string_ostream stream(complaint);
  if (llvm::verifyModule(module, &stream)) throw llvm_failure(complaint);

  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = !machine.getTargetTriple().isNVPTX();
  tuning.SLPVectorization = tuning.LoopVectorization;
  tuning.CallGraphProfile = false;
  llvm::PassInstrumentationCallbacks limits;
  if (!machine.getTargetTriple().isNVPTX()) limit_effort(limits);
  llvm::PassBuilder builder(&machine, tuning, std::nullopt, &limits);

  if (machine.getTargetTriple().isNVPTX()) {
    builder.registerPeepholeEPCallback(
        [](llvm::FunctionPassManager& passes, llvm::OptimizationLevel /*level*/) {
          passes.addPass(FoldGlobalAddresses());
        });
  }
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library_of(machine.getTargetTriple())); });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::ModulePassManager passes;
  require(builder.parsePassPipeline(passes, pipeline));
  if (has_tiles) {
    std::string text;
    llvm::raw_string_ostream spelled(text);
    passes.printPipeline(spelled, [&](llvm::StringRef name) { return limits.getPassNameForClassName(name); });
    passes = llvm::ModulePassManager();
    require(builder.parsePassPipeline(passes, llvm::Regex("gvn<>").sub("gvn<no-pre>", text)));
  }
  passes.run(module, modules);
}

void link_needed(llvm::Module& module, std::unique_ptr<llvm::Module> library) {
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  const auto hide = [](llvm::Module& linked, const llvm::StringSet<>& added) {
    llvm::internalizeModule(linked, [&](const llvm::GlobalValue& value) {
      return !value.hasName() || !added.contains(value.getName());
    });
  };
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, hide)) {
    throw llvm_failure("a library does not link");
  }
}

std::unique_ptr<llvm::Module> parse_module(const std::string& assembly, llvm::LLVMContext& context) {
  llvm::SMDiagnostic error;
  auto module = llvm::parseAssemblyString(assembly, error, context);
  if (!module) throw llvm_failure((error.getMessage() + " in " + error.getLineContents()).str());
  return module;
}

void link_whole(llvm::Module& module, std::unique_ptr<llvm::Module> other) {
  for (llvm::GlobalValue& value : other->global_values()) {
    const std::string name = value.getName().str();
    if (value.isDeclaration() || value.hasLocalLinkage()) continue;
    for (int copy = 2; module.getNamedValue(value.getName()) != nullptr; ++copy)
      value.setName(fmt::format("{}_{}", name, copy));
  }
  if (llvm::Linker::linkModules(module, std::move(other))) throw llvm_failure("two kernels do not link");
}

void link_needed(llvm::Module& module, const std::string& assembly) {
  // The parser takes the alignment of loads and stores from the layout.
  const std::string text = fmt::format("target datalayout = \"{}\"\n{}", module.getDataLayoutStr(), assembly);
  link_needed(module, parse_module(text, module.getContext()));
}

std::string generate(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  CodePasses passes(unwanted_passes(module, machine.getTargetTriple().isNVPTX()));
  passes.add(new llvm::TargetLibraryInfoWrapperPass(library_of(machine.getTargetTriple())));
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type)) throw llvm_failure("no code generator");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace accsh::jit
