#include "jit/native.hpp"

#include <llvm/Bitcode/BitcodeWriter.h>

#include <mutex>
#include <unordered_map>

#include "analysis/cost.hpp"
#include "jit/effort.hpp"
#include "jit/host_unit.hpp"
#include "jit/look_up_caches.hpp"
#include "jit/recursion.hpp"
#include "jit/toolchain.hpp"
#include "jit/vector_math.hpp"
#include "plan/planner.hpp"
#include "support/native_thread.hpp"

namespace accsh::jit {
namespace {

// In nodes of the IR. A small function is compiled again with each caller, where it can be inlined; a large
// one only once.
constexpr std::uint64_t largest_tiny_callee = 24, largest_small_callee = 500, most_of_callees = 4000;

/// A larger routine would gain little by inlining or by vectors, so all kernels share its code.
constexpr std::uint64_t largest_own_routine = 1500;

/// Native code, and what it points to.
struct Batch {
  std::shared_ptr<Linker> linker;
  std::shared_ptr<const ir::LoweredKernel> kernel;
  ir::Fragment fragment;
  Literals literals;
  std::vector<std::shared_ptr<Batch>> routines;  ///< Those that it calls.

  std::unique_ptr<LoadedCode> code;
};

std::string entry_symbol(const llvm::Function& function) { return "entry." + function.getName().str(); }

/// All that the rest of a compilation depends on, beside accsh itself.
std::string recipe(const HostUnit& unit, const llvm::TargetMachine& machine) {
  std::string text = fmt::format("{} {} {}\n", machine.getTargetCPU().str(),
                                 machine.getTargetFeatureString().str(), unit.is_kernel);
  llvm::raw_string_ostream stream(text);
  llvm::WriteBitcodeToFile(unit.module, stream);
  return text;
}

}  // namespace

struct NativeCompiler::State {
  const ir::Program& program;
  runtime::Runtime& runtime;
  Options options;
  const plan::Pipeline& pipeline;
  DiskCache& cache;

  std::mutex mutex;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::shared_ptr<Linker> linker;
  std::uint64_t batches = 0;
  CallTable table;
  std::unordered_map<std::string, std::string> routines;  ///< Object code, by its key.

  std::unordered_map<std::uint32_t, runtime::NativeCode> functions;  ///< By their indices.
  std::unordered_set<const ir::Variable*> unaliased_globals;

  std::shared_ptr<Batch> start_batch(ir::Fragment fragment = {},
                                     std::shared_ptr<const ir::LoweredKernel> kernel = nullptr) {
    if (!machine) machine = host_machine();
    // ORC keeps a little of all that it has ever linked.
    constexpr std::uint64_t batches_for_linker = 64;
    if (batches++ % batches_for_linker == 0 || !linker) linker = std::make_shared<Linker>();
    return std::make_shared<Batch>(Batch{linker, std::move(kernel), std::move(fragment)});
  }

  std::string optimize(HostUnit& unit, bool has_tiles) const {
    run_passes(unit.module, *machine, unit.is_kernel ? "default<O3>" : "default<O2>", has_tiles);
    if (unit.module.getFunction("accsh.look_up") != nullptr) {
      const bool has_caches = cache_look_ups(unit);
      unit.context.setDiscardValueNames(false);
      link_needed(unit.module, host_look_up());
      run_passes(unit.module, *machine,
                 has_caches ? "always-inline,function(sroa,gvn),globaldce" : "always-inline,globaldce");
    }

    return generate(unit.module, *machine, llvm::CodeGenFileType::ObjectFile);
  }

  /// With `is_shared`, the next unit of the same content takes the same object code, even with no disk cache.
  void load(HostUnit& unit, Batch& batch, bool is_shared = false) {
    unroll_recursions(unit);
    unit.finish();
    limit_effort(unit);
    const std::string key = cache.key(recipe(unit, *machine));
    const auto known = routines.find(key);
    std::optional<std::string> object = known != routines.end() ? known->second : cache.load(key);
    if (!object) cache.store(key, object.emplace(optimize(unit, batch.kernel && batch.kernel->has_tiles)));
    if (is_shared) routines.try_emplace(key, *object);
    batch.code = batch.linker->load(*object, unit.imports);
  }

  static runtime::NativeCode code_at(const std::shared_ptr<Batch>& batch, const std::string& symbol) {
    return {reinterpret_cast<runtime::Entry>(batch->code->address_of(symbol)), batch};
  }

  [[nodiscard]] bool takes_along(const ir::Function& callee, std::uint64_t nodes,
                                 const runtime::Profile* profile) const {
    if (nodes <= largest_tiny_callee) return true;
    if (profile == nullptr) return nodes <= largest_small_callee;
    return profile->is_called_often(callee.index) &&
           (nodes <= largest_small_callee || !functions.contains(callee.index));
  }

  runtime::NativeCode compile_host(const ir::Function& root, const std::shared_ptr<Batch>& batch,
                                   const runtime::Profile* profile) {
    std::unordered_map<const ir::Function*, std::optional<ir::Block>> codes;
    std::unordered_set<const ir::Function*> exported{&root};
    std::uint64_t taken = 0;
    const auto code_of = [&](const ir::Function& function) -> const ir::Block* {
      const auto [code, is_new] = codes.try_emplace(&function);
      if (is_new && function.is_defined) {
        const std::uint64_t nodes = &function == &root ? 0 : analysis::cost_of(function.code()).nodes;
        if (taken + nodes > most_of_callees || !takes_along(function, nodes, profile)) return nullptr;
        taken += nodes;
        if (nodes > largest_small_callee) exported.insert(&function);
        code->second = plan::optimized_code(function, batch->fragment.arena, pipeline);
      }
      return code->second ? &*code->second : nullptr;
    };
    const auto targets_of = [&](const ir::Call& call) {
      std::vector<const ir::Function*> targets;
      if (profile == nullptr) return targets;
      for (const std::uint32_t index : profile->targets_of(call.site))
        targets.push_back(program.functions[index]);
      return targets;
    };
    const Closure closure(root, code_of, targets_of, &batch->fragment);
    HostUnit unit(*machine, closure, options, false, runtime, table, batch->literals);
    unit.exported.insert(exported.begin(), exported.end());
    emit_host_functions(unit);

    std::vector<std::tuple<const ir::Function*, std::string, std::string>> symbols;
    for (const Definition& definition : closure.definitions()) {
      if (!exported.contains(definition.function)) continue;
      const llvm::Function& function = *unit.function_for(*definition.function);
      unit.define_entry(entry_symbol(function), *definition.function);
      symbols.emplace_back(definition.function, function.getName(), entry_symbol(function));
    }
    for (const auto& [object, variable] : unit.unaliased_globals) unaliased_globals.insert(variable);
    load(unit, *batch);

    for (const auto& [function, symbol, entry] : symbols) {
      if (function == batch->fragment.function) continue;
      functions[function->index] = code_at(batch, entry);
      table.set(function->index, batch->code->address_of(symbol), function->signature);
    }
    return code_at(batch, std::get<2>(symbols.front()));
  }

  /// Gives the name of the root.
  std::string compile_kernel(const ir::Function& root, Batch& batch, bool is_routine) {
    const ir::LoweredKernel& kernel = *batch.kernel;
    std::vector<const ir::Function*> apart;
    const auto code_of = [&](const ir::Function& function) -> const ir::Block* {
      if (llvm::is_contained(apart, &function)) return nullptr;
      if (is_routine || &function == &root || analysis::cost_of(function.code()).nodes <= largest_own_routine)
        return &function.code();
      apart.push_back(&function);
      return nullptr;
    };
    const Closure closure(root, code_of, {}, &batch.fragment);
    Options own = options;
    own.resumes = false;
    own.mirrored = kernel.variant.is_mirrored;
    own.fuses = kernel.fuses;
    own.polls &= kernel.polls;
    HostUnit unit(*machine, closure, own, true, runtime, table, batch.literals);
    if (is_routine) unit.exported.insert(&root);
    emit_host_functions(unit);
    if (!kernel.variant.is_brief) offer_vector_math(unit, *machine);
    unit.define_entry("entry", root);
    // LLVM spills vectors wherever the stack happens to lie, and one that straddles two cache lines is slow.
    constexpr std::uint64_t cache_line = 64;
    if (!kernel.variant.is_brief)
      unit.module.getFunction("entry")->addFnAttr(
          llvm::Attribute::getWithStackAlignment(unit.context, llvm::Align(cache_line)));
    for (const ir::Function* routine : apart) {
      Batch& other = *batch.routines.emplace_back(start_batch({}, batch.kernel));
      const std::string symbol = compile_kernel(*routine, other, true);
      unit.imports[unit.function_for(*routine)->getName().str()] = other.code->address_of(symbol);
    }
    std::string name = unit.function_for(root)->getName().str();
    load(unit, batch, is_routine);
    return name;
  }

  runtime::NativeCode compile_kernel(const ir::Function& root, const std::shared_ptr<Batch>& batch) {
    compile_kernel(root, *batch, false);
    return code_at(batch, "entry");
  }

  runtime::NativeCode run(const std::function<runtime::NativeCode()>& compile) {
    const std::scoped_lock lock(mutex);
    runtime::NativeCode code;
    on_large_stack([&] { code = compile(); });
    return code;
  }
};

NativeCompiler::NativeCompiler(const ir::Program& program, runtime::Runtime& runtime, Options options,
                               const plan::Pipeline& pipeline, DiskCache& cache)
    : state_(new State{program, runtime, options, pipeline, cache}) {}

NativeCompiler::~NativeCompiler() = default;

runtime::NativeCode NativeCompiler::compile(const ir::Function& function, const runtime::Profile* profile) {
  return state_->run([&] {
    const auto known = state_->functions.find(function.index);
    return known != state_->functions.end() ? known->second
                                            : state_->compile_host(function, state_->start_batch(), profile);
  });
}

runtime::NativeCode NativeCompiler::compile(ir::Fragment fragment, const runtime::Profile& profile) {
  const ir::Function& root = *fragment.function;
  return state_->run(
      [&] { return state_->compile_host(root, state_->start_batch(std::move(fragment)), &profile); });
}

runtime::NativeCode NativeCompiler::compile(std::shared_ptr<const ir::LoweredKernel> kernel,
                                            const ir::Function& function) {
  return state_->run(
      [&] { return state_->compile_kernel(function, state_->start_batch({}, std::move(kernel))); });
}

runtime::NativeCode NativeCompiler::compile(std::shared_ptr<const ir::LoweredKernel> kernel,
                                            ir::Fragment fragment) {
  const ir::Function& root = *fragment.function;
  return state_->run([&] {
    return state_->compile_kernel(root, state_->start_batch(std::move(fragment), std::move(kernel)));
  });
}

bool NativeCompiler::is_outdated() const {
  const std::scoped_lock lock(state_->mutex);
  return std::ranges::any_of(state_->unaliased_globals, &ir::Variable::is_address_taken);
}

void NativeCompiler::set_resumable_checks(bool resumes) { state_->options.resumes = resumes; }

void NativeCompiler::catch_up() { state_->table.resize(state_->program.functions.size()); }

void NativeCompiler::drop(const ir::Function& function) {
  state_->functions.erase(function.index);
  state_->table.clear(function.index);
}

void NativeCompiler::drop_functions() {
  state_->unaliased_globals.clear();
  state_->functions.clear();
  state_->routines.clear();
  state_->table.resize(0);
}

}  // namespace accsh::jit
