// A GPU thread's calls, and the faults and output that it leaves for the host.
#include "ir/shown_variables.hpp"
#include "jit/gpu_emitter.hpp"
#include "jit/gpu_subscripts.hpp"
#include "runtime/gpu_abi.hpp"

namespace accsh::jit {
namespace {

using What = runtime::DeviceSite::What;

}  // namespace

llvm::Value* GpuEmitter::site_id(runtime::DeviceSite device_site, const Site& site) {
  // A sum folds with those that the calls have made.
  return code_.CreateBinOp(
      definition_.function == gpu_.kernel.entry ? llvm::Instruction::Or : llvm::Instruction::Add,
      code_.function().getArg(GpuUnit::kernel_number_parameter),
      code_.getInt64(gpu_.add_site(std::move(device_site), site)));
}

void GpuEmitter::fail(runtime::DeviceSite device_site, const Site& site, Values facts, const Values& values) {
  constexpr std::size_t most_facts = 4;
  static_assert(std::tuple_size_v<decltype(runtime::gpu::FaultRecord::values)> == ir::most_shown_variables);
  facts.resize(most_facts, code_.getInt64(0));
  facts.append(values);
  if (gpu_.kernel.expects_fault) facts.resize(most_facts + ir::most_shown_variables, code_.getInt64(0));
  Values arguments{context_, site_id(std::move(device_site), site)};
  arguments.append(facts);
  code_.call("accsh_fail", code_.getVoidTy(), arguments);
}

// To record a value keeps its register busy until the check, so only a kernel that expects to fault does.
Emitter::Values GpuEmitter::add_shown(runtime::DeviceSite& device_site, bool may_record,
                                      const ir::Node* address) {
  using Source = runtime::DeviceValue::Source;
  const SolvedSubscript solved = address != nullptr ? solve_subscript(*address) : SolvedSubscript{};
  device_site.subscript = solved.subscript;
  Values recorded;
  for (const ir::Variable* variable : shown_variables()) {
    runtime::DeviceValue value{{variable->name, variable->where, variable->scalar}};
    if (may_record && gpu_.kernel.expects_fault) {
      value.source = Source::record;
      value.index = static_cast<std::uint32_t>(recorded.size());
      recorded.push_back(shown_bits(*variable));
    } else if (variable->storage == ir::Storage::argument) {
      value.source = Source::argument;
      value.index = variable->index;
    } else if (variable == solved.variable) {
      value.source = Source::subscript;
    }
    device_site.values.push_back(std::move(value));
  }
  return recorded;
}

void GpuEmitter::fail_access(const Use& use, llvm::Value* root, llvm::Value* offset) {
  const Extent extent = extent_of(root, use.is_write);
  runtime::DeviceSite site{.what = use.is_write ? What::write : What::read, .align = use.access.align};
  const Values values = add_shown(site, true, use.address);
  fail(std::move(site), *use.access.site, {offset, use.bytes, extent.base, extent.size}, values);
}

void GpuEmitter::fail_division(const Site& site) {
  runtime::DeviceSite device_site{.what = What::division};
  const Values values = add_shown(device_site, true);
  fail(std::move(device_site), site, {}, values);
}

void GpuEmitter::fail_with(Kind kind, const Site& site) { fail({.what = What::message, .kind = kind}, site); }

llvm::Value* GpuEmitter::call_function(const ir::Call& call, const Values& arguments) {
  if (call.function == nullptr)
    throw Fault(Kind::internal, where_, "the plan left a call through a pointer in a kernel");
  Values hidden;
  for (unsigned i = 0; i < unit_.hidden_parameters.size(); i++) hidden.push_back(code_.function().getArg(i));
  hidden[GpuUnit::chain_parameter] = chain_;
  hidden[GpuUnit::fuel_parameter] = fuel_;
  if (const auto step = gpu_.call_paths.steps.find(&call); step != gpu_.call_paths.steps.end()) {
    llvm::Value*& path = hidden[GpuUnit::kernel_number_parameter];
    path = code_.CreateAdd(path, code_.getInt64(step->second * runtime::gpu::most_sites));
  }
  return code_.CreateCall(unit_.function_for(*call.function), flatten(hidden, arguments));
}

llvm::Value* GpuEmitter::call_builtin(const ir::Call& call, const Values& arguments) {
  const ir::Builtin::Kind kind = call.builtin->kind;
  if (kind == ir::Builtin::Kind::heap) return call_heap(call, arguments);
  if (kind != ir::Builtin::Kind::output && kind != ir::Builtin::Kind::fatal) {
    throw Fault(Kind::no_device_code, call.site->where,
                "'{}' needs the host, so a kernel cannot call it; call it outside the region",
                call.builtin->name);
  }
  record_call(call, arguments);
  if (kind == ir::Builtin::Kind::fatal) {
    // The claim tells the other threads that this one is gone.
    fail_if(code_.getTrue(), [&] {
      code_.call("accsh_claim_fault", code_.getInt1Ty(), {context_});
      code_.call("accsh_exit", code_.getVoidTy(), {});
    });
  }
  return nullptr;
}

void GpuEmitter::record_call(const ir::Call& call, const Values& arguments) {
  gpu_.code.records_calls = true;
  runtime::DeviceSite site{.what = What::call, .invoke = call.builtin->invoke};
  for (const ir::Expr& argument : call.arguments) site.types.push_back(argument->type);
  if (call.builtin->kind == ir::Builtin::Kind::fatal) add_shown(site, false);

  // The record as a list: each piece is a word, or a string with the bytes that it takes.
  struct Piece {
    llvm::Value* value;
    llvm::Value* string_bytes = nullptr;
  };
  std::vector<Piece> pieces{{site_id(site, *call.site)}};
  for (const auto [type, value] : llvm::zip(site.types, arguments)) {
    if (type == Scalar::ptr) {
      llvm::Value* bytes = code_.call("accsh_string_bytes", code_.getInt64Ty(), code_.parts(value));
      pieces.insert(pieces.end(), {{code_.part(value, 0)}, {bytes}, {code_.part(value, 0), bytes}});
    } else if (is_integer(type)) {
      pieces.push_back({code_.CreateIntCast(value, code_.getInt64Ty(), is_signed(type))});
    } else {
      for (llvm::Value* part : code_.parts(value)) pieces.push_back({part});
    }
  }

  Values offsets{code_.getInt64(8)};
  for (const Piece& piece : pieces) {
    llvm::Value* bytes = piece.string_bytes != nullptr ? piece.string_bytes : code_.getInt64(8);
    offsets.push_back(
        code_.CreateAdd(offsets.back(), code_.CreateAnd(code_.CreateAdd(bytes, code_.getInt64(7)), ~7ULL)));
  }
  llvm::Value* record = code_.call("accsh_reserve_record", context_->getType(), {context_, offsets.back()});
  code_.when(code_.CreateIsNotNull(record), [&] {
    code_.CreateStore(offsets.back(), record);
    for (const auto [piece, offset] : llvm::zip(pieces, offsets)) {
      llvm::Value* place = code_.CreatePtrAdd(record, offset);
      if (piece.string_bytes != nullptr) {
        copy_bytes(place, piece.value, piece.string_bytes, 1);
      } else {
        code_.CreateStore(piece.value, place);
      }
    }
  });
}

llvm::Value* GpuEmitter::call_math(const ir::Builtin& builtin, const Values& arguments) {
  const std::string name(builtin.name);
  gpu_.math_uses.emplace(name, where_);
  llvm::CallInst* call =
      code_.call(std::string(math_prefix) + name, unit_.type_of(builtin.signature.result), arguments);
  mark_pure(*call->getCalledFunction());
  return call;
}

}  // namespace accsh::jit
