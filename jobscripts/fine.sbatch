#!/bin/bash
# A ball defect at beta 6.5 on 64 ranks.
# Submit it from the top of the repository. Arguments go to lqflow:
#
#     sbatch jobscripts/fine.sbatch --set run.output=runs/mine
#
# Five minutes before the time limit it saves a checkpoint and queues itself again.
#
#SBATCH --job-name=fine
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

exec jobscripts/requeue.sh mpirun -n "$SLURM_NTASKS" \
  target/release/lqflow input/fine.toml "$@"
