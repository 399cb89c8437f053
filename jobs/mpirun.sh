#!/bin/bash
# Starts ranks on this machine with Open MPI: mpirun.sh RANKS PROGRAM [ARGUMENT...]
set -euo pipefail

# Containers often have no other user.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# The ranks share one machine, so they need no network.
export OMPI_MCA_oob_tcp_if_include=${OMPI_MCA_oob_tcp_if_include:-lo}
export OMPI_MCA_btl_tcp_if_include=${OMPI_MCA_btl_tcp_if_include:-lo}
# Open MPI 5 holds back part of a long line, and may then put it on the other stream.
raw=()
[[ $(mpirun --version) =~ \)\ [1-4]\. ]] || raw=(--output :raw)
# Unbound, the ranks divide all processors among their threads; bound, each would get one core.
exec mpirun --oversubscribe --bind-to none ${raw[@]+"${raw[@]}"} -np "$@"
