// Turns one function of the IR into LLVM. The meaning of each construct is written once, here; a subclass
// supplies what differs between the host and a GPU.
//
// The IR has no undefined behaviour, and checks depend on that: nothing here may make poison.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/shown_variables.hpp"
#include "jit/unit.hpp"
#include "support/diagnostic.hpp"

namespace accsh::jit {

class Emitter {
 public:
  Emitter(Unit& unit, const Definition& definition);
  virtual ~Emitter() = default;
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;

  void emit_function();

 protected:
  using Values = llvm::SmallVector<llvm::Value*>;

  struct Extent {
    llvm::Value* base;
    llvm::Value* size;
  };

  /// An access as a check sees it.
  struct Use {
    const ir::Access& access;
    llvm::Value* bytes;
    bool is_write;
    bool is_block = false;              ///< A copy or a fill, whose size may be zero.
    const ir::Node* address = nullptr;  ///< Of a plain load or store.
  };

  // The frame.
  virtual void enter() = 0;  ///< Makes the function's objects.
  virtual void leave() {}
  /// A pointer as the caller gets it, when the function's own objects have ended.
  virtual llvm::Value* as_result(llvm::Value* pointer) { return pointer; }
  virtual llvm::Value* address_of(const ir::Variable& variable) = 0;
  virtual void make_array(const ir::Variable& variable, llvm::Value* bytes) = 0;
  virtual llvm::Value* kernel_argument(const ir::Variable& variable) = 0;
  virtual llvm::Value* query(ir::Query what) = 0;
  virtual llvm::Value* handle(const void* description) {
    return code_.getInt64(reinterpret_cast<std::uint64_t>(description));
  }

  // Pointers. An address is an i64 here.
  virtual llvm::Value* without_allocation(std::uint64_t address) = 0;
  virtual llvm::Value* look_up(llvm::Value* address) = 0;
  virtual void note_if_stray(llvm::Value* /*pointer*/) {}
  virtual Extent extent_of(llvm::Value* pointer, bool for_writing) = 0;
  /// The bytes of a variable that may be used, if they never change.
  virtual std::optional<std::uint64_t> fixed_size(const ir::Variable& variable, bool for_writing);

  /// An i1 for whether an access that has failed its check may go on, where `Options::resumes`.
  virtual llvm::Value* resume_access(llvm::Value* /*root*/, llvm::Value* /*offset*/, llvm::Value* /*bytes*/,
                                     bool /*for_writing*/) {
    return code_.getFalse();
  }

  /// Whether a kernel's argument is sure to be the start of its extent.
  virtual bool begins_extent(const ir::Variable& /*argument*/) { return false; }

  // Memory, once it is checked. A value is an integer or a real float.
  virtual llvm::Value* load_real(Scalar type, llvm::Value* address, const ir::Access& access) = 0;
  virtual void store_real(Scalar type, llvm::Value* value, llvm::Value* address,
                          const ir::Access& access) = 0;
  virtual void copy_bytes(llvm::Value* to, llvm::Value* from, llvm::Value* bytes, std::uint32_t align) = 0;
  virtual void fill_bytes(llvm::Value* to, llvm::Value* byte, llvm::Value* bytes, std::uint32_t align) = 0;
  /// An i1 for whether atomic instructions would refuse the address, or null if they never do.
  virtual llvm::Value* is_thread_private(llvm::Value* /*address*/) { return nullptr; }

  // Faults. Each is a call that does not return.
  /// Takes the offset that was tested, in the extent of `root`: the address would keep more registers busy.
  virtual void fail_access(const Use& use, llvm::Value* root, llvm::Value* offset) = 0;
  virtual void fail_division(const Site& site) = 0;
  virtual void fail_with(Kind kind, const Site& site) = 0;

  // Calls. Each gives the result, or null if there is none.
  virtual llvm::Value* call_function(const ir::Call& call, const Values& arguments) = 0;
  virtual llvm::Value* call_builtin(const ir::Call& call, const Values& arguments) = 0;
  virtual llvm::Value* call_math(const ir::Builtin& builtin, const Values& arguments) = 0;

  // The alarm. Where looking at it is slow, code counts its work, and looks only when enough is spent.
  virtual void spend(std::uint64_t /*work*/) {}
  virtual void poll() = 0;

  virtual llvm::Value* stored_address(llvm::Value* pointer) {
    return code_.as_integer(code_.part(pointer, 0));
  }
  virtual void fence() = 0;
  /// A `Barrier`, `Shuffle`, `Broadcast` or `MatrixMultiply`.
  virtual void collective(const ir::Stmt& stmt) = 0;

  // What a subclass builds on.
  llvm::Value* value_of(const ir::Expr& expr);
  llvm::Value* read(const ir::Variable& variable);
  void assign(const ir::Variable& variable, llvm::Value* value);
  llvm::Value* zero(Scalar type);
  /// A register's memory, or for an array of run-time size that of the pointer to it.
  llvm::AllocaInst* slot_of(const ir::Variable& variable);
  /// The value whose parts are the LLVM function's parameters from `first` on.
  llvm::Value* parameter_at(std::size_t first, Scalar type);
  void fail_if(llvm::Value* condition, llvm::function_ref<void()> fail);
  /// Those of the statement that is being emitted, and the i64 that holds the value of one.
  const std::vector<const ir::Variable*>& shown_variables() { return shown_[statement_]; }
  llvm::Value* shown_bits(const ir::Variable& variable);
  llvm::SyncScope::ID atomic_scope();
  /// What the LLVM function for a callee takes, given the hidden arguments and the script's.
  Values flatten(Values hidden, const Values& arguments);

  Unit& unit_;
  const Definition& definition_;
  Builder code_;
  Location where_;  ///< Of the statement that is being emitted.

 private:
  struct LoopExits {
    llvm::BasicBlock* next;
    llvm::BasicBlock* after;
  };

  /// A pointer that is about to be used, in the form that makes its check cheapest.
  struct Place {
    llvm::Value* pointer;
    llvm::Value* root;  ///< What the pointer is an offset from. Often it does not change in a loop.
    llvm::Value* offset;
    const ir::Variable* variable;            ///< If the root is its address.
    const ir::Variable* argument = nullptr;  ///< If the root is that.
  };
  struct Position {
    llvm::Value* offset;  ///< From the start of the allocation.
    llvm::Value* size;
  };

  // emit_statement.cpp
  void receive_arguments();
  void emit(const ir::Block& block);
  void emit(const ir::Stmt& stmt);
  void emit(const ir::Assign& stmt);
  void emit(const ir::Call& call);
  void emit(const ir::If& stmt);
  void emit_arm(const ir::Block& arm);
  void emit(const ir::Loop& loop);
  void emit(const ir::For& loop);
  void emit(const ir::Switch& stmt);
  /// Runs a loop on from where its counter stands, and then goes to `exits.next`.
  void emit_turns(const ir::For& loop, llvm::Value* end, llvm::Value* step, LoopExits exits,
                  llvm::function_ref<void()> begin_turn);
  void emit_body(const ir::Block& body, LoopExits exits);
  llvm::Metadata* mark_parallel(llvm::BasicBlock* first);
  llvm::Metadata* unrolling(const ir::For& loop);
  void jump(llvm::BasicBlock* target);
  llvm::BasicBlock* block_of(std::uint32_t label);

  // emit_polls.cpp
  void poll_after(const Work& work);
  void poll_before(const ir::Call& call);
  void poll_at(const ir::Label& label);
  void poll_in(const ir::Loop& loop);
  void emit_paced(const ir::For& loop, llvm::Value* end, llvm::Value* step, llvm::BasicBlock* after);

  // emit_expression.cpp
  Values values_of(const std::vector<ir::Expr>& exprs);
  llvm::Value* condition_of(const ir::Expr& expr);
  llvm::Value* constant(const ir::Node& node);
  llvm::Value* compare(const ir::Node& node);
  llvm::Value* integer_arithmetic(const ir::Node& node);
  llvm::Value* float_arithmetic(const ir::Node& node);
  llvm::Value* extreme(ir::Op op, llvm::Value* left, llvm::Value* right);
  llvm::Value* fused(const ir::Node& sum, std::size_t product);
  llvm::Value* divide(const ir::Node& node, llvm::Value* left, llvm::Value* right);
  llvm::Value* convert(const ir::Node& node);
  llvm::Value* float_to_integer(llvm::Value* value, Scalar to);
  llvm::Value* select(const ir::Node& node);
  llvm::Value* math(const ir::Node& node);

  // emit_memory.cpp
  Place place_of(const ir::Expr& pointer);
  llvm::Value* address_bits(const Place& place);
  Position position_of(const Place& place, bool for_writing);
  llvm::Value* fits(const Position& position, llvm::Value* bytes);
  llvm::Value* element_fits(const Place& place, llvm::Value* size_of_access);
  llvm::Value* or_resumed(llvm::Value* passes, const Place& place, const Position& position,
                          llvm::Value* bytes, bool for_writing);
  llvm::Value* accessible(const ir::Node& node);
  llvm::Value* checked_address(const Place& place, const Use& use);
  llvm::Value* publish(llvm::Value* pointer);
  llvm::Value* load(Scalar type, llvm::Value* address, const ir::Access& access);
  llvm::Value* load(const ir::Node& node);
  void store(Scalar type, llvm::Value* value, llvm::Value* address, const ir::Access& access);
  void emit(const ir::Store& stmt);
  void emit(const ir::Copy& stmt);
  void emit(const ir::Fill& stmt);

  // emit_atomic.cpp
  void emit(const ir::Atomic& stmt);
  void update_atomically(const ir::Atomic& stmt, llvm::Value* address);
  void swap_until_done(const ir::Atomic& stmt, llvm::Value* address);
  llvm::Value* load_atomically(Scalar type, llvm::Value* address);
  llvm::Value* to_bits(Scalar type, llvm::Value* value);
  llvm::Value* from_bits(Scalar type, llvm::Value* bits);

  std::unordered_map<const ir::Variable*, llvm::AllocaInst*> slots_;
  std::unordered_map<std::uint32_t, llvm::BasicBlock*> labels_;
  const ir::Stmt* statement_ = nullptr;
  ir::ShownVariables shown_ = ir::find_shown_variables(*definition_.code);
  std::vector<LoopExits> loops_;
  llvm::BasicBlock* exit_ = nullptr;
  llvm::AllocaInst* result_ = nullptr;
  const ir::Variable* accumulator_ = nullptr;  ///< That the current statement sets.
  std::optional<std::set<std::uint32_t>> repeating_labels_;
};

}  // namespace accsh::jit
