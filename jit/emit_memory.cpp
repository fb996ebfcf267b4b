// Variables, and accesses to memory with their checks.
#include <llvm/IR/PatternMatch.h>

#include "jit/emitter.hpp"

namespace accsh::jit {
namespace {

ir::Access access_to(const ir::Variable& variable) {
  return {.align = std::max(variable.align, align_of(variable.scalar)),
          .is_checked = false,
          .is_volatile = variable.type != nullptr && variable.type->is_volatile};
}

/// The access to one part of a complex number.
ir::Access access_to_part(ir::Access whole, Scalar part) {
  whole.align = std::min(whole.align, size_of(part));
  return whole;
}

/// Only a checked access can be misaligned: a range test that lifts the check tests the alignment too.
ir::Access as_made(ir::Access access, const Options& options) {
  if (options.unaligned && access.is_checked) access.align = 1;
  return access;
}

/// The kernel's argument that an address is an offset from, if there is one.
const ir::Variable* argument_under(const ir::Node* address) {
  while (address->op == ir::Op::offset) address = address->operands[0].get();
  const bool is_argument =
      address->op == ir::Op::read && address->variable()->storage == ir::Storage::argument;
  return is_argument ? address->variable() : nullptr;
}

llvm::Constant* table_of(const ir::Variable& argument, llvm::Module& module) {
  const std::string name = "table_" + std::to_string(argument.index);
  if (llvm::GlobalVariable* table = module.getNamedGlobal(name)) return table;
  llvm::Constant* bytes = llvm::ConstantDataArray::get(
      module.getContext(),
      llvm::ArrayRef(reinterpret_cast<const std::uint8_t*>(argument.image.data()), argument.image.size()));
  auto* table = new llvm::GlobalVariable(module, bytes->getType(), true, llvm::GlobalValue::InternalLinkage,
                                         bytes, name);
  table->setAlignment(llvm::Align(widest_access));
  return table;
}

const ir::Variable* unaliased_root(const ir::Node* address) {
  const ir::Variable* argument = argument_under(address);
  return argument != nullptr && argument->is_unaliased ? argument : nullptr;
}

}  // namespace

llvm::Value* Emitter::read(const ir::Variable& variable) {
  if (variable.storage == ir::Storage::argument) return kernel_argument(variable);
  if (!variable.in_memory()) {
    return code_.CreateLoad(unit_.type_of(variable.scalar), slot_of(variable),
                            access_to(variable).is_volatile);
  }
  return load(variable.scalar, code_.part(address_of(variable), 0), access_to(variable));
}

void Emitter::assign(const ir::Variable& variable, llvm::Value* value) {
  if (variable.in_memory()) {
    store(variable.scalar, value, code_.part(address_of(variable), 0), access_to(variable));
  } else {
    code_.CreateStore(value, slot_of(variable), access_to(variable).is_volatile);
  }
}

std::optional<std::uint64_t> Emitter::fixed_size(const ir::Variable& variable, bool /*for_writing*/) {
  return variable.is_dynamic ? std::nullopt : std::optional(variable.size);
}

Emitter::Place Emitter::place_of(const ir::Expr& pointer) {
  if (pointer->op != ir::Op::offset) {
    llvm::Value* root = value_of(pointer);

    return {root, root, code_.getInt64(0), pointer->op == ir::Op::address ? pointer->variable() : nullptr,
            argument_under(pointer.get())};
  }
  Place place = place_of(pointer->operands[0]);
  llvm::Value* bytes = value_of(pointer->operands[1]);
  llvm::Value* address = code_.CreatePtrAdd(code_.part(place.pointer, 0), bytes);
  place.pointer = code_.CreateInsertValue(place.root, address, 0);
  place.offset = place.offset == code_.getInt64(0) ? bytes : code_.CreateAdd(place.offset, bytes);
  return place;
}

/// Where it can, this gives a sum of integers, whose low bits LLVM can tell.
llvm::Value* Emitter::address_bits(const Place& place) {
  const bool is_base = place.argument != nullptr && begins_extent(*place.argument);
  llvm::Value* root =
      is_base ? extent_of(place.root, false).base : code_.as_integer(code_.part(place.root, 0));
  return code_.CreateAdd(root, place.offset);
}

Emitter::Position Emitter::position_of(const Place& place, bool for_writing) {
  if (place.variable != nullptr) {
    if (const auto size = fixed_size(*place.variable, for_writing))
      return {place.offset, code_.getInt64(*size)};
  }
  const Extent extent = extent_of(place.root, for_writing);
  if (place.argument != nullptr && begins_extent(*place.argument)) return {place.offset, extent.size};
  llvm::Value* start = code_.CreateSub(code_.as_integer(code_.part(place.root, 0)), extent.base);
  return {code_.CreateAdd(start, place.offset), extent.size};
}

llvm::Value* Emitter::fits(const Position& position, llvm::Value* bytes) {
  if (const auto* count = llvm::dyn_cast<llvm::ConstantInt>(bytes); count != nullptr && !count->isZero()) {
    // One comparison, with a limit that a loop computes once.
    llvm::Value* rest = code_.getInt64(count->getZExtValue() - 1);
    return code_.CreateICmpULT(position.offset,
                               code_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, position.size, rest));
  }
  llvm::Value* begins_inside = code_.CreateICmpULE(position.offset, position.size);
  llvm::Value* room = code_.CreateSub(position.size, position.offset);
  return code_.CreateAnd(begins_inside, code_.CreateICmpULE(bytes, room));
}

/// For `argument[index]` with an `int` index, one comparison of 32 bits; else null.
llvm::Value* Emitter::element_fits(const Place& place, llvm::Value* size_of_access) {
  namespace pattern = llvm::PatternMatch;
  llvm::Value* index = nullptr;
  std::uint64_t stride = 0;
  std::uint64_t bytes = 0;
  if (place.argument == nullptr || !begins_extent(*place.argument) ||
      !match(place.offset,
             pattern::m_Mul(pattern::m_SExt(pattern::m_Value(index)), pattern::m_ConstantInt(stride))) ||
      !match(size_of_access, pattern::m_ConstantInt(bytes)) || bytes == 0 || bytes > stride ||
      stride > INT32_MAX)
    return nullptr;
  llvm::Value* size = extent_of(place.root, false).size;
  llvm::Value* count =
      code_.CreateUDiv(code_.CreateAdd(size, code_.getInt64(stride - bytes)), code_.getInt64(stride));
  llvm::Value* limit = code_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, count, code_.getInt64(1U << 31));
  return code_.CreateICmpULT(code_.CreateSExt(index, code_.getInt32Ty()),
                             code_.CreateTrunc(limit, code_.getInt32Ty()));
}

llvm::Value* Emitter::or_resumed(llvm::Value* passes, const Place& place, const Position& position,
                                 llvm::Value* bytes, bool for_writing) {
  if (!unit_.options.resumes || llvm::isa<llvm::Constant>(position.size)) return passes;
  llvm::BasicBlock* checked = code_.GetInsertBlock();
  llvm::Value* answer = code_.choose(
      passes, [&] { return code_.getTrue(); },
      [&] { return resume_access(place.root, position.offset, bytes, for_writing); });
  checked->getTerminator()->setMetadata(llvm::LLVMContext::MD_prof,
                                        llvm::MDBuilder(unit_.context).createLikelyBranchWeights());
  return answer;
}

llvm::Value* Emitter::accessible(const ir::Node& node) {
  // A GPU thread may load what it does not need, so it tests an argument's range even without checks.
  if (unit_.options.unchecked && !(unit_.is_gpu && argument_under(node.operands[0].get()) != nullptr))
    return code_.getTrue();
  const Place place = place_of(node.operands[0]);
  llvm::Value* bytes = value_of(node.operands[1]);
  if (llvm::Value* answer = element_fits(place, bytes)) return answer;
  const Position position = position_of(place, node.op == ir::Op::writable);
  return or_resumed(fits(position, bytes), place, position, bytes, node.op == ir::Op::writable);
}

llvm::Value* Emitter::checked_address(const Place& place, const Use& use) {
  llvm::Value* address = code_.part(place.pointer, 0);
  // An initialiser needs no check, but its object may be watched.
  const bool only_tells =
      unit_.options.resumes && use.access.site == nullptr && (use.is_block || place.variable != nullptr);
  if ((!use.access.is_checked && !only_tells) || unit_.options.unchecked) return address;

  const Position position = position_of(place, use.is_write);
  llvm::Value* is_allowed = element_fits(place, use.bytes);
  if (is_allowed == nullptr) is_allowed = fits(position, use.bytes);
  if (unit_.is_gpu && use.access.align > 1) {
    const bool is_root_aligned = place.variable != nullptr && place.variable->align >= use.access.align;
    llvm::Value* bits = is_root_aligned ? place.offset : address_bits(place);
    is_allowed = code_.CreateAnd(is_allowed, code_.CreateIsNull(code_.CreateAnd(bits, use.access.align - 1)));
  }
  if (use.is_block) is_allowed = code_.CreateOr(is_allowed, code_.CreateIsNull(use.bytes));
  is_allowed = or_resumed(is_allowed, place, position, use.bytes, use.is_write);
  if (only_tells) return address;
  fail_if(code_.CreateNot(is_allowed), [&] { fail_access(use, place.root, position.offset); });
  return address;
}

/// The address alone, as memory and integers hold a pointer.
llvm::Value* Emitter::publish(llvm::Value* pointer) {
  if (!unit_.options.unchecked) note_if_stray(pointer);
  return stored_address(pointer);
}

llvm::Value* Emitter::load(Scalar type, llvm::Value* address, const ir::Access& access) {
  if (type == Scalar::ptr) return look_up(load_real(Scalar::u64, address, access));
  if (!is_complex(type)) return load_real(type, address, access);
  const Scalar part = part_of(type);
  return code_.assemble(unit_.type_of(type),
                        {load_real(part, address, access),
                         load_real(part, code_.at(address, size_of(part)), access_to_part(access, part))});
}

void Emitter::store(Scalar type, llvm::Value* value, llvm::Value* address, const ir::Access& access) {
  if (type == Scalar::ptr) {
    store_real(Scalar::u64, publish(value), address, access);
  } else if (is_complex(type)) {
    const Scalar part = part_of(type);
    store_real(part, code_.part(value, 0), address, access);
    store_real(part, code_.part(value, 1), code_.at(address, size_of(part)), access_to_part(access, part));
  } else {
    store_real(type, value, address, access);
  }
}

llvm::Value* Emitter::load(const ir::Node& node) {
  const ir::Access access = as_made(node.access(), unit_.options);
  const Use use{access, code_.getInt64(size_of(node.type)), false, false, node.operands[0].get()};
  const Place place = place_of(node.operands[0]);
  llvm::Value* address = checked_address(place, use);
  if (place.argument != nullptr && place.argument->is_table && !access.is_volatile)
    return load(node.type, code_.CreatePtrAdd(table_of(*place.argument, unit_.module), place.offset), access);
  llvm::Value* value = load(node.type, address, access);
  const ir::Variable* root = unaliased_root(node.operands[0].get());
  if (auto* plain = llvm::dyn_cast<llvm::LoadInst>(value); plain && root && !plain->isVolatile())
    unit_.set_apart(*plain, *root);
  return value;
}

void Emitter::emit(const ir::Store& stmt) {
  const Place place = place_of(stmt.address);
  llvm::Value* value = value_of(stmt.value);
  const ir::Access access = as_made(stmt.access, unit_.options);
  const Use use{access, code_.getInt64(size_of(stmt.value->type)), true, false, stmt.address.get()};
  store(stmt.value->type, value, checked_address(place, use), access);
  if (const ir::Variable* root = unaliased_root(stmt.address.get()))
    unit_.set_apart(code_.GetInsertBlock()->back(), *root);
}

void Emitter::emit(const ir::Copy& stmt) {
  const Place to = place_of(stmt.to);
  const Place from = place_of(stmt.from);
  llvm::Value* bytes = value_of(stmt.size);
  const ir::Access from_access = as_made(stmt.from_access, unit_.options);
  const ir::Access to_access = as_made(stmt.to_access, unit_.options);
  llvm::Value* source = checked_address(from, {from_access, bytes, false, true});
  llvm::Value* target = checked_address(to, {to_access, bytes, true, true});
  copy_bytes(target, source, bytes, std::min(to_access.align, from_access.align));
}

void Emitter::emit(const ir::Fill& stmt) {
  const Place to = place_of(stmt.to);
  llvm::Value* byte = value_of(stmt.byte);
  llvm::Value* bytes = value_of(stmt.size);
  const ir::Access access = as_made(stmt.access, unit_.options);
  fill_bytes(checked_address(to, {access, bytes, true, true}), byte, bytes, access.align);
}

}  // namespace accsh::jit
