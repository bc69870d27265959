"""Starts MPI jobs on the components of the build tree. As a script, it runs one job for ctest."""

import argparse
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

BUILD = Path(os.environ["FARSIDE_BUILD"])
MPIRUN = Path(os.environ["FARSIDE_MPIRUN"])
TESTHOSTS = Path(__file__).resolve().parents[2] / "scripts" / "testhosts"
IN_NAMESPACES = ("unshare", "--net", "--pid", "--fork", "--mount-proc")
OMPI_INFO = MPIRUN.with_name("ompi_info")
VERSION = subprocess.run([OMPI_INFO, "--version"], capture_output=True, text=True, check=True).stdout
IS_OPEN_MPI_5 = VERSION.startswith("Open MPI v5.")
# The status of a job that ran into its time limit.
HUNG = 124

Words = Sequence[str | Path]
# MCA parameters. None leaves out one that is normally set.
Parameters = Mapping[str, object]


def farside(**parameters: object) -> dict[str, object]:
    return {f"osc_farside_{name}": value for name, value in parameters.items()}


def component_path(directory: Path = BUILD / "components") -> dict[str, object]:
    return {"mca_base_component_path": f"{directory}:SYSTEM_DEFAULT"}


def with_accelerator() -> dict[str, object]:
    """Needs Open MPI 5."""
    path = f"{BUILD}/components:{BUILD}/tests/accelerator/components:SYSTEM_DEFAULT"
    return {"mca_base_component_path": path, "accelerator": "unmapped"}


def as_options(parameters: Parameters) -> list[str]:
    return [word for name, value in parameters.items() if value is not None for word in ("--mca", name, str(value))]


def as_open_mpi_5_options(parameters: Parameters) -> list[str]:
    """Debian 13's mpirun overwrites the component path, so each rank sets it as it starts."""
    others = dict(parameters)
    path = others.pop("mca_base_component_path")
    # It refuses loopback for its daemons, of which a job on one host has none.
    if others["oob_tcp_if_include"] == "lo":
        del others["oob_tcp_if_include"]
    recovery = ["--enable-recovery"] if others.pop("orte_enable_recovery", None) else []
    # By its full path: with many ranks on a host, the launcher sometimes fails to find the agent on PATH.
    agent = f"/usr/bin/env OMPI_MCA_mca_base_component_path={path}"
    return [*as_options(others), *recovery, "--prtemca", "odls_base_exec_agent", agent]


def is_permitted(command: Words) -> bool:
    return subprocess.run(command, capture_output=True, check=False, timeout=60).returncode == 0


def mpirun(parameters: Parameters, *, device: str = "lo", seconds: int = 60) -> list[str]:
    """The command up to its ranks, with all traffic on one network device."""
    usual = {
        **component_path(),
        "osc": "farside",
        "pml": "ob1",
        "btl": "self,vader" if device == "lo" else "self,vader,tcp",
        "btl_tcp_if_include": device,
        "oob_tcp_if_include": device,
        # Open MPI's own cross-memory calls would fail in the tests that refuse them.
        **({"smsc": "^cma"} if IS_OPEN_MPI_5 else {"btl_vader_single_copy_mechanism": "none"}),
        # Ranks may outnumber cores without mpirun knowing.
        "mpi_yield_when_idle": 1,
    }
    return [
        *("timeout", "--kill-after=5", str(seconds), str(MPIRUN), "--allow-run-as-root", "--oversubscribe"),
        *("--bind-to", "none", "--stdin", "none", "-x", f"UCX_NET_DEVICES={device}"),
        *(as_open_mpi_5_options if IS_OPEN_MPI_5 else as_options)({**usual, **parameters}),
    ]


def on_hosts(hosts: int, ranks: int, parameters: Parameters, seconds: int) -> list[str]:
    if hosts == 1:
        return mpirun(parameters, seconds=seconds)
    if not is_permitted([*IN_NAMESPACES, "ip", "link", "add", "type", "bridge"]):
        print("Test hosts are not permitted here, so the same btl runs over loopback.", flush=True)
        return mpirun({**parameters, **farside(ranks_per_host=ranks // hosts)}, seconds=seconds)
    slots = ",".join(f"h{host + 1}:{ranks // hosts}" for host in range(hosts))
    return [str(TESTHOSTS), str(hosts), *mpirun(parameters, device="eth0", seconds=seconds), "--host", slots]


def main() -> None:
    parser = argparse.ArgumentParser(usage="%(prog)s [options] [NAME=VALUE...] -- PROGRAM [ARGUMENT...]")
    parser.add_argument("--ranks", type=int, required=True)
    parser.add_argument("--hosts", type=int, default=1)
    parser.add_argument("--accelerator", action="store_true", help="load the one of tests/accelerator")
    parser.add_argument("settings", nargs="*", help="osc_farside parameters, without that prefix")
    split = sys.argv.index("--")
    options = parser.parse_args(sys.argv[1:split])
    parameters = farside(**dict(setting.split("=") for setting in options.settings))
    if options.accelerator:
        parameters |= with_accelerator()
    launcher = on_hosts(options.hosts, options.ranks, parameters, seconds=300)
    os.execvp(launcher[0], [*launcher, "-n", str(options.ranks), *sys.argv[split + 1 :]])


if __name__ == "__main__":
    main()
