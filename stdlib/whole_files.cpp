#include "stdlib/whole_files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <tuple>

#include "runtime/alarm.hpp"
#include "stdlib/array_arguments.hpp"
#include "stdlib/state.hpp"
#include "stdlib/stream_use.hpp"

namespace accsh::stdlib {
namespace {

namespace fs = std::filesystem;

using Produce = std::function<void(const WriteBytes&)>;

/// Between two such pieces a script can be stopped.
constexpr std::size_t piece_bytes = 16U << 20;

Fault system_fault(int code = errno) { return {Kind::file, {}, "{}", error_text(code)}; }

void check(int result) {
  if (result < 0) throw system_fault();
}

/// Calls `read` or `write` once, and again if a signal came first.
std::size_t transfer(const Call& call, const std::function<ssize_t()>& step) {
  for (;;) {
    call.thread->runtime().alarm().check(call.site->where);
    if (const ssize_t bytes = step(); bytes >= 0) return static_cast<std::size_t>(bytes);
    if (errno != EINTR) throw system_fault();
  }
}

WriteBytes writer_to(const Call& call, const Descriptor& file) {
  return [&](std::string_view bytes) {
    const auto step = [&] {
      return ::write(file.number(), bytes.data(), std::min(bytes.size(), piece_bytes));
    };
    while (!bytes.empty()) bytes.remove_prefix(transfer(call, step));
  };
}

void with_file_name(const Call& call, std::string_view verb, Pointer path,
                    const std::function<void(const std::string&)>& action) {
  const std::string name = copy_of_string(call, path);
  try {
    if (!state_of(call).options.allow_files) throw Fault(Kind::file, {}, "the sandbox allows no files");
    action(name);
  } catch (const Fault& fault) {
    if (fault.diagnostic.where) throw;
    throw Fault(fault.diagnostic.kind, call.site->where, "cannot {} '{}': {}", verb, name, fault.what());
  }
}

/// Where links lead, even if nothing is there yet. Nothing if one of them stands for an open descriptor.
std::optional<fs::path> follow_links(fs::path path) {
  constexpr int most_links = 40;
  for (int count = 0; count < most_links; ++count) {
    std::error_code is_no_link;
    const fs::path target = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    struct statfs system{};
    if (::statfs(fs::path(path).replace_filename(".").c_str(), &system) == 0 &&
        system.f_type == PROC_SUPER_MAGIC)
      return std::nullopt;
    path = path.parent_path() / target;
  }
  throw system_fault(ELOOP);
}

bool is_open_as(const struct stat& file, int descriptor) {
  struct stat other{};
  return ::fstat(descriptor, &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino;
}

/// The bytes keep their place among all else that the script prints.
void write_to_stream(const Call& call, Pointer handle, const Produce& produce) {
  const OpenStream stream(call, handle);
  produce([&](std::string_view bytes) {
    if (stream.write(bytes) != bytes.size()) throw system_fault();
  });
  check(std::fflush(stream->file()));
}

void replace(const Call& call, const fs::path& path, const struct stat* old, const Produce& produce) {
  if (old != nullptr) check(::access(path.c_str(), W_OK));
  std::random_device random;
  const fs::path draft =
      fs::path(path).replace_filename(fmt::format(".accsh-{:08x}{:08x}", random(), random()));
  // Where the file system allows it the draft has no name until it is whole, so a killed process leaves
  // nothing.
  const mode_t mode = old != nullptr ? 0600 : 0666;
  const int nameless =
      ::access("/proc/self/fd", X_OK) != 0
          ? -1
          : ::open(fs::path(path).replace_filename(".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  const Descriptor file(nameless >= 0 ? nameless
                                      : ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  try {
    produce(writer_to(call, file));
    if (old != nullptr) {
      // Only root may give a file away, but any member may keep its group.
      if (::fchown(file.number(), old->st_uid, old->st_gid) != 0)
        std::ignore = ::fchown(file.number(), static_cast<uid_t>(-1), old->st_gid);
      check(::fchmod(file.number(), old->st_mode & ALLPERMS));
    }
    check(::fsync(file.number()));
    if (nameless >= 0)
      check(::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", nameless).c_str(), AT_FDCWD, draft.c_str(),
                     AT_SYMLINK_FOLLOW));
    check(::rename(draft.c_str(), path.c_str()));
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) { check(number); }

Descriptor::~Descriptor() { ::close(number_); }

InputFile::InputFile(const Call& call, const std::string& path)
    : call_(call), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

std::size_t InputFile::read(char* to, std::size_t bytes) {
  std::size_t done = 0;
  const auto step = [&] {
    return ::read(descriptor_.number(), to + done, std::min(bytes - done, piece_bytes));
  };
  for (std::size_t more = 1; done < bytes && more != 0; done += more) more = transfer(call_, step);
  return done;
}

std::string InputFile::read_all() {
  constexpr std::size_t first_bytes = 4096;
  std::string bytes;
  for (std::size_t room = size().value_or(0) + first_bytes;; room *= 2) {
    const std::size_t done = bytes.size();
    require_room(call_, room);
    bytes.resize(room);
    bytes.resize(done + read(bytes.data() + done, room - done));
    if (bytes.size() < room) return bytes;
  }
}

std::optional<std::uint64_t> InputFile::size() const {
  struct stat status{};
  check(::fstat(descriptor_.number(), &status));
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

void load_file(const Call& call, Pointer path, const std::function<void(InputFile&)>& use) {
  with_file_name(call, "load", path, [&](const std::string& name) {
    InputFile file(call, name);
    use(file);
  });
}

void save_file(const Call& call, Pointer path, const Produce& produce) {
  with_file_name(call, "save", path, [&](const std::string& name) {
    struct stat old{};
    const bool exists = ::stat(name.c_str(), &old) == 0;
    if (const auto target = follow_links(name); target && (!exists || S_ISREG(old.st_mode)))
      return replace(call, *target, exists ? &old : nullptr, produce);
    if (is_open_as(old, STDOUT_FILENO)) return write_to_stream(call, standard_output, produce);
    if (is_open_as(old, STDERR_FILENO)) return write_to_stream(call, standard_error, produce);
    const Descriptor file(::open(name.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    produce(writer_to(call, file));
  });
}

}  // namespace accsh::stdlib
