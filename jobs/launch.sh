#!/bin/bash
# The launcher behind every job script: launch.sh [--resumable] COMMAND [ARGUMENT...]
# Starts the ranks with srun inside a Slurm job, else with mpirun. See docs/jobs.md.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
resumable=false
if [[ $1 == --resumable ]]; then
    resumable=true
    shift
    # First, because it catches signals, and loading modules may take a while.
    # shellcheck source=jobs/resume.sh
    source "$here/resume.sh"
fi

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

# has_option PATTERN ARGUMENT...
has_option() {
    local argument
    for argument in "${@:2}"; do
        [[ $argument =~ ^($1)(=|$) ]] && return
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

stem=results/$1-${SLURM_JOB_ID:-$(date +%Y%m%d%H%M%S)$$}
if ! has_option '-o.*|--output' "$@"; then
    mkdir -p results
    set -- "$1" -o "$stem.h5" "${@:2}"
fi

if [[ -z ${SLURM_JOB_ID:-} ]]; then
    launcher=("$here/mpirun.sh" "${TESSERA_RANKS:-$(local_ranks)}")
else
    gpus=${SLURM_GPUS_ON_NODE:-0}
    if ((gpus > ${SLURM_NTASKS_PER_NODE:-$gpus})); then
        echo "tessera: warning: a rank uses one GPU; give sbatch --ntasks-per-node=$gpus to use all" >&2
    fi
    # Since Slurm 22.05, srun does not take the job's --cpus-per-task by itself.
    launcher=(srun ${TESSERA_MPI:+"--mpi=$TESSERA_MPI"} --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}")
    if $resumable; then
        # Killing the other ranks when the first exits with 75 would turn that status into 137.
        # The ranks end together, so one that has 15 seconds' lead has crashed.
        launcher+=(--kill-on-bad-exit=0 --wait=15)
    else
        launcher+=(--kill-on-bad-exit=1)
    fi
fi

$resumable || exec "${launcher[@]}" "$program" "$@"

# SIGUSR1 would kill a rank that has no handler for it: one that is still starting, or one that
# writes no checkpoints.
launcher+=(/bin/sh -c 'trap "" USR1 && exec "$@"' tessera "$program")
if has_option --repeat "$@"; then
    exec "${launcher[@]}" "$@"
fi
if ! has_option --checkpoint "$@"; then
    mkdir -p results
    set -- "$1" --checkpoint "$stem.checkpoint" "${@:2}"
fi

status=0
supervise "${launcher[@]}" "$@" || status=$?
carry_on "$status" "$here/$1.slurm" "${@:2}"
exit "$status"
