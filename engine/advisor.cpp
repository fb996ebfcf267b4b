#include "engine/advisor.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/report.hpp"
#include "engine/wording.hpp"

namespace accsh::engine {
namespace {

using runtime::Activity;
using runtime::Piece;

/// More than this are forgotten, which costs only advice.
constexpr std::size_t most_copies = 4096;

/// Fewer needless transfers than this, of fewer bytes than that, are not worth a change.
constexpr std::uint64_t least_transfers = 8;
constexpr std::uint64_t least_bytes = 1 << 20;

/// The same for a kernel on one thread: its time, and its share of all the device's time.
constexpr double least_seconds = 1e-3;
constexpr double least_share = 0.1;

/// The other pieces are the runtime's own: pointers to attach, and the values of `firstprivate` arrays.
std::vector<Piece> script_data(std::span<const Piece> pieces) {
  std::vector<Piece> own;
  std::ranges::copy_if(pieces, std::back_inserter(own),
                       [](const Piece& piece) { return piece.owner != nullptr; });
  return own;
}

/// Whether each pass of what repeats the construct makes the data anew, so no region could stand around that.
bool is_made_each_time(const runtime::Allocation& data, const Construct& construct) {
  const std::uint32_t first = construct.inner_loop != 0 ? construct.inner_loop : construct.function;
  if (data.site == nullptr || data.origin == runtime::Origin::global || first == 0) return false;
  const Location made = data.site->where;
  return made.file == construct.site.where.file && first <= made.line &&
         made.line <= construct.site.where.line;
}

/// A `serial` construct asks for one thread.
bool has_lost_parallelism(const runtime::Launch& launch, const Construct* construct) {
  return !launch.kernel.levels.any() && construct != nullptr && construct->kind != Construct::Kind::serial;
}

/// What repeats a construct: its outermost loop if the host never changes the data, else its innermost.
std::string repeater_of(const Construct& construct, bool is_constant) {
  const std::uint32_t loop = is_constant ? construct.outer_loop : construct.inner_loop;
  if (loop != 0) return fmt::format("the loop at line {}", loop);
  return construct.function != 0 ? fmt::format("the calls of '{}'", construct.site.name) : "what repeats it";
}

}  // namespace

void Advisor::issued(std::uint64_t number, const Activity& activity, const Construct* construct) {
  Tally& tally = tally_of(activity, construct);
  Pending pending;
  if (activity.launch != nullptr) {
    note_writes(*activity.launch, activity.device_number);
    pending.is_needless = has_lost_parallelism(*activity.launch, construct);
  } else {
    written_[activity.device_number].note_transfer(activity);
    pending = note_transfer(activity, construct, tally);
  }
  pending.tally = &tally;
  pending_.emplace(number, std::move(pending));
}

Advisor::Tally& Advisor::tally_of(const Activity& activity, const Construct* construct) {
  // A `kernels` construct has several kernels, all named for its function.
  const Site& site = *activity.site;
  const std::string key = activity.launch != nullptr ? std::to_string(site.where.line) : site.name;
  const auto [entry, is_new] = tallies_.try_emplace({construct, key, activity.what});
  if (is_new) entry->second = {construct, place_of(site.where, sources_), site.name, activity.what};
  return entry->second;
}

void Advisor::note_writes(const runtime::Launch& launch, int device_number) {
  for (const WrittenData::Range& range : written_[device_number].note_launch(launch)) {
    note_change(range.low, range.high, device_number,
                range.has_only_members ? &launch.code.accesses.written_members : nullptr);
  }
}

void Advisor::note_change(Address low, Address high, int device_number,
                          const std::set<std::string>* members) {
  for (const Data& data : present_) {
    Copy& copy = copies_.at(data);
    if (std::get<int>(data) != device_number || high <= copy.low || copy.high <= low) continue;
    const auto is_its = [&](const std::string& member) { return may_share_bytes(member, copy.name); };
    if (members != nullptr && std::ranges::none_of(*members, is_its)) continue;
    copy.print.reset();
    copy.awaits_print = false;
  }
}

/// When samples first make a variable's transfer seem needless, a later pair is compared in full.
bool Advisor::is_unchanged(Copy& copy, std::span<const Piece> pieces, const Fingerprint& now, Tally& tally) {
  if (!copy.print || copy.print->sample != now.sample) return false;
  if (copy.print->whole) {
    if (copy.print->whole == (now.whole ? now : fingerprint_of(pieces, true)).whole) return true;
    copy.eludes_samples = true;
  } else if (!std::exchange(tally.is_sampled, true)) {
    copy.wants_whole = true;
  }
  tally.is_misled = tally.is_misled || (tally.is_sampled && copy.eludes_samples);
  return !copy.eludes_samples;
}

Advisor::Pending Advisor::note_transfer(const Activity& activity, const Construct* construct, Tally& tally) {
  std::vector<Piece> pieces = script_data(activity.pieces);
  if (pieces.empty() || pieces.front().was_put_off) return {};
  std::uint64_t bytes = 0;
  Address low = UINT64_MAX, high = 0;
  for (const Piece& piece : pieces) {
    bytes += piece.size;
    low = std::min(low, piece.device);
    high = std::max(high, piece.device + piece.size);
  }
  if (copies_.size() == most_copies) {
    copies_.clear();
    present_.clear();
  }

  Pending pending{.data = {pieces.front().host, bytes, activity.device_number}};
  Copy& copy = copies_[pending.data];
  const bool is_upload = activity.what == What::upload;
  const bool is_same_copy = present_.contains(pending.data) && copy.low == low;
  std::optional<Fingerprint> now;
  if (is_upload || copy.print)
    now = fingerprint_of(pieces, is_upload && std::exchange(copy.wants_whole, false));
  pending.is_needless = now && is_unchanged(copy, pieces, *now, tally) && construct != nullptr;
  if (is_upload && construct != nullptr && construct->kind != Construct::Kind::update) {
    pending.is_needless = pending.is_needless && !is_made_each_time(*pieces.front().owner, *construct);
    copy.maker = construct->is_region() ? construct : nullptr;
  } else {
    pending.is_needless = pending.is_needless && is_same_copy;
  }

  if (is_upload && !(pending.is_needless && is_same_copy)) note_change(low, high, activity.device_number);
  copy.name = activity.site->name;
  copy.low = low;
  copy.high = high;
  present_.insert(pending.data);
  copy.print = is_upload ? now : std::nullopt;
  copy.awaits_print = !is_upload;
  if (!is_upload) pending.pieces = std::move(pieces);
  if (!is_upload && construct != nullptr && construct->kind != Construct::Kind::update)
    present_.erase(pending.data);
  return pending;
}

void Advisor::finished(std::uint64_t number, double seconds) {
  const Pending pending = std::move(pending_.extract(number).mapped());
  if (!pending.pieces.empty()) {
    const auto copy = copies_.find(pending.data);
    if (copy != copies_.end() && std::exchange(copy->second.awaits_print, false))
      copy->second.print = fingerprint_of(pending.pieces, std::exchange(copy->second.wants_whole, false));
  }
  device_seconds_ += seconds;
  Tally& tally = *pending.tally;
  ++tally.count;
  if (!pending.is_needless) return;
  ++tally.needless;
  tally.needless_bytes += std::get<1>(pending.data);
  tally.stake += seconds;
}

void Advisor::left(const Construct& construct) {
  std::erase_if(present_, [&](const Data& data) { return copies_.at(data).maker == &construct; });
}

std::string Advisor::advice_on(const Tally& tally) const {
  if (tally.what == What::launch) {
    if (tally.stake < std::max(least_seconds, least_share * device_seconds_)) return {};
    return "this kernel runs on one thread: --info says what kept its loops in order";
  }
  const bool pays = tally.needless >= least_transfers || tally.needless_bytes >= least_bytes;
  if (!pays || tally.is_misled || 2 * tally.needless < tally.count) return {};

  const Construct& construct = *tally.construct;
  const std::string moves =
      fmt::format("'{}' is copied {} {}", tally.name, tally.what == What::upload ? "in" : "out",
                  counted(tally.count, "time"));
  if (construct.kind == Construct::Kind::update) {
    return fmt::format("{}, and for {} of them both sides already agreed: update it only after a change",
                       moves, grouped(tally.needless));
  }
  if (tally.what == What::download) {
    if (tally.needless != tally.count) return {};
    return fmt::format("{} and never changed on the device: use '{}' for it", moves,
                       construct.kind == Construct::Kind::exit ? "delete" : "copyin");
  }
  if (tally.count == 1) return fmt::format("{}, unchanged since it left the device: keep it there", moves);
  const bool is_constant = tally.needless + 1 >= tally.count;
  const std::string repeater = repeater_of(construct, is_constant);
  if (is_constant)
    return fmt::format("{} and never changed on the host: put a data region around {}", moves, repeater);
  return fmt::format(
      "{}, and for {} of them the host had not changed it: put a data region around {}, with "
      "'update device' after each change",
      moves, grouped(tally.needless), repeater);
}

std::string Advisor::report() const {
  std::multimap<double, std::string, std::greater<>> lines;
  for (const auto& [key, tally] : tallies_) {
    std::string advice = advice_on(tally);
    if (advice.empty()) continue;
    // Once the data stays on the device, it no longer comes back at the end of each region.
    const auto& [construct, name, what] = key;
    const bool comes_back = what == What::upload && construct->kind != Construct::Kind::update &&
                            tallies_.contains({construct, name, What::download});
    lines.emplace(tally.stake,
                  fmt::format("{}: advice: {}{}{} ({} at stake)\n", line_of(tally.place), advice,
                              comes_back ? ", and 'update self' where the host reads it" : "",
                              tally.is_sampled
                                  ? "; this rests on samples of its bytes, so confirm the change with --check"
                                  : "",
                              milliseconds(tally.stake)));
  }
  std::string text;
  for (const auto& line : lines) text += line.second;
  return text;
}

}  // namespace accsh::engine
