// Words a race or a missing wait, and chooses the mend that fits.
#include <utility>

#include "check/findings.hpp"

namespace accsh::check {
namespace {

std::string_view verb(const Probe& probe) { return probe.is_write ? "writes" : "reads"; }

bool is_shared_as(const Loop* loop, Sharing sharing) {
  return loop != nullptr && loop->site != nullptr && loop->site->sharing == sharing;
}

std::string iteration_at(const Loop& loop, Time time) {
  if (is_shared_as(&loop, Sharing::threads)) return fmt::format("thread {}", loop.index_at(time));
  return fmt::format("iteration {}={}", loop.site->site.name, loop.index_at(time));
}

std::string work_on(const Strand& queue, const Probe& probe) {
  if (queue.queue == Strand::Queue::request) return fmt::format("the pending '{}'", probe.site.name);
  const std::string_view work = probe.maker == Probe::Maker::transfer ? "copy" : "kernel";
  if (queue.queue == Strand::Queue::deferred) return fmt::format("a {} with 'nowait'", work);
  return fmt::format("a {} on queue {}", work, queue.number);
}

std::string wait_for(const Strand& queue, const Strand& waiting, std::string_view before) {
  if (queue.queue == Strand::Queue::request) return fmt::format("put its 'MPI_Wait' before {}", before);
  if (queue.queue == Strand::Queue::deferred)
    return fmt::format("put '#pragma omp taskwait' before {}", before);
  if (waiting.is_queue && waiting.queue == Strand::Queue::of_device)
    return fmt::format("add 'wait({})' to its directive, or use one queue", queue.number);
  return fmt::format("put '#pragma acc wait({})' before {}", queue.number, before);
}

/// One of the two accesses.
struct Party {
  const Probe* probe;
  std::string who;
  const Loop* loop;  ///< That it was an iteration of, if any.
};

class Wording {
 public:
  Wording(const Race& race, const Timeline& timeline, bool in_target)
      : race_(race),
        timeline_(timeline),
        in_target_(in_target),
        present_(party(race.touch.probe, timeline.now(), timeline.current())),
        earlier_(party(race.earlier, race.earlier_time,
                       race.rival.strand ? *race.rival.strand : timeline.current())) {}

  /// For a queue the finding is where the wait is missing; otherwise it is at the write.
  [[nodiscard]] Diagnostic diagnostic(Kind kind, Severity severity, bool is_at_present) const {
    const Party& first = is_at_present ? present_ : earlier_;
    const Party& second = is_at_present ? earlier_ : present_;
    Probe named = *first.probe;
    const std::string element = element_of({named, race_.touch.shadow, race_.touch.offset});
    const std::string& other_name = second.probe->site.name;
    const bool has_other_name = second.probe->maker == Probe::Maker::program &&
                                element.find(fmt::format("'{}'", other_name)) == std::string::npos;
    Diagnostic finding{
        severity, kind, first.probe->site.where,
        fmt::format("{} {} {} while {} may {} it{}{}; {}", first.who, verb(*first.probe), element, second.who,
                    second.probe->is_write ? "write" : "read",
                    has_other_name ? fmt::format(" as '{}'", other_name) : "", remark(), mend())};
    finding.note(second.probe->site.where, "{} {} it here", second.who, verb(*second.probe));
    if (const Loop* loop = first.loop != nullptr ? first.loop : second.loop)
      finding.note(loop->site->site.where, "this lets the {} run at once",
                   is_shared_as(loop, Sharing::threads) ? "threads" : "loop's iterations");
    return finding;
  }

 private:
  [[nodiscard]] bool has_queue() const {
    return race_.rival.strand != nullptr && (race_.rival.strand->is_queue || timeline_.current().is_queue);
  }

  [[nodiscard]] Party party(const Probe& probe, Time time, const Strand& strand) const {
    if (has_queue()) {
      if (strand.is_queue) return {&probe, work_on(strand, probe)};
      if (probe.maker == Probe::Maker::transfer) return {&probe, "a copy"};
      return {&probe, race_.touch.shadow.object.side == runtime::Side::device ? "a kernel" : "the host"};
    }
    const Loop* rival = race_.rival.loop;
    if (rival != nullptr && rival->site != nullptr) return {&probe, iteration_at(*rival, time), rival};
    const std::string runner = rival != nullptr ? fmt::format("gang {}", rival->index_at(time))
                                                : fmt::format("thread {}", strand.number);
    const Loop* loop = timeline_.shared_loop_at(time);
    return {&probe, loop != nullptr ? fmt::format("{} ({})", iteration_at(*loop, time), runner) : runner,
            loop};
  }

  [[nodiscard]] std::string_view remark() const {
    if (race_.keeps_value) return ", though the value stays the same";
    return present_.probe->is_atomic || earlier_.probe->is_atomic ? ", and only one of them is atomic" : "";
  }

  [[nodiscard]] std::string mend() const {
    if (has_queue()) return mend_for_queue();
    if (race_.rival.strand != nullptr && (race_.rival.strand->is_started || timeline_.current().is_started))
      return "hold one mutex for both, make both atomic, or join the thread first";
    const bool is_of_threads =
        race_.rival.strand != nullptr || is_shared_as(race_.rival.loop, Sharing::threads);
    const bool is_one_loop = !is_shared_as(race_.rival.loop, Sharing::threads) && present_.loop != nullptr &&
                             earlier_.loop != nullptr &&
                             present_.loop->site->site.where == earlier_.loop->site->site.where;
    const bool is_openmp = is_of_threads || (present_.loop != nullptr && present_.loop->site->is_openmp);
    if (present_.probe->is_atomic || earlier_.probe->is_atomic) {
      const Probe& atomic = present_.probe->is_atomic ? *present_.probe : *earlier_.probe;
      const Probe& plain = present_.probe->is_atomic ? *earlier_.probe : *present_.probe;
      // To read a sum that others still add to, or to clear it, is no better for being atomic.
      const bool needs_order = atomic.is_write && atomic.is_use && plain.update.empty();
      if (!needs_order) return fmt::format("put {} before the other too", pragma(is_openmp, "atomic"));
      if (is_one_loop && !plain.is_write)
        return fmt::format("take the value with {}, or read it after the loop",
                           pragma(is_openmp, "atomic capture"));
    }
    if (is_one_loop) return mend_for_loop(is_openmp);
    if (is_of_threads) return mend_for_threads();
    if (in_target_)
      return "teams do not wait for each other, even at 'critical': use 'atomic', a reduction or another "
             "region";
    if (present_.loop != nullptr && earlier_.loop != nullptr)
      return "gangs do not wait for each other between loops: give each loop a 'parallel' region of its own";
    return "every gang runs the code outside gang loops: move that to a 'serial' region, or into the loop";
  }

  [[nodiscard]] std::string mend_for_queue() const {
    const Strand& other = *race_.rival.strand;
    if (!other.is_queue) return "have the threads meet at a barrier first";
    return wait_for(other, timeline_.current(), "this");
  }

  [[nodiscard]] static std::string pragma(bool is_openmp, std::string_view directive) {
    return fmt::format("'#pragma {} {}'", is_openmp ? "omp" : "acc", directive);
  }

  [[nodiscard]] const Probe& writer() const {
    return present_.probe->is_write ? *present_.probe : *earlier_.probe;
  }
  [[nodiscard]] bool is_accumulation() const {
    return !present_.probe->update.empty() && present_.probe->update == earlier_.probe->update &&
           !uses_running_value();
  }
  [[nodiscard]] bool uses_running_value() const { return race_.is_value_used || writer().is_captured; }
  [[nodiscard]] bool is_scalar() const {
    return race_.touch.shadow.object.size == writer().bytes && writer().stride == 0;
  }

  /// Whether the access goes through a member or a row pointer, which `private` and `reduction` cannot name.
  [[nodiscard]] bool is_part() const { return writer().site.name.find_first_of(".>[") != std::string::npos; }

  /// What a clause must name for the written object. In a routine the access has the name of a parameter.
  [[nodiscard]] std::string clause_item(bool is_nameable) const {
    const runtime::Allocation& object = race_.touch.shadow.object;
    const runtime::Allocation& original = race_.touch.shadow.original();
    std::string name = is_nameable || name_of(object).empty() ? writer().site.name : name_of(object);
    const bool is_pointer =
        name_of(original).empty() ? original.origin != runtime::Origin::local : name_of(original) != name;
    if (!is_pointer) return name;
    if (writer().stride == 0) return fmt::format("{}[0:{}]", name, is_scalar() ? "1" : "n");
    const std::uint64_t element = writer().stride;
    const std::uint64_t first = object.origin == runtime::Origin::device ? object.section_offset : 0;
    return fmt::format("{}[{}:{}]", name, first / element, object.size / element);
  }

  [[nodiscard]] std::string mend_for_accumulation(bool is_openmp, bool is_nameable) const {
    const std::string_view op = writer().update;
    std::string reduce = is_part() ? fmt::format("use a variable of its own with 'reduction({}:...)'", op)
                                   : fmt::format("add 'reduction({}:{})'", op, clause_item(is_nameable));
    const bool has_atomic = op != "max" && op != "min" && op != "&&" && op != "||";
    if (!has_atomic || (is_scalar() && is_nameable && !is_part())) return reduce;
    return fmt::format("put {} before it, or {}", pragma(is_openmp, "atomic"), reduce);
  }

  [[nodiscard]] std::string mend_for_count(bool is_openmp) const {
    return fmt::format("if any order will do, take each number by {} and a statement such as 'k = n++;'",
                       pragma(is_openmp, "atomic capture"));
  }

  [[nodiscard]] std::string mend_for_loop(bool is_openmp) const {
    if (race_.touch.shadow.is_scratch) {
      const std::string item = clause_item(writer().is_nameable);
      // OpenMP can make only whole variables private.
      if (is_part() || (is_openmp && item.ends_with(']')))
        return "give each iteration its own, by declaring it in the loop";
      return fmt::format("add 'private({})' to the loop", item);
    }
    if (is_accumulation()) return mend_for_accumulation(is_openmp, writer().is_nameable);
    const std::string_view in_order = is_openmp ? "remove the loop's directive" : "make the loop 'seq'";
    if (writer().is_count) return fmt::format("{}; or else {}", mend_for_count(is_openmp), in_order);
    if (!present_.probe->is_write || !earlier_.probe->is_write || !writer().update.empty())
      return fmt::format("the iterations depend on each other: {}{}", in_order,
                         is_scalar() ? "" : ", or write to another array");
    return fmt::format("put {} before it if any value will do, or else {}", pragma(is_openmp, "atomic write"),
                       in_order);
  }

  [[nodiscard]] std::string mend_for_threads() const {
    if (present_.probe->is_fold || earlier_.probe->is_fold || present_.probe->is_atomic ||
        earlier_.probe->is_atomic)
      return "put '#pragma omp barrier' between the two";
    if (is_accumulation()) return mend_for_accumulation(true, true);
    if (writer().is_count && writer().is_captured) return mend_for_count(true);
    const bool is_one_place = present_.probe->site.where.line == earlier_.probe->site.where.line;
    if (is_one_place || race_.touch.shadow.is_scratch)
      return fmt::format("add 'private({})', or use 'single' or 'critical'", writer().site.name);
    return "put '#pragma omp barrier' between the two, or both in a 'critical' section";
  }

  const Race& race_;
  const Timeline& timeline_;
  bool in_target_;  ///< The latest kernel is OpenMP's.
  Party present_, earlier_;
};

}  // namespace

void Findings::early_end(const Site& site, Ending ending, const Probe& user, const Strand& queue) {
  // Waiting for a request whose memory has ended is a fault of its own.
  if (queue.queue == Strand::Queue::request) return;
  const Strand& current = timeline_.current();
  const std::string what = fmt::format("'{}'", site.name.empty() ? user.site.name : site.name);
  const std::string_view event = ending == Ending::freed      ? "releases memory"
                                 : ending == Ending::unmapped ? "leaves the device"
                                                              : "goes out of scope";
  Diagnostic finding{Severity::error, current.is_queue ? Kind::race : Kind::missing_wait, site.where,
                     fmt::format("{} {} while {} may {} it; {}", what, event, work_on(queue, user),
                                 user.is_write ? "write" : "read",
                                 wait_for(queue, current, ending == Ending::freed ? "this" : "it does"))};
  finding.note(user.site.where, "{} {} '{}' here", work_on(queue, user), verb(user), user.site.name);
  add(std::move(finding));
}

void Findings::race(const Race& race) {
  Probe& present = race.touch.probe;
  const Strand* other = race.rival.strand;
  const bool has_queue = other != nullptr && (other->is_queue || timeline_.current().is_queue);
  const Strand& current = timeline_.current();
  const bool is_host = !current.is_queue || current.queue == Strand::Queue::request;
  const Kind kind = has_queue && is_host ? Kind::missing_wait : Kind::race;
  const bool is_mild = race.keeps_value || (!has_queue && (present.is_atomic || race.earlier.is_atomic));
  const Severity severity = is_mild ? Severity::warning : Severity::error;
  // A barrier is missing before the later of two lines.
  const int lines_on = static_cast<int>(present.site.where.line - race.earlier.site.where.line);
  const bool is_at_present = is_shared_as(race.rival.loop, Sharing::threads) && lines_on != 0
                                 ? lines_on > 0
                                 : has_queue || race.earlier.is_atomic || race.earlier.is_fold ||
                                       (present.is_write && !present.is_atomic && !present.is_fold);
  if (!is_new(is_at_present ? present : race.earlier, kind, severity)) return;
  const Probe& cause = has_queue || race.earlier.is_write ? race.earlier : present;
  if (!is_mild && !is_new_cause(kind, Spot::of(cause.site), race.touch.shadow)) return;
  add(Wording(race, timeline_, is_openmp).diagnostic(kind, severity, is_at_present));
}

}  // namespace accsh::check
