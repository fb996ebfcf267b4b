// The files that a script has open. It holds only handles to them, so it can reach no file of the host's.
#pragma once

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

  Stream(runtime::Runtime& runtime, std::FILE* file, Role role);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Gives the number of bytes written.
  std::size_t write(std::string_view bytes);

  /// For any other operation. Before the console is used, what the script printed is made to show.
  std::FILE* file();

  /// The same for reading, which would set the error flag of the process's output.
  std::FILE* input() { return nothing_ != nullptr ? nothing_ : file(); }

  [[nodiscard]] Role role() const { return role_; }

 private:
  runtime::Runtime& runtime_;
  std::FILE* file_;
  Role role_;
  std::FILE* nothing_;  ///< What is read in place of an output.
};

class Streams {
 public:
  /// A handle is a number that no allocation has, and is never used twice. <stdio.h> spells the first three.
  static constexpr runtime::Address input = 0x0E00'0000'0000'0000;
  static constexpr runtime::Address output = input + 16;
  static constexpr runtime::Address error = input + 32;

  static constexpr bool is_handle(runtime::Address address) { return address >> 56 == input >> 56; }

  Streams(runtime::Runtime& runtime, bool allow_input);
  ~Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  /// Faults unless `handle` is open. The stream outlives another thread's `fclose` while the result is held.
  std::shared_ptr<Stream> find(runtime::Address handle, const Site& site);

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
  runtime::Runtime& runtime_;
  std::mutex mutex_;
  std::map<runtime::Address, std::shared_ptr<Stream>> open_;
  std::set<int> descriptors_;
  runtime::Address next_handle_ = error + 16;
};

std::shared_ptr<Stream> stream_of(const runtime::Call& call, runtime::Pointer handle);

inline constexpr runtime::Pointer standard_input{Streams::input, &runtime::no_bounds};
inline constexpr runtime::Pointer standard_output{Streams::output, &runtime::no_bounds};
inline constexpr runtime::Pointer standard_error{Streams::error, &runtime::no_bounds};

/// Writes all of `text` and gives its length, or sets `errno` and gives `EOF`.
int write_text(const runtime::Call& call, runtime::Pointer handle, std::string_view text);

}  // namespace accsh::stdlib
