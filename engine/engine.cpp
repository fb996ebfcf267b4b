// The two faces of a session: the public `Engine`, and `Tooling`.
#include <accsh/accsh.hpp>

#include "engine/report.hpp"
#include "engine/session.hpp"
#include "engine/tooling.hpp"
#include "runtime/alarm.hpp"

namespace accsh {
namespace {

std::unique_ptr<engine::Session> make_session(Options options, engine::Instruments instruments) {
  return engine::with_errors(Error::Phase::setup, Sources(), [&] {
    return std::make_unique<engine::Session>(std::move(options), std::move(instruments));
  });
}

int run_to_end(engine::Session& session, const engine::Source& source) {
  const runtime::Alarm::Watch watch(session.runtime().alarm());
  return session.finish(session.run(session.compiler().compile({&source, 1})).value_or(0));
}

}  // namespace

Error::Error(const std::string& report, Cause cause)
    : std::runtime_error(report), cause_(std::make_shared<const Cause>(std::move(cause))) {}

Engine::Engine(Options options) : session_(make_session(std::move(options), {})) {}
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

int Engine::eval(std::string_view source, std::string_view name) {
  return run_to_end(*session_, {std::string(name), std::string(source)});
}

int Engine::eval_file(const std::string& path) { return run_to_end(*session_, {path}); }

void Engine::interrupt() noexcept { session_->runtime().alarm().raise(runtime::Alarm::Cause::interrupt); }

namespace engine {

Tooling::Tooling(Options options, Instruments instruments)
    : session_(make_session(std::move(options), std::move(instruments))) {}
Tooling::~Tooling() = default;

std::optional<int> Tooling::run(std::span<const Source> sources) {
  const runtime::Alarm::Watch watch(session_->runtime().alarm());
  return session_->run(session_->compiler().compile(sources));
}

Reply Tooling::enter(std::string text, Patience patience) {
  const runtime::Alarm::Watch watch(session_->runtime().alarm());
  auto [compiled, reply] = session_->compiler().compile_entry(std::move(text), patience);
  if (reply.wants != Reply::Wants::nothing) return reply;
  compiled.main = nullptr;  // At a prompt it is a function like any other.
  reply.exit_status = session_->run(compiled);
  session_->wait();
  return reply;
}

void Tooling::interrupt() noexcept { session_->runtime().alarm().raise(runtime::Alarm::Cause::interrupt); }

int Tooling::finish(int status) { return session_->finish(status); }

std::string Tooling::emit(std::span<const Source> sources, const Emission& emission) {
  session_->compiler().compile(sources);
  return session_->emit(emission);
}

std::string Tooling::profile() const { return session_->profile(); }

}  // namespace engine
}  // namespace accsh
