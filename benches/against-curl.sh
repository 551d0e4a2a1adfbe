#!/usr/bin/env bash
# Times a whole audit against curl --parallel only fetching, each on one core, three times over.
# Usage: against-curl.sh [SITES]. ROBOTAUDIT and CURL name the programs; loopback-web.sh says what else it needs.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
[[ -n ${WEB:-} ]] || exec "$here/loopback-web.sh" "${1:-20000}" "$0"
robotaudit=${ROBOTAUDIT:-$here/../target/release/robotaudit}
sites=$(wc -l <"$WEB/sites.txt")
awk '{ print "url = https://" $1 "/robots.txt\noutput = /dev/null" }' "$WEB/sites.txt" >"$WEB/curl.conf"

seconds() {
  local started=$EPOCHREALTIME
  taskset -c 0 "$@" >"$WEB/output" 2>/dev/null
  awk "BEGIN { print $EPOCHREALTIME - $started }"
}

for round in 1 2 3; do
  ours=$(seconds "$robotaudit" scan "$WEB/sites.txt" -o "$WEB/run-$round" --allow-net 127.9.0.0/16)
  (($(grep -c ',partial,ok,' "$WEB/run-$round/sites.csv") == sites)) || { echo "robotaudit missed sites" >&2; exit 1; }
  theirs=$(seconds "${CURL:-curl}" --parallel --parallel-immediate --parallel-max 100 --http1.1 -H 'Connection: close' \
    --silent --write-out '%{http_code}\n' --config "$WEB/curl.conf")
  (($(grep -c 200 "$WEB/output") == sites)) || { echo "curl missed sites" >&2; exit 1; }
  awk "BEGIN { printf \"robotaudit %.2f s, curl %.2f s: %.2fx\n\", $ours, $theirs, $theirs / $ours }"
done
