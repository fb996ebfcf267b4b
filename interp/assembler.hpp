// Collects the instructions of one function, and hands out its labels, temporaries and constants.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "interp/bytecode.hpp"

namespace accsh::interp {

/// The operand of a jump, until `finish`.
using Label = std::int32_t;

/// The contents of a register of one or two slots.
struct Constant {
  std::array<std::uint64_t, 2> words{};
  std::int32_t slots = 1;

  auto operator<=>(const Constant&) const = default;
};

class Assembler {
 public:
  struct Operands {
    std::int32_t a = 0, b = 0, c = 0, d = 0, e = 0;
  };

  /// Frees the temporaries that were taken during its life.
  class Scope {
   public:
    explicit Scope(Assembler& assembler) : assembler_(assembler), top_(assembler.top_) {}
    ~Scope() { assembler_.top_ = top_; }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Assembler& assembler_;
    Register top_;
  };

  /// `function_site` stands in wherever an instruction has no site of its own.
  Assembler(Code& code, Register first_temporary, const Site* function_site);

  [[nodiscard]] Code& code() const { return code_; }
  [[nodiscard]] const Site* or_function(const Site* site) const { return site ? site : function_site_; }

  /// The reference is good until the next instruction.
  Instruction& emit(Operation operation, Scalar type, Operands operands, const Site* site = nullptr);
  Instruction& emit(Operation operation, Operands operands, const Site* site = nullptr) {
    return emit(operation, Scalar::none, operands, site);
  }

  /// The statement that the next instructions are for. Gives the one that was.
  const ir::Stmt* set_statement(const ir::Stmt* stmt) { return std::exchange(statement_, stmt); }

  Label new_label();
  void bind(Label label);

  Register temporary(Scalar type) { return reserve(register_bytes(type)); }

  /// Room for the arguments of a call, above all else and aligned as a frame or a `runtime::Value` must be.
  Register argument_area(std::int32_t bytes);

  /// Before a loop that uses at most so many constants: loads them into registers once, for all its turns.
  /// The loop must be entered from here only. Gives false if an enclosing loop's pool serves.
  bool open_pool(std::uint32_t most_constants);
  void close_pool();

  /// Nothing outside a pool, or if it is full.
  std::optional<Register> pooled(const Constant& constant);

  /// Shortens and resolves the jumps.
  void finish();

 private:
  struct Pool {
    std::size_t instruction = 0;
    Register first = 0;
    std::int32_t capacity = 0;  ///< In slots.
    bool holds_all = false;
    std::vector<std::uint64_t> words;
    std::map<Constant, Register> registers;
  };

  Register reserve(std::int32_t bytes);
  [[nodiscard]] std::size_t final_target(Label label) const;
  void return_early();
  void resolve_jumps();

  Code& code_;
  const Site* function_site_;
  const ir::Stmt* statement_ = nullptr;
  Register top_;
  std::vector<std::size_t> labels_;
  std::vector<Pool> pools_;
};

}  // namespace accsh::interp
