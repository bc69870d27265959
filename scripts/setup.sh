# shellcheck shell=bash
# Sourced by the other scripts: enters the repository's root and defines the steps that they share.

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit

# Installs those of the given Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not a Debian system; assuming that it has the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  # One unreachable source fails the update, but need not stop the installation.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

library_packages=(libopenmpi-dev openmpi-bin libucx-dev libibverbs-dev librdmacm-dev libfabric-dev libboost-dev
  libgtest-dev libgmock-dev)
build_packages=(g++ cmake ninja-build pkg-config "${library_packages[@]}" python3 iproute2 mount nftables procps
  valgrind)

install_build_packages() {
  install_packages "${build_packages[@]}"
}

# configure DIRECTORY [CMAKE_OPTION...]
configure() {
  cmake -G Ninja -S . -B "$@"
}

# conda_packages DIRECTORY PACKAGE...: installs conda-forge's packages there, unless that has been done.
conda_packages() {
  [[ ! -e $1/installed ]] || return 0
  micromamba create --yes --override-channels --channel conda-forge --prefix "$@"
  touch "$1/installed"
}
