#!/bin/bash
# T-REX at the paper's length on 12 ranks of 4 threads.
# Submit it from the top of the repository. Arguments go to lqflow:
#
#     sbatch jobscripts/threads.sbatch --set run.output=runs/mine
#
# Five minutes before the time limit it saves a checkpoint and queues itself again.
#
#SBATCH --job-name=threads
#SBATCH --ntasks=12
#SBATCH --cpus-per-task=4
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

export RAYON_NUM_THREADS=$SLURM_CPUS_PER_TASK
exec jobscripts/requeue.sh mpirun -n "$SLURM_NTASKS" --bind-to none \
  target/release/lqflow input/trex.toml --set run.steps=4500 "$@"
