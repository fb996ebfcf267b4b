#include "jit/native.hpp"

#include <mutex>
#include <unordered_map>

#include "analysis/cost.hpp"
#include "ir/walk.hpp"
#include "jit/effort.hpp"
#include "jit/host_unit.hpp"
#include "jit/toolchain.hpp"
#include "jit/vector_math.hpp"
#include "plan/planner.hpp"
#include "support/native_thread.hpp"

namespace accsh::jit {
namespace {

constexpr const char* entry_symbol = "accsh.entry";

/// A small function is compiled again with each new caller, where it can be inlined; a large one only once.
bool is_small(const ir::Function& function) {
  constexpr std::size_t most_nodes = 500;
  return analysis::cost_of(function.code()).nodes <= most_nodes;
}

/// Native code, and what it points to.
struct Batch {
  std::shared_ptr<Linker> linker;
  std::deque<CallSite> calls;
  std::shared_ptr<const ir::LoweredKernel> kernel;
  std::unique_ptr<LoadedCode> code;
};

}  // namespace

struct NativeCompiler::State {
  runtime::Runtime& runtime;
  Options options;
  const plan::Pipeline& pipeline;

  std::mutex mutex;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::shared_ptr<Linker> linker;

  ir::Arena arena;
  std::vector<std::unique_ptr<Batch>> batches;
  std::unordered_map<const ir::Function*, ir::Block> optimized;
  std::unordered_map<const ir::Function*, std::uint64_t> large_functions;
  std::unordered_map<const ir::Function*, Entry> entries;
  std::unordered_set<const ir::Variable*> unaliased_globals;

  std::unique_ptr<Batch> start_batch() {
    if (!machine) machine = host_machine();
    if (!linker) linker = std::make_shared<Linker>();
    return std::make_unique<Batch>(Batch{linker});
  }

  const ir::Block* code_to_compile(const ir::Function& function) {
    if (!function.is_defined || large_functions.contains(&function)) return nullptr;
    auto found = optimized.find(&function);
    if (found == optimized.end())
      found = optimized.emplace(&function, plan::optimized_code(function, arena, pipeline)).first;
    return &found->second;
  }

  std::unique_ptr<LoadedCode> finish(HostUnit& unit) const {
    limit_effort(unit);
    run_passes(unit.module, *machine, unit.is_kernel ? "default<O3>" : "default<O2>");
    if (unit.module.getFunction("accsh.look_up") != nullptr) {
      link_needed(unit.module, host_look_up());
      run_passes(unit.module, *machine, "always-inline,globaldce");
    }
    return linker->load(generate(unit.module, *machine, llvm::CodeGenFileType::ObjectFile), unit.imports);
  }

  Entry compile(const ir::Function& root) {
    std::unique_ptr<Batch> batch = start_batch();
    std::vector<const ir::Function*> imported;
    const Closure closure(root, [&](const ir::Function& function) {
      if (large_functions.contains(&function)) imported.push_back(&function);
      return code_to_compile(function);
    });
    HostUnit unit(*machine, closure, options, false, runtime, batch->calls);
    emit_host_functions(unit);
    unit.define_entry(entry_symbol, root);

    for (const ir::Function* function : imported) {
      unit.imports[unit.function_for(*function)->getName().str()] = large_functions.at(function);
    }
    std::vector<std::pair<const ir::Function*, std::string>> exported;
    for (const Definition& definition : closure.definitions()) {
      llvm::Function& function = *unit.function_for(*definition.function);
      if (is_small(*definition.function)) {
        function.setLinkage(llvm::GlobalValue::InternalLinkage);
      } else {
        function.setDSOLocal(true);
        exported.emplace_back(definition.function, function.getName());
      }
    }

    for (const auto& [object, variable] : unit.unaliased_globals) unaliased_globals.insert(variable);
    batch->code = finish(unit);
    const LoadedCode& code = *batches.emplace_back(std::move(batch))->code;
    for (const auto& [function, symbol] : exported) large_functions[function] = code.address_of(symbol);
    return reinterpret_cast<Entry>(code.address_of(entry_symbol));
  }
};

NativeCompiler::NativeCompiler(runtime::Runtime& runtime, Options options, const plan::Pipeline& pipeline)
    : state_(new State{runtime, options, pipeline}) {}

NativeCompiler::~NativeCompiler() = default;

Entry NativeCompiler::entry(const ir::Function& function) {
  const std::scoped_lock lock(state_->mutex);
  Entry& entry = state_->entries[&function];
  if (entry == nullptr) on_large_stack([&] { entry = state_->compile(function); });
  return entry;
}

bool NativeCompiler::is_outdated() const {
  const std::scoped_lock lock(state_->mutex);
  return std::ranges::any_of(state_->unaliased_globals, &ir::Variable::is_address_taken);
}

void NativeCompiler::set_resumable_checks(bool resumes) { state_->options.resumes = resumes; }

void NativeCompiler::drop_functions() {
  state_->unaliased_globals.clear();
  state_->entries.clear();
  state_->large_functions.clear();
  state_->optimized.clear();
  state_->batches.clear();
  state_->arena = {};
  state_->linker.reset();  // ORC keeps a little of all that it has ever linked.
}

runtime::KernelCode NativeCompiler::compile(std::shared_ptr<const ir::LoweredKernel> kernel) {
  const std::scoped_lock lock(state_->mutex);
  const std::shared_ptr<Batch> batch = state_->start_batch();
  const Closure closure(*kernel->entry, [](const ir::Function& function) { return &function.code(); });
  Options options = state_->options;
  options.resumes = false;
  options.mirrored = kernel->variant.is_mirrored;
  HostUnit unit(*state_->machine, closure, options, true, state_->runtime, batch->calls);
  emit_host_functions(unit);
  offer_vector_math(unit, *state_->machine);
  unit.define_entry(entry_symbol, *kernel->entry);
  for (const Definition& definition : closure.definitions()) {
    unit.function_for(*definition.function)->setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  batch->code = state_->finish(unit);

  runtime::KernelCode code{kernel->arguments, kernel->scratch};
  const auto entry = reinterpret_cast<Entry>(batch->code->address_of(entry_symbol));
  batch->kernel = std::move(kernel);
  code.run_gang = [batch, entry](runtime::Thread& thread) {
    runtime::Value nothing{};
    entry(thread, nullptr, nothing);
  };
  return code;
}

}  // namespace accsh::jit
