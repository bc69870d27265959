"""Farside and its peers: how to build the benchmark for each, and how to launch it."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .placement import Placement

FARSIDE = "farside"
# Stands in for an implementation in the rows that time the machine itself.
MACHINE = "machine"
SOURCES = Path(__file__).resolve().parents[1]


class SetupError(Exception):
    """A comparison cannot start; the message tells the user why."""


@dataclass(frozen=True)
class Implementation:
    name: str
    launcher: list[str]
    environment: dict[str, str]
    benchmark: Path
    # Set on the ranks' command line, where no launcher can overwrite it.
    rank_environment: dict[str, str]
    # The variable that makes waiting ranks give up their processor.
    yield_variable: str
    # What starts each rank.
    wrapper: tuple[str, ...] = ()

    def program(self, oversubscribed: bool) -> list[str]:
        variables = self.rank_environment | {self.yield_variable: str(int(oversubscribed))}
        return ["env", *(f"{name}={value}" for name, value in variables.items()), *self.wrapper, str(self.benchmark)]


def peers_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in (FARSIDE, MACHINE)]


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
        }
        if self.major < 5:
            # mpirun otherwise lingers for two seconds after a crash.
            common["odls_base_sigkill_timeout"] = "0"
        launcher = [str(self.mpirun), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        for parameter, value in (common | parameters).items():
            launcher += ["--mca", parameter, value]
        # The default path includes the home directory, where an installed Farside would replace MPI_Alloc_mem.
        # Debian 13's mpirun overwrites this parameter.
        path = {"OMPI_MCA_mca_base_component_path": "SYSTEM_DEFAULT"}
        return Implementation(name, launcher, environment, self.benchmark, path, "OMPI_MCA_mpi_yield_when_idle")

    def farside(self, build: Path, parameters: dict[str, str]) -> Implementation:
        # Parameters can make Farside use its network path within a host.
        environment = {"UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo"} if self.placement.hosts == 1 else {}
        plain = self.implementation(FARSIDE, {"osc": FARSIDE} | parameters, environment)
        # mpirun would not pass these on to another host.
        own = {name: value for name, value in os.environ.items() if name.startswith("FARSIDE_")}
        return replace(plain, rank_environment=plain.rank_environment | own, wrapper=(str(build / "farside-run"),))

    def peers(self, name_prefix: str = "") -> list[Implementation]:
        settings: dict[str, dict[str, str]] = {"sm": {}, "rdma": {}, "ucx": {}, "pt2pt": {}}
        # Open MPI otherwise turns UCX down unless it finds an RDMA device.
        settings["ucx"] = {"opal_common_ucx_tls": "any", "opal_common_ucx_devices": "any"}
        if self.placement.hosts > 1:
            del settings["sm"]
        environment = peer_environment(self.placement)
        return [
            self.implementation(name_prefix + osc, {"osc": osc} | parameters, environment)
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
    default = Implementation("mpich", launcher, environment, benchmark, {}, "MPIR_CVAR_ENABLE_HEAVY_YIELD")
    if placement.hosts == 1 or len(modules) < 2:
        return [default]
    return [
        replace(default, name=f"mpich-{module}", environment=environment | {"MPIR_CVAR_CH4_NETMOD": module})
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
        # The same way as in CMakeLists.txt, so that all implementations run the same code.
        unit = benchmark.with_suffix(".cpp")
        unit.write_text("".join(f'#include "{source}"\n' for source in sources if source.suffix == ".cpp"))
        output_of(os.environ.get("CXX", "g++"), "-std=c++20", "-O2", "-pthread", unit, *flags, "-o", benchmark)
    return benchmark


def peers_under(prefix: Path, build: Path, placement: Placement) -> list[Implementation]:
    programs = prefix / "bin"
    if (programs / "ompi_info").exists():
        open_mpi = OpenMpi(programs, benchmark_for(prefix, build), placement)
        return open_mpi.peers(f"ompi{open_mpi.major}-")
    if (programs / "mpichversion").exists():
        return mpich_peers(programs, benchmark_for(prefix, build), placement)
    raise SetupError(f"{prefix} holds neither Open MPI nor MPICH")


def own_benchmark(build: Path) -> Path:
    return build / "perf" / "farside-bench"


def choose_implementations(
    build: Path,
    peer_prefixes: list[Path],
    peer_btls: list[str],
    only: list[str] | None,
    parameters: dict[str, str],
    placement: Placement,
) -> tuple[list[Implementation], Implementation]:
    """The implementations to compare, and the one that starts the ranks for the floors."""
    system = system_open_mpi(own_benchmark(build), placement)
    components = build / "components"
    stock = system.peers()
    available = [system.farside(build, parameters), *stock]
    for btl in peer_btls:
        on_btl = system.farside(build, parameters | {"osc_farside_btl": btl})
        available.append(replace(on_btl, name=f"{FARSIDE}-{btl}"))
    for prefix in peer_prefixes:
        available += peers_under(prefix.resolve(), build, placement)

    names = [implementation.name for implementation in available]
    if len(set(names)) < len(names):
        raise SetupError("give only one --peer-prefix for each kind and major version of MPI")
    wanted = only or names
    if unknown := set(wanted) - set(names):
        raise SetupError(f"no implementation {', '.join(sorted(unknown))}; there are {', '.join(names)}")
    if FARSIDE in wanted and not (components / "mca_osc_farside.so").exists():
        raise SetupError(f"Farside is not built in {components}")
    return [each for each in available if each.name in wanted], replace(stock[0], name=MACHINE)
