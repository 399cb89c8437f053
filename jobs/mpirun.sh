#!/bin/bash
# Starts ranks on this machine with the mpirun on the path: mpirun.sh RANKS PROGRAM [ARGUMENT...]
set -euo pipefail

# Hydra is the launcher of MPICH and its descendants. Once it has passed on a signal it may return
# 0 whatever the ranks did, and it gives a killed rank's signal as if that were an exit code. So each
# rank notes its own status, and the first failure is returned.
run_hydra() {
    # The ranks share one machine, so they need no network.
    export HYDRA_LAUNCHER=fork HYDRA_IFACE=${HYDRA_IFACE:-lo} UCX_NET_DEVICES=${UCX_NET_DEVICES:-lo}
    # When a rank is killed, Hydra sends the others SIGKILL. They get SIGTERM and a second first, to
    # remove their unfinished files.
    # shellcheck disable=SC2016 # for the rank's shell
    local noting='trap : HUP INT TERM USR1; "$@"; status=$?; echo $status >>"$0"
        [ $status -le 128 ] || { trap "" TERM; kill -TERM '$$'; sleep 1; }
        exit $status'
    local hydra status=0 failure
    notes=$(mktemp)
    trap 'rm -f "$notes"' EXIT
    mpirun -np "$1" /bin/sh -c "$noting" "$notes" "${@:2}" <&0 &
    hydra=$!
    trap 'kill -USR1 "$hydra" 2>/dev/null || :' USR1
    # Hydra gets a terminal's Ctrl-C itself, and would answer a second one with SIGKILL.
    trap 'kill -TERM "$hydra" 2>/dev/null || :' HUP INT TERM
    while kill -0 "$hydra" 2>/dev/null; do
        wait "$hydra" || : # a signal ends this wait early
    done
    wait "$hydra" || status=$?
    failure=$(grep -m 1 -vx 0 "$notes") || :
    ((status != 0 || $(wc -l <"$notes") == $1)) || status=1
    ((${failure:-0} <= 128)) || echo "mpirun noticed that a rank ended on signal $((failure - 128))" >&2
    exit "${failure:-$status}"
}

version=$(mpirun --version)
if [[ $version =~ HYDRA|Intel ]]; then
    # A shell cannot catch a signal that was ignored when it started, as launch.sh has SIGUSR1.
    [[ -z $(trap -p USR1) ]] || exec env --default-signal=USR1 "$BASH" "$0" "$@"
    run_hydra "$@"
fi

# Containers often have no other user.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# The ranks share one machine, so they need no network.
export OMPI_MCA_oob_tcp_if_include=${OMPI_MCA_oob_tcp_if_include:-lo}
export OMPI_MCA_btl_tcp_if_include=${OMPI_MCA_btl_tcp_if_include:-lo}
# On a busy machine, Open MPI 4 may miss a rank's MPI_Finalize, and fail a run that has succeeded.
# Exit codes and signals still count.
export OMPI_MCA_orte_allowed_exit_without_sync=${OMPI_MCA_orte_allowed_exit_without_sync:-1}
# Open MPI 5 holds back part of a long line, and may then put it on the other stream.
raw=()
[[ $version =~ \)\ [1-4]\. ]] || raw=(--output :raw)
# Unbound, the ranks divide all processors among their threads; bound, each would get one core.
exec mpirun --oversubscribe --bind-to none ${raw[@]+"${raw[@]}"} -np "$@"
