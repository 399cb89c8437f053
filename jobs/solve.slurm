#!/bin/bash
#SBATCH --job-name=tessera-solve --output=%x-%j.out --time=00:30:00
#SBATCH --gpus-per-node=1 --cpus-per-task=4
#SBATCH --signal=B:USR1@180 --requeue --open-mode=append
trap : USR1 # a short job may get the signal at once; see resume.sh
command=(--resumable solve)
example=('gen:normal,shape=2000x2000' 'gen:normal,shape=2000,seed=1' --check)

# The rest is alike in all scripts. It finds launch.sh beside this file, in $jobs, or by the program.
jobs=./jobs # in a copy of this file, you may give the folder's full path
self=$0
[[ $0 != */slurm_script ]] || self=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p' | head -n 1)
self=$(realpath -m "${self%" $*"}") program=$(realpath -m "${TESSERA:-$(type -P tessera || echo .)}")
(($#)) || set -- "${example[@]}"
for jobs in "${self%/*}" "$jobs" "${program%/*/tessera}"{,/share/tessera}/jobs; do
    [[ ! -f $jobs/resume.sh ]] || exec "$jobs/launch.sh" "${command[@]}" "$@"
done
echo "tessera: error: cannot find Tessera's jobs folder; put tessera on the PATH, or set jobs= in $self" >&2
exit 2
