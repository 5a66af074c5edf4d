#!/bin/bash
# Trains the flows of DR-REX on 4 ranks of 4 threads, with one chain for each thread.
# Submit it from the top of the repository. Arguments go to lqflow:
#
#     sbatch jobscripts/train.sbatch --set run.output=runs/mine
#
# Five minutes before the time limit it saves a checkpoint and queues itself again.
#
#SBATCH --job-name=train
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=4
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

export RAYON_NUM_THREADS=$SLURM_CPUS_PER_TASK
exec jobscripts/requeue.sh mpirun -n "$SLURM_NTASKS" --bind-to none \
  target/release/lqflow train input/drrex.toml --set train.batch=8 --set run.output=runs/train "$@"
