#!/bin/bash
# Not run. Activate an environment that holds drtstudy, then: sbatch slurm.sh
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

# Every node starts Ray, and the first also runs the study. At the end this command stops all of
# your Ray processes on each node, which is why the nodes are exclusive.
srun ray symmetric-run --address "$first_node:6379" --min-nodes "$SLURM_JOB_NUM_NODES" \
  --num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="$SLURM_GPUS_PER_TASK" -- \
  python -m drtstudy run study.yaml --out runs/study --address "$first_node:6379"
