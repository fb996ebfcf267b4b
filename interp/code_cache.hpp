// The bytecode of a set of functions that call each other, compiled as each is first needed.
#pragma once

#include <mutex>
#include <unordered_map>

#include "interp/bytecode.hpp"
#include "interp/machine.hpp"

namespace accsh::runtime {
class Runtime;
}

namespace accsh::interp {

/// Any thread may use it. A `Code` never moves.
class CodeCache final : public runtime::Profile {
 public:
  CodeCache(const ir::Program& program, runtime::Functions& functions, Options options)
      : program_(program), functions_(functions), options_(std::move(options)) {}

  /// Runs the functions that are not interpreted.
  [[nodiscard]] runtime::Functions& functions() const { return functions_; }

  Code& code_of(const ir::Function& function);

  /// Null unless the address is that of an interpreted function with just the call's signature.
  Code* code_at(runtime::Address address, const OutsideCall& call);

  /// Gives the entry of the code, which it compiles if no thread has yet.
  const Instruction* prepare(Code& code, runtime::Runtime& runtime);

  void forget(const ir::Function& function);

  /// See tiers.hpp.
  void heat_up(Code& code, HotSpot& spot);

  [[nodiscard]] bool is_called_often(std::uint32_t function) const override;
  [[nodiscard]] std::vector<std::uint32_t> targets_of(const Site* call) const override;

 private:
  Code* find_interpreted(const ir::Function& function);

  const ir::Program& program_;
  runtime::Functions& functions_;
  Options options_;
  ir::Arena arena_;  ///< Holds instrumented functions.
  std::unordered_map<const ir::Function*, Code> codes_;
  std::unordered_map<const Site*, std::vector<std::uint32_t>> targets_;
  mutable std::mutex codes_mutex_;
  std::mutex tiers_mutex_;
  std::mutex compile_mutex_;
};

}  // namespace accsh::interp
