"""Farside and its peers: how to build the benchmark for each, and how to launch it."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .placement import Placement

FARSIDE = "farside"
SOURCES = Path(__file__).resolve().parents[1]


class SetupError(Exception):
    """A comparison cannot start; the message tells the user why."""


@dataclass(frozen=True)
class Implementation:
    name: str
    launcher: list[str]
    environment: dict[str, str]
    benchmark: Path


def output_of(*command: str | Path) -> str:
    try:
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout
    except OSError as error:
        raise SetupError(str(error)) from error
    except subprocess.CalledProcessError as error:
        raise SetupError(f"{command[0]} failed: {error.stderr.strip()}") from error


def peer_environment(placement: Placement) -> dict[str, str]:
    """Confines UCX and libfabric to shared memory and loopback on one host, and to TCP on two."""
    if placement.hosts == 1:
        return {"UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    return {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "eth0", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "eth0"}


class OpenMpi:
    def __init__(self, programs: Path, benchmark: Path, placement: Placement) -> None:
        self.mpirun = programs / "mpirun"
        self.benchmark = benchmark
        self.placement = placement
        info = output_of(programs / "ompi_info", "--parsable")
        self.major = int(re.findall(r"^ompi:version:full:(\d+)", info, re.MULTILINE)[0])
        self.components = set(re.findall(r"^mca:osc:(\w+):", info, re.MULTILINE))

    def implementation(self, name: str, parameters: dict[str, str], environment: dict[str, str]) -> Implementation:
        shared_memory = "vader" if self.major < 5 else "sm"
        common = {
            "pml": "ob1",
            "btl": f"self,{shared_memory}" if self.placement.hosts == 1 else "self,tcp",
            "mpi_yield_when_idle": str(int(self.placement.shares_a_cpu)),
        }
        launcher = [str(self.mpirun), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        for parameter, value in (common | parameters).items():
            launcher += ["--mca", parameter, value]
        return Implementation(name, launcher, environment, self.benchmark)

    def farside(self, components: Path, parameters: dict[str, str]) -> Implementation:
        selection = {"mca_base_component_path": f"{components}:SYSTEM_DEFAULT", "osc": FARSIDE}
        # Parameters can make Farside use its network path within a host.
        environment = {"UCX_NET_DEVICES": "lo"} if self.placement.hosts == 1 else {}
        return self.implementation(FARSIDE, selection | parameters, environment)

    def peers(self, name_prefix: str = "") -> list[Implementation]:
        settings: dict[str, dict[str, str]] = {"sm": {}, "rdma": {}, "ucx": {}, "pt2pt": {}}
        # Open MPI otherwise turns UCX down unless it finds an RDMA device.
        settings["ucx"] = {"opal_common_ucx_tls": "any", "opal_common_ucx_devices": "any"}
        if self.placement.hosts > 1:
            del settings["sm"]
        # The default path includes the home directory, where an installed Farside would replace MPI_Alloc_mem.
        # Open MPI 5 hands the parameter to PMIx as well, which does not know this value.
        stock = {"mca_base_component_path": "SYSTEM_DEFAULT"} if self.major < 5 else {}
        environment = peer_environment(self.placement)
        return [
            self.implementation(name_prefix + osc, stock | {"osc": osc} | parameters, environment)
            for osc, parameters in settings.items()
            if osc in self.components
        ]


def system_open_mpi(benchmark: Path, placement: Placement) -> OpenMpi:
    info = shutil.which("ompi_info")
    if info is None:
        raise SetupError("Open MPI's ompi_info is not on the PATH")
    return OpenMpi(Path(info).parent, benchmark, placement)


def mpich_peers(programs: Path, benchmark: Path, placement: Placement) -> list[Implementation]:
    """One peer for each network module. On one host they share their code, so the default stands for all."""
    launcher = [str(programs / "mpiexec"), "-iface", "lo" if placement.hosts == 1 else "eth0"]
    environment = peer_environment(placement)
    modules = re.findall(r"\b(ucx|ofi)\b", output_of(programs / "mpichversion", "--device"))
    if placement.hosts == 1 or len(modules) < 2:
        return [Implementation("mpich", launcher, environment, benchmark)]
    return [
        Implementation(f"mpich-{module}", launcher, environment | {"MPIR_CVAR_CH4_NETMOD": module}, benchmark)
        for module in modules
    ]


def benchmark_for(prefix: Path, build: Path) -> Path:
    """Compiles the benchmark against another installation, unless that was done for the same sources."""
    # The wrapper's own compiler need not be installed, so only its flags are used.
    flags = [*shlex.split(output_of(prefix / "bin" / "mpicc", "-show"))[1:], f"-Wl,-rpath,{prefix / 'lib'}"]
    sources = sorted(SOURCES.glob("*.[ch]pp"))
    inputs = b"".join(source.read_bytes() for source in sources) + shlex.join(flags).encode()
    benchmark = build / "perf" / "peers" / f"farside-bench-{hashlib.sha256(inputs).hexdigest()[:12]}"
    if not benchmark.exists():
        print(f"Compiling the benchmark for {prefix}", file=sys.stderr)
        benchmark.parent.mkdir(exist_ok=True)
        units = [source for source in sources if source.suffix == ".cpp"]
        output_of(os.environ.get("CXX", "g++"), "-std=c++20", "-O2", *units, *flags, "-o", benchmark)
    return benchmark


def peers_under(prefix: Path, build: Path, placement: Placement) -> list[Implementation]:
    programs = prefix / "bin"
    if (programs / "ompi_info").exists():
        open_mpi = OpenMpi(programs, benchmark_for(prefix, build), placement)
        return open_mpi.peers(f"ompi{open_mpi.major}-")
    if (programs / "mpichversion").exists():
        return mpich_peers(programs, benchmark_for(prefix, build), placement)
    raise SetupError(f"{prefix} holds neither Open MPI nor MPICH")
