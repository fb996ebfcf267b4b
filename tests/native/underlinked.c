/* Needs libprobe and does not say so, as libgsl needs a BLAS. */
#include "probe.h"

int negate(int value) { return subtract(0, value); }
