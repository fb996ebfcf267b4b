// The two faces of a session: the public `Engine`, and `Tooling`.
#include <accsh/accsh.hpp>
#include <utility>

#include "engine/embedding.hpp"
#include "engine/report.hpp"
#include "engine/session.hpp"
#include "engine/tooling.hpp"
#include "ir/tracer.hpp"
#include "runtime/alarm.hpp"

namespace accsh {
namespace {

using Use = engine::Embedding::Use;

std::unique_ptr<engine::Session> make_session(Options options, engine::Instruments instruments) {
  return engine::with_errors(Error::Phase::setup, Sources(), [&] {
    return std::make_unique<engine::Session>(std::move(options), std::move(instruments));
  });
}

const ir::Function* main_of(engine::Session& session) {
  return session.compiler().analyzer().find_function("main");
}

/// Whether the statements of a source can reach `function`.
bool leads_to(const engine::Compiled& compiled, const ir::Function* function) {
  ir::Tracer tracer;
  for (const ir::Function* statements : compiled.start_up) tracer.mark(statements);
  tracer.finish();
  return tracer.has(function);
}

}  // namespace

Error::Error(const std::string& report, Cause cause)
    : std::runtime_error(report), cause_(std::make_shared<const Cause>(std::move(cause))) {}

Engine::Engine(Options options) : Engine(std::move(options), {}) {}
Engine::Engine(Options options, engine::Instruments instruments)
    : embedding_(
          std::make_unique<engine::Embedding>(make_session(std::move(options), std::move(instruments)))) {}
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept {
  engine::Embedding::discard(std::exchange(embedding_, std::move(other.embedding_)));
  return *this;
}
Engine::~Engine() { engine::Embedding::discard(std::move(embedding_)); }

int Engine::eval(std::string_view source, std::string_view name) {
  return Use{*embedding_}->eval({std::string(name), std::string(source)});
}

int Engine::eval_file(const std::string& path) { return Use{*embedding_}->eval({path}); }
bool Engine::contains(std::string_view name) const { return embedding_->contains(name); }
void Engine::unbind(std::string_view name) { Use{*embedding_}->unbind(name); }
std::vector<Prototype> Engine::functions() const { return embedding_->functions(); }
Value Engine::evaluate(std::string_view expression) { return Use{*embedding_}->evaluate(expression); }
bool Engine::revoke(const std::shared_ptr<const void>& object) {
  return Use{*embedding_}->revoke(object.get());
}
void Engine::wait() { Use{*embedding_}->wait(); }

std::shared_ptr<engine::Handle> Engine::make_handle(std::string_view name, detail::Signature signature) {
  return Use{*embedding_}->function(name, signature);
}

void Engine::read(std::string_view name, detail::Passage passage, detail::Receiver value) {
  Use{*embedding_}->get(name, passage, value);
}

void Engine::compute(std::string_view expression, detail::Passage passage, detail::Receiver value) {
  Use{*embedding_}->evaluate(expression, passage, value);
}

void Engine::write(std::string_view name, detail::Passage passage, detail::View value) {
  Use{*embedding_}->set(name, passage, value);
}

void Engine::share(std::string_view name, detail::Passage passage, detail::View memory,
                   std::span<const std::size_t> extents) {
  Use{*embedding_}->bind(name, passage, memory, extents);
}

void Engine::offer(std::string_view name, detail::Signature signature, detail::Callback callback) {
  Use{*embedding_}->define(name, signature, std::move(callback));
}

void Engine::describe(std::string_view name, const detail::Type& type, std::vector<detail::Member> members) {
  Use{*embedding_}->define_struct(name, type, std::move(members));
}

void Engine::interrupt() noexcept {
  embedding_->session().runtime().alarm().raise(runtime::Alarm::Cause::interrupt);
}

namespace engine {

Engine Backstage::make_engine(Options options, Instruments instruments) {
  return {std::move(options), std::move(instruments)};
}

Embedding& Backstage::embedding_of(Engine& engine) { return *engine.embedding_; }

Tooling::Tooling(Options options, Instruments instruments)
    : session_(make_session(std::move(options), std::move(instruments))) {}
Tooling::~Tooling() = default;

std::optional<int> Tooling::run(std::span<const Source> sources) {
  const runtime::Alarm::Watch watch(session_->runtime().alarm());
  const Compiled compiled = session_->compiler().compile(sources);
  if (compiled.main != nullptr) has_unused_main_ = false;
  return session_->run(compiled);
}

Reply Tooling::enter(std::string text, Patience patience) {
  const runtime::Alarm::Watch watch(session_->runtime().alarm());
  auto [compiled, reply] = session_->compiler().compile_entry(std::move(text), patience);
  if (reply.wants != Reply::Wants::nothing) return reply;
  // At a prompt it is a function like any other.
  if (std::exchange(compiled.main, nullptr) != nullptr || has_unused_main_)
    has_unused_main_ = !leads_to(compiled, main_of(*session_));
  reply.exit_status = session_->run(compiled);
  session_->wait();
  return reply;
}

bool Tooling::has_main() const { return main_of(*session_) != nullptr; }

std::optional<int> Tooling::run_unused_main() {
  if (!std::exchange(has_unused_main_, false)) return std::nullopt;
  return session_->run({.main = main_of(*session_)});
}

void Tooling::interrupt() noexcept { session_->runtime().alarm().raise(runtime::Alarm::Cause::interrupt); }

int Tooling::finish(int status) { return session_->finish(status); }

std::string Tooling::preprocess(const Source& source, bool marks_lines) {
  return session_->compiler().preprocess(source, marks_lines);
}

Summary Tooling::check_alone(const Source& source) { return session_->compiler().check_alone(source); }

void Tooling::link(std::span<const Source> sources) { session_->compiler().compile(sources); }

FindingCount Tooling::conclude_check() { return session_->conclude_check(); }

bool Tooling::prepare_full_exit() { return session_->prepare_full_exit(); }

std::string Tooling::profile() const { return session_->profile(); }

}  // namespace engine
}  // namespace accsh
