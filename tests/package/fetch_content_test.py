"""An application takes accsh in with FetchContent, from a git repository of the files as they are now."""

import tempfile
import unittest
from pathlib import Path

from project import APPLICATION_OUTPUT, REUSING_LAUNCHER, ROOT, SHAPING, build_project, make_repository, run, settings


class FetchContent(unittest.TestCase):
    def test_an_application_builds_and_runs(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            repository = make_repository(Path(scratch))
            options = settings(SHAPING) | {"ACCSH_URL": repository.as_uri(),
                                           "CMAKE_CXX_COMPILER_LAUNCHER": REUSING_LAUNCHER}
            build = build_project(ROOT / "tests/package/application", Path(scratch), options)
            self.assertEqual(run(build / "application"), APPLICATION_OUTPUT)
            self.assertFalse((build / "_deps/accsh-build/shell").exists())


if __name__ == "__main__":
    unittest.main()
