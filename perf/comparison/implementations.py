"""Farside and its peers: how to build the benchmark for each, and how to launch it."""

import os
import re
import shutil
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .placement import Placement
from .programs import SOURCES, SetupError, benchmark_for, output_of, own_benchmark

FARSIDE = "farside"
# Stands in for an implementation in the rows that time the machine itself.
MACHINE = "machine"
# Has a mean of its own, and never counts as the best peer: it is not MPI.
OPENSHMEM = "openshmem"
# Open MPI otherwise turns UCX down unless it finds an RDMA device.
ANY_UCX_DEVICE = {"opal_common_ucx_tls": "any", "opal_common_ucx_devices": "any"}


@dataclass(frozen=True)
class Implementation:
    name: str
    library: str
    launcher: list[str]
    environment: dict[str, str]
    benchmark: Path
    # Set on the ranks' command line, where no launcher can overwrite it.
    rank_environment: dict[str, str]
    # The variable that makes waiting ranks give up their processor.
    yield_variable: str
    # What starts each rank.
    wrapper: tuple[str, ...] = ()
    # Set if it has only these rows, and only on memory that it allocates.
    only_rows: frozenset[str] | None = None

    def can_run(self, row: str, window: str) -> bool:
        return self.only_rows is None or (row in self.only_rows and window == "allocate")

    def program(self, oversubscribed: bool) -> list[str]:
        variables = self.rank_environment | {self.yield_variable: str(int(oversubscribed))}
        return ["env", *(f"{name}={value}" for name, value in variables.items()), *self.wrapper, str(self.benchmark)]


def peers_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in (FARSIDE, MACHINE, OPENSHMEM)]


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
        version = re.findall(r"^ompi:version:full:(.*)", info, re.MULTILINE)[0]
        self.library = f"Open MPI {version}"
        self.major = int(version.partition(".")[0])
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
        return Implementation(
            name, self.library, launcher, environment, self.benchmark, path, "OMPI_MCA_mpi_yield_when_idle"
        )

    def farside(self, build: Path, parameters: dict[str, str]) -> Implementation:
        # Parameters can make Farside use its network path within a host.
        environment = {"UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo"} if self.placement.hosts == 1 else {}
        plain = self.implementation(FARSIDE, {"osc": FARSIDE} | parameters, environment)
        # mpirun would not pass these on to another host.
        own = {name: value for name, value in os.environ.items() if name.startswith("FARSIDE_")}
        return replace(plain, rank_environment=plain.rank_environment | own, wrapper=(str(build / "farside-run"),))

    def openshmem(self, build: Path) -> Implementation:
        benchmark = benchmark_for(self.mpirun.with_name("oshcc"), build, SOURCES / "shmem")
        rows = frozenset(line.split()[1] for line in output_of(benchmark, "--list").splitlines())
        environment = peer_environment(self.placement) | {"SHMEM_SYMMETRIC_HEAP_SIZE": "1G"}
        return replace(self.implementation(OPENSHMEM, ANY_UCX_DEVICE, environment), benchmark=benchmark, only_rows=rows)

    def peers(self, name_prefix: str = "") -> list[Implementation]:
        settings: dict[str, dict[str, str]] = {"sm": {}, "rdma": {}, "ucx": ANY_UCX_DEVICE, "pt2pt": {}}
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
    library = f"MPICH {output_of(programs / 'mpichversion', '--version').split()[-1]}"
    default = Implementation("mpich", library, launcher, environment, benchmark, {}, "MPIR_CVAR_ENABLE_HEAVY_YIELD")
    if placement.hosts == 1 or len(modules) < 2:
        return [default]
    return [
        replace(default, name=f"mpich-{module}", environment=environment | {"MPIR_CVAR_CH4_NETMOD": module})
        for module in modules
    ]


def peers_under(prefix: Path, build: Path, placement: Placement) -> list[Implementation]:
    programs = prefix / "bin"
    if (programs / "ompi_info").exists():
        open_mpi = OpenMpi(programs, benchmark_for(programs / "mpicc", build), placement)
        return open_mpi.peers(f"ompi{open_mpi.major}-")
    if (programs / "mpichversion").exists():
        return mpich_peers(programs, benchmark_for(programs / "mpicc", build), placement)
    raise SetupError(f"{prefix} holds neither Open MPI nor MPICH")


def choose_implementations(arguments: Namespace, placement: Placement) -> tuple[list[Implementation], Implementation]:
    """The implementations to compare, and the one that starts the ranks for the floors."""
    build, only, parameters = arguments.build, arguments.only, dict(arguments.mca)
    system = system_open_mpi(own_benchmark(build), placement)
    components = build / "components"
    stock = system.peers()
    available = [system.farside(build, parameters), *stock]
    for btl in arguments.peer_btl:
        on_btl = system.farside(build, parameters | {"osc_farside_btl": btl})
        available.append(replace(on_btl, name=f"{FARSIDE}-{btl}"))
    for prefix in arguments.peer_prefix:
        available += peers_under(prefix.resolve(), build, placement)
    if arguments.openshmem and placement.hosts == 1:
        available.append(system.openshmem(build))

    names = [implementation.name for implementation in available]
    if len(set(names)) < len(names):
        raise SetupError("give only one --peer-prefix for each kind and major version of MPI")
    wanted = only or names
    if unknown := set(wanted) - set(names):
        raise SetupError(f"no implementation {', '.join(sorted(unknown))}; there are {', '.join(names)}")
    if FARSIDE in wanted and not (components / "mca_osc_farside.so").exists():
        raise SetupError(f"Farside is not built in {components}")
    return [each for each in available if each.name in wanted], replace(stock[0], name=MACHINE)
