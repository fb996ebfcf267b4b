// Random sequences of data directives on sections of one array, against a model that is plain enough to check
// by eye with chapter 2.7 of OpenACC 3.3. RC_PARAMS sets the seed and the number of sequences.

#include <fmt/core.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <list>
#include <sstream>

#include "tests/catch.hpp"
#include "tests/engine/rig.hpp"

namespace accsh::testing {
namespace {

constexpr int length = 12;

enum class Verb {
  enter_copyin,
  enter_create,
  exit_copyout,
  exit_delete,
  exit_copyout_finalize,
  update_self,
  update_device,
  write_host,
  write_device,
  read_host,
  kernel_copy,
  kernel_copyin,
  kernel_copyout,
  kernel_copyout_in_part,
  open_copy,
  open_copyin,
  open_copyout,
  open_create,
  open_present,
  close,
};

// The cases are in the order of `Verb`. A region stays open until the steps that follow it come to a `close`.
// Each element of the model is a row of WIDTH numbers, of which the host uses three. It reads only the rows
// that a step names, so `residency` may leave the rest on the device.
constexpr std::string_view script = R"(
int a[12][WIDTH];
#define DO(...) _Pragma(#__VA_ARGS__)
#define OPEN(clause) DO(acc data clause) { show_presence(); next = play(steps, next, count); }
#define KERNEL(clause, statement) DO(acc parallel loop collapse(2) clause) \
  for (int i = at; i < at + n; i++) for (int k = 0; k < WIDTH; k++) statement;
void show_presence(void) {
  for (int i = 0; i < 12; i++) putchar(acc_is_present(a + i, sizeof *a) ? '+' : '-');
  puts("");
}
void look(int at, int n) {
  for (int i = at; i < at + n; i++) printf("%d ", a[i][0] == a[i][WIDTH - 1] ? a[i][WIDTH / 2] : -999);
}
int play(const int (*steps)[3], int next, int count) {
  while (next < count) {
    int at = steps[next][1], n = steps[next][2];
    switch (steps[next++][0]) {
      case 0: { DO(acc enter data copyin(a[at:n])) } break;
      case 1: { DO(acc enter data create(zero: a[at:n])) } break;
      case 2: { DO(acc exit data copyout(a[at:n])) } break;
      case 3: { DO(acc exit data delete(a[at:n])) } break;
      case 4: { DO(acc exit data copyout(a[at:n]) finalize) } break;
      case 5: { DO(acc update self(a[at:n])) } break;
      case 6: { DO(acc update device(a[at:n])) } break;
      case 7: for (int i = at; i < at + n; i++) a[i][0] = a[i][WIDTH / 2] = a[i][WIDTH - 1] = next; break;
      case 8: KERNEL(present(a[at:n]), a[i][k] = -next) break;
      case 9: look(at, n); break;
      case 10: KERNEL(copy(a[at:n]), a[i][k] += 100) break;
      case 11: KERNEL(copyin(a[at:n]), a[i][k] += 100) break;
      case 12: KERNEL(copyout(zero: a[at:n]), a[i][k] = -next) break;
      case 13: KERNEL(copyout(zero: a[at:n]), if (i != at) a[i][k] += 100) break;
      case 14: OPEN(copy(a[at:n])) break;
      case 15: OPEN(copyin(a[at:n])) break;
      case 16: OPEN(copyout(zero: a[at:n])) break;
      case 17: OPEN(create(zero: a[at:n])) break;
      case 18: OPEN(present(a[at:n])) break;
      default: return next;
    }
    show_presence();
  }
  return next;
}
void clear(void) {
  for (int i = 0; i < 12; i++) {
    DO(acc exit data delete(a[i:1]) finalize)
  }
  memset(a, 0, sizeof a);
}
)";

struct Step {
  Verb verb;
  int at, count;
};

std::ostream& operator<<(std::ostream& out, const Step& step) {
  return out << fmt::format("{{{}, {}, {}}}", static_cast<int>(step.verb), step.at, step.count);
}

class Model {
 public:
  /// What the script would print, and then the kind of its fault.
  std::string transcript(const std::vector<Step>& steps) {
    try {
      has_ended_ = play(steps);
      look({Verb::read_host, 0, length});
    } catch (const std::runtime_error& fault) {
      has_ended_ = true;
      text_ += fault.what();
    }
    return text_;
  }

  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  struct Mapping {
    int at, count;
    int structured = 0, dynamic = 0;
  };

  /// Gives whether it came to a `close`.
  bool play(const std::vector<Step>& steps) {
    while (next_ < steps.size()) {
      const Step& step = steps[next_++];
      if (step.verb == Verb::close) return true;
      if (step.verb >= Verb::open_copy) {
        Mapping& mapping = step.verb == Verb::open_present
                               ? need(step)
                               : map(step, step.verb == Verb::open_copy || step.verb == Verb::open_copyin);
        ++mapping.structured;
        show_presence();
        play(steps);
        --mapping.structured;
        leave(mapping, step, step.verb == Verb::open_copy || step.verb == Verb::open_copyout);
      } else if (step.verb >= Verb::kernel_copy) {
        run_kernel(step);
      } else {
        take(step);
      }
      show_presence();
    }
    return false;
  }

  void run_kernel(const Step& step) {
    const Mapping& mapping = map(step, step.verb == Verb::kernel_copy || step.verb == Verb::kernel_copyin);
    for (int i = step.at + (step.verb == Verb::kernel_copyout_in_part ? 1 : 0); i < step.at + step.count; ++i)
      device_[i] = step.verb == Verb::kernel_copyout ? -static_cast<int>(next_) : device_[i] + 100;
    leave(mapping, step, step.verb != Verb::kernel_copyin);
  }

  void take(const Step& step) {
    const int number = static_cast<int>(next_);
    switch (step.verb) {
      case Verb::enter_copyin:
      case Verb::enter_create: ++map(step, step.verb == Verb::enter_copyin).dynamic; break;
      case Verb::read_host: look(step); break;
      case Verb::write_host: std::fill_n(&host_[step.at], step.count, number); break;
      case Verb::write_device: need(step), std::fill_n(&device_[step.at], step.count, -number); break;
      case Verb::update_self: need(step), std::copy_n(&device_[step.at], step.count, &host_[step.at]); break;
      case Verb::update_device:
        need(step), std::copy_n(&host_[step.at], step.count, &device_[step.at]);
        break;
      default:
        if (Mapping* mapping = find(step); mapping != nullptr && mapping->dynamic > 0) {
          mapping->dynamic = step.verb == Verb::exit_copyout_finalize ? 0 : mapping->dynamic - 1;
          leave(*mapping, step, step.verb != Verb::exit_delete);
        }
    }
  }

  Mapping* find(const Step& step) {
    for (Mapping& mapping : mappings_) {
      const int end = mapping.at + mapping.count;
      if (mapping.at <= step.at && step.at + step.count <= end) return &mapping;
      if (mapping.at < step.at + step.count && step.at < end) throw std::runtime_error("partly-present");
    }
    return nullptr;
  }

  Mapping& need(const Step& step) {
    if (Mapping* mapping = find(step)) return *mapping;
    throw std::runtime_error("not-present");
  }

  Mapping& map(const Step& step, bool copies) {
    if (Mapping* mapping = find(step)) return *mapping;
    for (int i = step.at; i < step.at + step.count; ++i) device_[i] = copies ? host_[i] : 0;
    return mappings_.emplace_back(Mapping{step.at, step.count});
  }

  void leave(const Mapping& mapping, const Step& step, bool copies) {
    if (mapping.structured + mapping.dynamic != 0) return;
    if (copies) std::copy_n(&device_[step.at], step.count, &host_[step.at]);
    mappings_.remove_if([&](const Mapping& other) { return &other == &mapping; });
  }

  void look(const Step& step) {
    for (int i = step.at; i < step.at + step.count; ++i) text_ += fmt::format("{} ", host_[i]);
  }

  void show_presence() {
    for (int i = 0; i < length; ++i) text_ += find({Verb::close, i, 1}) != nullptr ? '+' : '-';
    text_ += '\n';
  }

  std::array<int, length> host_{}, device_{};
  std::list<Mapping> mappings_;
  std::size_t next_ = 0;
  bool has_ended_ = false;
  std::string text_;
};

rc::Gen<Step> any_step() {
  const auto below = [](int end) { return rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, end)); };
  return rc::gen::apply(
      [](int verb, int at, int count) {
        return Step{static_cast<Verb>(verb), at, std::min(count + 1, length - at)};
      },
      below(static_cast<int>(Verb::close) + 1), below(length), below(length / 2));
}

/// Leaves out the steps that would end a sequence early: a fault, or a `close` with nothing open.
std::vector<Step> without_early_end(const std::vector<Step>& steps) {
  std::vector<Step> kept;
  for (const Step& step : steps) {
    kept.push_back(step);
    Model model;
    model.transcript(kept);
    if (model.has_ended() && &step != &steps.back()) kept.pop_back();
  }
  return kept;
}

TEST_CASE("the data-region manager agrees with a model") {
  const Setup setup = GENERATE(from_range(all_setups()));
  if (setup.device == Device::cpu) return;  // It has no memory of its own.
  // Too small to watch, fetched whole, and fetched in parts.
  const int width = GENERATE(1, 40, 8192);
  if (width > 40 && setup.is_emulated) return;  // It would take minutes.
  INFO(setup.name << ", width " << width);
  Rig rig({setup.name, setup.device, Host::interp, setup.is_emulated});
  rig.eval(fmt::format("#define WIDTH {}\n{}", width, script));

  CHECK(rc::check([&] {
    const std::vector<Step> steps = without_early_end(*rc::gen::container<std::vector<Step>>(any_step()));
    RC_PRE(!steps.empty());
    std::ostringstream list;
    for (const Step& step : steps) list << step << ',';
    std::string transcript;
    try {
      transcript = rig.eval(fmt::format("clear(); play((const int[][3]){{{}}}, 0, {}); look(0, 12);",
                                        list.str(), steps.size()));
    } catch (const Error& error) {
      transcript = rig.output() + error.kind();
    }
    RC_ASSERT(transcript == Model().transcript(steps));
  }));
}

}  // namespace
}  // namespace accsh::testing
