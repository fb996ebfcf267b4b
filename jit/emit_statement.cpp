// A function's frame and its control flow.
#include <llvm/Analysis/VectorUtils.h>

#include "ir/shown_variables.hpp"
#include "ir/walk.hpp"
#include "jit/emitter.hpp"
#include "support/diagnostic.hpp"

namespace accsh::jit {

Emitter::Emitter(Unit& unit, const Definition& definition)
    : unit_(unit),
      definition_(definition),
      code_(*unit.function_for(*definition.function)),
      where_(definition.function->where) {
  // Never `nnan` or `ninf`: they make poison, which could reach an index.
  llvm::FastMathFlags flags;
  flags.setAllowContract(unit.is_gpu || unit.options.fast_math);
  flags.setAllowReassoc(unit.options.fast_math);
  flags.setAllowReciprocal(unit.options.fast_math);
  flags.setNoSignedZeros(unit.options.fast_math);
  flags.setApproxFunc(unit.options.fast_math);
  code_.setFastMathFlags(flags);
}

void Emitter::emit_function() {
  const Scalar returns = definition_.function->signature.result;
  exit_ = code_.new_block("exit");
  if (returns != Scalar::none) {
    result_ = code_.new_slot(unit_.type_of(returns));
    code_.CreateStore(zero(returns), result_);
  }
  enter();
  receive_arguments();
  emit(*definition_.code);

  code_.fall_into(exit_);
  leave();
  if (result_ == nullptr) {
    code_.CreateRetVoid();
  } else {
    llvm::Value* result = code_.CreateLoad(result_->getAllocatedType(), result_);
    code_.CreateRet(returns == Scalar::ptr ? as_result(result) : result);
  }
}

void Emitter::receive_arguments() {
  std::size_t next = unit_.hidden_parameters.size();
  for (const ir::Variable* parameter : definition_.function->parameters) {
    assign(*parameter, parameter_at(next, parameter->scalar));
    next += unit_.part_types(parameter->scalar).size();
  }
}

llvm::Value* Emitter::parameter_at(std::size_t first, Scalar type) {
  Values parts(unit_.part_types(type).size());
  for (llvm::Value*& part : parts) part = code_.function().arg_begin() + first++;
  return code_.assemble(unit_.type_of(type), parts);
}

llvm::AllocaInst* Emitter::slot_of(const ir::Variable& variable) {
  llvm::AllocaInst*& slot = slots_[&variable];
  if (slot == nullptr) {
    const Scalar type = variable.is_dynamic ? Scalar::ptr : variable.scalar;
    slot = code_.new_slot(unit_.type_of(type));
    slot->setName(variable.name);
    const Builder::InsertPointGuard guard(code_);
    code_.SetInsertPoint(slot->getParent(), std::next(slot->getIterator()));
    code_.CreateStore(zero(type), slot);
  }
  return slot;
}

void Emitter::emit(const ir::Block& block) {
  for (const ir::Stmt& stmt : block) emit(stmt);
}

void Emitter::emit(const ir::Stmt& stmt) {
  if (stmt.where) where_ = stmt.where;
  const ir::Stmt* outer = std::exchange(statement_, &stmt);
  const auto unplanned = [&](const auto&) {
    throw Fault(Kind::internal, where_, "a directive reached the code generator without a plan");
  };
  std::visit(ir::Overloaded{
                 [&](const ir::Declare& s) {
                   if (s.size) make_array(*s.variable, value_of(s.size));
                 },
                 [&](const ir::Break&) { jump(loops_.back().after); },
                 [&](const ir::Continue&) { jump(loops_.back().next); },
                 [&](const ir::Label& s) {
                   code_.fall_into(block_of(s.number));
                   poll_at(s);
                 },
                 [&](const ir::Goto& s) { jump(block_of(s.label)); },
                 [&](const ir::Return& s) {
                   if (s.value) code_.CreateStore(value_of(s.value), result_);
                   jump(exit_);
                 },
                 [&](const ir::Fail& s) {
                   const bool is_call = s.reason == ir::Fail::Reason::bad_call;
                   fail_if(code_.getTrue(),
                           [&] { fail_with(is_call ? Kind::bad_call : Kind::out_of_memory, *s.site); });
                 },
                 [&](const ir::Fence&) { fence(); },
                 [&](const ir::Barrier&) { collective(stmt); },
                 [&](const ir::Shuffle&) { collective(stmt); },
                 [&](const ir::Broadcast&) { collective(stmt); },
                 [&](const ir::MatrixMultiply&) { collective(stmt); },
                 [&](const ir::Compute& s) { unplanned(s); },
                 [&](const ir::Data& s) { unplanned(s); },
                 [&](const ir::Fold& s) { unplanned(s); },
                 [&](const auto& s) { emit(s); },
             },
             stmt.node);
  statement_ = outer;
}

llvm::Value* Emitter::shown_bits(const ir::Variable& variable) {
  llvm::Value* bits = code_.CreateBitCast(read(variable), code_.getIntNTy(8 * size_of(variable.scalar)));
  return code_.CreateIntCast(bits, code_.getInt64Ty(), is_signed(variable.scalar));
}

void Emitter::emit(const ir::Assign& stmt) {
  accumulator_ = stmt.variable->is_accumulator ? stmt.variable : nullptr;
  llvm::Value* value = value_of(stmt.value);
  accumulator_ = nullptr;
  assign(*stmt.variable, value);
}

void Emitter::emit(const ir::Call& call) {
  poll_before(call);
  const Values arguments = values_of(call.arguments);
  llvm::Value* result = call.builtin == nullptr                         ? call_function(call, arguments)
                        : call.builtin->kind == ir::Builtin::Kind::math ? call_math(*call.builtin, arguments)
                                                                        : call_builtin(call, arguments);
  if (call.result != nullptr) assign(*call.result, result != nullptr ? result : zero(call.returns));
}

Emitter::Values Emitter::flatten(Values hidden, const Values& arguments) {
  for (llvm::Value* argument : arguments) hidden.append(code_.parts(argument));
  return hidden;
}

void Emitter::emit(const ir::If& stmt) {
  llvm::Value* condition = condition_of(stmt.condition);
  llvm::BasicBlock* then = code_.new_block("then");
  llvm::BasicBlock* otherwise = code_.new_block("else");
  llvm::BasicBlock* after = code_.new_block("after");
  code_.CreateCondBr(condition, then, otherwise);
  code_.SetInsertPoint(then);
  emit_arm(stmt.then);
  code_.CreateBr(after);
  code_.SetInsertPoint(otherwise);
  emit_arm(stmt.otherwise);
  code_.fall_into(after);
}

void Emitter::emit_arm(const ir::Block& arm) {
  ir::only_fails(arm) ? emit(*arm.front().as<ir::Call>()) : emit(arm);
}

void Emitter::emit_body(const ir::Block& body, LoopExits exits) {
  loops_.push_back(exits);
  emit(body);
  loops_.pop_back();
}

void Emitter::emit(const ir::Loop& loop) {
  emit(loop.init);
  llvm::BasicBlock* test = code_.new_block("test");
  llvm::BasicBlock* body = code_.new_block("body");
  const LoopExits exits{code_.new_block("step"), code_.new_block("after")};
  code_.CreateBr(loop.tests_first ? test : body);

  code_.SetInsertPoint(test);
  if (loop.tests_first) poll_in(loop);
  emit_body(loop.test, exits);
  code_.CreateCondBr(condition_of(loop.condition), body, exits.after);
  code_.SetInsertPoint(body);
  if (!loop.tests_first) poll_in(loop);
  emit_body(loop.body, exits);
  code_.fall_into(exits.next);
  emit_body(loop.step, exits);
  code_.CreateBr(test);
  code_.SetInsertPoint(exits.after);
}

void Emitter::emit(const ir::For& loop) {
  llvm::Value* begin = value_of(loop.begin);
  llvm::Value* end = value_of(loop.end);
  llvm::Value* step = value_of(loop.step);
  assign(*loop.counter, begin);
  llvm::BasicBlock* after = code_.new_block("after");
  emit_paced(loop, end, step, after);
  code_.SetInsertPoint(after);
}

void Emitter::emit_turns(const ir::For& loop, llvm::Value* end, llvm::Value* step, LoopExits exits,
                         llvm::function_ref<void()> begin_turn) {
  llvm::BasicBlock* test = code_.new_block("test");
  llvm::BasicBlock* body = code_.new_block("body");
  llvm::BasicBlock* next = code_.new_block("step");
  exits.after->moveAfter(next);

  code_.fall_into(test);
  code_.CreateCondBr(code_.CreateICmpSLT(read(*loop.counter), end), body, exits.next);
  code_.SetInsertPoint(body);
  begin_turn();
  emit_body(loop.body, {next, exits.after});
  code_.fall_into(next);
  assign(*loop.counter, code_.CreateNSWAdd(read(*loop.counter), step));
  llvm::BranchInst* back_edge = code_.CreateBr(test);
  llvm::SmallVector<llvm::Metadata*> properties{nullptr};
  if (loop.is_simd && !unit_.is_gpu) properties.push_back(mark_parallel(body));
  if (loop.unroll != 0) properties.push_back(unrolling(loop));
  if (properties.size() > 1) {
    llvm::MDNode* identity = llvm::MDNode::getDistinct(unit_.context, properties);
    identity->replaceOperandWith(0, identity);
    back_edge->setMetadata(llvm::LLVMContext::MD_loop, identity);
  }
}

llvm::Metadata* Emitter::unrolling(const ir::For& loop) {
  const auto named = [&](const char* name) { return llvm::MDString::get(unit_.context, name); };
  if (loop.unroll == 1) return llvm::MDNode::get(unit_.context, named("llvm.loop.unroll.disable"));
  if (loop.end->op == ir::Op::constant && loop.end->integer() <= loop.unroll)
    return llvm::MDNode::get(unit_.context, named("llvm.loop.unroll.full"));
  return llvm::MDNode::get(unit_.context, {named("llvm.loop.unroll.count"),
                                           llvm::ConstantAsMetadata::get(code_.getInt32(loop.unroll))});
}

/// Tells the vectoriser that the accesses in `first` and all later blocks never cross iterations.
llvm::Metadata* Emitter::mark_parallel(llvm::BasicBlock* first) {
  // Once a callee is inlined, all iterations would share its objects.
  const bool includes_calls = std::ranges::all_of(unit_.closure.definitions(), [&](const Definition& other) {
    return &other == &definition_ || other.objects.empty();
  });
  llvm::MDNode* group = llvm::MDNode::getDistinct(unit_.context, {});
  for (llvm::BasicBlock& block : llvm::make_range(first->getIterator(), code_.function().end())) {
    for (llvm::Instruction& instruction : block) {
      const bool is_call =
          llvm::isa<llvm::CallBase>(instruction) && !llvm::isa<llvm::IntrinsicInst>(instruction);
      if (!instruction.mayReadOrWriteMemory() || (is_call && !includes_calls)) continue;
      constexpr unsigned kind = llvm::LLVMContext::MD_access_group;
      instruction.setMetadata(kind, llvm::uniteAccessGroups(instruction.getMetadata(kind), group));
    }
  }
  llvm::Metadata* key = llvm::MDString::get(unit_.context, "llvm.loop.parallel_accesses");
  return llvm::MDNode::get(unit_.context, {key, group});
}

void Emitter::emit(const ir::Switch& stmt) {
  llvm::Value* value = value_of(stmt.value);
  auto* type = llvm::cast<llvm::IntegerType>(value->getType());
  const auto number = [&](std::uint64_t bits) {
    return code_.getInt(llvm::APInt(64, bits).zextOrTrunc(type->getBitWidth()));
  };
  llvm::BasicBlock* ranges = code_.new_block("ranges");
  llvm::SwitchInst* table = code_.CreateSwitch(value, ranges);
  code_.SetInsertPoint(ranges);
  for (const ir::Switch::Case& each : stmt.cases) {
    const auto low = static_cast<std::uint64_t>(each.low);
    const std::uint64_t span = static_cast<std::uint64_t>(each.high) - low;
    if (span == 0) {
      table->addCase(number(low), block_of(each.label));
    } else {
      code_.when(code_.CreateICmpULE(code_.CreateSub(value, number(low)), number(span)),
                 [&] { code_.CreateBr(block_of(each.label)); });
    }
  }
  jump(block_of(stmt.otherwise));
}

/// What follows a jump goes to a block that nothing reaches, so there is always one to emit into.
void Emitter::jump(llvm::BasicBlock* target) {
  code_.CreateBr(target);
  code_.SetInsertPoint(code_.new_block("unreached"));
}

llvm::BasicBlock* Emitter::block_of(std::uint32_t label) {
  llvm::BasicBlock*& block = labels_[label];
  if (block == nullptr) block = code_.new_block("label");
  return block;
}

void Emitter::fail_if(llvm::Value* condition, llvm::function_ref<void()> fail) {
  code_.rarely(condition, [&] {
    fail();
    code_.CreateUnreachable();
  });
}

}  // namespace accsh::jit
