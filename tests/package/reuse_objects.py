"""A compiler launcher for a second build of the same sources: reuse_objects.py FIRST_BUILD COMMAND...

If the first build has run the same command, but for its folders, its output is linked to. So a build in another place
takes seconds, which ccache cannot offer: it tells paths apart, and gives up on a precompiled header.
"""

import json
import os
import re
import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def main(first_build: str, command: list[str]) -> None:
    def in_first_build(word: str) -> str:
        word = re.sub(r"/[^\"=]*/pip-req-build-\w+/build", first_build, word)
        word = re.sub(r"/[^\"=]*/pip-req-build-\w+", str(ROOT), word)
        word = re.sub(r"/[^\"=]*/_deps/accsh-src", str(ROOT), word)
        return re.sub(r"/[^\"=]*/_deps/accsh-build", first_build, word).removeprefix("_deps/accsh-build/")

    # The record of commands leaves out the options that list dependencies.
    words = command.copy()
    for option, length in ("-MD", 1), ("-MT", 2), ("-MF", 2):
        start = words.index(option)
        if option == "-MF":
            Path(words[start + 1]).write_text(f"{command[command.index('-MT') + 1]}:\n")
        del words[start:start + length]
    words = [in_first_build(word) for word in words]

    for entry in json.loads(Path(first_build, "compile_commands.json").read_text()):
        if entry["file"] == words[-1] and shlex.split(entry["command"]) == words:
            output = words.index("-o") + 1
            os.symlink(Path(entry["directory"], words[output]), command[command.index("-o") + 1])
            return
    if "/_deps/" in command[-1] or "/pip-req-build-" in command[-1]:
        sys.exit(f"as a subproject or a wheel, accsh is compiled in another way than on its own: {shlex.join(words)}")
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
