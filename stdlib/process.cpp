// Of <stdlib.h>, the environment and `system`; and `popen`.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/offload.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

int set_environment(const Call& call, Pointer name, std::optional<std::string> value) {
  const std::string key = copy_of_string(call, name);
  if (key.empty() || key.find('=') != std::string::npos) return failure(call, EINVAL);
  State& state = state_of(call);
  if (state.options.owns_process) state.runtime.offload().finish_starting();
  const auto bytes_of = [&](const std::optional<std::string>& text) {
    return key.size() + (text ? text->size() : 0) + map_entry_bytes;
  };
  if (!state.runtime.memory().charge(bytes_of(value))) return failure(call, ENOMEM);
  const std::scoped_lock lock(state.mutex);
  if (state.options.owns_process) value ? ::setenv(key.c_str(), value->c_str(), 1) : ::unsetenv(key.c_str());
  if (const auto earlier = state.environment.extract(key))
    state.runtime.memory().refund(bytes_of(earlier.mapped()));
  state.environment.emplace(key, std::move(value));
  return 0;
}

/// The process's, with the script's changes.
std::vector<std::string> environment_for_child(State& state) {
  const std::scoped_lock lock(state.mutex);
  std::vector<std::string> lines;
  for (char** line = environ; *line != nullptr; ++line) {
    if (!state.environment.contains(std::string(*line, std::strcspn(*line, "=")))) lines.emplace_back(*line);
  }
  for (const auto& [name, value] : state.environment) {
    if (value) lines.push_back(fmt::format("{}={}", name, *value));
  }
  return lines;
}

/// One end of a pipe, and the standard descriptor that it is to a command.
struct Redirection {
  int descriptor, standard;
};

/// Starts a shell with the script's environment and standard streams. Gives its process, or -1.
pid_t start_command(const Call& call, std::string command, std::optional<Redirection> pipe = {}) {
  State& state = state_of(call);
  if (!state.options.allow_processes) return failure(call, EPERM);
  state.progress.hide();
  state.streams.flush_all();

  std::vector<std::string> lines = environment_for_child(state);
  std::vector<char*> environment(lines.size() + 1);
  std::ranges::transform(lines, environment.begin(), [](std::string& line) { return line.data(); });
  std::string shell = "sh", option = "-c";
  const std::array<char*, 4> arguments{shell.data(), option.data(), command.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (const auto descriptor = state.streams.reopened(standard))
      posix_spawn_file_actions_adddup2(&actions, *descriptor, standard);
  }
  if (pipe) posix_spawn_file_actions_adddup2(&actions, pipe->descriptor, pipe->standard);
  pid_t child = 0;
  const int error = posix_spawn(&child, "/bin/sh", &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  return error != 0 ? failure(call, error) : child;
}

int await_command(const Call& call, pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return failure(call, errno);
  }
  return status;
}

Pointer open_command(const Call& call, const std::string& command, const std::string& mode) {
  const bool reads = mode.starts_with('r');
  std::array<int, 2> ends{};
  if (!reads && !mode.starts_with('w')) {
    set_errno(call, EINVAL);
    return null_pointer;
  }
  if (with_errno(call, ::pipe2(ends.data(), O_CLOEXEC)) != 0) return null_pointer;

  const auto [own, other] = reads ? ends : std::array{ends[1], ends[0]};
  const pid_t child = start_command(call, command, Redirection{other, reads ? STDOUT_FILENO : STDIN_FILENO});
  ::close(other);
  std::FILE* file = child < 0 ? nullptr : ::fdopen(own, reads ? "r" : "w");
  if (file == nullptr) {
    ::close(own);
    return null_pointer;
  }
  State& state = state_of(call);
  const runtime::Address handle = state.streams.add(file);
  const std::scoped_lock lock(state.mutex);
  state.commands[handle] = child;
  return {handle, &runtime::no_bounds};
}

int close_command(const Call& call, Pointer handle) {
  State& state = state_of(call);
  state.streams.find(handle.address, *call.site);
  std::unique_lock lock(state.mutex);
  const auto command = state.commands.extract(handle.address);
  lock.unlock();
  if (!command)
    throw Fault(Kind::bad_free, call.site->where, "'pclose' is given a file that did not come from 'popen'");
  state.streams.close(handle.address);
  return await_command(call, command.mapped());
}

}  // namespace

void add_process(Table& table) {
  table.host("char* getenv(const char*);", [](Call& call, Pointer name) {
    const auto value = state_of(call).environment_value(copy_of_string(call, name));
    return value ? state_of(call).intern(*value) : null_pointer;
  });
  table.host("int setenv(const char*, const char*, int);",
             [](Call& call, Pointer name, Pointer value, int overwrite) {
               if (overwrite == 0 && state_of(call).environment_value(copy_of_string(call, name))) return 0;
               return set_environment(call, name, copy_of_string(call, value));
             });
  table.host("int unsetenv(const char*);",
             [](Call& call, Pointer name) { return set_environment(call, name, {}); });
  table.host("int system(const char*);", [](Call& call, Pointer command) {
    if (is_null(command)) return static_cast<int>(state_of(call).options.allow_processes);
    const pid_t child = start_command(call, copy_of_string(call, command));
    return child < 0 ? -1 : await_command(call, child);
  });
  table.host("FILE* popen(const char*, const char*);", [](Call& call, Pointer command, Pointer mode) {
    return open_command(call, copy_of_string(call, command), copy_of_string(call, mode));
  });
  table.host("int pclose(FILE*);", [](Call& call, Pointer handle) { return close_command(call, handle); });

  table.header("sys/wait.h", R"(
#define WIFEXITED(status) (((status) & 0x7f) == 0)
#define WEXITSTATUS(status) ((status) >> 8 & 0xff)
#define WIFSIGNALED(status) ((((status) + 1) & 0x7f) > 1)
#define WTERMSIG(status) ((status) & 0x7f)
)");
  table.yield("sys/wait.h", LibraryText::Yields::to_named_folders);
}

}  // namespace accsh::stdlib
