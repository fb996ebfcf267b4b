#include "stdlib/streams.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

/// Stands in for a standard stream that the script may not touch. It has no descriptor and no content.
std::FILE* empty_file() {
  cookie_io_functions_t functions{};
  functions.read = [](void* /*cookie*/, char* /*buffer*/, std::size_t /*bytes*/) -> ssize_t { return 0; };
  std::FILE* file = ::fopencookie(nullptr, "r", functions);
  if (file == nullptr) throw std::bad_alloc();
  return file;
}

int flush_output(const runtime::Runtime& runtime) {
  return runtime.options().output ? 0 : std::fflush(stdout);
}

}  // namespace

Stream::Stream(runtime::Runtime& runtime, std::FILE* file, Role role, bool is_private)
    : runtime_(runtime),
      file_(file),
      role_(role),
      is_private_(is_private),
      nothing_(file == stdout || file == stderr ? empty_file() : nullptr),
      // A terminal may show the progress bar.
      plain_output_(role == Role::file || (file == stdout && is_private && ::isatty(STDOUT_FILENO) == 0)
                        ? file
                        : nullptr) {}

Stream::~Stream() {
  if (file_ != stdin && file_ != stdout && file_ != stderr) std::fclose(file_);
  if (nothing_ != nullptr) std::fclose(nothing_);
}

std::size_t Stream::write(std::string_view bytes, bool is_alone) {
  if (bytes.empty()) return 0;
  if (is_alone && plain_output_ != nullptr)
    return ::fwrite_unlocked(bytes.data(), 1, bytes.size(), plain_output_);
  auto& state = static_cast<State&>(*runtime_.library);
  if (role_ != Role::file)
    state.progress.yield_to(role_ == Role::output ? STDOUT_FILENO : STDERR_FILENO, bytes);
  if (file_ == stderr && state.options.error_output) {
    runtime_.memory().watches.end_shared();
    const std::scoped_lock lock(state.error_output_mutex);
    state.options.error_output(bytes);
    return bytes.size();
  }
  if (role_ == Role::output && runtime_.options().output) return runtime_.write_output(bytes);
  return std::fwrite(bytes.data(), 1, bytes.size(), file());
}

std::FILE* Stream::file() {
  if (role_ == Role::console) flush_output(runtime_);
  return file_;
}

Streams::Streams(runtime::Runtime& runtime, bool allow_input, bool owns_process) : runtime_(runtime) {
  using Role = Stream::Role;
  const bool is_captured = static_cast<bool>(runtime.options().output);
  standard_ = {
      std::make_shared<Stream>(runtime, allow_input ? stdin : empty_file(), Role::console, owns_process),
      std::make_shared<Stream>(runtime, is_captured ? empty_file() : stdout, Role::output, owns_process),
      std::make_shared<Stream>(runtime, stderr, Role::console, false)};
  open_ = {{input, standard_[0]}, {output, standard_[1]}, {error, standard_[2]}};
}

Streams::~Streams() {
  for (const int descriptor : descriptors_) ::close(descriptor);
}

std::shared_ptr<Stream> Streams::find(runtime::Address handle, const Site& site) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = open_.find(handle); found != open_.end()) {
    recent_[place_of(handle)] = {handle, found->second.get()};
    return found->second;
  }
  if (handle == 0) {
    throw Fault(Kind::null, site.where, "'{}' is given a null 'FILE *'; test what 'fopen' returns",
                site.name);
  }
  if (handle >= input && handle < next_handle_ && handle % 16 == 0) {
    throw Fault(Kind::use_after_free, site.where, "'{}' is given a file that has been closed", site.name);
  }
  throw Fault(Kind::bounds, site.where, "'{}' is given a 'FILE *' that did not come from 'fopen'", site.name);
}

runtime::Address Streams::add(std::FILE* file) {
  const std::scoped_lock lock(mutex_);
  const runtime::Address handle = std::exchange(next_handle_, next_handle_ + 16);
  open_[handle] = std::make_shared<Stream>(runtime_, file, Stream::Role::file);
  return handle;
}

void Streams::replace(runtime::Address handle, std::FILE* file) {
  const std::scoped_lock lock(mutex_);
  recent_[place_of(handle)] = {};
  open_[handle] = std::make_shared<Stream>(runtime_, file, Stream::Role::file);
}

void Streams::close(runtime::Address handle) {
  const std::scoped_lock lock(mutex_);
  recent_[place_of(handle)] = {};
  open_.erase(handle);
}

int Streams::flush_all() {
  int error = flush_output(runtime_) != 0 ? errno : 0;
  const std::scoped_lock lock(mutex_);
  for (const auto& [handle, stream] : open_) {
    if (stream->role() == Stream::Role::file && std::fflush(stream->file()) != 0) error = errno;
  }
  errno = error;
  return error != 0 ? EOF : 0;
}

std::optional<int> Streams::reopened(int standard) {
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(input + 16 * static_cast<runtime::Address>(standard));
  if (found == open_.end() || found->second->role() != Stream::Role::file) return std::nullopt;
  return ::fileno(found->second->file());
}

void Streams::add_descriptor(int descriptor) {
  const std::scoped_lock lock(mutex_);
  descriptors_.insert(descriptor);
}

bool Streams::remove_descriptor(int descriptor) {
  const std::scoped_lock lock(mutex_);
  return descriptors_.erase(descriptor) != 0;
}

bool Streams::has_descriptor(int descriptor) {
  const std::scoped_lock lock(mutex_);
  return descriptors_.contains(descriptor) || std::ranges::any_of(open_, [&](const auto& entry) {
           return ::fileno(entry.second->file()) == descriptor;
         });
}

}  // namespace accsh::stdlib
