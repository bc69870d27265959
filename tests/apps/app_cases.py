"""The applications, and what each must print."""

import re
import sysconfig
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mpi_launch import BUILD, Words

HERE = Path(__file__).resolve().parent
COMPILED = BUILD / "apps"
# Debian's modules are for Debian's interpreter. mpi4py ends the whole job when one rank raises.
PYTHON = ("/usr/bin/python3", "-m", "mpi4py")
# Hartree. The energies below come from runs on Open MPI's own components.
ENERGY_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Energy:
    label: str
    value: float

    def complaint(self, output: str) -> str | None:
        found = re.search(rf"{re.escape(self.label)}[^-\n]*(-\d+\.\d+)", output)
        if not found:
            return f"no {self.label}"
        return None if abs(float(found[1]) - self.value) < ENERGY_TOLERANCE else f"{found[1]} is not {self.value}"


class SaysPassed:
    def complaint(self, output: str) -> str | None:
        return None if re.search("test passed", output, re.IGNORECASE) else "did not say that it passed"


@dataclass(frozen=True)
class Case:
    name: str
    command: Words
    ranks: int = 4
    result: Energy | SaysPassed = field(default_factory=SaysPassed)
    environment: Mapping[str, str] = field(default_factory=dict)
    # Why the case cannot run, by the number of hosts.
    skipped: Mapping[int, str] = field(default_factory=dict)


def nwchem_cases() -> Iterator[Case]:
    energies = {
        "dft": Energy("Total DFT energy", -76.459816260635),
        "mp2": Energy("Total MP2 energy", -76.318634401473),
        "tce": Energy("CCSD(T) total energy", -76.241041201579),
    }
    for method, energy in energies.items():
        command: Words = ["nwchem.openmpi", HERE / "nwchem" / f"water-{method}.nw"]
        yield from with_armci_settings(f"nwchem/{method}", command, ranks=2, result=energy)


def with_armci_settings(name: str, command: Words, ranks: int, result: Energy | SaysPassed) -> Iterator[Case]:
    yield Case(f"{name}/default", command, ranks, result)
    yield Case(f"{name}/direct", command, ranks, result, {"ARMCI_STRIDED_METHOD": "DIRECT"})
    yield Case(f"{name}/win-create", command, ranks, result, {"ARMCI_USE_WIN_ALLOCATE": "0"})


def petsc_cases() -> Iterator[Case]:
    program: Words = [*PYTHON, HERE / "programs" / "petsc_star_forest.py", "-sf_type", "window"]
    # Debian's PETSc supports only the default flavor of window, MPI_Win_create.
    for sync in ("fence", "active", "lock"):
        yield Case(f"petsc/{sync}", [*program, "-sf_window_sync", sync])


def opencoarrays_cases() -> Iterator[Case]:
    libraries = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
    (directory,) = libraries.glob("open-coarrays/openmpi/bin/OpenCoarrays-*-tests")
    listed = tomllib.loads((HERE / "opencoarrays.toml").read_text())
    images = {name: int(count) for count, names in listed["images"].items() for name in names}
    skipped = {
        name: dict.fromkeys(group["hosts"], group["reason"]) for group in listed["skipped"] for name in group["tests"]
    }
    for program in sorted(directory.iterdir()):
        name = program.name
        command = [program, *listed["arguments"].get(name, [])]
        yield Case(f"opencoarrays/{name}", command, images.get(name, 2), skipped=skipped.get(name, {}))


def all_cases() -> list[Case]:
    return [
        *nwchem_cases(),
        *with_armci_settings("global-arrays", [COMPILED / "global_arrays"], ranks=4, result=SaysPassed()),
        Case("coarray-halo", [COMPILED / "coarray_halo"], ranks=2),
        Case("mpi4py", [*PYTHON, HERE / "programs" / "mpi4py_threads.py"]),
        *petsc_cases(),
        *opencoarrays_cases(),
    ]
