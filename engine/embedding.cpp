#include "engine/embedding.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "engine/dynamic.hpp"
#include "engine/host_names.hpp"
#include "engine/report.hpp"
#include "ir/walk.hpp"
#include "runtime/alarm.hpp"
#include "runtime/faults.hpp"
#include "runtime/native_work.hpp"
#include "runtime/offload.hpp"
#include "stdlib/state.hpp"

namespace accsh::engine {
namespace {

Error too_early(std::string_view what) {
  return refusal({Kind::usage,
                  {},
                  "{} cannot be called from this callback; call it when the engine has returned",
                  what});
}

bool is_same(Passage one, Passage other) {
  return one.way == other.way && one.type == other.type && one.is_const == other.is_const;
}

/// The number by which an expression hands its value to `__host_function`.
constexpr int value_taker = -1;

const ir::Variable& value_variable(const Compiled& compiled) {
  const ir::Variable* found = nullptr;
  for (const ir::Function* function : compiled.start_up) {
    ir::walk(function->body, [&](const ir::Stmt& stmt) {
      const auto* declare = stmt.as<ir::Declare>();
      if (found == nullptr && declare != nullptr && declare->variable->name == "__value")
        found = declare->variable;
    });
  }
  if (found == nullptr) throw Fault(Kind::usage, {}, "this is not one expression; give statements to eval");
  return *found;
}

/// Throws unless the handle has an engine.
Embedding& owner_of(const Handle* handle) {
  if (handle == nullptr || *handle->owner == nullptr) [[unlikely]] {
    throw refusal({Kind::usage,
                   {},
                   "this function {}; get one from Engine::function",
                   handle == nullptr ? "is empty" : "has outlived its engine"});
  }
  return **handle->owner;
}

}  // namespace

Error refusal(const Fault& fault) {
  return make_error(Error::Phase::setup, {&fault.diagnostic, 1}, Sources());
}

class Embedding::TurnScope {
 public:
  TurnScope(Embedding& embedding, runtime::Thread* caller)
      : turn_(embedding.turn_), outer_(std::exchange(turn_, {true, caller})) {}
  TurnScope(const TurnScope&) = delete;
  TurnScope& operator=(const TurnScope&) = delete;
  ~TurnScope() { turn_ = outer_; }

 private:
  Turn& turn_;
  Turn outer_;
};

struct Embedding::Invocation {
  const Handle& handle;
  detail::Signature signature;
  const View* arguments;
  Receiver result;
  bool follows_default_stream = false;
};

/// Gives the status if the code calls `exit`.
template <typename Code>
std::optional<int> Embedding::run(const Code& code) {
  runtime::Thread* caller = turn_.caller;
  const TurnScope busy(*this, nullptr);
  if (caller != nullptr) return session_->run_nested_code(*caller, code);
  std::optional<int> status;
  session_->reporting_mistakes([&] { status = session_->run_script_code(code); });
  return status;
}

Embedding::Embedding(std::unique_ptr<Session> session)
    : session_(std::move(session)),
      loans_(session_->thread()),
      passed_(*session_, types_, self_),
      variables_(border_, types_),
      callbacks_(border_, types_) {
  auto& library = static_cast<stdlib::State&>(*session_->runtime().library);
  library.call_host = [this](runtime::Call& call) { call_host(call); };
}

Embedding::Use::Use(Embedding& embedding) : embedding_(embedding) {
  if (embedding.session_->runtime().has_lost_threads()) [[unlikely]] {
    throw refusal({Kind::usage,
                   {},
                   "this engine had started threads before the process forked, and a child has none "
                   "of them; make a new engine in the child"});
  }
  ++embedding.uses_;
}

void Embedding::discard(std::unique_ptr<Embedding> embedding) noexcept {
  if (embedding == nullptr) return;
  Embedding* kept = embedding.release();
  *kept->self_ = nullptr;
  if (kept->uses_ == 0) destroy(kept);
}

/// A forked child cannot end the threads of its parent, so there the memory stays until the process ends.
void Embedding::destroy(Embedding* embedding) noexcept {
  if (!embedding->session_->runtime().has_lost_threads()) on_large_stack([embedding] { delete embedding; });
}

Embedding::~Embedding() {
  // The devices wait for their queues as they close, and a kernel there may be endless.
  session_->runtime().alarm().raise(runtime::Alarm::Cause::interrupt);
}

/// Runs something that may compile or bind, which no running script could survive.
/// The fault of a queued kernel is thrown afterwards: the host counts on having its memory back.
void Embedding::change(std::string_view what, const std::function<void()>& action) {
  if (turn_.is_busy) throw too_early(what);
  std::exception_ptr late_fault;
  try {
    wait();
  } catch (...) {
    late_fault = std::current_exception();
  }
  const TurnScope busy(*this, nullptr);
  ++edition_;
  with_errors(Error::Phase::setup, session_->sources(), action);
  if (late_fault) std::rethrow_exception(late_fault);
}

/// Runs something that a defined function may ask for too. Other callbacks come from the midst of the
/// engine's work.
void Embedding::inspect(std::string_view what, const std::function<void()>& action) {
  if (turn_.is_busy && turn_.caller == nullptr) throw too_early(what);
  with_errors(Error::Phase::setup, session_->sources(), [&] {
    if (!turn_.is_busy) settle();
    action();
  });
}

/// Makes bindings and code agree with the program.
void Embedding::settle() {
  if (settled_edition_ == edition_) return;
  const TurnScope busy(*this, nullptr);
  variables_.settle();
  session_->run({});
  settled_edition_ = edition_;
}

int Embedding::eval(const Source& source) {
  if (!turn_.is_busy) wait();
  int status = 0;
  change("eval", [&] {
    const runtime::Alarm::Watch watch(session_->runtime().alarm());
    variables_.settle();
    const std::size_t handlers = session_->library().exit_handlers().size();
    try {
      const Compiled compiled = session_->compiler().compile({&source, 1});
      session_->reporting_mistakes([&] { status = session_->finish(session_->run(compiled).value_or(0)); });
    } catch (...) {
      session_->library().drop_exit_handlers(handlers);
      throw;
    }
  });
  return status;
}

void Embedding::compute(std::string_view expression, const Reader& reader) {
  if (!turn_.is_busy) wait();
  change("evaluate", [&] {
    const runtime::Alarm::Watch watch(session_->runtime().alarm());
    variables_.settle();
    // The expression has a line to itself, so that messages show only that.
    const Source source{"<expression>",
                        fmt::format("{{ __auto_type __value = (\n{}\n); __host_function({}, &__value); }}",
                                    expression, value_taker)};
    const Compiled compiled = session_->compiler().compile({&source, 1});
    bool is_taken = false;
    take_value_ = [&](runtime::Call& call) {
      ir::Variable variable = value_variable(compiled);
      variable.name = expression;
      variable.where = {};
      runtime::checked_range(*call.thread, *call.site, call.arguments[1].pointer, variable.size, false);
      reader(variable, call.arguments[1].pointer);
      is_taken = true;
    };
    try {
      session_->reporting_mistakes([&] {
        session_->run(compiled);
        session_->wait();
      });
    } catch (...) {
      take_value_ = nullptr;
      throw;
    }
    take_value_ = nullptr;
    if (is_taken) return;
    const Fault fault(Kind::exit, {}, "'{}' has no value, as the script has ended", expression);
    throw make_error(Error::Phase::run, {&fault.diagnostic, 1}, session_->sources());
  });
}

void Embedding::evaluate(std::string_view expression, Passage passage, Receiver value) {
  compute(expression, [&](const ir::Variable& variable, runtime::Pointer object) {
    variables_.read(variable, object, passage, value);
  });
}

Value Embedding::evaluate(std::string_view expression) {
  Value value;
  compute(expression, [&](const ir::Variable& variable, runtime::Pointer object) {
    const Site site{{}, variable.name};
    View view{reinterpret_cast<const void*>(object.address)};
    if (passage_for(site, *variable.type).way == Way::address)
      view.data = *static_cast<const void* const*>(view.data);
    value = value_of(session_->thread(), border_, site, *variable.type, view);
  });
  return value;
}

std::vector<Prototype> Embedding::functions() const {
  std::vector<Prototype> prototypes;
  for (const auto& [name, named] : session_->compiler().analyzer().names()) {
    if (named.function != nullptr && !named.function->is_library)
      prototypes.push_back(prototype_of(*named.function, session_->sources()));
  }
  return prototypes;
}

bool Embedding::revoke(const void* object) {
  if (turn_.is_busy && turn_.caller == nullptr) throw too_early("revoke");
  return passed_.revoke(object);
}

bool Embedding::contains(std::string_view name) const {
  const sema::Analyzer& names = session_->compiler().analyzer();
  return names.find_function(name) != nullptr || names.find_variable(name) != nullptr;
}

void Embedding::get(std::string_view name, Passage passage, Receiver value) {
  inspect("get", [&] { variables_.get(name, passage, value); });
}

void Embedding::set(std::string_view name, Passage passage, View value) {
  if (!contains(name)) change("set, of a new variable,", [&] { variables_.define(name, passage); });
  inspect("set", [&] { variables_.set(name, passage, value); });
}

void Embedding::bind(std::string_view name, Passage passage, View memory,
                     std::span<const std::size_t> extents) {
  change("bind", [&] { variables_.bind(name, passage, memory, extents); });
}

void Embedding::unbind(std::string_view name) {
  change("unbind", [&] { variables_.unbind(name); });
}

void Embedding::define(std::string_view name, detail::Signature signature, detail::Callback callback) {
  change("define", [&] { callbacks_.define(name, signature, std::move(callback)); });
}

void Embedding::define_struct(std::string_view name, const detail::Type& type,
                              std::vector<detail::Member> members) {
  std::ranges::stable_sort(members, {}, &detail::Member::offset);
  HostTypes::Struct described{std::string(name)};
  for (const detail::Member& member : members)
    described.members.push_back({std::string(member.name), member.offset, member.type});
  const std::string_view what = type.kind == detail::Type::Kind::handle ? "handle" : "struct";
  change(fmt::format("define_{}", what), [&] {
    if (const HostTypes::Struct* earlier = types_.find(type)) {
      if (*earlier == described) return;
      throw Fault(Kind::usage, {}, "scripts know this {} already, as '{}'; describe it once", what,
                  earlier->name);
    }
    if (contains(name))
      throw Fault(Kind::link, {}, "'{}' is defined already; give the {} another name", name, what);
    declare_for_host(*session_, name, types_.definition(type, described), false);
    types_.add(type, std::move(described));
  });
}

void Embedding::wait() {
  if (turn_.is_busy && turn_.caller == nullptr) throw too_early("wait");
  run([this] { session_->runtime().offload().finish(); });
}

std::shared_ptr<Handle> Embedding::function(std::string_view name, detail::Signature signature) {
  auto handle = std::make_shared<Handle>();
  handle->owner = self_;
  handle->site.name = name;
  handle->signature.assign(signature.begin(), signature.end());
  inspect("function", [&] {
    if (!signature.empty()) require_callable(name, signature);
    resolve(*handle);
  });
  for (auto [known, end] = handles_.equal_range(name); known != end; ++known) {
    if (std::ranges::equal(known->second->signature, signature, is_same)) return known->second;
  }
  return handles_.emplace(name, std::move(handle))->second;
}

void Embedding::resolve(Handle& handle) {
  const std::string& name = handle.site.name;
  const ir::Function* function = handle.is_pointer ? session_->compiler().program().functions[handle.index]
                                                   : session_->compiler().analyzer().find_function(name);
  if (function == nullptr) throw undefined(*session_, name, true);
  handle.site.where = function->is_library ? Location{} : function->where;
  if (!handle.signature.empty() && !types_.is_callable_as(handle.signature, *function->type)) {
    throw Fault(Kind::type, handle.site.where,
                "'{}' has the type '{}', but the host calls it as '{}'; make the two agree", name,
                ir::to_string(*function->type), types_.declaration(detail::Signature(handle.signature), ""));
  }
  handle.index = function->index;
  handle.edition = edition_;
}

inline void Embedding::prepare(Handle& handle) {
  if (handle.edition != edition_ || turn_.is_busy) [[unlikely]] {
    inspect("a script's function", [&] {
      if (handle.edition != edition_) resolve(handle);
    });
  }
}

void Embedding::call(Handle& handle, const View* arguments, Receiver result) {
  prepare(handle);
  call({handle, handle.signature, arguments, result});
}

Value Embedding::call(Handle& handle, std::span<const Value> arguments) {
  prepare(handle);
  const ir::Function& function = *session_->compiler().program().functions[handle.index];
  runtime::Thread& thread = current_thread();
  Value result;
  auto take = [&](View view) {
    result = value_of(thread, border_, handle.site, *function.type->element, view);
  };
  with_errors(Error::Phase::setup, session_->sources(), [&] {
    const DynamicArguments given(types_, function, handle.site, arguments);
    call({handle, given.signature(), given.views(), Receiver::of(take), given.has_device_memory()});
  });
  return result;
}

void Embedding::call(const Invocation& invocation) {
  const Handle& handle = invocation.handle;
  runtime::Thread& thread = current_thread();
  const std::size_t loans = loans_.count();
  const std::size_t handlers = turn_.is_busy ? SIZE_MAX : session_->library().exit_handlers().size();
  std::optional<int> status;
  try {
    status = run([&] { invoke(thread, invocation); });
  } catch (...) {
    session_->library().drop_exit_handlers(handlers);
    end_loans(loans);
    throw;
  }
  if (status && loans_.count() != loans) session_->abandon_queues();
  end_loans(loans);
  if (!status) return;
  const Fault fault(Kind::exit, handle.site.where, "'{}' did not return, as the script called exit({})",
                    handle.site.name, *status);
  throw make_error(Error::Phase::run, {&fault.diagnostic, 1}, session_->sources());
}

void Embedding::invoke(runtime::Thread& thread, const Invocation& invocation) {
  const auto& [handle, signature, arguments, result, follows_default_stream] = invocation;
  const Passage returned = signature[0];
  const bool returns_struct = returned.way == Way::value && returned.type->kind == detail::Type::Kind::record;
  const std::size_t locals = thread.locals.mark();
  const std::size_t loans = loans_.count();

  // A struct is returned through a pointer that comes first.
  std::array<runtime::Value, 1 + most_parameters> values;
  if (returns_struct)
    values[0].pointer = thread.locals.allocate(returned.type->size, returned.type->align, nullptr);
  pass_arguments(thread, border_, signature.subspan(1), arguments, &values[1]);
  if (follows_default_stream) const runtime::NativeWork hosts_work(thread);
  runtime::Value value;
  session_->back_ends().call(thread, handle.index, &values[returns_struct ? 0 : 1], value);

  // The host takes its memory back now, and the fault of a kernel that has it is this call's.
  if (loans_.count() != loans) thread.runtime().offload().finish();
  thread.runtime().alarm().check_time(handle.site.where);
  if (returned.type->kind != detail::Type::Kind::none)
    result(view_of(thread, border_, handle.site, returned, returns_struct ? values[0] : value));
  if (thread.locals.mark() != locals) thread.locals.release(locals);
}

void Embedding::end_loans(std::size_t kept) {
  while (loans_.count() > kept) loans_.take_back(loans_.count() - 1);
}

void Embedding::call_host(runtime::Call& call) {
  if (call.arguments[0].integer == value_taker && take_value_ && call.thread == &session_->thread())
    return take_value_(call);
  // A lone thread takes no lock, so that the function can start a team whose threads come here.
  std::unique_lock lock(team_mutex_, std::defer_lock);
  if (call.thread->has_company() || call.thread->in_kernel()) lock.lock();
  const TurnScope hosts_turn(*this, call.thread);
  call.thread->memory().watches.end_shared();
  if (!is_discarded()) callbacks_.call(call);
  // What its functions use may have gone with it.
  if (is_discarded())
    throw Fault(Kind::usage, call.site->where, "the engine was destroyed while this script ran");
}

}  // namespace accsh::engine

void accsh::detail::call(engine::Handle* handle, const View* arguments, Receiver result) {
  engine::Embedding::Use(engine::owner_of(handle))->call(*handle, arguments, result);
}

accsh::Value accsh::detail::call(engine::Handle* handle, std::span<const Value> arguments) {
  return engine::Embedding::Use(engine::owner_of(handle))->call(*handle, arguments);
}
