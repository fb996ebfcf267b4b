#include "engine/embedding.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "engine/host_names.hpp"
#include "engine/report.hpp"
#include "runtime/alarm.hpp"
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

bool is_callable_as(const HostTypes& types, std::span<const Passage> signature, const ir::Type& function) {
  const auto can_give = [&](Passage passage, const ir::Type* type) { return types.can_give(passage, *type); };
  return !function.is_variadic && types.can_take(signature[0], *function.element) &&
         std::ranges::equal(signature.subspan(1), function.parameters, can_give);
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
  runtime::Thread& thread;
  const Handle& handle;
  const View* arguments;
  Receiver result;
};

/// Gives the status if the code calls `exit`.
template <typename Code>
std::optional<int> Embedding::run(const Code& code) {
  runtime::Thread* caller = turn_.caller;
  const TurnScope busy(*this, nullptr);
  return caller == nullptr ? session_->run_script_code(code) : session_->run_nested_code(*caller, code);
}

Embedding::Embedding(std::unique_ptr<Session> session)
    : session_(std::move(session)),
      loans_(session_->thread()),
      variables_(*session_, types_, loans_),
      callbacks_(*session_, types_) {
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
      status = session_->finish(session_->run(session_->compiler().compile({&source, 1})).value_or(0));
    } catch (...) {
      session_->library().drop_exit_handlers(handlers);
      throw;
    }
  });
  return status;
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
  change("define_struct", [&] {
    if (const HostTypes::Struct* earlier = types_.find(type)) {
      if (*earlier == described) return;
      throw Fault(Kind::usage, {}, "scripts know this struct already, as '{}'; describe it once",
                  earlier->name);
    }
    if (contains(name))
      throw Fault(Kind::link, {}, "'{}' is defined already; give the struct another name", name);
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
    require_callable(name, signature);
    resolve(*handle);
  });
  for (auto [known, end] = handles_.equal_range(name); known != end; ++known) {
    if (std::ranges::equal(known->second->signature, signature, is_same)) return known->second;
  }
  return handles_.emplace(name, std::move(handle))->second;
}

void Embedding::resolve(Handle& handle) {
  const std::string& name = handle.site.name;
  const ir::Function* function = session_->compiler().analyzer().find_function(name);
  if (function == nullptr) throw undefined(*session_, name, true);
  handle.site.where = function->is_library ? Location{} : function->where;
  if (!is_callable_as(types_, handle.signature, *function->type)) {
    throw Fault(Kind::type, handle.site.where,
                "'{}' has the type '{}', but the host calls it as '{}'; make the two agree", name,
                ir::to_string(*function->type), types_.declaration(detail::Signature(handle.signature), ""));
  }
  handle.index = function->index;
  handle.edition = edition_;
}

void Embedding::call(Handle& handle, const View* arguments, Receiver result) {
  if (handle.edition != edition_ || turn_.is_busy) [[unlikely]] {
    inspect("a script's function", [&] {
      if (handle.edition != edition_) resolve(handle);
    });
  }
  const Invocation invocation{turn_.is_busy ? *turn_.caller : session_->thread(), handle, arguments, result};
  const std::size_t loans = loans_.count();
  const std::size_t handlers = turn_.is_busy ? SIZE_MAX : session_->library().exit_handlers().size();
  std::optional<int> status;
  try {
    status = run([&] { invoke(invocation); });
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

void Embedding::invoke(const Invocation& invocation) {
  const auto& [thread, handle, arguments, result] = invocation;
  const Passage returned = handle.signature[0];
  const bool returns_struct = returned.way == Way::value && returned.type->kind == detail::Type::Kind::record;
  const std::size_t locals = thread.locals.mark();
  const std::size_t loans = loans_.count();

  // A struct is returned through a pointer that comes first.
  std::array<runtime::Value, 1 + most_parameters> values;
  if (returns_struct)
    values[0].pointer = thread.locals.allocate(returned.type->size, returned.type->align, nullptr);
  pass_arguments(thread, loans_, std::span(handle.signature).subspan(1), arguments, &values[1]);
  runtime::Value value;
  session_->back_ends().call(thread, handle.index, &values[returns_struct ? 0 : 1], value);

  // The host takes its memory back now, and the fault of a kernel that has it is this call's.
  if (loans_.count() != loans) thread.runtime().offload().finish();
  thread.runtime().alarm().check_time(handle.site.where);
  if (returned.type->kind != detail::Type::Kind::none)
    result(view_of(thread, handle.site, returned, returns_struct ? values[0] : value));
  if (thread.locals.mark() != locals) thread.locals.release(locals);
}

void Embedding::end_loans(std::size_t kept) {
  while (loans_.count() > kept) loans_.take_back(loans_.count() - 1);
}

void Embedding::call_host(runtime::Call& call) {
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
  if (handle == nullptr || *handle->owner == nullptr) [[unlikely]] {
    throw engine::refusal({Kind::usage,
                           {},
                           "this function {}; get one from Engine::function",
                           handle == nullptr ? "is empty" : "has outlived its engine"});
  }
  engine::Embedding::Use(**handle->owner)->call(*handle, arguments, result);
}
