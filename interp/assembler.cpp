#include "interp/assembler.hpp"

#include <algorithm>
#include <limits>

#include "support/diagnostic.hpp"

namespace accsh::interp {
namespace {

/// Keeps frames small where a long loop calls itself. Its inner loops then get pools of their own.
constexpr std::uint32_t most_pooled_constants = 64;

constexpr std::size_t most_instructions = std::numeric_limits<std::int32_t>::max() / sizeof(Instruction);

constexpr std::int32_t aligned(std::int32_t bytes) {
  constexpr std::int32_t alignment = alignof(runtime::Value);
  return (bytes + alignment - 1) / alignment * alignment;
}

bool is_return(const Instruction& instruction) {
  const Operation operation = operation_of(instruction.opcode);
  return operation == Operation::return_value || operation == Operation::return_nothing;
}

}  // namespace

Assembler::Assembler(Code& code, Register first_temporary, const Site* function_site)
    : code_(code), function_site_(function_site), top_(first_temporary) {
  code_.frame_bytes = aligned(top_);
  code_.instructions.clear();
  code_.sites.clear();
  code_.statements.clear();
  code_.spots.clear();
  emit(Operation::fence, {});  // Never runs: `entry` needs an instruction before the first.
}

Instruction& Assembler::emit(Operation operation, Scalar type, Operands operands, const Site* site) {
  const std::optional<Opcode> opcode = find_opcode(operation, type);
  if (!opcode) {
    throw Fault(Kind::internal, or_function(site)->where, "the interpreter has no operation {} for {}",
                static_cast<int>(operation), spelling(type));
  }
  if (code_.instructions.size() == most_instructions) {
    throw Fault(Kind::limit, function_site_->where, "'{}' needs more than {} instructions; split it",
                function_site_->name, most_instructions);
  }
  code_.sites.push_back(or_function(site));
  code_.statements.push_back(statement_);
  return code_.instructions.emplace_back(
      Instruction{*opcode, operands.a, operands.b, operands.c, {operands.d, operands.e}});
}

Label Assembler::new_label() {
  labels_.push_back(0);
  return static_cast<Label>(labels_.size() - 1);
}

void Assembler::bind(Label label) { labels_[static_cast<std::size_t>(label)] = code_.instructions.size(); }

Register Assembler::reserve(std::int32_t bytes) {
  const Register first = top_;
  top_ += bytes;
  code_.frame_bytes = std::max(code_.frame_bytes, aligned(top_));
  return first;
}

Register Assembler::argument_area(std::int32_t bytes) {
  top_ = aligned(top_) + header_bytes;
  return reserve(bytes);
}

bool Assembler::open_pool(std::uint32_t most_constants) {
  if (most_constants == 0 || (!pools_.empty() && pools_.back().holds_all)) return false;
  const auto capacity = static_cast<std::int32_t>(2 * std::min(most_constants, most_pooled_constants));
  pools_.push_back({.instruction = code_.instructions.size(),
                    .first = reserve(capacity * slot_bytes),
                    .capacity = capacity,
                    .holds_all = most_constants <= most_pooled_constants});
  emit(Operation::constants, {pools_.back().first});
  return true;
}

void Assembler::close_pool() {
  const auto& words = code_.constants.emplace_back(std::move(pools_.back().words));
  Instruction& load = code_.instructions[pools_.back().instruction];
  load.b = static_cast<std::int32_t>(words.size());
  load.set_wide(words.data());
  pools_.pop_back();
}

std::optional<Register> Assembler::pooled(const Constant& constant) {
  if (pools_.empty()) return std::nullopt;
  Pool& pool = pools_.back();
  if (const auto found = pool.registers.find(constant); found != pool.registers.end()) return found->second;
  const auto used = static_cast<std::int32_t>(pool.words.size());
  if (used + constant.slots > pool.capacity) return std::nullopt;
  pool.words.insert(pool.words.end(), constant.words.begin(), constant.words.begin() + constant.slots);
  return pool.registers[constant] = pool.first + used * slot_bytes;
}

/// Follows a few jumps to jumps; they may form a cycle.
std::size_t Assembler::final_target(Label label) const {
  constexpr int most_hops = 4;
  std::size_t target = labels_[static_cast<std::size_t>(label)];
  for (int hop = 0; hop < most_hops && code_.instructions[target].opcode == Opcode::jump; ++hop) {
    target = labels_[static_cast<std::size_t>(code_.instructions[target].a)];
  }
  return target;
}

/// A jump to a return becomes that return, and so does a move whose only use is to be returned.
void Assembler::return_early() {
  std::vector<Instruction>& instructions = code_.instructions;
  for (std::size_t i = instructions.size() - 1; i-- > 0;) {
    Instruction& instruction = instructions[i];
    const Instruction& next = instructions[i + 1];
    if (instruction.opcode == Opcode::jump) {
      const Instruction& target = instructions[final_target(instruction.a)];
      if (is_return(target)) instruction = target;
    } else if (instruction.opcode == Opcode::move_i64 && next.opcode == Opcode::return_value_i64 &&
               next.a == instruction.a) {
      instruction = {next.opcode, instruction.b};
    }
  }
}

void Assembler::resolve_jumps() {
  std::vector<Instruction>& instructions = code_.instructions;
  std::vector<std::pair<std::size_t, std::size_t>> jumps;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    if (operand_letters(operation_of(instructions[i].opcode)).starts_with('j')) {
      jumps.emplace_back(i, final_target(instructions[i].a));
    }
  }
  for (const auto& [from, to] : jumps) {
    instructions[from].a = (static_cast<std::int32_t>(to) - static_cast<std::int32_t>(from) - 1) *
                           static_cast<std::int32_t>(sizeof(Instruction));
  }
}

void Assembler::finish() {
  return_early();
  resolve_jumps();
}

}  // namespace accsh::interp
