"""Starts ranks on this machine alone, however few cores it has."""

import subprocess
from pathlib import Path

from command import CommandTest, Result

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--timeout", "200"]

# These hold for a rank that starts without mpirun too.
SETTINGS = {"pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo", "ess_singleton_isolated": "1",
            "mpi_yield_when_idle": "1", "odls_base_sigkill_timeout": "0"}


def mpi_environment(test: CommandTest) -> dict[str, str]:
    settings = {f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()}
    # Jobs that start at once would race to make Open MPI's folder. Its plugins leak, and are unloaded unnamed.
    return settings | {"TMPDIR": str(test.folder), "LSAN_OPTIONS": "detect_leaks=0"}


def mpirun(test: CommandTest, ranks: int, *command: str | Path, status: int = 0) -> Result:
    result = subprocess.run([*MPIRUN, "-n", str(ranks), *command], cwd=test.folder, stdin=subprocess.DEVNULL,
                            env=test.environment | mpi_environment(test), capture_output=True, text=True)
    test.assertEqual(result.returncode, status, result.stderr)
    return result
