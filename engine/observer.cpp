#include "engine/observer.hpp"

#include "engine/advisor.hpp"
#include "engine/host_times.hpp"
#include "engine/nvtx.hpp"
#include "engine/profile.hpp"
#include "engine/report.hpp"
#include "engine/wording.hpp"
#include "runtime/device.hpp"

namespace accsh::engine {
namespace {

using runtime::Activity;

Event::What what_of(const Activity& activity) {
  switch (activity.what) {
    case Activity::What::upload: return Event::What::upload;
    case Activity::What::download: return Event::What::download;
    case Activity::What::launch: break;
  }
  return Event::What::launch;
}

std::int64_t gangs_of(const Event& launch) { return launch.gangs[0] * launch.gangs[1] * launch.gangs[2]; }

/// A line of `--notify`.
std::string notice_of(const Event& event) {
  const std::string queue = event.queue ? fmt::format(" queue={}", *event.queue) : "";
  if (event.what == Event::What::launch) {
    return fmt::format(
        "{}: launch function={} device={} num_gangs={} num_workers={} vector_length={} grid={} block={}{}\n",
        line_of(event.place), event.name, device_of(event), gangs_of(event), event.workers, event.lanes,
        grid_of(event), block_of(event), queue);
  }
  return fmt::format("{}: {} variable={} device={} bytes={}{}\n", line_of(event.place),
                     event.what == Event::What::upload ? "upload" : "download", event.name, device_of(event),
                     event.bytes, queue);
}

/// The body of a data region may call a routine such as `acc_copyin`, whose work is not the region's.
bool is_work_of(const Construct& construct, Location where) {
  const Location first = construct.site.where;
  return construct.kind != Construct::Kind::data ||
         (where.file == first.file && first.line <= where.line && where.line <= construct.last_line);
}

}  // namespace

Observer::Observer(const Sources& sources, const Options& options, const Instruments& instruments)
    : sources_(sources), options_(options), instruments_(instruments), names_ranges_(nvtx::has_tool()) {
  if (!instruments.profiles) return;
  profile_ = std::make_unique<Profile>(sources);
  advisor_ = std::make_unique<Advisor>(sources);
  host_times_ = std::make_unique<HostTimes>(sources);
}

Observer::~Observer() = default;

bool Observer::wants_times() const { return instruments_.profiles || options_.on_event; }
bool Observer::allows_batches() const { return !wants_times() && !names_ranges_; }

std::size_t Observer::begin_run() {
  const std::scoped_lock lock(mutex_);
  main_thread_ = std::this_thread::get_id();
  return this_thread().visits.size();
}

void Observer::end_run(std::size_t depth) noexcept {
  const std::scoped_lock lock(mutex_);
  for (ScriptThread& thread = this_thread(); thread.visits.size() > depth;) {
    try {
      leave(thread);
    } catch (...) {
      continue;  // A callback has failed; what ended the run is the error to report.
    }
  }
  if (host_times_ != nullptr) host_times_->leave_all();
}

/// The body of a data region is host code.
bool Observer::pauses_host_time(const Construct& construct) const {
  return host_times_ != nullptr && construct.kind != Construct::Kind::data &&
         std::this_thread::get_id() == main_thread_;
}

Observer::ScriptThread& Observer::this_thread() {
  const auto number = static_cast<unsigned>(threads_.size());
  return threads_.try_emplace(std::this_thread::get_id(), ScriptThread{number}).first->second;
}

void Observer::entered(const Construct& construct) {
  const std::scoped_lock lock(mutex_);
  if (names_ranges_)
    nvtx::push(fmt::format("{} {}", construct.name(), line_of(place_of(construct.site.where, sources_))));
  const Location where = construct.site.where;
  const auto own = constructs_.try_emplace({where.file, where.line, where.column}, construct).first;
  this_thread().visits.push_back({&own->second, Clock::now()});
  if (pauses_host_time(construct)) host_times_->pause();
}

void Observer::left() {
  const std::scoped_lock lock(mutex_);
  leave(this_thread());
}

void Observer::leave(ScriptThread& thread) {
  const auto [construct, start] = thread.visits.back();
  const Seconds length = Clock::now() - start;
  thread.visits.pop_back();
  if (pauses_host_time(*construct)) host_times_->resume();
  if (names_ranges_) nvtx::pop();
  if (profile_ != nullptr) {
    profile_->add_visit(*construct, length.count());
    advisor_->left(*construct);
  }
  if (!options_.on_event) return;
  options_.on_event({.name = std::string(construct->name()),
                     .place = place_of(construct->site.where, sources_),
                     .start = Seconds(start - origin_).count(),
                     .seconds = length.count(),
                     .thread = thread.number});
}

void Observer::held(const Site& kernel) {
  const std::scoped_lock lock(mutex_);
  savers_.try_emplace(&kernel, construct_of(kernel, this_thread()));
}

/// A fused launch is reported as those that it stands for.
std::uint64_t Observer::issued(const Activity& activity) {
  const std::scoped_lock lock(mutex_);
  const ScriptThread& thread = this_thread();
  const bool is_fused = activity.launch != nullptr && !activity.launch->parts.empty();
  const bool was_put_off = !activity.pieces.empty() && activity.pieces.front().was_put_off;
  const runtime::LaunchPart whole{activity.site, 1};
  std::vector<Pending> parts;
  for (const auto& [site, share] : is_fused ? activity.launch->parts : std::span(&whole, 1)) {
    Event event = event_of(activity, *site, thread);
    if (instruments_.on_activity) instruments_.on_activity(notice_of(event));
    if (instruments_.on_info && activity.launch != nullptr && !is_fused &&
        !sources_.file(site->where.file).is_library)
      remark_on_shape(site->where, event);
    const bool is_late = was_put_off || (activity.launch != nullptr && savers_.contains(site));
    parts.push_back(
        {std::move(event), is_late ? savers_[site] : construct_of(*site, thread), was_put_off, share});
  }
  if (!wants_times()) return 0;
  const std::uint64_t number = ++activities_;
  if (advisor_ != nullptr) advisor_->issued(number, activity, parts[0].construct);
  pending_.emplace(number, std::move(parts));
  return number;
}

const Construct* Observer::construct_of(const Site& site, const ScriptThread& thread) {
  const Construct* construct = thread.visits.empty() ? nullptr : thread.visits.back().construct;
  return construct != nullptr && is_work_of(*construct, site.where) ? construct : nullptr;
}

void Observer::saved(bool is_upload, const Site& clause, std::uint64_t bytes) {
  if (profile_ == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const Construct* construct = savers_[&clause] = construct_of(clause, this_thread());
  profile_->add_saving(construct, {.what = is_upload ? Event::What::upload : Event::What::download,
                                   .name = clause.name,
                                   .place = place_of(clause.where, sources_),
                                   .bytes = bytes});
}

void Observer::finished(std::uint64_t number, Clock::time_point start, Seconds length) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Pending> parts = std::move(pending_.extract(number).mapped());
  if (advisor_ != nullptr) advisor_->finished(number, length.count());
  double next = Seconds(start - origin_).count();
  for (auto [event, construct, was_put_off, share] : parts) {
    event.seconds = share * length.count();
    event.start = std::exchange(next, next + event.seconds);
    if (profile_ != nullptr) profile_->add_work(construct, event, was_put_off);
    if (options_.on_event) options_.on_event(event);
  }
}

Event Observer::event_of(const Activity& activity, const Site& site, const ScriptThread& thread) const {
  Event event{.what = what_of(activity),
              .name = site.name,
              .place = place_of(site.where, sources_),
              .thread = thread.number,
              .device = std::string(activity.device),
              .device_number = activity.device_number};
  if (activity.queue != queue_sync) event.queue = activity.queue;
  if (const runtime::Launch* launch = activity.launch) {
    event.gangs = {launch->grid[0], launch->grid[1], launch->grid[2]};
    event.workers = launch->variant.workers;
    event.lanes = launch->variant.lanes;
  }
  for (const runtime::Piece& piece : activity.pieces) event.bytes += piece.size;
  return event;
}

/// A shape follows from sizes that only the run knows.
void Observer::remark_on_shape(Location where, const Event& launch) {
  constexpr std::size_t most_shapes = 4;
  std::set<std::string>& known = shapes_[{where.file, where.line}];
  if (!where || known.size() == most_shapes) return;
  std::string shape =
      fmt::format("launched on {} with {}", device_of(launch), counted(gangs_of(launch), "gang"));
  if (launch.device == "gpu") {
    shape += fmt::format(" of {} and {}: grid {}, block {}", counted(launch.workers, "worker"),
                         counted(launch.lanes, "lane"), grid_of(launch), block_of(launch));
  }
  if (known.insert(shape).second) instruments_.on_info(make_remark(where, std::move(shape), sources_));
}

std::string Observer::profile() const {
  const std::scoped_lock lock(mutex_);
  return profile_ != nullptr ? profile_->report() + host_times_->report() + advisor_->report() : "";
}

}  // namespace accsh::engine
