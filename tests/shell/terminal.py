"""Runs the REPL on a pseudo-terminal, and types into it."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from pathlib import Path

from command import ACCSH

PROMPTS = ("acc> ", "...> ")
PATIENCE = 120
CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\r\a]")


class Terminal:
    """The folder is the REPL's home too, so it sees none of the user's history and settings."""

    def __init__(self, folder: Path, *arguments: str) -> None:
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("ACC_", "XDG_", "EDITRC"))}
        environment = kept | {"HOME": str(folder), "TERM": "xterm", "NO_COLOR": "1", "LC_ALL": "C.UTF-8"}
        self.process = subprocess.Popen([ACCSH, *arguments], cwd=folder, env=environment, stdin=slave, stdout=slave,
                                        stderr=slave, start_new_session=True,
                                        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        self.unread = b""
        self.prompt = ""

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def read_until(self, pattern: str) -> str:
        """All that the terminal shows from now on, once the pattern is found in it."""
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, shown := CONTROL_SEQUENCE.sub("", self.unread.decode(errors="replace"))):
            try:
                is_ready = select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0]
                more = os.read(self.master, 1 << 16) if is_ready else b""
            except OSError:
                more = b""
            if not more:
                raise AssertionError(f"{pattern!r} did not come after {shown!r}")
            self.unread += more
        self.unread = b""
        return shown

    def read_to_end(self) -> str:
        """All that is written until the process ends, with its control sequences."""
        with contextlib.suppress(OSError):
            while select.select([self.master], [], [], PATIENCE)[0] and (more := os.read(self.master, 1 << 16)):
                self.unread += more
        return self.unread.decode(errors="replace")

    def read_answer(self) -> str:
        """What comes between the end of the line that was typed and the next prompt."""
        shown = self.read_until(rf"\n({'|'.join(map(re.escape, PROMPTS))})$")
        answer, _, self.prompt = shown.rpartition("\n")
        self.await_editing()
        return "".join(line + "\n" for line in answer.split("\n")[1:])

    def await_editing(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while termios.tcgetattr(self.master)[3] & termios.ICANON and time.monotonic() < deadline:
            time.sleep(0.002)

    def enter(self, keys: str) -> str:
        self.type(keys + "\r")
        return self.read_answer()

    def await_work(self, seconds: float) -> None:
        """Waits until the REPL has been busy for so long, however slow the machine is."""

        def busy_time() -> float:
            fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        goal, deadline = busy_time() + seconds, time.monotonic() + PATIENCE
        while busy_time() < goal and time.monotonic() < deadline:
            time.sleep(0.02)
