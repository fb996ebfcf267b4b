#include "check/timeline.hpp"

#include <algorithm>

namespace accsh::check {
namespace {

constexpr std::size_t most_ended_loops = 1024;

bool is_among_gangs(const Loop& loop) {
  return loop.site != nullptr && loop.site->sharing != Sharing::inside_gang &&
         loop.site->sharing <= Sharing::team;
}

}  // namespace

std::int64_t Loop::index_at(Time time) const {
  if (time >= iteration) return index_;
  const auto after = std::ranges::upper_bound(stretches_, time, {}, &Stretch::begin);
  const Stretch& stretch = after == stretches_.begin() ? *after : after[-1];
  if (stretch.duration == 0 || time < stretch.begin) return stretch.index;
  // Only the last iteration of a stretch may be shorter or longer than the others.
  const std::uint64_t steps = std::min((time - stretch.begin) / stretch.duration, stretch.steps);
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(stretch.index) + steps * stretch.step);
}

std::uint64_t Loop::iterations_since(Time time) const {
  const auto magnitude = [](std::uint64_t difference) { return std::min(difference, -difference); };
  const auto distance = static_cast<std::uint64_t>(index_) - static_cast<std::uint64_t>(index_at(time));
  return magnitude(distance) / std::max<std::uint64_t>(magnitude(step_), 1);
}

Timeline::Timeline() : threads_(1), current_(&threads_.front()), loops_(&current_->loops) {
  log_.push_back({now_, current_});
}

void Timeline::begin_loop(const LoopSite& site, bool is_shared_out) {
  Time private_since = ++now_;
  if (site.sharing == Sharing::gangs) private_since = work_begin_;
  if (site.sharing == Sharing::team) private_since = is_shared_out ? team_begin_ : 0;
  loops_->push().start(&site, now_, private_since);
}

void Timeline::end_loop() {
  Loop& loop = loops_->innermost();
  loop.end = ++now_;
  const std::span<const Loop> all = loops_->all();
  if (all.size() == 2 && all[0].site == nullptr && is_among_gangs(loop)) {
    if (ended_gang_loops_.size() == most_ended_loops) ended_gang_loops_.pop_front();
    ended_gang_loops_.push_back(loop);
  }
  loops_->pop();
}

void Timeline::begin_gang(std::int64_t number) {
  if (loops_->empty()) {
    ++now_;
    loops_->push().start(nullptr, now_, now_);
  }
  next_iteration(number);
}

const Loop* Timeline::shared_loop_at(Time time) const {
  for (const Loop& loop : ended_gang_loops_) {
    if (loop.begin <= time && time < loop.end) return &loop;
  }
  const auto running = [&](const LoopStack& stack) -> const Loop* {
    const std::span<const Loop> all = stack.all();
    const auto found = std::ranges::find_if(all, is_among_gangs);
    return found != all.end() && found->begin < time ? &*found : nullptr;
  };
  if (in_work() && time >= work_begin_) return running(work_loops_);
  return time >= horizon_ ? running(strand_at(time)->loops) : nullptr;
}

void Timeline::begin_work(const runtime::Device& device, std::int64_t queue) {
  if (in_team()) acquire(devices_);
  issuer_ = current_;
  if (queue != queue_sync || issuer_->deferring != nullptr) {
    Strand& strand = queue != queue_sync ? queue_strand(device, queue) : *issuer_->deferring;
    add_work_of(*issuer_, strand.known);
    run_on(strand);
  }
  work_begin_ = ++now_;
  loops_ = &work_loops_;
  settle();
}

void Timeline::end_work() {
  work_loops_.clear();
  ended_gang_loops_.clear();
  ++now_;
  run_on(*std::exchange(issuer_, nullptr));
  if (in_team()) release(devices_);
}

void Timeline::order(const runtime::Device& device, std::int64_t later, std::optional<std::int64_t> earlier) {
  if (earlier == queue_sync) return;
  Strand& waiting = later == queue_sync ? *current_ : queue_strand(device, later);
  if (earlier) {
    add_work_of(queue_strand(device, *earlier), waiting.known);
  } else {
    for (const Segment& segment : log_) {
      const auto queue = queues_.find({&device, segment.strand->number});
      if (queue != queues_.end() && &queue->second == segment.strand)
        add_work_of(queue->second, waiting.known);
    }
  }
  forget_ended();
}

void Timeline::await(const Strand& earlier, Strand& later) {
  add_work_of(earlier, later.known);
  forget_ended();
}

std::int64_t Timeline::begin_request() {
  if (spare_requests_.empty()) {
    spare_requests_.push_back(std::ssize(requests_));
    requests_.push_back({.is_queue = true, .queue = Strand::Queue::request});
  }
  const std::int64_t request = spare_requests_.back();
  spare_requests_.pop_back();
  return request;
}

void Timeline::run_for_request(std::int64_t request, const std::function<void()>& accesses) {
  Strand& issuer = *current_;
  Strand& strand = requests_.at(static_cast<std::size_t>(request));
  add_work_of(issuer, strand.known);
  run_on(strand);
  accesses();
  run_on(issuer);
}

void Timeline::end_request(std::int64_t request) {
  add_work_of(requests_.at(static_cast<std::size_t>(request)), current_->known);
  spare_requests_.push_back(request);
  forget_ended();
}

void Timeline::begin_team(int size) {
  team_size_ = static_cast<std::size_t>(size);
  while (threads_.size() < team_size_)
    threads_.push_back({.number = static_cast<std::int64_t>(threads_.size())});
  Clock before;
  release(before);
  for (Strand& thread : threads_) {
    merge(before, thread.known);
    thread.knows_its_number = thread.is_started = thread.has_ended = false;
    thread.last_barrier = now_;
    thread.locks_held = 0;
  }
  team_begin_ = ++now_;
}

int Timeline::add_thread() {
  if (!in_team()) team_begin_ = ++now_;
  if (threads_.size() == team_size_) threads_.push_back({.number = std::ssize(threads_)});
  Strand& thread = threads_[team_size_++];
  thread.is_started = true;
  thread.has_ended = false;
  release(thread.known);
  return static_cast<int>(thread.number);
}

void Timeline::await_thread(int number) {
  add_work_of(threads_[static_cast<std::size_t>(number)], current_->known);
  forget_ended();
}

void Timeline::end_team() {
  run_thread(0);
  for (std::size_t number = 0; number < team_size_; ++number) {
    add_work_of(threads_[number], current_->known);
    threads_[number].loops.clear();
  }
  team_size_ = 1;
  forget_ended();
}

void Timeline::acquire(const Clock& clock) {
  merge(clock, current_->known);
  forget_ended();
}

const Strand* Timeline::strand_at(Time time) const {
  return std::ranges::upper_bound(log_, time, {}, &Segment::begin)[-1].strand;
}

bool Timeline::knows(const Strand& strand, const Strand* other, Time time) {
  // accsh runs those of one thread in order, and they share the device's copies by that.
  if (strand.queue == Strand::Queue::deferred && other->queue == strand.queue &&
      other->number == strand.number)
    return true;
  const auto entry = strand.known.find(other);
  return &strand == other || (entry != strand.known.end() && time < entry->second);
}

Strand& Timeline::queue_strand(const runtime::Device& device, std::int64_t queue) {
  Strand& strand = queues_[{&device, queue}];
  strand.is_queue = true;
  strand.number = queue;
  return strand;
}

void Timeline::run_on(Strand& strand) {
  loops_ = &strand.loops;
  if (&strand != current_) {
    current_ = &strand;
    segment_begin_ = ++now_;
    log_.push_back({now_, current_});
  }
  settle();
}

/// Must follow each change of the strand or of its stack of loops. All else only makes more accesses safe.
void Timeline::settle() {
  auto next = std::ranges::upper_bound(log_, std::max(current_->caught_up, horizon_), {}, &Segment::begin);
  while (next != log_.end() && knows(*current_, next[-1].strand, next->begin - 1)) ++next;
  current_->caught_up = next == log_.end() ? now_ : next[-1].begin;
  settled_ =
      loops_->empty() ? current_->caught_up : std::min(current_->caught_up, loops_->all().front().begin);
}

/// Drops what the horizon implies, so that a program with thousands of queues still has small clocks.
void Timeline::merge(const Clock& from, Clock& into) const {
  if (&from == &into) return;
  for (const auto& [strand, time] : from) {
    if (time > horizon_) into[strand] = std::max(into[strand], time);
  }
  std::erase_if(into, [&](const auto& entry) { return entry.second <= horizon_; });
}

void Timeline::add_work_of(const Strand& strand, Clock& clock) {
  if (!strand.known.empty()) merge(strand.known, clock);
  clock[&strand] = ++now_;
}

void Timeline::forget_ended() {
  const auto is_known_to_all = [&](const Strand* strand, Time last) {
    return std::all_of(threads_.begin(), threads_.begin() + static_cast<std::ptrdiff_t>(team_size_),
                       [&](const Strand& thread) { return thread.has_ended || knows(thread, strand, last); });
  };
  while (log_.size() > 1 && is_known_to_all(log_[0].strand, log_[1].begin - 1)) log_.pop_front();
  horizon_ = log_.front().begin;
}

}  // namespace accsh::check
