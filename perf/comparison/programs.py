"""Builds the benchmark for other libraries, and its callers in other languages."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1]


class SetupError(Exception):
    """A comparison cannot start; the message tells the user why."""


def output_of(*command: str | Path) -> str:
    try:
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout
    except OSError as error:
        raise SetupError(str(error)) from error
    except subprocess.CalledProcessError as error:
        raise SetupError(f"{command[0]} failed: {error.stderr.strip()}") from error


def own_benchmark(build: Path) -> Path:
    return build / "perf" / "farside-bench"


def path_for(build: Path, sources: list[Path], flags: list[str]) -> Path:
    """Names a program after its inputs, so that it is compiled only when they change."""
    inputs = b"".join(source.read_bytes() for source in sources) + shlex.join(flags).encode()
    directory = build / "perf" / "peers"
    directory.mkdir(exist_ok=True)
    return directory / f"farside-bench-{hashlib.sha256(inputs).hexdigest()[:12]}"


def benchmark_for(wrapper: Path, build: Path, replacements: Path | None = None) -> Path:
    """The benchmark for a compiler wrapper's library. The files in `replacements` stand in for their namesakes."""
    # The wrapper's own compiler need not be installed, so only its flags are used.
    flags = [*shlex.split(output_of(wrapper, "-show"))[1:], f"-Wl,-rpath,{wrapper.parents[1] / 'lib'}"]
    folders = [SOURCES, *([replacements] if replacements else [])]
    sources = sorted({source.name: source for folder in folders for source in folder.glob("*.[ch]pp")}.values())
    benchmark = path_for(build, sources, flags)
    if not benchmark.exists():
        print(f"Compiling the benchmark for {wrapper}", file=sys.stderr)
        # The same way as in CMakeLists.txt, so that all implementations run the same code.
        unit = benchmark.with_suffix(".cpp")
        unit.write_text("".join(f'#include "{source}"\n' for source in sources if source.suffix == ".cpp"))
        output_of(os.environ.get("CXX", "g++"), "-std=c++20", "-O2", "-pthread", unit, *flags, "-o", benchmark)
    return benchmark


def caller_in(language: str, build: Path) -> Path:
    """For the Open MPI on the PATH."""
    if language == "python":
        script = SOURCES / "callers" / "caller.py"
        if subprocess.run(["/usr/bin/python3", "-c", "import mpi4py"], stderr=subprocess.DEVNULL).returncode != 0:
            raise SetupError("the rows of Python need python3-mpi4py")
        return script
    if shutil.which("gfortran") is None:
        raise SetupError("the rows of Fortran need gfortran")
    source = SOURCES / "callers" / "caller.f90"
    program = path_for(build, [source], [])
    if not program.exists():
        output_of("mpifort", "-O2", source, "-o", program)
    return program
