// Words a race or a missing wait, and chooses the mend that fits.
#include "check/findings.hpp"

namespace accsh::check {
namespace {

std::string_view verb(const Probe& probe) { return probe.is_write ? "writes" : "reads"; }

std::string iteration_at(const Loop& loop, Time time) {
  return fmt::format("iteration {}={}", loop.site->site.name, loop.index_at(time));
}

/// One of the two accesses.
struct Party {
  const Probe* probe;
  std::string who;
  const Loop* loop;  ///< That it was an iteration of, if any.
};

class Wording {
 public:
  Wording(const Race& race, const Timeline& timeline)
      : race_(race),
        timeline_(timeline),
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
      finding.note(loop->site->site.where, "this lets the loop's iterations run at once");
    return finding;
  }

 private:
  [[nodiscard]] bool has_queue() const {
    return race_.rival.strand != nullptr && (race_.rival.strand->is_queue || timeline_.current().is_queue);
  }

  [[nodiscard]] Party party(const Probe& probe, Time time, const Strand& strand) const {
    if (has_queue()) {
      const bool is_transfer = probe.maker == Probe::Maker::transfer;
      const std::string work = is_transfer ? "a copy" : "a kernel";
      if (strand.is_queue) return {&probe, fmt::format("{} on queue {}", work, strand.number)};
      return {&probe,
              is_transfer || race_.touch.shadow.object.side == runtime::Side::device ? work : "the host"};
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
    const bool is_of_threads = race_.rival.strand != nullptr;
    const bool is_one_loop = present_.loop != nullptr && earlier_.loop != nullptr &&
                             present_.loop->site->site.where == earlier_.loop->site->site.where;
    const bool is_openmp = is_of_threads || (present_.loop != nullptr && present_.loop->site->is_openmp);
    if (present_.probe->is_atomic || earlier_.probe->is_atomic)
      return fmt::format("put '#pragma {} atomic' before the other too", is_openmp ? "omp" : "acc");
    if (is_one_loop) return mend_for_loop(is_openmp);
    if (is_of_threads) return mend_for_threads();
    if (present_.loop != nullptr && earlier_.loop != nullptr)
      return "gangs do not wait for each other between loops: give each loop a 'parallel' region of its own";
    return "every gang runs the code outside gang loops: move that to a 'serial' region, or into the loop";
  }

  [[nodiscard]] std::string mend_for_queue() const {
    const Strand& other = *race_.rival.strand;
    if (!other.is_queue) return "have the threads meet at a barrier first";
    if (timeline_.current().is_queue)
      return fmt::format("add 'wait({})' to its directive, or use one queue", other.number);
    return fmt::format("put '#pragma acc wait({})' before this", other.number);
  }

  [[nodiscard]] const Probe& writer() const {
    return present_.probe->is_write ? *present_.probe : *earlier_.probe;
  }
  [[nodiscard]] bool is_accumulation() const {
    return !present_.probe->update.empty() && present_.probe->update == earlier_.probe->update;
  }
  [[nodiscard]] bool is_scalar() const {
    return race_.touch.shadow.object.size == writer().bytes && writer().stride == 0;
  }

  [[nodiscard]] std::string mend_for_accumulation(bool is_openmp) const {
    const std::string_view op = writer().update;
    const std::string& name = writer().site.name;
    const Site* object = race_.touch.shadow.object.site;
    const bool is_through_pointer = object != nullptr && !object->name.empty() && object->name != name;
    if (is_scalar())
      return fmt::format("add 'reduction({}:{}{})'", op, name, is_through_pointer ? "[0:1]" : "");
    if (op == "max" || op == "min" || op == "&&" || op == "||")
      return fmt::format("name '{}' in a 'reduction({}:...)' clause", name, op);
    return fmt::format("put '#pragma {} atomic' before it, or name '{}' in a 'reduction' clause",
                       is_openmp ? "omp" : "acc", name);
  }

  [[nodiscard]] std::string mend_for_loop(bool is_openmp) const {
    if (is_accumulation()) return mend_for_accumulation(is_openmp);
    if (race_.is_scratch) return fmt::format("add 'private({})' to the loop", writer().site.name);
    const std::string_view in_order = is_openmp ? "remove the loop's directive" : "make the loop 'seq'";
    if (!present_.probe->is_write || !earlier_.probe->is_write)
      return fmt::format("the iterations depend on each other: {}{}", in_order,
                         is_scalar() ? "" : ", or write to another array");
    return fmt::format("put '#pragma {} atomic write' before it if any value will do, or else {}",
                       is_openmp ? "omp" : "acc", in_order);
  }

  [[nodiscard]] std::string mend_for_threads() const {
    if (is_accumulation()) return mend_for_accumulation(true);
    const bool is_one_place = present_.probe->site.where.line == earlier_.probe->site.where.line;
    if (is_one_place || (present_.probe->is_write && earlier_.probe->is_write && race_.is_scratch))
      return fmt::format("add 'private({})', or use 'single' or 'critical'", writer().site.name);
    return "put '#pragma omp barrier' between the two, or both in a 'critical' section";
  }

  const Race& race_;
  const Timeline& timeline_;
  Party present_, earlier_;
};

}  // namespace

void Findings::race(const Race& race) {
  Probe& present = race.touch.probe;
  const Strand* other = race.rival.strand;
  const bool has_queue = other != nullptr && (other->is_queue || timeline_.current().is_queue);
  const Kind kind = has_queue && !timeline_.current().is_queue ? Kind::missing_wait : Kind::race;
  const bool is_mild = race.keeps_value || (!has_queue && (present.is_atomic || race.earlier.is_atomic));
  const Severity severity = is_mild ? Severity::warning : Severity::error;
  const bool is_at_present = has_queue || race.earlier.is_atomic || (present.is_write && !present.is_atomic);
  if (is_new(is_at_present ? present : race.earlier, kind, severity))
    add(Wording(race, timeline_).diagnostic(kind, severity, is_at_present));
}

}  // namespace accsh::check
