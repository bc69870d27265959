"""Installing, the packages, and the farside-run launcher."""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

from job_case import HAS_UCX, PROGRAMS, SCENARIOS, JobCase, setting_on_rank
from mpi_launch import BUILD, IS_OPEN_MPI_5, MPIRUN, OMPI_INFO, Words

CMAKE = Path(os.environ["FARSIDE_CMAKE"])
LAUNCHER = BUILD / "farside-run"
COMPONENTS = ["mca_mpool_farside.so", "mca_osc_farside.so"]
MODULES = Path("/usr/share/modules/init/bash")
PATH_VARIABLE = "OMPI_MCA_mca_base_component_path"
TWO_RANKS: Words = [MPIRUN, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--stdin", "none", "-n", "2"]
# Only the mpool component makes MPI_Alloc_mem's memory mappable, so this line takes both components.
SERVED = "create window of 2 ranks: 2 mapped"
needs_components_in_prefix = unittest.skipIf(
    os.path.isabs(os.environ["FARSIDE_COMPONENT_DIR"]), "the components are outside the prefix"
)


class UserCase(JobCase):
    """Runs commands as a user with an empty home directory would, with all traffic on loopback."""

    def setUp(self) -> None:
        super().setUp()
        self.home = self.scratch / "home"
        self.home.mkdir()

    def as_user(self, command: Words, *, fails: bool = False, **variables: str) -> str:
        environment = {
            "HOME": self.home,
            "PATH": f"{MPIRUN.parent}:{os.environ['PATH']}",
            "UCX_NET_DEVICES": "lo",
            "FI_TCP_IFACE": "lo",
            "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_mpi_yield_when_idle": 1,
            "OMPI_MCA_osc_farside_trace": "windows",
            **variables,
        }
        settings = [f"{name}={value}" for name, value in environment.items()]
        return self.output_of(["timeout", "--kill-after=5", "120", "env", *settings, *command], fails=fails)

    def install(self, *options: str) -> Path:
        """Returns the root under which the files went."""
        root = self.scratch / "root"
        self.as_user([CMAKE, "--install", BUILD, *options], DESTDIR=str(root))
        return root

    def assert_serves(self, launcher: Words) -> None:
        self.assertIn(SERVED, self.as_user([*TWO_RANKS, *launcher, SCENARIOS, "ring"]))


class Installing(UserCase):
    def components_under(self, root: Path) -> list[Path]:
        return sorted(Path("/", path.relative_to(root)) for path in root.rglob("mca_*.so"))

    def open_mpi_components(self) -> list[Path]:
        directory = self.output_of([OMPI_INFO, "--path", "pkglibdir", "--parsable"]).strip().split(":", 2)[2]
        return [Path(directory, name) for name in COMPONENTS]

    def pack(self, *options: str) -> None:
        self.output_of(
            [CMAKE.with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", self.scratch, *options]
        )

    def assert_has_the_preloaded_libraries(self, root: Path) -> None:
        built = sorted(path.name for path in BUILD.glob("libfarside*.so"))
        self.assertEqual(sorted(path.name for path in root.rglob("libfarside*.so")), built)

    @needs_components_in_prefix
    def test_prefix_works_after_a_move_and_through_a_link(self) -> None:
        prefix = (self.install("--prefix", "/opt") / "opt").rename(self.scratch / "it's $moved")
        self.assertTrue((prefix / "share/man/man1/farside-run.1").exists())
        link = self.scratch / "link"
        link.symlink_to(prefix / "bin/farside-run")
        self.assert_serves([link])
        component = prefix / os.environ["FARSIDE_COMPONENT_DIR"] / "mca_osc_farside.so"
        self.assertIn(f"yes, from {component}\n", self.as_user([*TWO_RANKS, link, "--check"]))

    def test_into_open_mpi(self) -> None:
        self.assertEqual(self.components_under(self.install("--component", "openmpi")), self.open_mpi_components())

    def test_into_the_home_directory(self) -> None:
        self.as_user([CMAKE, "--install", BUILD, "--component", "user"])
        self.assertEqual(sorted(path.name for path in (self.home / ".openmpi/components").iterdir()), COMPONENTS)
        root = self.install("--component", "launcher", "--prefix", "/")
        self.assertEqual(self.components_under(root), [])
        self.assert_serves(list(root.rglob("farside-run")))
        if not IS_OPEN_MPI_5:
            self.assert_serves([])

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "dpkg-dev or file is not installed")
    def test_debian_package(self) -> None:
        self.pack()
        (package,) = self.scratch.glob("farside_*.deb")
        depends = self.output_of(["dpkg-deb", "--field", package, "Depends"])
        major = 5 if IS_OPEN_MPI_5 else 4
        self.assertRegex(depends, rf"openmpi-bin \(>= {major}\.\d+\), openmpi-bin \(<< {major}\.\d+~\).* libopenmpi")
        root = self.scratch / "root"
        self.output_of(["dpkg-deb", "--extract", package, root])
        self.assertEqual(self.components_under(root), self.open_mpi_components())
        self.assertRegex(self.output_of([root / "usr/bin/farside-run", "--version"]), rf"for Open MPI {major}\.")
        self.assert_has_the_preloaded_libraries(root)

    @needs_components_in_prefix
    @unittest.skipUnless(MODULES.exists(), "environment-modules is not installed")
    def test_tarball_serves_through_a_link_to_its_modulefile(self) -> None:
        self.pack("-G", "TGZ")
        (tarball,) = self.scratch.glob("farside-*-openmpi?.?-linux-*.tar.gz")
        self.output_of(["tar", "--extract", "--file", tarball, "--directory", self.home])
        (prefix,) = self.home.glob("farside-*")
        self.assert_has_the_preloaded_libraries(prefix)
        binaries = [*prefix.rglob("*.so"), *prefix.rglob("farside-probe")]
        self.assertNotRegex(self.output_of(["readelf", "--dynamic", *binaries]), "RPATH|RUNPATH")

        (modulefile,) = prefix.glob("share/modulefiles/farside/*")
        modules = self.scratch / "modules"
        (modules / "farside").mkdir(parents=True)
        (modules / "farside" / modulefile.name).symlink_to(modulefile)
        with_module: Words = ["bash", "-ec", 'source "$0"; module load farside; "$@"', MODULES]
        report = self.as_user([*with_module, *TWO_RANKS, "farside-run", "--check"], MODULEPATH=str(modules))
        self.assertIn(f"yes, from {prefix}/", report)


class Launching(UserCase):
    def component_path(self, **variables: str) -> list[str]:
        return self.as_user([LAUNCHER, "printenv", PATH_VARIABLE], fails=False, **variables).strip().split(":")

    def test_works_from_the_build_tree(self) -> None:
        self.assert_serves([LAUNCHER])

    def test_serves_an_open_mpi_whose_ops_and_processes_are_larger(self) -> None:
        libraries = [str(BUILD / f"tests/install/larger_{name}.so") for name in ("op", "proc")]
        self.assert_serves(["env", f"LD_PRELOAD={':'.join(libraries)}", LAUNCHER])

    def test_keeps_the_directories_that_exist(self) -> None:
        own = str((BUILD / "components").resolve())
        self.assertEqual(self.component_path(), [own, "SYSTEM_DEFAULT"])
        at_home = self.home / ".openmpi/components"
        at_home.mkdir(parents=True)
        (self.home / ".openmpi/mca-params.conf").write_text(f"mca_base_component_path = {self.home} \n")
        self.assertEqual(self.component_path(), [own, str(self.home), "SYSTEM_DEFAULT", str(at_home)])
        users = {PATH_VARIABLE: f"{self.scratch}/missing:USER_DEFAULT::{self.scratch}:{own}"}
        self.assertEqual(self.component_path(**users), [own, str(at_home), str(self.scratch), "SYSTEM_DEFAULT"])

    def test_passes_arguments_and_variables_untouched(self) -> None:
        words = ["two words", "", "*", "$(false)", "--check"]
        self.assertEqual(self.as_user([LAUNCHER, "printf", r"%s\n", *words]).splitlines(), words)
        self.assertEqual(self.as_user([LAUNCHER, "--", "printenv", "path", "file"], path="a", file="b"), "a\nb\n")

    def test_finds_a_program_in_the_working_directory_as_mpirun_does(self) -> None:
        self.assertIn(SERVED, self.as_user([*TWO_RANKS, "--wdir", PROGRAMS, LAUNCHER, SCENARIOS.name, "ring"]))

    def test_exit_status(self) -> None:
        for words, status in (
            (["sh", "-c", "exit 7"], 7),
            (["--help"], 0),
            (["--"], 2),
            (["--pigeon"], 2),
            (["--check", "more"], 2),
            (["./no-such-program"], 127),
        ):
            with self.subTest(words):
                self.assertEqual(subprocess.run([LAUNCHER, *words], capture_output=True).returncode, status)

    @unittest.skipIf(" " in str(LAUNCHER), "mpirun splits the name of its agent at spaces")
    def test_reaches_spawned_processes_from_in_front_of_mpirun(self) -> None:
        self.assertIn("allocate window of 4 ranks: 4 mapped", self.as_user([LAUNCHER, *TWO_RANKS, PROGRAMS / "spawn"]))


class Checking(UserCase):
    def test_reports_each_transport(self) -> None:
        # The verbs probe would use a real device's network.
        if any(Path("/sys/class/infiniband").glob("*")):
            self.skipTest("this host has an RDMA device")
        report = self.as_user([PROGRAMS / "refuse_cross_memory", LAUNCHER, "--check"])
        for line in (
            "is chosen +yes",
            "btl shm +yes",
            "MPI_Alloc_mem +yes",
            r"cross-memory +no: .*\n +.*process_vm_writev",
            f"btl ucx +{'yes' if HAS_UCX else 'no: '}",
            r"btl verbs +no: .+\n +It needs an RDMA device",
            "btl ofi +(yes|no: )",
            "btl tcp +yes",
            "btl pml +yes",
            "between hosts +tcp on lo, because the hosts have nothing faster than TCP$",
            "plain mpirun +(yes|no)",
        ):
            self.assertRegex(report, f"(?m)^{line}")

    def test_fails_with_the_reason(self) -> None:
        for name, value, expected in (
            ("osc", "^farside", r"loads +NO\n"),
            ("osc_farside_priority", "1", r"is chosen +NO\n"),
            ("osc_farside_btl", "pigeon", r'is chosen +NO\n +osc_farside_btl cannot be "pigeon"'),
        ):
            with self.subTest(name):
                report = self.as_user([LAUNCHER, "--check"], fails=True, **{f"OMPI_MCA_{name}": value})
                self.assertRegex(report, expected)

    def test_tells_that_a_build_does_not_fit(self) -> None:
        odd: Words = ["env", f"LD_PRELOAD={PROGRAMS / 'fake_layout.so'}"]
        report = self.as_user([*TWO_RANKS, *odd, LAUNCHER, "--check"], fails=True)
        self.assertRegex(report, r"loads +NO\n.*is not used: .* whose ompi_win_t has")

    def test_job_in_which_one_rank_lacks_farside_fails_instead_of_hanging(self) -> None:
        odd = setting_on_rank(1, "OMPI_MCA_osc=^farside")
        self.assertIn("Not every rank", self.as_user([*TWO_RANKS, *odd, LAUNCHER, "--check"], fails=True))
