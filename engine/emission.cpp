// `--emit`: a program as the stages leave it.
#include <algorithm>
#include <string>
#include <vector>

#include "engine/report.hpp"
#include "engine/session.hpp"
#include "engine/tooling.hpp"
#include "ir/print.hpp"
#include "plan/fusion/summary.hpp"
#include "plan/kernel.hpp"
#include "plan/passes.hpp"
#include "plan/planner.hpp"
#include "plan/residency/accesses.hpp"

namespace accsh::engine {
namespace {

/// Those that the script's own text gives.
std::vector<const ir::Function*> written_functions(const ir::Program& program, const Compiled& compiled) {
  std::vector<const ir::Function*> functions(compiled.start_up.begin(), compiled.start_up.end());
  for (const ir::Function* function : program.functions) {
    if (function != nullptr && std::ranges::count(compiled.start_up, function) == 0)
      functions.push_back(function);
  }
  std::erase_if(functions, [](const ir::Function* each) { return each->is_library || each->body.empty(); });
  return functions;
}

/// The passes of a region print as they run. Those that wait for a launch or a call are run here.
std::string print_ir(Session& session, std::span<const Source> sources, const Emission& emission) {
  Compiler& compiler = session.compiler();
  plan::Pipeline& pipeline = compiler.pipeline();
  std::string text;
  if (!emission.pass.empty()) pipeline.printed = plan::find_pass(emission.pass).pass;
  pipeline.printout = &text;
  const auto functions = written_functions(compiler.program(), compiler.compile(sources));
  const plan::Pass pass = pipeline.printed.value_or(plan::Pass::host_kernels);
  for (const ir::Function* function : functions) {
    ir::Arena arena;
    if (pass == plan::Pass::sema && !function->is_outlined) text += ir::to_string(*function, function->body);
    if (pass == plan::Pass::host_kernels) text += ir::to_string(*function, function->code());
    if (pass == plan::Pass::host_loops) plan::optimized_code(*function, arena, pipeline);
  }
  for (const KernelInfo* kernel : compiler.kernels()) {
    if (pass == plan::Pass::residency) text += plan::describe_accesses(*kernel);
    if (pass == plan::Pass::fusion) text += plan::fusion::describe(*kernel);
    if (pass >= plan::Pass::specialize && pass < plan::Pass::host_loops)
      (void)session.back_ends().lower_typical(*kernel, emission.is_for_cpu ? Processor::cpu : Processor::gpu,
                                              emission.architecture);
    if (!pipeline.printed) {
      text += fmt::format("// kernel of {}, line {}\n{}\n", kernel->site.name, kernel->site.where.line,
                          ir::to_string(static_cast<const plan::Kernel*>(kernel)->body));
    }
  }
  pipeline.printed.reset();
  return text;
}

}  // namespace

std::string Tooling::emit(std::span<const Source> sources, const Emission& emission) {
  if (!emission.pass.empty())
    with_errors(Error::Phase::setup, session_->sources(), [&] { plan::find_pass(emission.pass); });
  return with_errors(Error::Phase::compile, session_->sources(), [&] {
    if (emission.format == Emission::Format::ir) return print_ir(*session_, sources, emission);
    session_->compiler().compile(sources);
    return session_->back_ends().emit(session_->compiler().kernels(), emission);
  });
}

}  // namespace accsh::engine
