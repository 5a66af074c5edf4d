#!/bin/bash
# Runs every job script on a one-node SLURM of its own, through signal, requeue and completion.
# It needs root, a release build, and the packages slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail
cd "$(dirname "$0")/.."

# The daemons get a network of their own, and end with this script.
if [ -z "${LQFLOW_SLURM_INSIDE:-}" ]; then
  LQFLOW_SLURM_INSIDE=1 exec unshare --net "$PWD/tests/slurm.sh"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo

folder=$(mktemp -d)
daemons=()
finish() {
  kill "${daemons[@]}"
  wait
  rm -rf "$folder"
}
trap finish EXIT
chmod 755 "$folder"
mkdir "$folder/state" "$folder/spool"

export SLURM_CONF=$folder/slurm.conf
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=10
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
ReturnToService=2
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
NodeName=localhost CPUs=12
PartitionName=all Nodes=localhost Default=YES State=UP
END

wait_until() {
  for _ in $(seq 600); do
    if "$@"; then return; fi
    sleep 0.5
  done
  echo "gave up waiting for: $*" >&2
  tail -n 20 "$folder"/*.log >&2
  exit 1
}

mungekey --create --keyfile "$folder/munge.key"
munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
  --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed" 2>"$folder/munge.log" &
daemons+=($!)
wait_until test -S "$folder/munge.socket"
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N localhost >"$folder/slurmd.log" 2>&1 &
daemons+=($!)

# Submits the script $1 with the remaining arguments, and signals it once it is at work.
interrupt() {
  local name=$1 job
  shift
  job=$(sbatch --parsable --ntasks=2 --output="$folder/$name.log" "jobscripts/$name.sbatch" "$@" --set "run.output=$folder/$name")
  wait_until test -e "$folder/$name/.lock"
  scancel --batch --signal=USR1 "$job"
  wait_until sh -c "scontrol show job $job | grep -q JobState=COMPLETED"
  scontrol show job "$job" | grep -q Restarts=1
  grep -q 'run again to go on' "$folder/$name.log"
}

for run in drrex:drrex threads:trex fine:fine; do
  name=${run%:*}
  small=(--set lattice.size=8 --set run.thermalize=0 --set measure.flow_time=0)
  if [ "$name" = fine ]; then
    small+=(--set lattice.defect_size=4 --set bridge.steps=50 --set sampler.every=2)
  fi
  interrupt "$name" "${small[@]}" --set run.steps=60
  target/release/lqflow "input/${run#*:}.toml" "${small[@]}" --set run.steps=60 --set "run.output=$folder/$name-unbroken" >/dev/null
  diff <(grep fingerprint "$folder/$name/summary.json") <(grep fingerprint "$folder/$name-unbroken/summary.json")
  echo "$name: stopped, requeued, and ended like an unbroken run"
done

short=(--set bridge.model= --set bridge.layer=stout --set train.batch=2 --set train.epochs=100)
interrupt train "${short[@]}"
target/release/lqflow train input/drrex.toml "${short[@]}" --set "run.output=$folder/train-unbroken"
cmp "$folder/train/model.h5" "$folder/train-unbroken/model.h5"
echo "train: stopped, requeued, and made the model of an unbroken training"
