"""Installs Verb-ICL into .venv, on Linux, macOS or Windows. It needs only Python. Other options go to pip."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# The first two are requires-python in pyproject.toml. After the last, constraints.txt has no wheels.
OLDEST, NEWEST, NEWEST_PINNED = (3, 11), (3, 15), (3, 14)
SYSTEMS = "Linux with glibc 2.31 or later, macOS 14 or later on Apple silicon, or Windows on x86-64"


def python(*arguments, **options):
    """Runs the Python in .venv, and returns whether it succeeded."""
    return subprocess.run([PYTHON, *arguments], cwd=ROOT, **options).returncode == 0


def has_nvidia_gpu():
    program = shutil.which("nvidia-smi")
    return bool(program) and subprocess.run([program, "-L"], capture_output=True).stdout.startswith(b"GPU")


def install_cpu_torch(pip, pinned):
    """On Linux, PyPI's torch brings gigabytes of CUDA. PyTorch's own index has a build without it."""
    lines = (
        (ROOT / ("constraints.txt" if pinned else "requirements.txt"))
        .read_text(encoding="utf-8")
        .splitlines()
    )
    torch = next(line for line in lines if line.startswith(("torch==", "torch>=")))
    # A mirror or a folder that pip is set up with may have it already.
    if pinned and python(*pip, "--no-deps", f"{torch}+cpu", capture_output=True):
        return
    if not python(*pip, "--no-deps", "--retries", "1", "--timeout", "20", "--index-url", CPU_INDEX, torch):
        print("PyTorch's CPU build could not be fetched, so PyPI's larger one will be used.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--dev", action="store_true", help="also install what the tests and checks need")
    parser.add_argument(
        "--torch",
        choices=["auto", "cpu", "pypi"],
        default="auto",
        help="which build of torch to take on Linux; auto takes the CPU build unless there is an NVIDIA GPU",
    )
    options, for_pip = parser.parse_known_args()
    version = tuple(sys.version_info[:2])
    if not OLDEST <= version <= NEWEST:
        sys.exit(
            "Verb-ICL needs Python {}.{} to {}.{}, and this is {}.{}.".format(*OLDEST, *NEWEST, *version)
        )

    print("Installing into .venv. This takes a few minutes, once.", flush=True)
    if not (PYTHON.exists() and python("-m", "pip", "-V", capture_output=True)):
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    pinned = version <= NEWEST_PINNED
    pip = [
        "-m",
        "pip",
        "install",
        "--quiet",
        *(["--constraint", "constraints.txt"] if pinned else []),
        *for_pip,
    ]
    wants_cpu = options.torch == "cpu" or (options.torch == "auto" and not has_nvidia_gpu())
    if sys.platform == "linux" and wants_cpu:
        install_cpu_torch(pip, pinned)
    if not python(
        *pip, "--editable", ".", *(["--requirement", "requirements-dev.txt"] if options.dev else [])
    ):
        sys.exit(f"The installation failed, for the reason above. Verb-ICL needs {SYSTEMS}.")
    print(f"Installed. To open the app, run: {PYTHON.with_name('verbicl')}")


if __name__ == "__main__":
    main()
