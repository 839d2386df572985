#!/usr/bin/env bash
# Installs what is missing, and runs every test that this machine can.
# Tests that need a GPU, root, or the reference data in SLABWISE_REFERENCE, are otherwise reported as ignored.
# With --mpich it builds against a private copy of Debian's MPICH, and runs the test programs that start several
# ranks. Arguments after it go to `cargo test` and choose others.
set -euo pipefail
# shellcheck source=launch/prepare.sh
source "$(dirname "$0")/prepare.sh"

if [[ -n ${SLABWISE_REFERENCE:-} ]]; then
  [[ -d $SLABWISE_REFERENCE ]] || fail "SLABWISE_REFERENCE is not a folder: $SLABWISE_REFERENCE"
  SLABWISE_REFERENCE=$(realpath "$SLABWISE_REFERENCE")
fi
cd "$repository"

cargo_test() { cargo test --release --locked --no-fail-fast "$@"; }

prepare_build
use_quick_test_builds
programs=()
case "${1:-}" in
"") ;;
--mpich)
  use_mpich
  shift
  (($#)) || mapfile -t programs < <(grep -rlE '\.(mpirun|mpirun_through|launcher)\(' tests | cut -d/ -f2 | sed 's/\.rs$//' |
    grep -vx common | sort -u)
  cargo_test "${programs[@]/#/--test=}" "$@"
  exit
  ;;
*) fail "the only option is --mpich" ;;
esac

if can_make_hosts && ! { has ip && has tc; }; then
  install_packages iproute2
fi
prepare_slurm || unset SLABWISE_TEST_SLURM
prepare_python 'numpy>=1.26,<3' 'h5py>=3.10,<4' 'xarray>=2024.1' 'h5netcdf>=1.3,<2' 'vtk>=9.3,<10' 'devito>=4.8.12,<5' \
  'MDAnalysis>=2.7,<3' 'ase>=3.23,<4'
prepare_nvrtc

ignored_tests() { cargo_test --quiet "$@" --ignored --list | sed -n 's/: test$//p'; }

cargo_test --no-run
cannot_run=$(
  has_gpu || ignored_tests --tests -- on_a_gpu
  [[ -n ${SLABWISE_REFERENCE:-} ]] || { ignored_tests --test reference -- && ignored_tests --tests -- reference; }
  [[ -n ${SLABWISE_TEST_SLURM:-} ]] || ignored_tests --test slurm --
  can_make_hosts || ignored_tests --test cluster_tools --
)
skipped=()
for name in $cannot_run; do
  skipped+=(--skip "$name")
done

# Many tests wait for other processes, so two programs run at a time. Each prints its report when it ends.
run_program() {
  local report status=0 start=$SECONDS
  report=$(cargo_test "$@" 2>&1) || status=1
  printf '%s\n%s took %s s\n' "$report" "$1" $((SECONDS - start))
  return $status
}
export -f cargo_test run_program
{
  printf '%s\n' --lib --doc
  find tests -maxdepth 2 \( -name main.rs -o -not -path 'tests/*/*' -name '*.rs' \) | cut -d/ -f2 | sed 's/^/--test=/; s/\.rs$//' | sort
} | xargs -P 2 -I PROGRAM bash -c 'run_program "$@"' - PROGRAM -- --include-ignored --exact "${skipped[@]}"
if [[ -n $cannot_run ]]; then
  echo "These tests cannot run here:"
  mapfile -t names <<<"$cannot_run"
  cargo_test --tests -- --exact "${names[@]}" 2>/dev/null | grep '\.\.\. ignored'
fi
