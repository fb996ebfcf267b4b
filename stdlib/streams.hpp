// The files that a script has open. It holds only handles to them, so it can reach no file of the host's.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>

#include "runtime/runtime.hpp"

namespace accsh::stdlib {

/// What a `FILE *` stands for.
class Stream {
 public:
  enum class Role : std::uint8_t {
    file,     ///< The script opened it, and it is closed with the stream.
    output,   ///< What is written goes to the runtime.
    console,  ///< The process's standard input or error.
  };

  /// `is_private`: nothing but the script uses the file.
  Stream(runtime::Runtime& runtime, std::FILE* file, Role role, bool is_private = true);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Gives the number of bytes written. `is_alone` is as `Thread::is_alone` says.
  std::size_t write(std::string_view bytes, bool is_alone);

  /// For any other operation. Before the console is used, what the script printed is made to show.
  std::FILE* file();

  /// For reading, which would set the error flag of the process's output. See `Reader`.
  [[nodiscard]] std::FILE* input() const { return nothing_ != nullptr ? nothing_ : file_; }

  [[nodiscard]] bool needs_lock(bool is_alone) const { return !is_alone || !is_private_; }

  /// The file, if a thread that is alone need do no more than write to it; else null.
  [[nodiscard]] std::FILE* plain_output() const { return plain_output_; }
  [[nodiscard]] Role role() const { return role_; }

 private:
  runtime::Runtime& runtime_;
  std::FILE* file_;
  Role role_;
  bool is_private_;
  std::FILE* nothing_;  ///< What is read in place of an output.
  std::FILE* plain_output_;
};

class Streams {
 public:
  /// A handle is a number that no allocation has, and is never used twice. <stdio.h> spells the first three.
  static constexpr runtime::Address input = 0x0E00'0000'0000'0000;
  static constexpr runtime::Address output = input + 16;
  static constexpr runtime::Address error = input + 32;

  static constexpr bool is_handle(runtime::Address address) { return address >> 56 == input >> 56; }

  Streams(runtime::Runtime& runtime, bool allow_input, bool owns_process);
  ~Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  /// Faults unless `handle` is open. The stream outlives another thread's `fclose` while the result is held.
  std::shared_ptr<Stream> find(runtime::Address handle, const Site& site);

  /// The stream, if `find` has given it lately and it is still open. Only for a thread that is alone.
  [[nodiscard]] Stream* find_recent(runtime::Address handle) const {
    const Recent& recent = recent_[place_of(handle)];
    return recent.handle == handle ? recent.stream : nullptr;
  }

  /// These take over `file`.
  runtime::Address add(std::FILE* file);
  void replace(runtime::Address handle, std::FILE* file);

  void close(runtime::Address handle);

  /// Gives `EOF`, and leaves the reason in the host's `errno`, if something could not be written.
  int flush_all();

  /// The descriptor of the file that `freopen` has put in the place of a standard one.
  std::optional<int> reopened(int standard);

  /// File descriptors are the system's own numbers, for the files that the script opened with `open`.
  void add_descriptor(int descriptor);
  bool remove_descriptor(int descriptor);

  /// Whether the script may use it: it is one of those, or lies under one of its streams.
  bool has_descriptor(int descriptor);

 private:
  struct Recent {
    runtime::Address handle = 0;
    Stream* stream = nullptr;
  };
  static constexpr std::size_t recent_count = 64;
  static constexpr std::size_t place_of(runtime::Address handle) { return handle / 16 % recent_count; }

  runtime::Runtime& runtime_;
  std::mutex mutex_;
  std::array<Recent, recent_count> recent_{};
  /// These outlast their closing, which the host program could bring about while it takes their output.
  std::array<std::shared_ptr<Stream>, 3> standard_;
  std::map<runtime::Address, std::shared_ptr<Stream>> open_;
  std::set<int> descriptors_;
  runtime::Address next_handle_ = error + 16;
};

inline constexpr runtime::Pointer standard_input{Streams::input, &runtime::no_bounds};
inline constexpr runtime::Pointer standard_output{Streams::output, &runtime::no_bounds};
inline constexpr runtime::Pointer standard_error{Streams::error, &runtime::no_bounds};

}  // namespace accsh::stdlib
