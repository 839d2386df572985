#!/usr/bin/env bash
# Installs what is missing, builds the solver, and runs the Orszag-Tang vortex on two ranks.
# Arguments replace that case and its options: launch/run.sh blast --devices cpu
set -euo pipefail
# shellcheck source=launch/prepare.sh
source "$(dirname "$0")/prepare.sh"

prepare_build
if has_gpu; then
  prepare_nvrtc
fi
cargo build --release --locked --manifest-path "$repository/Cargo.toml"

# Open MPI 4 and 5 need leave to run as root, or with more ranks than cores. By default they bind
# each of two ranks to one core, which would starve its threads. Other MPIs ignore all this.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none

(($#)) || set -- orszag-tang --output out/first-run --overwrite
exec mpirun -n 2 "$target/release/solver" "$@"
