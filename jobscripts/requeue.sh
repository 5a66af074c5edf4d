#!/bin/bash
# Runs a launcher and its lqflow inside a SLURM job, and queues the job again until lqflow is done.
# Start it with exec, so that it gets the signal that `--signal=B:USR1@...` sends to the job's shell.

# In the background, so that the shell is free to pass the signal on.
"$@" &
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
