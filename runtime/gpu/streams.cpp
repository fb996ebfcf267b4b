#include "runtime/gpu/streams.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace accsh::runtime::gpu {
namespace {

constexpr std::size_t most_chunks = 8;

/// A queue that is never waited for must not gather these without end.
constexpr std::size_t most_completions = 1024;

}  // namespace

Streams::Streams(Card& card, Copier& copier, Memory& memory, Listener* listener)
    : card_(card), copier_(copier), memory_(memory), listener_(listener) {
  for (std::size_t number = 0; number < count; ++number) streams_[number].number = number;
  if (listener == nullptr || listener->allows_batches()) of(queue_sync).batch = &batch_;
}

Streams::~Streams() {
  const CudaDriver& driver = card_.driver;
  const Current current(card_);
  for (const Stream& stream : streams_) {
    if (stream.handle != nullptr) driver.destroy_stream(stream.handle);
  }
  for (std::byte* start : pinned_) driver.unpin(start);
  for (const cuda::Event event : events_) driver.destroy_event(event);
  if (ordering_event_ != nullptr) driver.destroy_event(ordering_event_);
}

Stream& Streams::open(Queue queue) {
  Stream& stream = of(queue);
  if (stream.handle == nullptr) {
    card_.check(card_.driver.create_stream(&stream.handle, cuda::stream_non_blocking), "make a queue");
    open_end_ = std::max(open_end_, stream.number + 1);
  }
  return stream;
}

Stream& Streams::enter(Queue queue) {
  follow_native_work();
  if (queue == queue_sync) {
    for (std::size_t number = 1; number < open_end_; ++number) settle(streams_[number]);
  } else {
    settle(streams_[0]);
  }
  Stream& stream = open(queue);
  if (stream.completions.size() >= most_completions) settle(stream);
  return stream;
}

void Streams::note_native_work() {
  has_native_work_ = true;
  for (Stream& stream : all()) stream.is_busy |= stream.is_lent;
}

void Streams::follow_native_work() {
  if (!std::exchange(has_native_work_, false)) return;
  const Current current(card_);
  make_wait(open(queue_sync), nullptr);
}

bool Streams::has_async_work() const {
  return open_end_ > 1 &&
         std::ranges::any_of(std::span(streams_).subspan(1, open_end_ - 1), &Stream::is_busy);
}

void Streams::settle(Stream& stream) {
  if (!stream.is_busy) return;
  stream.flush();
  for (const auto& completion : stream.completions) {
    if (completion->is_done || completion->low >= completion->high) continue;
    // Writes to the host keep their order.
    if (completion->ready == nullptr || card_.driver.wait_event(completion->ready) != cuda::success) break;
    complete(*completion);
  }
  const cuda::Result result = card_.driver.wait_stream(stream.handle);
  stream.is_busy = false;
  if (stream.batch != nullptr) stream.batch->note_idle();
  for (const auto& completion : std::exchange(stream.completions, {})) {
    if (result != cuda::success) completion->scatters.clear();
    complete(*completion);
  }
  card_.check(result, "finish its work");
  on_settled(stream);
  if (!is_idle()) return;
  chunk_ = 0;
  chunk_used_ = 0;
  on_idle();
}

void Streams::await(Stream& stream, const std::function<bool()>& has_arrived) {
  // To ask the driver takes as long as many looks.
  constexpr unsigned looks_per_query = 256;
  stream.flush();
  for (unsigned looks = 1; !has_arrived(); ++looks) {
    __builtin_ia32_pause();
    if (looks % looks_per_query == 0 && try_settle(stream)) return;
  }
  if (stream.batch != nullptr) stream.batch->note_idle();
}

void Streams::settle_all() {
  for (Stream& stream : all()) settle(stream);
}

bool Streams::try_settle(Stream& stream) {
  stream.flush();
  if (stream.is_busy && card_.driver.query_stream(stream.handle) == cuda::not_ready) return false;
  settle(stream);
  return true;
}

bool Streams::has_writers() const {
  return std::ranges::any_of(std::span(streams_).first(open_end_), [](const Stream& stream) {
    return std::ranges::any_of(stream.completions, [](const auto& work) { return work->low < work->high; });
  });
}

void Streams::settle_writers(Address low, Address high, bool only_scatters) {
  const auto is_writer = [&](const std::shared_ptr<Completion>& work) {
    return !work->is_done && work->low < high && low < work->high &&
           !(only_scatters && work->scatters.empty());
  };
  for (Stream& stream : all()) {
    if (std::ranges::any_of(stream.completions, is_writer)) settle(stream);
  }
}

void Streams::make_wait(Stream& later, cuda::Stream earlier) {
  const CudaDriver& driver = card_.driver;
  if (ordering_event_ == nullptr) {
    card_.check(driver.create_event(&ordering_event_, cuda::event_untimed), "make an event");
  }
  // A wait takes the event as it is at the call, so one event serves all.
  card_.check(driver.record_event(ordering_event_, earlier), "record an event");
  card_.check(driver.stream_after(later.use(), ordering_event_, 0), "make one queue wait for another");
}

void Streams::order(Stream& later, Stream& earlier) {
  if (&later == &earlier || !earlier.is_busy) return;
  make_wait(later, earlier.use());
  for (const auto& completion : earlier.completions) {
    if (!completion->is_done && std::ranges::find(later.completions, completion) == later.completions.end()) {
      later.completions.push_back(completion);
    }
  }
}

void Streams::complete_later(Stream& stream, Completion completion, bool is_long) {
  for (Allocation* allocation : completion.holds) memory_.hold(*allocation);
  if (is_long) completion.ready = record(stream);
  stream.completions.push_back(std::make_shared<Completion>(std::move(completion)));
}

void Streams::complete(Completion& completion) {
  if (std::exchange(completion.is_done, true)) return;
  copier_.copy(completion.scatters);
  if (completion.ready != nullptr) spare_events_.push_back(completion.ready);
  for (Allocation* allocation : completion.holds) memory_.drop(*allocation);
  if (completion.timing) report(*completion.timing);
}

std::byte* Streams::stage(std::uint64_t bytes) {
  if (chunk_used_ + bytes > staging_chunk) {
    if (chunk_ + 1 == most_chunks) {
      settle_all();
      chunk_ = 0;
    } else {
      ++chunk_;
    }
    chunk_used_ = 0;
  }
  if (chunk_ == open_chunks_) open_chunks(chunk_ == 0 ? 1 : most_chunks - 1);
  return chunks_ + chunk_ * staging_chunk + std::exchange(chunk_used_, align_up(chunk_used_ + bytes, 64));
}

/// The driver's own pinned memory takes many times as long to get. Memory that it refuses to pin still
/// serves.
void Streams::open_chunks(std::size_t number) {
  if (!staging_) {
    try {
      staging_.emplace((most_chunks + 1) * staging_chunk);
    } catch (const std::bad_alloc&) {
      card_.check(cuda::out_of_memory, "get pinned host memory");
    }
    chunks_ = reinterpret_cast<std::byte*>(
        align_up(reinterpret_cast<Address>(staging_->as<void>()), staging_chunk));
    madvise(chunks_, most_chunks * staging_chunk, MADV_HUGEPAGE);
  }
  std::byte* start = chunks_ + open_chunks_ * staging_chunk;
  if (number > 1) copier_.touch(reinterpret_cast<Address>(start), number * staging_chunk);
  if (card_.driver.pin(start, number * staging_chunk, 0) == cuda::success) pinned_.push_back(start);
  open_chunks_ += number;
}

cuda::Event Streams::record(Stream& stream) {
  if (spare_events_.empty()) {
    cuda::Event made = nullptr;
    card_.check(card_.driver.create_event(&made, 0), "make an event");
    events_.push_back(made);
    spare_events_.push_back(made);
  }
  const cuda::Event event = spare_events_.back();
  spare_events_.pop_back();
  card_.check(card_.driver.record_event(event, stream.use()), "record an event");
  return event;
}

std::optional<Timing> Streams::begin_activity(Stream& stream, Activity activity) {
  if (listener_ == nullptr) return std::nullopt;
  activity.device_number = card_.device();
  const std::uint64_t number = listener_->issued(activity);
  if (!listener_->wants_times()) return std::nullopt;
  // The driver gives times as floats, which are good to a microsecond for some seconds only.
  const bool is_stale = timings_open_ == 0 && Listener::Clock::now() - epoch_time_ > std::chrono::seconds(1);
  if (epoch_ == nullptr || is_stale) set_epoch(stream);
  ++timings_open_;
  return Timing{number, record(stream)};
}

void Streams::end_activity(Stream& stream, std::optional<Timing> timing) {
  if (!timing) return;
  timing->stop = record(stream);
  complete_later(stream, {.timing = timing});
}

void Streams::set_epoch(Stream& stream) {
  if (epoch_ != nullptr) spare_events_.push_back(epoch_);
  epoch_ = record(stream);
  card_.check(card_.driver.wait_event(epoch_), "wait for an event");
  epoch_time_ = Listener::Clock::now();
}

void Streams::report(const Timing& timing) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  --timings_open_;
  float offset = 0, length = 0;
  const bool has_ended = card_.driver.elapsed_ms(&offset, epoch_, timing.start) == cuda::success &&
                         card_.driver.elapsed_ms(&length, timing.start, timing.stop) == cuda::success;
  spare_events_.insert(spare_events_.end(), {timing.start, timing.stop});
  if (!has_ended) return;
  const auto start = epoch_time_ + std::chrono::round<Listener::Clock::duration>(Milliseconds(offset));
  listener_->finished(timing.number, start, Milliseconds(length));
}

void Streams::keep_failure(std::exception_ptr failure) {
  if (!failure_) failure_ = std::move(failure);
}

void Streams::raise_failure() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace accsh::runtime::gpu
