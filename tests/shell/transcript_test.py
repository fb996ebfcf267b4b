"""Types every example of docs/repl.md into a terminal, on the device ACCSH_DEVICE, and prints the session."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from command import ACCSH, ROOT, USAGE_ERROR
from terminal import PROMPTS, Terminal

DEVICE = os.environ.get("ACCSH_DEVICE", "interp")
SKIPPED = 77
STEP = re.compile(rf"^(?={'|'.join(map(re.escape, PROMPTS))})", re.MULTILINE)


def replay_step(terminal: Terminal, step: str) -> None:
    """A step is a prompt, what is typed at it, and the answer. An answer that begins with ^C needs that key."""
    line, _, expected = step.partition("\n")
    assert line.startswith(terminal.prompt), f"the prompt is {terminal.prompt!r} at {line!r}"
    terminal.type(line.removeprefix(terminal.prompt) + "\r")
    if expected.startswith("^C"):
        terminal.await_work(1.5)
        terminal.type("\x03")
    answer = terminal.read_answer()
    print(line + "\n" + "".join(answer.splitlines(keepends=True)[:12]), end="", flush=True)
    pattern = ".*".join(map(re.escape, expected.split("…")))
    assert re.fullmatch(pattern, answer, re.DOTALL), f"expected:\n{expected}"


def replay(example: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder), "--device", DEVICE)
        try:
            terminal.read_answer()
            for step in STEP.split(example)[1:]:
                replay_step(terminal, step)
        finally:
            terminal.close()


def main() -> int:
    if subprocess.run([ACCSH, "--device", DEVICE, "-e", ";"]).returncode == USAGE_ERROR:
        return SKIPPED
    examples = re.findall(r"```console\n(.*?)```", (ROOT / "docs" / "repl.md").read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        replay(example)
    print(f"all {len(examples)} examples ran as written on {DEVICE}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
