#!/usr/bin/env bash
# Installs what is missing, and runs every test that this machine can.
# Tests that need a GPU, root, or the reference data in SLABWISE_REFERENCE, are otherwise reported as ignored.
# With --mpich it builds against a private copy of Debian's MPICH, and runs the test program `cluster`.
# Arguments after that option go to `cargo test` and choose other tests.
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
case "${1:-}" in
"") ;;
--mpich)
  use_mpich
  shift
  (($#)) || set -- --test=cluster
  cargo_test "$@"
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

# The reasons in `#[ignore = "..."]` that hold on this machine.
unmet=()
has_gpu || unmet+=("needs a GPU")
[[ ${SLABWISE_TEST_HALO:-} == cuda-aware ]] || unmet+=("needs a GPU and a CUDA-aware MPI")
[[ -n ${SLABWISE_REFERENCE:-} ]] || unmet+=("needs SLABWISE_REFERENCE")
[[ -n ${SLABWISE_TEST_SLURM:-} ]] || unmet+=("needs SLABWISE_TEST_SLURM")
can_make_hosts || unmet+=("needs root, network namespaces and Open MPI")
UNMET=$(printf '... ignored, %s\n' "${unmet[@]:-nothing}")
export UNMET

# Runs all tests of one program but those whose needs are unmet, and prints its report when it ends.
run_program() {
  local report status=0 start=$SECONDS marked left_out skipped
  mapfile -t marked < <(cargo_test --quiet "$@" -- --ignored --list 2>/dev/null | sed -n 's/: test$//p')
  # A marked test that is asked for by name prints its reason, and does not run.
  left_out=$(cargo_test "$@" -- --exact none "${marked[@]}" 2>/dev/null | grep -F "$UNMET") || true
  mapfile -t skipped < <(awk 'NF { print "--skip=" $2 }' <<<"$left_out")
  report=$(cargo_test "$@" -- --include-ignored --exact "${skipped[@]}" 2>&1) || status=1
  printf '%s\n%s\n%s took %s s\n' "$report" "$left_out" "$1" $((SECONDS - start))
  return $status
}
export -f cargo_test run_program

# The unit tests compile the whole crate again, and need little speed.
unit_tests=(--lib "${quick_build[@]}")
cargo_test --no-run --test='*'
cargo_test --no-run "${unit_tests[@]}"
cargo_test --doc
# Many tests wait for other processes, so two programs run at a time.
printf '%s\n' --test={cli,library,cluster} "${unit_tests[*]}" | xargs -P 2 -L 1 bash -c 'run_program "$@"' -
