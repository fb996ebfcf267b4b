#include "tests/failure/faulty_driver.hpp"

#include <fmt/core.h>

#include <mutex>
#include <string_view>
#include <utility>

#include "tests/simt/emulator.hpp"

namespace accsh::testing {
namespace {

namespace cuda = runtime::cuda;
using runtime::CudaDriver;

constexpr cuda::Result invalid_context = 201;

/// What a function does besides its work.
struct Role {
  const char* name = nullptr;
  const char* resource = nullptr;
  int change = 0;  ///< 1 if it hands out the resource, -1 if it takes it back.
  bool needs_context = true;
};

template <auto Member>
Role& role_of() {
  static Role role;
  return role;
}

int& pushed_contexts() {
  thread_local int count = 0;
  return count;
}

std::mutex& mutex() {
  static std::mutex one;
  return one;
}

// Translating a kernel would take most of the time of a test, so each is translated once and never unloaded.
cuda::Result load_once(cuda::Module* module, const void* image, unsigned count, int* options, void** values) {
  static auto& loaded = *new std::map<std::string, cuda::Module>;
  cuda::Module& known = loaded[static_cast<const char*>(image)];
  const cuda::Result result =
      known != nullptr ? cuda::success : simt::driver().load_module(&known, image, count, options, values);
  *module = known;
  return result;
}

CudaDriver inner_table() {
  CudaDriver table = simt::driver();
  table.load_module = load_once;
  table.unload_module = [](cuda::Module) { return cuda::success; };
  return table;
}

template <auto Member, typename... Arguments>
cuda::Result relay(Arguments... arguments) {
  const Role& role = role_of<Member>();
  FaultyDriver& state = FaultyDriver::instance();
  const std::scoped_lock lock(mutex());
  ++state.calls_by_name[role.name];
  const bool fails = ++state.calls == state.failing_call;
  if (fails) state.failed = role.name;

  // Nobody could do anything more about a resource that the driver would not take back, so it does.
  if (role.change >= 0) {
    if (fails) return state.failure;
    if (role.needs_context && pushed_contexts() == 0) return invalid_context;
  }
  FaultyDriver::is_inside() = true;
  const cuda::Result result = (inner_table().*Member)(arguments...);
  FaultyDriver::is_inside() = false;
  if (result != cuda::success) return result;
  if (role.resource != nullptr) state.held[role.resource] += role.change;
  if (role.resource != nullptr && role.resource == std::string_view("push_context"))
    pushed_contexts() += role.change;
  return fails ? state.failure : result;
}

class Wrapper {
 public:
  template <auto Member>
  void plain(const char* name, bool needs_context = true) {
    wrap<Member>({name, nullptr, 0, needs_context});
  }

  template <auto Take, auto GiveBack>
  void pair(const char* take, const char* give_back, bool needs_context = true) {
    wrap<Take>({take, take, 1, needs_context});
    wrap<GiveBack>({give_back, take, -1, needs_context});
  }

  CudaDriver table = simt::driver();

 private:
  template <auto Member>
  void wrap(Role role) {
    role_of<Member>() = role;
    table.*Member = relay<Member>;
  }
};

CudaDriver make_table() {
  using D = CudaDriver;
  Wrapper wrapper;
  wrapper.plain<&D::init>("init", false);
  wrapper.plain<&D::version>("version", false);
  wrapper.plain<&D::device_count>("device_count", false);
  wrapper.plain<&D::device>("device", false);
  wrapper.plain<&D::device_name>("device_name", false);
  wrapper.plain<&D::device_attribute>("device_attribute", false);
  wrapper.pair<&D::retain_context, &D::release_context>("retain_context", "release_context", false);
  wrapper.pair<&D::push_context, &D::pop_context>("push_context", "pop_context", false);
  wrapper.plain<&D::get_limit>("get_limit");
  wrapper.plain<&D::set_limit>("set_limit");
  wrapper.plain<&D::memory_info>("memory_info");
  wrapper.pair<&D::allocate, &D::free>("allocate", "free");
  wrapper.pair<&D::allocate_host, &D::free_host>("allocate_host", "free_host");
  wrapper.pair<&D::pin, &D::unpin>("pin", "unpin");
  wrapper.plain<&D::upload>("upload");
  wrapper.plain<&D::download>("download");
  wrapper.plain<&D::copy>("copy");
  wrapper.plain<&D::fill>("fill");
  wrapper.pair<&D::create_stream, &D::destroy_stream>("create_stream", "destroy_stream");
  wrapper.plain<&D::wait_stream>("wait_stream");
  wrapper.plain<&D::query_stream>("query_stream");
  wrapper.plain<&D::stream_after>("stream_after");
  wrapper.pair<&D::create_event, &D::destroy_event>("create_event", "destroy_event");
  wrapper.plain<&D::record_event>("record_event");
  wrapper.plain<&D::wait_event>("wait_event");
  wrapper.plain<&D::elapsed_ms>("elapsed_ms");
  wrapper.pair<&D::load_module, &D::unload_module>("load_module", "unload_module");
  wrapper.plain<&D::find_function>("find_function");
  wrapper.plain<&D::function_attribute>("function_attribute");
  wrapper.plain<&D::launch>("launch");
  wrapper.pair<&D::create_graph, &D::destroy_graph>("create_graph", "destroy_graph");
  wrapper.plain<&D::add_kernel>("add_kernel");
  wrapper.pair<&D::instantiate, &D::destroy_executable>("instantiate", "destroy_executable");
  wrapper.plain<&D::launch_executable>("launch_executable");
  wrapper.plain<&D::update_kernel>("update_kernel");
  wrapper.plain<&D::pointer_attribute>("pointer_attribute");
  return wrapper.table;
}

}  // namespace

FaultyDriver& FaultyDriver::instance() {
  static FaultyDriver one;
  return one;
}

bool& FaultyDriver::is_inside() {
  thread_local bool is = false;
  return is;
}

const CudaDriver& FaultyDriver::table() {
  static const CudaDriver one = make_table();
  return one;
}

void FaultyDriver::fail_call(std::uint64_t number, cuda::Result result) {
  const std::scoped_lock lock(mutex());
  calls = 0;
  failing_call = number;
  failure = result;
  failed.clear();
}

std::string FaultyDriver::take_leaks() {
  std::string leaks;
  for (const auto& [resource, count] : std::exchange(held, {})) {
    if (count != 0) leaks += fmt::format("{} of {}; ", count, resource);
  }
  return leaks;
}

}  // namespace accsh::testing
