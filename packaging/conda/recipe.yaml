# For rattler-build. The components go into the directory of conda-forge's Open MPI, so they serve every program of the
# environment.

package:
  name: farside
  version: 0.2.0

source:
  - path: ../..
    target_directory: farside
  # Only for the internal headers, which conda-forge's package lacks.
  - url: https://download.open-mpi.org/release/open-mpi/v5.0/openmpi-5.0.10.tar.bz2
    sha256: 0acecc4fc218e5debdbcb8a41d182c6b0f1d29393015ed763b2a91d5d7374cc6
    target_directory: openmpi

build:
  skip: not linux
  script:
    - >-
      cmake -G Ninja -S farside -B build $CMAKE_ARGS -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DMPI_HOME="$PREFIX" -DFARSIDE_OMPI_INTERNALS="$SRC_DIR/openmpi" -DFARSIDE_OFI_HEADERS="$BUILD_PREFIX/include"
    - cmake --build build --target launcher --parallel "$CPU_COUNT"
    - cmake --install build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    # Only for its headers, which the later packages lack. The library comes with Open MPI.
    - libfabric 1.22.*
    - make
    - ninja
    - perl
  host:
    - openmpi 5.0.*
    - libboost-headers
    - rdma-core
    - ucx
    - valgrind
  run:
    - openmpi 5.0.*

tests:
  - script:
      env:
        FI_TCP_IFACE: lo
        OMPI_MCA_btl_tcp_if_include: lo
        UCX_NET_DEVICES: lo
      content:
        - farside-run --check | tee report
        - grep 'btl ucx *yes' report
        - grep 'btl ofi *yes' report
        - grep 'plain mpirun *yes' report

about:
  summary: A one-sided (RMA) component for Open MPI
  license: BSD-3-Clause
  license_file: farside/LICENSE
