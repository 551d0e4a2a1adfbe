#!/usr/bin/env bash
#SBATCH --job-name=robotaudit-report
# The tables and report of a run whose shards are done; submit.sh passes RUN.
exec robotaudit report "$1"
