// OpenACC's queues as CUDA streams, and what the host must do when their work has ended.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/gpu/batch.hpp"
#include "runtime/gpu/card.hpp"
#include "runtime/gpu/copier.hpp"
#include "runtime/zeroes.hpp"

namespace accsh::runtime::gpu {

/// An activity that is timed for the listener, between two events.
struct Timing {
  std::uint64_t number = 0;
  cuda::Event start = nullptr, stop = nullptr;
};

/// The host's part of some queued work.
struct Completion {
  std::vector<Move> scatters;   ///< Out of staging.
  cuda::Event ready = nullptr;  ///< If there is one, they may begin at it, while later copies run.
  std::vector<Allocation*> holds;
  Address low = 0, high = 0;  ///< All the host memory that the work writes lies between.

  std::optional<Timing> timing;
  bool is_done = false;
};

struct Stream {
  cuda::Stream handle = nullptr;
  std::size_t number = 0;
  bool is_busy = false;  ///< It was given work since it was last waited for.
  bool is_lent = false;  ///< Native code has its handle.

  /// Only the synchronous stream holds launches back: a program counts on the others to start at once.
  Batch* batch = nullptr;

  /// In order. A stream that was made to wait for another shares those that the other had then.
  std::vector<std::shared_ptr<Completion>> completions;

  /// The handle, for giving it work.
  cuda::Stream use() {
    is_busy = true;
    flush();
    return handle;
  }

  void flush() const {
    if (batch != nullptr) batch->flush(handle);
  }
};

/// To settle a stream is to wait for it and do the host's part. That happens in the midst of other work
/// too, so a kernel's fault that it finds is kept until `raise_failure`.
class Streams {
 public:
  /// The synchronous stream, and the rest. Queues beyond those share streams, which only orders them more.
  static constexpr std::size_t count = 65;
  static constexpr std::uint64_t staging_chunk = 4ULL << 20;

  Streams(Card& card, Copier& copier, Memory& memory, Listener* listener);
  ~Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  /// The queue's stream, ready for work: the synchronous stream and the others never run side by side.
  Stream& enter(Queue queue);

  /// For work that must precede all that is issued later, but need not follow any queue.
  Stream& setup() {
    follow_native_work();
    return open(queue_sync);
  }

  /// Native code has run, and may have given work to CUDA's default stream and to those that are lent.
  void note_native_work();

  /// Makes what native code may have left on the default stream a part of the synchronous stream's work.
  void follow_native_work();

  [[nodiscard]] Stream& of(Queue queue) {
    return streams_[queue == queue_sync ? 0 : 1 + queue % (count - 1)];
  }
  [[nodiscard]] std::span<Stream> all() { return std::span(streams_).first(open_end_); }
  [[nodiscard]] bool is_idle() const { return !streams_[0].is_busy && !has_async_work(); }
  [[nodiscard]] bool has_async_work() const;

  void settle(Stream& stream);
  void settle_all();

  /// Waits until the stream's last kernel has left something in host memory, or has ended.
  void await(Stream& stream, const std::function<bool()>& has_arrived);

  /// Settles the stream if that takes no waiting.
  [[nodiscard]] bool try_settle(Stream& stream);

  /// Whether a stream has yet to write host memory.
  [[nodiscard]] bool has_writers() const;

  /// Settles each stream that has yet to write host memory in the range, or only those that do so by
  /// scatters.
  void settle_writers(Address low, Address high, bool only_scatters);

  void order(Stream& later, Stream& earlier);

  /// The host's part of work that `is_long` is done as soon as that has ended.
  void complete_later(Stream& stream, Completion completion, bool is_long = false);

  /// Pinned memory of at most `staging_chunk` bytes, good until all streams are idle. May settle them all.
  std::byte* stage(std::uint64_t bytes);

  /// Brackets work for the listener. `begin_activity` gives something if the work is timed.
  std::optional<Timing> begin_activity(Stream& stream, Activity activity);
  void end_activity(Stream& stream, std::optional<Timing> timing);

  void forget_graphs() { batch_.forget_graphs(); }

  void keep_failure(std::exception_ptr failure);
  void raise_failure();

  std::function<void(Stream&)> on_settled;
  std::function<void()> on_idle;

 private:
  Stream& open(Queue queue);
  void open_chunks(std::size_t number);
  void make_wait(Stream& later, cuda::Stream earlier);
  void complete(Completion& completion);
  cuda::Event record(Stream& stream);
  void set_epoch(Stream& stream);
  void report(const Timing& timing);

  Card& card_;
  Copier& copier_;
  Memory& memory_;
  Listener* listener_;
  Batch batch_{card_};
  std::array<Stream, count> streams_;
  std::size_t open_end_ = 0;  ///< No stream from here on has been made.
  std::exception_ptr failure_;
  bool has_native_work_ = false;

  std::optional<Zeroes> staging_;
  std::byte* chunks_ = nullptr;  ///< In `staging_`.
  std::size_t open_chunks_ = 0;
  std::vector<std::byte*> pinned_;
  std::size_t chunk_ = 0;
  std::uint64_t chunk_used_ = 0;

  /// An event whose time on the host's clock is known, and that all timed work follows.
  cuda::Event epoch_ = nullptr;
  Listener::Clock::time_point epoch_time_;
  std::size_t timings_open_ = 0;

  cuda::Event ordering_event_ = nullptr;
  std::vector<cuda::Event> events_, spare_events_;
};

}  // namespace accsh::runtime::gpu
