// The advice that ends `--profile`: work that the run could have done without, and the time at stake.
//
// A transfer is needless only if both sides hold the same bytes: the host's have the fingerprint that they
// had when they last moved, and no kernel that may write the device's has run since.
#pragma once

#include <accsh/reports.hpp>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/fingerprint.hpp"
#include "engine/written_data.hpp"
#include "runtime/device.hpp"

namespace accsh::engine {

class Advisor {
 public:
  explicit Advisor(const Sources& sources) : sources_(sources) {}

  /// As `runtime::Listener`'s. `construct` is null for the work of a routine.
  void issued(std::uint64_t number, const runtime::Activity& activity, const Construct* construct);
  void finished(std::uint64_t number, double seconds);
  void left(const Construct& construct);

  /// A line for each piece of advice, that with the most at stake first.
  [[nodiscard]] std::string report() const;

 private:
  using Address = runtime::Address;
  using What = runtime::Activity::What;

  /// Host bytes that move together: the first one's address, their number, and the device's number.
  using Data = std::tuple<Address, std::uint64_t, int>;

  /// What is known of the device's copy of some data.
  struct Copy {
    std::optional<Fingerprint> print;  ///< None once a kernel may have changed it.
    bool awaits_print = false;         ///< That of a download, once it has finished.
    bool wants_whole = false;          ///< Its next print is to cover all bytes, as a test of the samples.
    bool eludes_samples = false;       ///< That test found a change that the samples had missed.
    Address low = 0, high = 0;         ///< All of it lies between, on the device.
    std::string name;                  ///< As its latest transfer has it.
    const Construct* maker = nullptr;  ///< The region whose end removes it, if one does.
  };

  /// All the launches of one kernel, or all the transfers one way for one variable of a directive.
  struct Tally {
    const Construct* construct = nullptr;
    Place place;
    std::string name;  ///< The variable's.
    What what = What::launch;
    std::uint64_t count = 0, needless = 0, needless_bytes = 0;
    bool is_sampled = false;  ///< Some transfer was found needless by samples alone.
    bool is_misled = false;   ///< Samples have missed a change, so `needless` is too high.
    double stake = 0;         ///< Seconds.
  };

  struct Pending {
    Tally* tally = nullptr;
    bool is_needless = false;
    Data data;
    std::vector<runtime::Piece> pieces;  ///< Of a download, whose bytes are there only when it has finished.
  };

  void note_writes(const runtime::Launch& launch, int device_number);
  /// With `members`, only those are changed.
  void note_change(Address low, Address high, int device_number,
                   const std::set<std::string>* members = nullptr);
  Pending note_transfer(const runtime::Activity& activity, const Construct* construct, Tally& tally);
  static bool is_unchanged(Copy& copy, std::span<const runtime::Piece> pieces, const Fingerprint& now,
                           Tally& tally);
  [[nodiscard]] std::string advice_on(const Tally& tally) const;
  [[nodiscard]] Tally& tally_of(const runtime::Activity& activity, const Construct* construct);

  const Sources& sources_;
  std::map<int, WrittenData> written_;  ///< By device.
  std::map<Data, Copy> copies_;
  std::set<Data> present_;  ///< Those of `copies_` that may still be on the device.
  std::map<std::tuple<const Construct*, std::string, What>, Tally> tallies_;
  std::unordered_map<std::uint64_t, Pending> pending_;
  double device_seconds_ = 0;
};

}  // namespace accsh::engine
