#!/bin/bash
# The launcher behind every job script: launch.sh COMMAND [ARGUMENT...]
# Starts the ranks with srun inside a Slurm job, else with mpirun. See docs/jobs.md.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# Module systems are not written for `set -u`.
set +u
# shellcheck source=jobs/site.sh
source "$here/site.sh"
set -u

program=${TESSERA:-$(dirname "$here")/build/tessera}
if [[ ! -x $program ]]; then
    echo "tessera: error: there is no program $program; run make first, or set TESSERA" >&2
    exit 2
fi

names_output() {
    local argument
    for argument; do
        [[ $argument == -o* || $argument == --output || $argument == --output=* ]] && return
    done
    return 1
}

local_ranks() {
    local gpus=0
    if [[ -v CUDA_VISIBLE_DEVICES ]]; then
        gpus=$(wc -w <<<"${CUDA_VISIBLE_DEVICES//,/ }")
    elif command -v nvidia-smi >/dev/null; then
        gpus=$(nvidia-smi --list-gpus | grep -c '^GPU' || true)
    fi
    echo $((gpus > 0 ? gpus : 2))
}

if ! names_output "$@"; then
    mkdir -p results
    set -- "$1" -o "results/$1-${SLURM_JOB_ID:-$(date +%Y%m%d%H%M%S)$$}.h5" "${@:2}"
fi

if [[ -z ${SLURM_JOB_ID:-} ]]; then
    exec "$here/mpirun.sh" "${TESSERA_RANKS:-$(local_ranks)}" "$program" "$@"
fi

gpus=${SLURM_GPUS_ON_NODE:-0}
if ((gpus > ${SLURM_NTASKS_PER_NODE:-$gpus})); then
    echo "tessera: warning: a rank uses one GPU; give sbatch --ntasks-per-node=$gpus to use all" >&2
fi
# Since Slurm 22.05, srun does not take the job's --cpus-per-task by itself.
exec srun ${TESSERA_MPI:+"--mpi=$TESSERA_MPI"} --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    --kill-on-bad-exit=1 "$program" "$@"
