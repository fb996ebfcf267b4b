#!/usr/bin/env python3
"""Measures the time and memory that accsh takes to reach the first statement of large programs.

Both should grow in proportion to the size. Times are the processor's, user and system, so a busy machine
disturbs them little.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Each program returns from its first statement, but the compiler cannot know that.
ENTRY = "int main(int argc, char** argv) {\n  if (argc == 1) return 0;\n"


def many_functions(lines: int) -> str:
    count = lines // 10
    functions = "".join(f"""static double f{k}(int n, double* a) {{
  double sum = {k};
  for (int i = 0; i < n; i++) {{
    if (a[i] > sum) sum += a[i] * 0.5;
    else a[i] = sum - i;
  }}
  int rest = n % 7 + {k};
  return sum + {f"f{k - 1}(rest, a)" if k else "rest"};
}}

""" for k in range(count))
    return f"{functions}{ENTRY}  double a[4] = {{0}};\n  return f{count - 1}(4, a);\n}}\n"


def one_function(lines: int) -> str:
    body = "".join(f"""  int v{k} = sum * 3 + {k};
  if (v{k} & 1) sum += a[v{k} & 15];
  for (int i = 0; i < 2; i++)
    a[i] += v{k};
""" for k in range(lines // 4))
    return f"{ENTRY}  int sum = argc, a[16] = {{0}};\n{body}  return sum;\n}}\n"


def nested_expression(depth: int) -> str:
    return f"{ENTRY}  return {'(argc + 3 * ' * depth}argc{')' * depth};\n}}\n"


PROGRAMS = [
    (many_functions, "lines", [10_000, 100_000]),
    (one_function, "lines", [10_000, 100_000]),
    (nested_expression, "deep", [100, 200]),
]


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and the most megabytes in use."""
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed with status {os.waitstatus_to_exitcode(status)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accsh", type=Path)
    parser.add_argument("--device", default="interp")
    parser.add_argument("--runs", type=int, default=3, help="the best of how many runs counts (default: 3)")
    parser.add_argument("--keep", type=Path, help="a folder to leave the programs in")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        for write, unit, sizes in PROGRAMS:
            for size in sizes:
                program = (options.keep or Path(scratch)) / f"{write.__name__}_{size}.c"
                program.write_text(write(size))
                command = [options.accsh.resolve(), "--device", options.device, program]
                seconds, megabytes = min(measure(command) for _ in range(options.runs))
                print(f"{write.__name__:18} {size:7} {unit:5} {seconds:6.2f} s {megabytes:5.0f} MB", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
