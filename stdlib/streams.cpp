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

Stream::Stream(runtime::Runtime& runtime, std::FILE* file, Role role)
    : runtime_(runtime),
      file_(file),
      role_(role),
      nothing_(file == stdout || file == stderr ? empty_file() : nullptr) {}

Stream::~Stream() {
  if (file_ != stdin && file_ != stdout && file_ != stderr) std::fclose(file_);
  if (nothing_ != nullptr) std::fclose(nothing_);
}

std::size_t Stream::write(std::string_view bytes) {
  if (bytes.empty()) return 0;
  auto& state = static_cast<State&>(*runtime_.library);
  if (role_ != Role::file)
    state.progress.yield_to(role_ == Role::output ? STDOUT_FILENO : STDERR_FILENO, bytes);
  if (file_ == stderr && state.options.error_output) {
    runtime_.memory().watches.end_shared();
    const std::scoped_lock lock(state.error_output_mutex);
    state.options.error_output(bytes);
    return bytes.size();
  }
  if (role_ != Role::output) return std::fwrite(bytes.data(), 1, bytes.size(), file());
  return runtime_.write_output(bytes);
}

std::FILE* Stream::file() {
  if (role_ == Role::console) flush_output(runtime_);
  return file_;
}

Streams::Streams(runtime::Runtime& runtime, bool allow_input) : runtime_(runtime) {
  using Role = Stream::Role;
  const bool is_captured = static_cast<bool>(runtime.options().output);
  open_[input] = std::make_shared<Stream>(runtime, allow_input ? stdin : empty_file(), Role::console);
  open_[output] = std::make_shared<Stream>(runtime, is_captured ? empty_file() : stdout, Role::output);
  open_[error] = std::make_shared<Stream>(runtime, stderr, Role::console);
}

Streams::~Streams() {
  for (const int descriptor : descriptors_) ::close(descriptor);
}

std::shared_ptr<Stream> Streams::find(runtime::Address handle, const Site& site) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = open_.find(handle); found != open_.end()) return found->second;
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
  open_[handle] = std::make_shared<Stream>(runtime_, file, Stream::Role::file);
}

void Streams::close(runtime::Address handle) {
  const std::scoped_lock lock(mutex_);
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

std::shared_ptr<Stream> stream_of(const Call& call, Pointer handle) {
  return state_of(call).streams.find(handle.address, *call.site);
}

int write_text(const Call& call, Pointer handle, std::string_view text) {
  if (stream_of(call, handle)->write(text) != text.size()) return failure(call, errno);
  return static_cast<int>(text.size());
}

}  // namespace accsh::stdlib
