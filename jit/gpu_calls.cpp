// A GPU thread's calls, and the faults and output that it leaves for the host.
#include "jit/gpu_emitter.hpp"

namespace accsh::jit {
namespace {

using What = runtime::DeviceSite::What;

}  // namespace

llvm::Value* GpuEmitter::site_id(runtime::DeviceSite device_site, const Site& site) {
  return code_.CreateOr(code_.function().getArg(GpuUnit::kernel_number_parameter),
                        gpu_.add_site(std::move(device_site), site));
}

void GpuEmitter::fail(runtime::DeviceSite device_site, const Site& site, Values facts) {
  facts.resize(4, code_.getInt64(0));
  Values arguments{context_, site_id(std::move(device_site), site)};
  arguments.append(facts);
  code_.call("accsh_fail", code_.getVoidTy(), arguments);
}

void GpuEmitter::fail_access(const Use& use, llvm::Value* root, llvm::Value* offset) {
  const Extent extent = extent_of(root, use.is_write);
  fail({.what = use.is_write ? What::write : What::read, .align = use.access.align}, *use.access.site,
       {offset, use.bytes, extent.base, extent.size});
}

void GpuEmitter::fail_division(const Site& site) { fail({.what = What::division}, site); }

void GpuEmitter::fail_with(Kind kind, const Site& site) { fail({.what = What::message, .kind = kind}, site); }

llvm::Value* GpuEmitter::call_function(const ir::Call& call, const Values& arguments) {
  if (call.function == nullptr)
    throw Fault(Kind::internal, where_, "the plan left a call through a pointer in a kernel");
  Values hidden;
  for (unsigned i = 0; i < unit_.hidden_parameters.size(); i++) hidden.push_back(code_.function().getArg(i));
  hidden[GpuUnit::chain_parameter] = chain_;
  hidden[GpuUnit::fuel_parameter] = fuel_;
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
