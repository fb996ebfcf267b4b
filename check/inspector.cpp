#include "check/inspector.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace accsh::check {
namespace {

using Maker = Probe::Maker;
using runtime::Side;

constexpr std::uint32_t most_probes = 1U << 24;  // See `Stamp`.
constexpr std::uint32_t f80_bytes = 10;

template <typename T>
bool same_as(const void* a, const void* b) {
  return std::memcmp(a, b, sizeof(T)) == 0;
}

/// Leaves out the padding of a `long double`.
inline bool same_bytes(const void* a, const void* b, std::uint64_t bytes, Scalar type = Scalar::none) {
  if (bytes == 8) return same_as<std::uint64_t>(a, b);
  if (bytes == 4) return same_as<std::uint32_t>(a, b);
  return std::memcmp(a, b, type == Scalar::f80 ? f80_bytes : bytes) == 0;
}

bool is_within(Pointer pointer, std::uint64_t bytes) { return bytes != 0 && pointer.allows(bytes, false); }
std::uint64_t offset_of(Pointer pointer) { return pointer.address - pointer.bounds->base; }
const std::byte* bytes_at(Pointer pointer) { return reinterpret_cast<const std::byte*>(pointer.address); }

Time birth_for(const Probe& probe, const Shadow& shadow) {
  return probe.maker == Maker::plan ? Shadow::never_shared : shadow.birth;
}

/// The lanes of a `simd` loop go through its text in step, and each has its own copy of a scalar that it sets
/// before it reads it.
bool simd_keeps_order(const Loop& loop, const Probe& earlier, Time time, const Probe& probe,
                      const Shadow& shadow) {
  if (loop.site == nullptr || loop.site->sharing != Sharing::lanes) return false;
  return earlier.place < probe.place || loop.iterations_since(time) >= loop.site->safe_length ||
         (shadow.object.size == probe.bytes && std::ranges::count(loop.site->carried, probe.site.name) == 0);
}

}  // namespace

Inspector::Inspector(const runtime::Memory& memory, Findings::Report report)
    : findings(marks, timeline, std::move(report)), memory_(memory) {}

Probe& Inspector::add(Probe probe) {
  if (probes_.size() == most_probes) {
    throw Fault(Kind::limit, probe.site.where,
                "--check can watch {} accesses; check a smaller part of the program", most_probes);
  }
  probe.number = probe_count();
  probe.place = 2 * probe.number;
  return probes_.emplace_back(std::move(probe));
}

Probe& Inspector::probe_for(const Site& site, Maker maker, bool is_write, bool is_use) {
  Probe*& probe = site_probes_[{Spot::of(site), maker, is_write, is_use}];
  if (probe == nullptr) probe = &add({.site = site, .maker = maker, .is_write = is_write, .is_use = is_use});
  return *probe;
}

Probe& Inspector::at_call(Probe& probe) {
  if (library_call == nullptr) return probe;
  if (probe.call == library_call) return *probe.at_call;
  Probe*& own = call_probes_[{probe.number, library_call}];
  if (own == nullptr) {
    own = &add({.site = *library_call,
                .maker = Maker::library,
                .bytes = probe.bytes,
                .type = probe.type,
                .is_write = probe.is_write,
                .is_use = probe.is_use});
  }
  probe.call = library_call;
  return *(probe.at_call = own);
}

Shadow& Inspector::shadow_of(const runtime::Allocation& object) {
  Shadow& shadow = shadows_.try_emplace(&object, object).first->second;
  shadow.follow_size();
  return shadow;
}

Mark Inspector::load(Probe& written_as, Pointer from) {
  if (!from.allows(written_as.bytes, false)) return clean;
  Probe& probe = located(written_as);
  Shadow& shadow = shadow_of(probe, from);
  const std::uint64_t offset = offset_of(from);
  if (may_race(probe, shadow)) {
    shadow.is_one_cell(offset, probe.bytes) ? order_cell_read(probe, shadow, offset)
                                            : order_read(probe, shadow, offset, probe.bytes);
  }
  const Mark mark = shadow.mark(offset, probe.bytes);
  return mark == clean ? clean : judge({probe, shadow, offset}, mark);
}

Mark Inspector::judge(const Touch& touch, Mark mark) {
  Probe& probe = touch.probe;
  if (marks.is_stale(mark)) {
    findings.stale(touch, mark);
    return clean;
  }
  if (probe.is_use) {
    findings.unset(touch, mark);
    return clean;
  }
  if (probe.read_mark != mark) {
    probe.read_mark = mark;
    probe.copy_mark = probe.maker == Maker::program ? marks.copied(mark, probe.site) : mark;
  }
  return probe.copy_mark;
}

void Inspector::store(Probe& written_as, Pointer to, const void* before, const void* after, Mark mark) {
  if (!to.allows(written_as.bytes, true)) return;
  Probe& probe = located(written_as);
  Shadow& shadow = shadow_of(probe, to);
  const std::uint64_t offset = offset_of(to);
  const Mark old_mark = shadow.mark(offset, probe.bytes);
  const bool keeps_value =
      old_mark == mark && (mark != clean || same_bytes(before, after, probe.bytes, probe.type));
  if (may_race(probe, shadow)) {
    shadow.is_one_cell(offset, probe.bytes) ? order_cell_write(probe, shadow, offset, keeps_value)
                                            : order_write(probe, shadow, offset, probe.bytes, keeps_value);
  }
  if (old_mark != clean && probe.is_use) judge({probe, shadow, offset}, old_mark);
  if (old_mark != clean || mark != clean) shadow.set_mark(offset, probe.bytes, mark);
  if (!keeps_value && shadow.has_twins()) outdate_twins(probe, shadow, offset, probe.bytes, after);
}

void Inspector::outdate_twins(Probe& probe, const Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                              const void* after) {
  const Side side = shadow.object.side;
  // A kernel's pointers are device addresses, which the host would not want back.
  if (probe.type == Scalar::ptr && side == Side::device) return;
  if (probe.outdates == clean || probe.side != side) {
    const auto cause = side == Side::host ? History::Cause::host_wrote : History::Cause::device_wrote;
    probe.outdates = marks.mark_for({.cause = cause, .origin = Spot::of(probe.site)});
    probe.side = side;
  }
  shadow.for_each_twin(offset, bytes, [&](Shadow& twin, std::uint64_t at) {
    const std::byte* held = twin.object.data() + at;
    const bool is_same = after != nullptr && (same_bytes(after, held, bytes, probe.type) ||
                                              (probe.type == Scalar::ptr && is_same_pointer(after, held)));
    const Mark old_mark = is_same ? twin.mark(at, bytes) : clean;
    const bool is_good = is_same && (old_mark == clean || marks.is_stale(old_mark));
    // Before the store, the two sides of an attached pointer differ.
    const bool is_attached =
        probe.type == Scalar::ptr && !is_good && is_same_pointer(shadow.object.data() + offset, held);
    twin.set_mark(at, bytes, is_good ? clean : is_attached ? marks.attached(probe.outdates) : probe.outdates);
  });
}

bool Inspector::is_same_pointer(const void* host_value, const void* device_value) {
  runtime::Address host = 0;
  runtime::Address device = 0;
  std::memcpy(&host, host_value, sizeof host);
  std::memcpy(&device, device_value, sizeof device);
  const runtime::Allocation* block = runtime::allocation_of({device, memory_.look_up(device, Side::device)});
  if (block == nullptr || !block->is_live) return false;
  bool is_same = false;
  shadow_of(*block).for_each_twin(0, 1, [&](const Shadow& twin, std::uint64_t at) {
    is_same = twin.object.base + at + (device - block->base) == host;
  });
  return is_same;
}

inline bool Inspector::may_race(const Probe& probe, const Shadow& shadow) const {
  return (timeline.is_open() || (timeline.has_loose_ends() && shadow.has_stamps())) &&
         probe.maker != Maker::compiler && shadow.birth != Shadow::never_shared &&
         shadow.object.origin != runtime::Origin::library;
}

/// Gives whether a plain access came earlier that is not ordered before this one, or an atomic one if this is
/// atomic too. It is then the one to remember: whatever races with this one races with it.
bool Inspector::judge_rival(Probe& probe, Shadow& shadow, std::uint64_t offset, Stamp earlier, Rival rival,
                            bool keeps_value) {
  Probe& other = probes_[earlier.probe];
  if (rival.loop != nullptr && simd_keeps_order(*rival.loop, other, earlier.time, probe, shadow))
    return false;
  if ((probe.is_atomic && other.is_atomic) || (probe.is_fold && other.is_fold)) return true;
  if (rival.loop != nullptr && handoffs.orders(earlier.time, *rival.loop)) return false;
  if (shadow.first_race < timeline.begin_of(rival)) {
    shadow.first_race = timeline.now();
    shadow.is_scratch =
        probe.is_write && probe.update.empty() && other.is_write && shadow.read_back >= earlier.time;
  }
  const Stamp reader = shadow.reads[shadow.cell_at(offset)];
  const bool is_value_used =
      timeline.rival(reader.time, shadow.birth) && probes_[reader.probe].update.empty();
  findings.race({{probe, shadow, offset}, other, earlier.time, rival, keeps_value, is_value_used});
  return !other.is_atomic;
}

/// Whether a thread's own earlier write must be remembered in the place of its part of a reduction, as the
/// parts of the other threads may race with that.
inline bool Inspector::outranks(Stamp earlier, const Probe& writer) const {
  return writer.is_fold && earlier.time > timeline.current().last_barrier && !probes_[earlier.probe].is_fold;
}

[[gnu::always_inline]] inline void Inspector::order_cell_read(Probe& probe, Shadow& shadow,
                                                              std::uint64_t offset) {
  if (shadow.object.writable_size == 0) return;
  const std::uint64_t cell = shadow.cell_at(offset);
  if (shadow.writes.newest() >= timeline.settled()) {
    const Stamp writer = shadow.writes[cell];
    if (const Rival rival = timeline.rival(writer.time, shadow.is_carried ? 0 : birth_for(probe, shadow))) {
      judge_rival(probe, shadow, offset, writer, rival, false);
    } else {
      shadow.read_back = std::max<Time>(shadow.read_back, writer.time);
    }
  }
  if (!timeline.is_open() || probe.precedes_write || probe.is_fold) return;
  // One reader is enough to remember, if it is the oldest that a write could still race with.
  const Stamp reader = shadow.reads[cell];
  if (!timeline.rival(reader.time, birth_for(probe, shadow)) ||
      (!probe.is_atomic && probes_[reader.probe].is_atomic))
    shadow.reads.set(cell, {timeline.now(), probe.number});
}

[[gnu::always_inline]] inline void Inspector::order_cell_write(Probe& probe, Shadow& shadow,
                                                               std::uint64_t offset, bool keeps_value) {
  const auto races_with = [&](Stamp earlier) {
    const Rival rival = timeline.rival(earlier.time, birth_for(probe, shadow));
    return rival && judge_rival(probe, shadow, offset, earlier, rival, keeps_value);
  };
  const std::uint64_t cell = shadow.cell_at(offset);
  const Stamp writer = shadow.writes[cell];
  const bool has_rival = writer.time >= timeline.settled() && races_with(writer);
  if (shadow.reads.newest() >= timeline.settled()) races_with(shadow.reads[cell]);
  if (timeline.is_open() && !(has_rival && probe.is_atomic) && !outranks(writer, probe))
    shadow.writes.set(cell, {timeline.now(), probe.number});
}

void Inspector::order_read(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes) {
  shadow.fit(offset, bytes);
  for (const std::uint64_t end = offset + bytes; offset < end; offset += shadow.cell_bytes())
    order_cell_read(probe, shadow, offset);
}

void Inspector::order_write(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                            bool keeps_value) {
  shadow.fit(offset, bytes);
  for (const std::uint64_t end = offset + bytes; offset < end; offset += shadow.cell_bytes())
    order_cell_write(probe, shadow, offset, keeps_value);
}

void Inspector::pass_on_accesses(const Shadow& copy, const Shadow::Twin& original, const Site& site) {
  Probe& reader = probe_for(site, Maker::transfer, false);
  Probe& writer = probe_for(site, Maker::transfer, true);
  if (!copy.has_stamps() || !may_race(reader, *original.other)) return;
  for (std::uint64_t done = 0; done < original.bytes; done += copy.cell_bytes()) {
    const std::uint64_t cell = copy.cell_at(original.offset + done), offset = original.other_offset + done;
    const std::uint64_t bytes = std::min(copy.cell_bytes(), original.bytes - done);
    if (copy.writes[cell].time != 0) {
      order_write(writer, *original.other, offset, bytes, false);
    } else if (copy.reads[cell].time != 0) {
      order_read(reader, *original.other, offset, bytes);
    }
  }
}

void Inspector::end_use(Shadow& shadow, const Site& site, Ending ending) {
  if (!timeline.has_loose_ends()) return;
  for (const Stamps* stamps : {&shadow.writes, &shadow.reads}) {
    if (stamps->newest() < timeline.settled()) continue;
    for (std::uint64_t cell = 0; cell < shadow.cell_at(shadow.object.size); ++cell) {
      const Stamp stamp = (*stamps)[cell];
      const Strand* owner = timeline.rival(stamp.time, Shadow::never_shared).strand;
      if (owner != nullptr && owner->is_queue)
        return findings.early_end(site, ending, probes_[stamp.probe], *owner);
    }
  }
}

void Inspector::order_block(Probe& probe, Pointer start, std::uint64_t bytes) {
  if (!is_within(start, bytes)) return;
  Shadow& shadow = shadow_of(probe, start);
  if (!may_race(probe, shadow)) return;
  probe.is_write ? order_write(probe, shadow, offset_of(start), bytes, false)
                 : order_read(probe, shadow, offset_of(start), bytes);
}

void Inspector::read_block(Probe& written_as, Pointer from, std::uint64_t bytes) {
  if (!is_within(from, bytes)) return;
  Probe& probe = located(written_as);
  Shadow& shadow = shadow_of(probe, from);
  if (may_race(probe, shadow)) order_read(probe, shadow, offset_of(from), bytes);
  judge_block(probe, shadow, offset_of(from), bytes, probe.is_use);
}

/// Reports the stale bytes of a range, and leaves the marks of the others in `runs_`.
void Inspector::judge_block(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                            bool needs_values) {
  shadow.find_runs(offset, bytes, runs_);
  for (Shadow::Run& run : runs_) {
    if (marks.is_stale(run.mark)) {
      findings.stale({probe, shadow, offset}, std::exchange(run.mark, clean));
    } else if (run.mark != clean && needs_values) {
      findings.unset({probe, shadow, offset}, run.mark);
    }
    offset += run.bytes;
  }
}

/// All that a block's write does but for its own marks, which must still be the old ones.
void Inspector::write_cells(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                            const std::byte* source, std::uint64_t step, bool outdates_twins) {
  const bool is_ordered = may_race(probe, shadow);
  if (!is_ordered && !(outdates_twins && shadow.has_twins())) return;
  shadow.fit(offset, bytes);
  const std::uint64_t width = shadow.cell_bytes();
  std::array<std::byte, sizeof(std::uint64_t)> pattern{};
  if (source != nullptr && step == 0) pattern.fill(*source);
  for (std::uint64_t done = 0; done < bytes; done += width) {
    const std::uint64_t at = offset + done;
    const std::byte* after = source == nullptr ? nullptr : step == 0 ? pattern.data() : source + done;
    const bool keeps_value = after != nullptr && shadow.mark(at, width) == clean &&
                             same_bytes(after, shadow.object.data() + at, width);
    if (is_ordered) order_cell_write(probe, shadow, at, keeps_value);
    if (outdates_twins && !keeps_value) outdate_twins(probe, shadow, at, width, after);
  }
}

void Inspector::write_block(Probe& written_as, Pointer to, std::uint64_t bytes, const std::byte* source,
                            std::uint64_t step) {
  if (!is_within(to, bytes)) return;
  Probe& probe = located(written_as);
  Shadow& shadow = shadow_of(probe, to);
  write_cells(probe, shadow, offset_of(to), bytes, source, step, true);
  shadow.set_mark(offset_of(to), bytes, clean);
}

/// The mend for the stale marks in `runs_` is about their source, which a read of the copy does not know.
void Inspector::note_stale_copies(Probe& reader, const Shadow& source, std::uint64_t offset) {
  for (Shadow::Run& run : runs_) {
    if (marks.is_stale(run.mark)) {
      if (std::exchange(reader.read_mark, run.mark) != run.mark)
        reader.copy_mark = marks.copied(run.mark, reader.site, source.standing(offset));
      run.mark = reader.copy_mark;
    }
    offset += run.bytes;
  }
}

void Inspector::copy(Probe& reader_as, Probe& writer_as, Pointer to, Pointer from, std::uint64_t bytes) {
  if (!is_within(to, bytes) || !is_within(from, bytes)) return;
  Probe& reader = located(reader_as);
  Probe& writer = located(writer_as);
  Shadow& source = shadow_of(reader, from);
  Shadow& target = shadow_of(writer, to);
  if (may_race(reader, source)) order_read(reader, source, offset_of(from), bytes);
  if (reader.is_use) {
    judge_block(reader, source, offset_of(from), bytes, false);
  } else {
    source.find_runs(offset_of(from), bytes, runs_);
    note_stale_copies(reader, source, offset_of(from));
  }
  write_cells(writer, target, offset_of(to), bytes, bytes_at(from), 1, true);
  for (std::uint64_t offset = offset_of(to); const Shadow::Run& run : runs_) {
    target.set_mark(offset, run.bytes, run.mark);
    offset += run.bytes;
  }
}

void Inspector::transfer(Pointer to, Pointer from, std::uint64_t bytes, const Site* clause, bool is_ordered) {
  if (!is_within(to, bytes)) return;
  const Site* site = clause != nullptr ? clause : library_call;
  // The copy for a `firstprivate` clause has no name, and takes the host's bytes at once.
  const Maker maker =
      site == nullptr || site->name.empty() || !is_ordered ? Maker::compiler : Maker::transfer;
  const Site nowhere;
  Probe& reader = probe_for(site != nullptr ? *site : nowhere, maker, false);
  Probe& writer = probe_for(reader.site, maker, true);
  runs_.assign(1, {bytes, clean});
  if (is_within(from, bytes)) {
    Shadow& source = shadow_of(reader, from);
    if (may_race(reader, source)) order_read(reader, source, offset_of(from), bytes);
    source.find_runs(offset_of(from), bytes, runs_);
  }
  Shadow& target = shadow_of(writer, to);
  // An update writes the old value of an attached pointer again.
  if (bytes == sizeof(runtime::Address) && same_bytes(bytes_at(from), bytes_at(to), bytes)) {
    const Mark mark = target.mark(offset_of(to), bytes);
    if (mark != clean && marks[mark].is_attached) return;
  }
  write_cells(writer, target, offset_of(to), bytes, bytes_at(from), 1, false);
  std::map<Mark, Mark> moved;
  for (std::uint64_t offset = offset_of(to); const Shadow::Run& run : runs_) {
    const auto [entry, is_new] = moved.try_emplace(run.mark, run.mark);
    if (is_new && clause != nullptr) entry->second = marks.moved(run.mark, *clause);
    target.set_mark(offset, run.bytes, entry->second);
    offset += run.bytes;
  }
}

}  // namespace accsh::check
