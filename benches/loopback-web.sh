#!/usr/bin/env bash
# Runs a command in a new network namespace, which nothing can leave, beside a web of made-up sites.
# Usage: loopback-web.sh SITES COMMAND...
# The command finds the list in $WEB/sites.txt. Needs root, and Debian's nginx-light, nsd, openssl and iproute2.
set -euo pipefail
if [[ -z ${WEB:-} ]]; then
  WEB=$(mktemp -d) exec unshare --net --mount --uts "$0" "$@"
fi
sites=$1
shift
servers=()
trap 'kill "${servers[@]}"; wait; rm -rf "$WEB"' EXIT
ip link set lo up
sysctl -qw net.core.somaxconn=8192
echo "nameserver 127.0.0.1" >"$WEB/resolv.conf"
mount --bind "$WEB/resolv.conf" /etc/resolv.conf
pushd "$WEB" >/dev/null

# A P-256 certificate under an RSA intermediate and root, as most public sites have.
issue() { openssl req -x509 -nodes -days 2 -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}" 2>/dev/null; }
issue root -newkey rsa:4096
issue intermediate -newkey rsa:2048 -CA root.pem -CAkey root.key
issue site -newkey ec -pkeyopt ec_paramgen_curve:P-256 -CA intermediate.pem -CAkey intermediate.key \
  -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:*.sites.test'
cat intermediate.pem >>site.pem

# 1,000 files of 3 to 400 rules, most of them short. Each site has an address of its own.
mkdir files no-roots
awk -v sites="$sites" 'BEGIN {
  words = split("account search cart news print tag media admin compare feed shop archive old api", word)
  for (file = 0; file < 1000; file++) {
    name = "files/" file
    print "User-agent: *" >name
    for (rule = 3 + int(400 * rand() ^ 6); rule > 0; rule--)
      printf "Disallow: /%s/%s%s\n", word[1 + int(words * rand())], (rule % 6 ? "" : "*?"), word[1 + int(words * rand())] rule >name
    print "Sitemap: https://www.example.com/sitemap.xml" >name
    close(name)
  }
  print ". 60 SOA ns.test. admin.test. 1 60 60 60 60\n. 60 NS ns.test." >"zone"
  for (site = 0; site < sites; site++) {
    host = "s" site "-" site % 1000 ".sites.test"
    print host >"sites.txt"
    printf "%s. 60 A 127.9.%d.%d\n", host, site / 250 % 250, 1 + site % 250 >"zone"
  }
}'

cat >nginx.conf <<CONF
daemon off; master_process off; user root; pid $WEB/nginx.pid; worker_rlimit_nofile 8192;
events { worker_connections 8000; multi_accept on; }
http {
  access_log $WEB/requests.log; default_type text/plain;
  server {
    listen 443 ssl backlog=8192; server_name "~-(?<file>\d+)\.";
    ssl_certificate $WEB/site.pem; ssl_certificate_key $WEB/site.key; ssl_protocols TLSv1.3; ssl_session_tickets off;
    location = /robots.txt { alias $WEB/files/\$file; }
  }
}
CONF
cat >nsd.conf <<CONF
server:
  ip-address: 127.0.0.1
  username: ""
  database: ""
  pidfile: "$WEB/nsd.pid"
  xfrdfile: "$WEB/nsd.state"
  zonelistfile: "$WEB/nsd.zones"
  rrl-ratelimit: 0
  receive-buffer-size: 4194304
remote-control:
  control-enable: no
zone:
  name: "."
  zonefile: "$WEB/zone"
CONF
last_core=$(($(nproc) - 1))
taskset -c "$last_core" nginx -c "$WEB/nginx.conf" -e "$WEB/nginx.log" &
servers+=($!)
taskset -c "$last_core" nsd -d -c nsd.conf 2>nsd.log &
servers+=($!)
popd >/dev/null

export SSL_CERT_FILE=$WEB/root.pem SSL_CERT_DIR=$WEB/no-roots CURL_CA_BUNDLE=$WEB/root.pem
curl --silent --show-error --fail --retry 30 --retry-delay 1 --retry-all-errors --output /dev/null "https://$(head -1 "$WEB/sites.txt")/robots.txt" 2>/dev/null
"$@"
