// The choices that shape generated code on every processor.
#pragma once

namespace accsh::jit {

struct Options {
  bool unchecked = false;  ///< No bounds or alignment checks, and so no look-ups but for builtins.
  bool fast_math = false;
  bool polls = false;     ///< Code that may run long looks at the alarm now and then.
  bool resumes = false;   ///< A check that fails may only have met a watch: see runtime/watch.hpp.
  bool fuses = false;     ///< A CPU kernel rounds a product and its sum once: see `ir::fused_operand`.
  bool mirrored = false;  ///< Memory holds a GPU's addresses: see runtime/mirror.hpp.
  bool unaligned =
      false;  ///< A GPU makes checked accesses byte by byte, where it would refuse an odd address.
};

}  // namespace accsh::jit
