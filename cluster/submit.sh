#!/usr/bin/env bash
# Carries out a planned run on Slurm: a job array of shards, then a report once they have all succeeded.
# Usage: submit.sh RUN SHARDS [SBATCH_OPTION...]
# RUN has to be on storage that every node shares, and robotaudit on every node's PATH.
set -euo pipefail
(($# >= 2)) || { sed -n '3s/^# //p' "$0" >&2; exit 2; }
run=$(realpath "$1") shards=$2
shift 2
here=$(dirname "$(realpath "$0")")

array=$(sbatch --parsable --array="0-$((shards - 1))" "$@" "$here/shard.sbatch" "$run" "$shards")
array=${array%%;*}
report=$(sbatch --parsable --dependency="afterok:$array" "$@" "$here/report.sbatch" "$run")
echo "shards: job $array"
echo "report: job ${report%%;*}"
