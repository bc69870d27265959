"""Farside's package for Spack 1.0 or later. It builds the checkout that holds this file."""

from pathlib import Path

from spack.package import depends_on, license, resource, variant, version  # type: ignore[import]
from spack_repo.builtin.build_systems.cmake import CMakePackage  # type: ignore[import]

# Spack installs Open MPI without its internal headers, so they come from its source. The checksums are those of Spack's
# own openmpi package.
OPEN_MPI_SOURCES = {
    "5.0.10": "0acecc4fc218e5debdbcb8a41d182c6b0f1d29393015ed763b2a91d5d7374cc6",
    "5.0.9": "dfb72762531170847af3e4a0f21d77d7b23cf36f67ce7ce9033659273677d80b",
    "5.0.8": "53131e1a57e7270f645707f8b0b65ba56048f5b5ac3f68faabed3eb0d710e449",
    "5.0.7": "119f2009936a403334d0df3c0d74d5595a32d99497f9b1d41e90019fee2fc2dd",
    "5.0.6": "bd4183fcbc43477c254799b429df1a6e576c042e74a2d2f8b37d537b2ff98157",
    "5.0.5": "6588d57c0a4bd299a24103f4e196051b29e8b55fbda49e11d5b3d32030a32776",
    "5.0.4": "64526852cdd88b2d30e022087c16ab3e03806c451b10cd691d5c1ac887d8ef9d",
    "5.0.3": "990582f206b3ab32e938aa31bbf07c639368e4405dca196fabe7f0f76eeda90b",
    "5.0.2": "ee46ad8eeee2c3ff70772160bff877cbf38c330a0bc3b3ddc811648b3396698f",
    "5.0.1": "e357043e65fd1b956a47d0dae6156a90cf0e378df759364936c1781f1a25ef80",
    "5.0.0": "9d845ca94bc1aeb445f83d98d238cd08f6ec7ad0f73b0f79ec1668dbfdacd613",
    "4.1.8": "466f68e3132a1dc02710cc2011fafced8336d98359fa2dae4dddcfd5719f12a9",
    "4.1.7": "54a33cb7ad81ff0976f15a6cc8003c3922f0f3d8ceed14e1813ef3603f22cd34",
    "4.1.6": "f740994485516deb63b5311af122c265179f5328a0d857a567b85db00b11e415",
    "4.1.5": "a640986bc257389dd379886fdae6264c8cfa56bc98b71ce3ae3dfbd8ce61dbe3",
    "4.1.4": "92912e175fd1234368c8730c03f4996fe5942e7479bb1d10059405e7f2b3930d",
    "4.1.3": "3d81d04c54efb55d3871a465ffb098d8d72c1f48ff1cbaf2580eb058567c0a3b",
    "4.1.2": "9b78c7cf7fc32131c5cf43dd2ab9740149d9d87cadb2e2189f02685749a6b527",
    "4.1.1": "e24f7a778bd11a71ad0c14587a7f5b00e68a71aa5623e2157bafee3d44c07cda",
    "4.1.0": "73866fb77090819b6a8c85cb8539638d37d6877455825b74e289d647a39fd5b5",
}
# These also serve the later releases of their series.
NEWEST = {"5.0.10": "5.0.10:5.0", "4.1.8": "4.1.8:4.1"}


class Farside(CMakePackage):  # type: ignore[misc]
    """A one-sided (RMA) component for Open MPI, which serves the windows of unmodified programs."""

    git = Path(__file__).resolve().parents[6].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    variant("ucx", default=True, description="Depend on UCX, for InfiniBand and RoCE")
    variant("verbs", default=True, description="Depend on rdma-core, for InfiniBand and RoCE")
    variant("ofi", default=True, description="Depend on libfabric, for Slingshot, EFA and Omni-Path")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("perl", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("boost", type="build")
    depends_on("openmpi@4.1:5.0", type=("build", "link", "run"))
    # Loaded at run time, through the run path that Spack's compiler wrappers give to the component.
    depends_on("ucx@1.13:", when="+ucx")
    depends_on("rdma-core", when="+verbs")
    depends_on("libfabric@1.17:", when="+ofi")

    for release, checksum in OPEN_MPI_SOURCES.items():
        resource(
            name="openmpi",
            url=f"https://download.open-mpi.org/release/open-mpi/v{release[:3]}/openmpi-{release}.tar.bz2",
            sha256=checksum,
            placement="openmpi-source",
            when=f"^openmpi@{NEWEST.get(release, release)}",
        )

    def cmake_args(self) -> list[str]:
        return [
            self.define("BUILD_TESTING", False),
            self.define("MPI_HOME", self.spec["openmpi"].prefix),
            self.define("FARSIDE_OMPI_INTERNALS", f"{self.stage.source_path}/openmpi-source"),
        ]
