// How a builtin writes to a stream and reads from it. A thread that is alone takes no lock.
#pragma once

#include <cstdio>
#include <memory>
#include <string_view>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {

/// The stream of a handle, if that can be had with no lock; else null.
inline Stream* stream_at_hand(const Call& call, Pointer handle) {
  return call.thread->is_alone() ? state_of(call).streams.find_recent(handle.address) : nullptr;
}

/// The stream of a handle, which must be open. It outlives another thread's `fclose` while this lives.
class OpenStream {
 public:
  OpenStream(const Call& call, Pointer handle)
      : is_alone_(call.thread->is_alone()), stream_(stream_at_hand(call, handle)) {
    if (stream_ != nullptr) [[likely]]
      return;
    owner_ = state_of(call).streams.find(handle.address, *call.site);
    stream_ = owner_.get();
  }

  Stream* operator->() const { return stream_; }
  Stream& operator*() const { return *stream_; }

  [[nodiscard]] std::size_t write(std::string_view bytes) const { return stream_->write(bytes, is_alone_); }
  [[nodiscard]] bool needs_lock() const { return stream_->needs_lock(is_alone_); }

 private:
  bool is_alone_;
  Stream* stream_;
  std::shared_ptr<Stream> owner_;
};

/// Writes all of `text` and gives its length, or sets `errno` and gives `EOF`.
inline int write_text(const Call& call, Pointer handle, std::string_view text) {
  if (OpenStream(call, handle).write(text) != text.size()) return failure(call, errno);
  return static_cast<int>(text.size());
}

/// Has a stream's input to itself while it lives. Before it might wait for the console, what the script has
/// printed is made to show.
class Reader {
 public:
  Reader(const Call& call, Pointer handle) : stream_(call, handle), file_(stream_->input()) {
    if (stream_.needs_lock()) ::flockfile(file_);
  }
  ~Reader() {
    if (stream_.needs_lock()) ::funlockfile(file_);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  /// What the system has read ahead. It stays valid until more is read.
  [[nodiscard]] std::string_view buffered() const {
    if (file_->_IO_read_ptr >= file_->_IO_read_end) return {};
    return {file_->_IO_read_ptr, file_->_IO_read_end};
  }
  void skip(std::size_t buffered_bytes) { file_->_IO_read_ptr += buffered_bytes; }

  /// For a function of the system's, which may read up to `most` bytes.
  std::FILE* file(std::size_t most = unlimited) {
    if (most > buffered().size()) stream_->file();
    return file_;
  }

  int get() { return ::getc_unlocked(file(1)); }

 private:
  OpenStream stream_;
  std::FILE* file_;
};

}  // namespace accsh::stdlib
