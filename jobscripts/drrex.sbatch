#!/bin/bash
# DR-REX at the paper's length on 64 ranks. Submit it from the top of the repository:
#
#     sbatch jobscripts/drrex.sbatch
#
# Five minutes before the time limit it saves a checkpoint and queues itself again.
#
#SBATCH --job-name=drrex
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=1
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

# In the background, so that the shell is free to pass the signal on.
mpirun -n "$SLURM_NTASKS" target/release/lqflow input/drrex.toml --set run.steps=29000 "$@" &
launcher=$!
trap 'signalled=1; kill -USR1 "$launcher"' USR1

wait "$launcher"
status=$?
# A trapped signal ends the first wait early.
if [ -n "${signalled:-}" ]; then
  wait "$launcher"
  status=$?
fi

if [ "$status" -eq 75 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
