#!/bin/bash
#SBATCH --job-name=tessera-align --output=%x-%j.out --time=00:30:00
#SBATCH --nodes=1 --ntasks-per-node=1 --gpus-per-node=1 --cpus-per-task=4 --mem=16G
example=("gen:protein,n=40,length=300,seed=1" "gen:protein,n=50,length=300,seed=2" --matrix blosum62 --check)

# sbatch runs a copy of this file, so ask Slurm where the original is.
here=$(dirname "$0")
[[ -f $here/launch.sh ]] || here=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's|^ *Command=\(.*\)/[^/]*\.slurm.*|\1|p' | head -n 1)
(($#)) || set -- "${example[@]}"
exec "$here/launch.sh" align "$@"
