#!/bin/bash
# The launcher behind every job script:
#
#     launch.sh [--resumable] COMMAND [ARGUMENT...]
#     launch.sh --study [ARGUMENT...]                            a scaling study, which calls:
#     launch.sh --point RANKS PER_NODE CPUS COMMAND [ARGUMENT...]  a run on part of the allocation
#
# Starts the ranks with srun inside a Slurm job, else with mpirun. See docs/reference/jobs.md.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mode=plain
if [[ $1 =~ ^--(resumable|study|point)$ ]]; then
    mode=${1#--}
    shift
fi
if [[ $mode == resumable || $mode == study ]]; then
    # First, because it catches signals, and loading modules may take a while.
    # shellcheck source=jobs/resume.sh
    source "$here/resume.sh"
fi

# Module systems are not written for `set -u`, and a script that the site sources, such as conda's
# `activate`, would take the job's arguments for its own.
given=("$@")
set +u --
# shellcheck source=jobs/site.sh
source "$here/site.sh"
set -u -- "${given[@]}"

# shellcheck source=jobs/paths.sh
source "$here/paths.sh"
program=${TESSERA:-$program}
if [[ ! -f $program || ! -x $program ]]; then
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

# Prints the value of -o among the arguments.
output_of() {
    local word before='' output=''
    for word; do
        [[ ! $word =~ ^(-o|--output=)(.+) ]] || output=${BASH_REMATCH[2]}
        [[ ! $before =~ ^(-o|--output)$ ]] || output=$word
        before=$word
    done
    printf %s "$output"
}

# Without Slurm: a rank for each GPU, or else two.
local_ranks() {
    local gpus=0
    if [[ -v CUDA_VISIBLE_DEVICES ]]; then
        gpus=$(wc -w <<<"${CUDA_VISIBLE_DEVICES//,/ }")
    elif command -v nvidia-smi >/dev/null; then
        gpus=$(nvidia-smi --list-gpus | grep -c '^GPU' || true)
    fi
    echo $((gpus > 0 ? gpus : 2))
}

# A study's predictions need the library, which is beside the program in a build or a bundle, and in
# PREFIX/lib once installed.
offer_library() {
    local folder library
    folder=$(dirname "$(readlink -f "$program")")
    for library in "$folder/libtessera.so" "$folder/../lib/libtessera.so"; do
        [[ -n ${TESSERA_LIBRARY:-} || ! -f $library ]] || export TESSERA_LIBRARY=$library
    done
    if [[ -f $folder/libtessera.so && -d $folder/lib ]]; then # a bundle brings what that links
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/lib
    fi
}

# Prints a word with %a, %A and %% replaced, as Slurm does in the name of an array task's log.
with_array_index() {
    local rest=$1
    while [[ $rest =~ %(%|([0-9]?[0-9])?([aA])) ]]; do
        printf %s "${rest%%"${BASH_REMATCH[0]}"*}"
        rest=${rest#*"${BASH_REMATCH[0]}"}
        case ${BASH_REMATCH[3]} in
        a) printf "%0${BASH_REMATCH[2]}d" "$SLURM_ARRAY_TASK_ID" ;;
        A) printf "%0${BASH_REMATCH[2]}d" "$SLURM_ARRAY_JOB_ID" ;;
        *) printf %% ;;
        esac
    done
    printf %s "$rest"
}

# A study has done this for its points.
if [[ -n ${SLURM_ARRAY_TASK_ID:-} && $mode != point ]]; then
    given=()
    for word; do
        given+=("$(with_array_index "$word")")
    done
    set -- "${given[@]}"
    echo "tessera: array task $SLURM_ARRAY_TASK_ID:$(printf ' %q' "$@")" >&2
fi

id=${SLURM_JOB_ID:-$(date +%Y%m%d%H%M%S)$$}
ranks=${TESSERA_RANKS:-}
if [[ -n ${SLURM_JOB_ID:-} ]]; then
    # shellcheck source=jobs/step.sh
    source "$here/step.sh"
    [[ $mode == point ]] || place_on_job
else
    ranks=${ranks:-$(local_ranks)}
fi

if [[ $mode == study ]]; then
    python=$root/.venv/bin/python
    [[ -x $python ]] || python=python3
    python=${TESSERA_PYTHON:-$python}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
        say "error: a study needs Python 3.10 or later; load it in $here/site.sh, or set TESSERA_PYTHON"
        exit 2
    fi
    has_option --folder "$@" || set -- --folder "results/scaling-$id" "$@"
    offer_library
    status=0
    supervise env TESSERA_RANKS="$ranks" ${layout[@]+"${layout[@]}"} \
        PYTHONPATH="$root/analysis${PYTHONPATH:+:$PYTHONPATH}" \
        "$python" -m tessera_analysis.study --launcher "$here/launch.sh" "$@" || status=$?
    carry_on "$status" "$here/scaling.slurm" "$@"
    exit "$status"
fi

stem=results/$1-$id
if [[ $mode == point ]]; then
    ranks=$1
    [[ -z ${SLURM_JOB_ID:-} ]] || place_on_part "$1" "$2" "$3"
    shift 3
elif ! has_option '-o.*|--output' "$@"; then
    mkdir -p results
    set -- "$1" -o "$stem.h5" "${@:2}"
fi

if [[ -z ${SLURM_JOB_ID:-} ]]; then
    launcher=("$here/mpirun.sh" "$ranks")
else
    # Since Slurm 22.05, srun does not take the job's --cpus-per-task by itself.
    launcher=("${srun[@]}" --cpus-per-task="$cpus")
    if [[ $mode == resumable ]]; then
        # Killing the other ranks when the first exits with 75 would turn that status into 137.
        # The ranks end together, so one that has 5 seconds' lead has crashed.
        launcher+=(--kill-on-bad-exit=0 --wait=5)
    else
        launcher+=(--kill-on-bad-exit=1)
    fi
fi

[[ $mode == resumable ]] || exec "${launcher[@]}" "$program" "$@"

# SIGUSR1 would kill a rank that has no handler for it: one that is still starting, or one that
# writes no checkpoints.
launcher+=(/bin/sh -c 'trap "" USR1 && exec "$@"' tessera "$program")
if has_option --repeat "$@"; then
    exec "${launcher[@]}" "$@"
fi
if ! has_option --checkpoint "$@"; then
    case $1 in
    # Their checkpoints belong to the unfinished output, and go when that is whole.
    matmul | align | filter) stem=$(dirname -- "$(output_of "$@")")/$1-$id ;;
    *) mkdir -p results ;;
    esac
    # An allocation, or a batch script of the user's own, may hold several runs.
    [[ -z $job ]] || is_batch_script || stem+=-$(printf '%s\0' "$@" | cksum | cut -d' ' -f1)
    set -- "$1" --checkpoint "$stem.checkpoint" "${@:2}"
fi

status=0
supervise "${launcher[@]}" "$@" || status=$?
carry_on "$status" "$here/$1.slurm" "${@:2}"
exit "$status"
