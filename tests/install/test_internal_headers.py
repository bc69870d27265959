"""What CMake makes of FARSIDE_OMPI_INTERNALS. Small trees stand in for Open MPI's."""

import os
from pathlib import Path

from job_case import JobCase

MODULE = Path(__file__).resolve().parents[2] / "cmake" / "openmpi.cmake"
OMPI_INFO = "#!/bin/sh\necho option:debug:yes; echo options:mpi-max-object-name:128\n"
CONFIGURE = """#!/bin/sh
echo "$@" >>"$0.calls"
echo "abs_top_srcdir = ${0%/*}" >Makefile
echo 'CPPFLAGS = -iquote$(top_srcdir) -DNOT-Included -I$(top_builddir)/3rd-party -isystem /pmix' >>Makefile
"""


def version_macros(major: int, minor: int) -> str:
    return f"#define OMPI_MAJOR_VERSION {major}\n#define OMPI_MINOR_VERSION {minor}\n"


class InternalHeaders(JobCase):
    def setUp(self) -> None:
        super().setUp()
        self.write("mpi/include/mpi.h", version_macros(4, 1))
        self.write("mpi/bin/ompi_info", OMPI_INFO)

    def write(self, name: str, text: str = "") -> None:
        file = self.scratch / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)

    def write_installed_headers(self, prefix: str, major: int, minor: int) -> None:
        self.write(f"{prefix}/include/openmpi/ompi_config.h")
        self.write(f"{prefix}/include/openmpi/opal_config.h", version_macros(major, minor))

    def write_source(self, configure: str | None = CONFIGURE, version: str = "major=4\nminor=1\nrelease=8\n") -> None:
        self.write("source/ompi/include/ompi_config.h")
        self.write("source/VERSION", version)
        if configure:
            self.write("source/configure", configure)

    def run_cmake(self, internals: str | None, *, fails: bool = False) -> str:
        """Returns the output on one line, with the scratch directory as `~`."""
        self.write(
            "script.cmake",
            f'cmake_minimum_required(VERSION 3.22)\ninclude("{MODULE}")\nmessage("got ${{FARSIDE_OMPI_INTERNALS}}.")\n',
        )
        paths = {
            "MPI_C_INCLUDE_DIRS": "mpi/include",
            "MPIEXEC_EXECUTABLE": "mpi/bin/mpiexec",
            "PROJECT_BINARY_DIR": "b",
        }
        if internals:
            paths["FARSIDE_OMPI_INTERNALS"] = internals
        options = [f"-D{name}={self.scratch / path}" for name, path in paths.items()]
        command = [os.environ["FARSIDE_CMAKE"], *options, "-P", str(self.scratch / "script.cmake")]
        return " ".join(self.output_of(command, fails=fails).split()).replace(str(self.scratch), "~")

    def test_finds_those_of_the_installation(self) -> None:
        self.write_installed_headers("mpi", 4, 1)
        self.assertIn("got ~/mpi/include/openmpi.", self.run_cmake(None))

    def test_says_what_to_do_without_them(self) -> None:
        self.assertRegex(self.run_cmake(None, fails=True), r"source of .* 4\.1\.x.* -DFARSIDE_OMPI_INTERNALS=DIR")

    def test_takes_those_of_another_installation(self) -> None:
        self.write_installed_headers("other", 4, 1)
        for place in ("other", "other/include", "other/include/openmpi"):
            with self.subTest(place):
                self.assertIn("got ~/other/include/openmpi.", self.run_cmake(place))

    def test_configures_a_source_tree_once_and_as_the_installation_is(self) -> None:
        self.write_source()
        directories = "~/mpi/include;~/b/openmpi/opal/include;~/source;~/b/openmpi/3rd-party;/pmix"
        for _ in range(2):
            self.assertIn(f"got {directories}.", self.run_cmake("source"))
        (call,) = (self.scratch / "source/configure.calls").read_text().splitlines()
        self.assertIn("--enable-debug=yes --with-max-object-name=128 ", call)

    def test_takes_a_configured_tree_as_it_is(self) -> None:
        self.write("built/opal/include/opal_config.h", version_macros(4, 1))
        self.write("built/Makefile", "abs_top_srcdir = /source\nCPPFLAGS = -I$(top_srcdir)\n")
        self.assertIn("got ~/mpi/include;~/built/opal/include;/source.", self.run_cmake("built"))

    def test_a_failed_configure_is_reported_and_tried_again(self) -> None:
        self.write_source("#!/bin/sh\nexit 1\n")
        self.assertIn("Its output is in ~/b/openmpi/configure.out", self.run_cmake("source", fails=True))
        self.write_source()
        self.assertIn("got ", self.run_cmake("source"))

    def test_refuses_another_series(self) -> None:
        self.write_installed_headers("other", 5, 0)
        self.write_source(version="major=5\nminor=0\nrelease=1\n")
        for place in ("other", "source"):
            with self.subTest(place):
                self.assertRegex(self.run_cmake(place, fails=True), r"is for Open MPI 5\.0 .* the build is for 4\.1")

    def test_refuses_other_places(self) -> None:
        self.assertIn("is ~/mpi, which is neither", self.run_cmake("mpi", fails=True))
        self.write_source(configure=None)
        self.assertIn("Run autogen.pl", self.run_cmake("source", fails=True))

    def test_refuses_other_mpis(self) -> None:
        for header in ("#define MPICH_VERSION 5\n", version_macros(4, 10), version_macros(6, 0)):
            with self.subTest(header):
                self.write("mpi/include/mpi.h", header)
                self.assertIn("is not from Open MPI 4.1 or 5.0", self.run_cmake(None, fails=True))
