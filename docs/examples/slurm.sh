#!/bin/bash
# Activate an environment that holds drtstudy, then: sbatch slurm.sh
#SBATCH --job-name=drtstudy
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --gpus-per-task=1
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

address=$first_node:6379
nodes=$SLURM_JOB_NUM_NODES
step=(srun --ntasks-per-node=1 --kill-on-bad-exit=1)
start=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="$SLURM_GPUS_PER_TASK")
steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true' EXIT

fail() {
  echo "slurm.sh: $1" >&2
  exit 1
}

wait_for_nodes() {
  local deadline=$((SECONDS + ${START_SECONDS:-600}))
  local count='import ray, sys
ray.init(sys.argv[1], logging_level="ERROR")
sys.exit(sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]))'
  until timeout 30 python -c "$count" "$address" "$1" >/dev/null 2>&1; do
    for pid in "${steps[@]}"; do
      kill -0 "$pid" 2>/dev/null || fail "Ray ended on a node. Its message is above."
    done
    ((SECONDS < deadline)) || fail "Ray did not start on $1 node(s) in time. Raise START_SECONDS."
    sleep 1
  done
}

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$first_node" "${start[@]}" --head --port=6379 &
steps+=($!)
wait_for_nodes 1
if ((nodes > 1)); then
  "${step[@]}" --nodes=$((nodes - 1)) --ntasks=$((nodes - 1)) --exclude="$first_node" \
    "${start[@]}" --address="$address" &
  steps+=($!)
  wait_for_nodes "$nodes"
fi

# Slurm runs this script on the first node. Its exit status is the job's.
python -m drtstudy run study.yaml --out runs/study --address "$address"
