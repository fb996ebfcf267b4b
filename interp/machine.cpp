#include "interp/machine.hpp"

#include <utility>

#include "interp/activation.hpp"
#include "interp/code_cache.hpp"

namespace accsh::interp {

Machine::Machine(const ir::Program& program, runtime::Functions& functions, Options options)
    : program_(program),
      functions_(functions),
      options_(std::move(options)),
      cache_(std::make_shared<CodeCache>(program_, functions_, options_)) {}

void Machine::call(runtime::Thread& thread, const ir::Function& function, const runtime::Value* arguments,
                   runtime::Value& result) {
  Activation(thread, *cache_).run(cache_->code_of(function), arguments, result);
}

std::function<void(runtime::Thread&)> Machine::load(std::shared_ptr<const ir::LoweredKernel> kernel,
                                                    std::shared_ptr<Optimizer> optimizer) {
  Options options = options_;
  options.fuses = kernel->fuses;
  options.optimizer = std::move(optimizer);
  auto cache = std::make_shared<CodeCache>(program_, functions_, std::move(options));
  Code* entry = &cache->code_of(*kernel->entry);
  return [kernel = std::move(kernel), cache = std::move(cache), entry](runtime::Thread& thread) {
    runtime::Value nothing{};
    Activation(thread, *cache).run(*entry, nullptr, nothing);
  };
}

void Machine::forget(const ir::Function& function) { cache_->forget(function); }

}  // namespace accsh::interp
