// An engine's native libraries: links a program to them, and carries its calls there and their callbacks
// back.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "ir/native.hpp"
#include "ir/program.hpp"
#include "stdlib/native/convention.hpp"
#include "stdlib/native/reach.hpp"
#include "stdlib/native/shared_libraries.hpp"
#include "stdlib/native/visits.hpp"

namespace accsh::stdlib::native {

/// While a script runs, any of its threads may call.
class Bridge final : public ir::NativeLinker {
 public:
  Bridge(SharedLibraries libraries, Reach::Expose expose)
      : libraries_(std::move(libraries)), expose_(std::move(expose)) {}

  [[nodiscard]] std::optional<ir::NativeSymbol> find(std::string_view name) override;
  [[nodiscard]] const ir::Builtin& builtin(std::string_view name) const override;
  [[nodiscard]] const void* layout(const ir::Type& result,
                                   std::span<const ir::Type* const> arguments) override;

  [[nodiscard]] const SharedLibraries& libraries() const { return libraries_; }

  /// The indices of the script's functions that native code was given, and may call at any time.
  [[nodiscard]] std::vector<std::uint32_t> callbacks();

  /// Throws the fault of a callback that could not run.
  void finish() { visits_.raise_stray({}); }

  const ir::Program* program = nullptr;  ///< The engine sets it before any code runs.

 private:
  /// What the handle of a layout points to.
  struct Route {
    Route(Bridge& owner, const CallLayout& layout) : bridge(owner), convention(layout) {}

    Bridge& bridge;
    Convention convention;
  };

  static void invoke(runtime::Call& call);
  const Route& route_for(CallLayout layout);
  void require_code(const runtime::Call& call, runtime::Address function);
  void pass_arguments(const runtime::Call& call, const CallLayout& layout, Convention::Frame& frame);
  void pass_hooks(const runtime::Call& call);
  runtime::Address pass_pointer(const runtime::Call& call, runtime::Pointer pointer, std::string_view what);
  runtime::Address callable(const runtime::Call& call, runtime::Address function);
  void run_callback(const runtime::Call& call, std::uint32_t index, const CallLayout& layout,
                    Convention::Frame& frame);

  const SharedLibraries libraries_;
  const Reach::Expose expose_;
  const ir::Builtin direct_{.name = ir::native_call::direct,
                            .signature = {Scalar::none, {Scalar::u64, Scalar::ptr, Scalar::ptr}},
                            .is_variadic = true,
                            .invoke = invoke};
  const ir::Builtin through_pointer_{.name = ir::native_call::through_pointer,
                                     .signature = direct_.signature,
                                     .is_variadic = true,
                                     .invoke = invoke};
  std::map<std::string, std::optional<ir::NativeSymbol>, std::less<>> symbols_;  ///< Each that was asked for.
  std::vector<runtime::Address*> hooks_;  ///< Those of their variables that could hold a function's address.
  Visits visits_;

  std::recursive_mutex mutex_;  ///< Guards the rest.
  std::map<CallLayout, std::unique_ptr<Route>> routes_;
  std::map<std::uint32_t, Closure> closures_;  ///< By the function's index.
  std::set<runtime::Address> known_code_;
};

}  // namespace accsh::stdlib::native
