#!/bin/bash
#SBATCH --job-name=tessera-scaling --output=%x-%j.out --time=01:00:00
#SBATCH --nodes=1 --ntasks-per-node=1 --gpus-per-node=1 --cpus-per-task=4 --mem=32G
#SBATCH --signal=B:USR1@180 --requeue --open-mode=append
trap : USR1 # a short job may get the signal at once; see resume.sh
example=(pi --check)

# sbatch runs a copy of this file, so ask Slurm where the original is.
here=$(dirname "$0")
[[ -f $here/launch.sh ]] || here=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's|^ *Command=\(.*\)/[^/]*\.slurm.*|\1|p' | head -n 1)
(($#)) || set -- "${example[@]}"
exec "$here/launch.sh" --study "$@"
