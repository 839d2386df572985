# shellcheck shell=bash
# Functions that find or install what Slabwise needs. The other scripts source this file.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$repository/target}
venv=$target/venv

has() { command -v "$1" >/dev/null; }

fail() {
  echo "error: $*" >&2
  exit 1
}

install_packages() {
  (($#)) || return 0
  has apt-get || fail "install this system's equivalents of these Debian packages: $*"
  ((EUID == 0)) || fail "some packages are missing. Install them with: sudo apt-get update && sudo apt-get install $*"
  apt-get update -qq || echo "warning: the package lists could not all be updated" >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

has_mpi() { has "${MPICC:-mpicc}" || has mpirun || has mpiexec || [[ -n ${CRAY_MPICH_DIR:-}${MPI_PKG_CONFIG:-} ]]; }

has_mpi_headers() {
  [[ -n ${CRAY_MPICH_DIR:-}${MPI_PKG_CONFIG:-} ]] || "${MPICC:-mpicc}" -E -x c - <<<'#include <mpi.h>' &>/dev/null
}

has_libclang() { [[ -n ${LIBCLANG_PATH:-} ]] || compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null; }

has_hdf5() { [[ -n ${HDF5_DIR:-} || -e /usr/include/hdf5/serial/hdf5.h ]] || pkg-config --exists hdf5 2>/dev/null; }

has_venv_module() { python3 -c 'import ensurepip, venv' 2>/dev/null; }

has_gpu() { nvidia-smi --list-gpus 2>/dev/null | grep '^GPU' >/dev/null; }

# Installs what the build needs. An MPI that is there stays as it is.
prepare_build() {
  has cargo || PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  has cargo || fail "Rust is missing. Install it with rustup."
  local missing=()
  has cc || missing+=(build-essential)
  has pkg-config || missing+=(pkg-config)
  has_libclang || missing+=(libclang-dev)
  has_hdf5 || missing+=(libhdf5-dev)
  has_mpi || missing+=(libopenmpi-dev openmpi-bin)
  install_packages "${missing[@]}"
  has_mpi_headers || fail "this machine's MPI has no working mpicc. Load its module, or install its -dev package."
}

# Installs Python packages in a virtual environment under the build folder, and puts that on the path.
prepare_python() {
  if [[ ! -x $venv/bin/pip ]]; then
    has_venv_module || install_packages python3-venv
    python3 -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
  PATH=$venv/bin:$PATH
}

use_libraries_in() { export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; }

# Makes libnvrtc.so loadable: the machine's own, or else that of NVIDIA's Python package.
prepare_nvrtc() {
  local folders folder library package=nvidia-cuda-nvrtc==13.0.88 major=13
  IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:-}"
  for folder in "${folders[@]}"; do
    [[ ! -e $folder/libnvrtc.so ]] || return 0
  done
  if PATH=$PATH:/sbin ldconfig -p | grep -E 'libnvrtc\.so(\.12)? ' >/dev/null; then
    return 0
  fi
  folder=${CUDA_HOME:-/usr/local/cuda}/lib64
  if [[ ! -e $folder/libnvrtc.so ]]; then
    # A driver loads no code from a compiler of a later major version.
    if nvidia-smi 2>/dev/null | grep 'CUDA Version: 12' >/dev/null; then
      package='nvidia-cuda-nvrtc-cu12>=12.8' major=12
    fi
    prepare_python "$package"
    library=$(find "$venv" -name "libnvrtc.so.$major" -print -quit)
    folder=$(dirname "${library:?the package holds no NVRTC}")
    ln -sf "$library" "$folder/libnvrtc.so"
  fi
  use_libraries_in "$folder"
  echo "To use NVRTC outside this script: export LD_LIBRARY_PATH=$folder:\$LD_LIBRARY_PATH" >&2
}
