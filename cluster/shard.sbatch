#!/usr/bin/env bash
#SBATCH --job-name=robotaudit-shard
#SBATCH --requeue
#SBATCH --open-mode=append
# One shard of a run; submit.sh passes RUN and the number of shards. A requeued task goes on where it stopped.
exec robotaudit resume "$1" --shard "$SLURM_ARRAY_TASK_ID/$2"
