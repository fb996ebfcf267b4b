#include "cc/idle_flags.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <string>

namespace accsh::cc {
namespace {

/// Optimisation, warnings, debugging, the processor to tune for, and the form of the executable.
constexpr std::string_view idle_flags =
    "-O -O[0-9sgz] -g -g[0-3] -ggdb* -gdwarf* -gline-tables-only -gopt -gsplit-dwarf -gz -W* -pedantic* "
    "-pipe "
    "-pthread -s -p -pg -static -static-lib* -shared-libgcc -rdynamic -pie -no-pie --param=* "
    "-Qunused-arguments -m64 -march=* -mtune=* -mcpu=* -mcmodel=* -mavx* -mno-avx* -msse* -mno-sse[34]* "
    "-mssse3 "
    "-mfma -mf16c -mbmi* -mpopcnt -mlzcnt -maes -mpclmul -mcx16 -mfpmath=sse -mprefer-vector-width=* "
    "-m*omit-leaf-frame-pointer -tp=* -gpu=* -fast -fastsse -Mvect* -Munroll* -Minline* -Mipa* -Mautoinline* "
    "-Mcache_align -Mlarge_arrays -Mprefetch* -Mfma -Mneginfo* -Minform=* -Msafeptr* -Kieee -traceback "
    "-xHost "
    "-xhost -xCORE-* -ip -ipo -qopt-* -restrict --offload-arch=* --cuda-path=* -Xopenmp-target* "
    "-fopenmp-targets=* -fopenmp-version=* -fopenmp-cuda-mode -fopenmp-simd -qopenmp-simd -foffload=* "
    "-foffload-options=* -fopenacc-dim=* -fsigned-char -fno-unsigned-char -fno-short-enums -fhosted";

/// Each also as `-fno-`. accsh keeps to what the stricter of the two forms promises.
constexpr std::string_view idle_features =
    "PIC pic PIE pie plt common wrapv strict-aliasing strict-overflow builtin* inline* unroll* peel-loops "
    "tree-* vectorize slp-vectorize vect-cost-model=* loop-* ipa-* gcse* graphite* prefetch-loop-arrays "
    "align-* schedule-insns* expensive-optimizations optimize-sibling-calls omit-frame-pointer lto* "
    "fat-lto-objects use-linker-plugin use-ld=* whole-program function-sections data-sections visibility* "
    "semantic-interposition stack-protector* stack-clash-protection stack-check* cf-protection* exceptions "
    "*unwind-tables delete-null-pointer-checks diagnostics-* color-diagnostics message-length=* max-errors=* "
    "error-limit=* show-column opt-info* verbose-asm ident debug-prefix-map=* file-prefix-map=* "
    "var-tracking* math-errno trapping-math signed-zeros finite-math-only associative-math reciprocal-math "
    "unsafe-math-optimizations cx-limited-range excess-precision=* gnu89-inline asm sanitize* analyzer "
    "argument-noalias* strength-reduce";

constexpr std::string_view idle_linker_flags =
    "-O* -s -S -v -E -g -z* -\\( -\\) -B* --start-group --end-group --as-needed --no-as-needed --gc-sections "
    "--no-undefined --allow-shlib-undefined --export-dynamic -export-dynamic --strip-* --build-id* "
    "--hash-style=* "
    "--sort-common --enable-new-dtags --disable-new-dtags --relax --no-relax --fatal-warnings --warn-* "
    "--push-state --pop-state -soname=* --soname=* -rpath-link=* --version-script=* --exclude-libs=*";

}  // namespace

bool matches_one(std::string_view patterns, std::string_view word) {
  return std::ranges::any_of(
      std::views::split(patterns, ' '), [text = std::string(word)](const auto& pattern) {
        return ::fnmatch(std::string(pattern.begin(), pattern.end()).c_str(), text.c_str(), 0) == 0;
      });
}

bool is_idle_flag(std::string_view flag) {
  if (matches_one(idle_flags, flag)) return true;
  return flag.starts_with("-f") && matches_one(idle_features, flag.substr(flag.starts_with("-fno-") ? 5 : 2));
}

bool is_idle_linker_flag(std::string_view flag) { return matches_one(idle_linker_flags, flag); }

}  // namespace accsh::cc
