"""What pip calls to make a wheel (PEP 517): builds the Python package with CMake, and packs it.

It needs no package of Python's, so pip needs no index.
"""

import base64
import hashlib
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build_package(build: Path) -> None:
    """A folder that has been built in keeps its settings, and compiles only what has changed."""
    fresh = [] if (build / "CMakeCache.txt").exists() else ["-DACCSH_COMMAND=OFF", "-DACCSH_TESTS=OFF",
                                                            "-DACCSH_WERROR=OFF"]
    subprocess.run(["cmake", "-S", str(ROOT), "-B", str(build), f"-DACCSH_PYTHON={Path(sys.executable).resolve()}",
                    *fresh, *shlex.split(os.environ.get("CMAKE_ARGS", ""))], check=True)
    subprocess.run(["cmake", "--build", str(build), "--target", "accsh_python", "--parallel",
                    str(len(os.sched_getaffinity(0)))], check=True)


def record_of(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(wheel_directory: str, config_settings: dict[str, str] | None = None,
                metadata_directory: str | None = None) -> str:
    settings = dict(config_settings or {})
    build = ROOT / settings.pop("build-dir", "build")
    if settings:
        raise ValueError(f"the only setting is build-dir, not {', '.join(settings)}")
    build_package(build)

    cache = dict(re.findall(r"(?m)^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text()))
    version = cache["CMAKE_PROJECT_VERSION"]
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{sysconfig.get_platform().replace('-', '_')}"
    info = f"accsh-{version}.dist-info"

    package = build / "python" / "accsh"
    patterns = "*.py", "*.pyi", "py.typed", "libaccsh.so.*", "_native" + str(sysconfig.get_config_var("EXT_SUFFIX"))
    files = {f"accsh/{path.name}": path.read_bytes() for pattern in patterns for path in sorted(package.glob(pattern))}
    notices = ["LICENSE", "packaging/NOTICE"]
    if cache["ACCSH_EMBEDS_LIBDEVICE"] == "true":
        notices.append("packaging/NOTICE-NVIDIA")
    files |= {f"{info}/{Path(notice).name}": (ROOT / notice).read_bytes() for notice in notices}
    files[f"{info}/METADATA"] = (f"Metadata-Version: 2.1\nName: accsh\nVersion: {version}\n"
                                 f"Summary: {cache['CMAKE_PROJECT_DESCRIPTION']}\nLicense: MIT\n").encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: accsh\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    records = "".join(record_of(name, data) for name, data in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()

    wheel = Path(wheel_directory, f"accsh-{version}-{tag}.whl")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return wheel.name
