#!/usr/bin/env bash
# Fails if the CPU's hot loops have lost their inlining or their vectors, which changes no result but makes them many
# times slower. It counts instructions under Valgrind, so the load and the clock of the machine do not matter.
# Usage: speed-floors.sh [SOLVER]
set -euo pipefail
# shellcheck source=launch/prepare.sh
source "$(dirname "$0")/prepare.sh"

solver=$(realpath "${1:-$target/release/solver}")
grep -qw avx2 /proc/cpuinfo || fail "the limits are those of a processor with AVX2"
has valgrind || install_packages valgrind
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

instructions() {
  valgrind --tool=cachegrind --cache-sim=no --cachegrind-out-file="$scratch/counts" "$solver" "$@" \
    --devices cpu --threads 1 --output "$scratch/out" --overwrite --set 'output={series=false,snapshots=false,checkpoints=false}' \
    &>"$scratch/log" || fail "$(cat "$scratch/log")"
  awk '$1 == "summary:" { print $2 }' "$scratch/counts"
}

# Arguments: the limit per item and step, the number of points or atoms, the steps, and the case with its options.
# The difference of two runs leaves the start-up out.
check() {
  local limit=$1 items=$2 steps=$3 short long
  shift 3
  short=$(instructions "$@" --set "time.steps=$steps")
  long=$(instructions "$@" --set "time.steps=$((2 * steps))")
  local each=$(((long - short) / steps / items))
  echo "$1: $each instructions per point or atom and step, of at most $limit"
  ((each <= limit)) || fail "$1 has become slower; look for a function over Real that lacks #[inline(always)]"
}

# Each limit is a quarter above the count of a good build.
check 2100 32768 2 dynamo --set 'grid.points=[32,32,32]'
check 4600 2048 20 lj-melt --set constants.cells=8
