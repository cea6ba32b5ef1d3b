#!/bin/sh
# usage: bench/outputs.sh [BUILD_FOLDER [ROUNDS]]
# Compares the database and ftp outputs with pgbench and sftp, on scratch servers on loopback. Each side has eight
# connections and 1 KiB bodies. The gateway is timed while it empties a queue, as the clients have no intake to pay for.
set -eu

build=${1:-build} rounds=${2:-3}
rows=20000 files=4000 connections=8
tools=$(dirname "$0")/../tools
work=$(mktemp -d -p /var/tmp)
chmod 755 "$work"
started=

clean_up() {
  for pid in $started; do kill "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM

# start NAME READY_TEXT COMMAND...: runs it in the background, and waits until it has written that text.
start() {
  log=$work/$1.log ready=$2
  shift 2
  : >"$log"
  "$@" >>"$log" 2>&1 &
  started="$! $started"
  for _ in $(seq 600); do
    if grep -q "$ready" "$log"; then return 0; fi
    sleep 0.05
  done
  cat "$log" >&2
  return 1
}

free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
api() { curl -fsS -H "Authorization: Bearer $(cat "$work/data/admin.token")" -X "$1" "http://$admin/api/$2"; }
count() { api GET "components/$1" | sed "s/.*\"$2\": *\([0-9]*\).*/\1/"; }

# rate COUNT COMMAND...: prints how many it did a second.
rate() {
  total=$1 began=$(date +%s%N)
  shift
  "$@" >/dev/null
  echo $((total * 1000000000 / ($(date +%s%N) - began)))
}

# drain OUTPUT SENT: starts the output, and waits until it has sent that many in all.
drain() {
  api POST "components/$1/start"
  while [ "$(count "$1" sent)" -lt "$2" ]; do
    if [ "$(count "$1" errors)" -gt 0 ]; then
      cat "$work/gateway.log" >&2
      exit 1
    fi
    sleep 0.1
  done
}

# gateway_rate OUTPUT COUNT
gateway_rate() {
  api POST "components/$1/stop" >/dev/null
  curl -fsS --no-progress-meter --parallel --data-binary "@$work/body" "http://$intake/in/to-$1?[1-$2]"
  rate "$2" drain "$1" $(($(count "$1" sent) + $2))
}

# As the gateway does, each upload has a temporary name first.
upload_with_sftp() {
  uploads=
  for client in $(seq $connections); do
    seq $((files / connections)) | sed "s|.*|put $work/body .$round-$client-&\nrename .$round-$client-& $round-$client-&|" |
      sftp -q -b - -F /dev/null -i "$work/sftp/client_key" -o "UserKnownHostsFile $work/sftp/known_hosts" \
        -P "$sftp_port" "$(cat "$work/sftp/user")@127.0.0.1" &
    uploads="$uploads $!"
  done
  for pid in $uploads; do wait "$pid"; done
}

median() { sort -n "$work/$1" | sed -n "$(((rounds + 1) / 2))p"; }
report() {
  awk -v output="$1" -v client="$2" -v ours="$(median "$1.rates")" -v theirs="$(median "$2.rates")" \
    'BEGIN { printf "%-9s %6d a second; %-8s %6d; ratio %.2f\n", output, ours, client, theirs, ours / theirs }'
}

mkdir "$work/sftp" "$work/postgres"
sftp_port=$(free_port) postgres_port=$(free_port)
start sftp 'Server listening' "$tools/scratch-server" sftp "$work/sftp" "$sftp_port"
start postgres 'ready to accept' "$tools/scratch-server" postgres "$work/postgres" "$postgres_port"
database=postgresql://lab:lab-secret@127.0.0.1:$postgres_port/postgres
psql -Xq -c 'CREATE TABLE reports (id text, body text)' "$database"
head -c 768 /dev/urandom | base64 -w 0 >"$work/body"
echo 'INSERT INTO reports VALUES (:client_id, :body)' >"$work/insert.sql"

cat >"$work/safegate.toml" <<END
input.to-database = { type = "http", to = "database" }
input.to-ftp = { type = "http", to = "ftp" }

[output.database]
type = "database_insert"
url = "$database"
table = "reports"
columns = { id = "\${id}", body = "\${body}" }

[output.ftp]
type = "ftp"
url = "sftp://$(cat "$work/sftp/user")@127.0.0.1:$sftp_port$work/sftp/files/"
key = { file = "sftp/client_key" }
known_hosts = "sftp/known_hosts"
END
start gateway 'ready: ' "$build/safegate" serve --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --shards 1 \
  --data "$work/data" --config "$work/safegate.toml"
intake=$(sed -n 's/.*ready: listen=\([^ ]*\).*/\1/p' "$work/gateway.log")
admin=$(sed -n 's/.*ready: .* admin=\([^ ]*\).*/\1/p' "$work/gateway.log")

for round in $(seq "$rounds"); do
  rate $rows pgbench -n -M prepared -c $connections -t $((rows / connections)) -D "body=$(cat "$work/body")" \
    -f "$work/insert.sql" "$database" >>"$work/pgbench.rates"
  gateway_rate database $rows >>"$work/database.rates"
  rate $files upload_with_sftp >>"$work/sftp.rates"
  gateway_rate ftp $files >>"$work/ftp.rates"
done
report database pgbench
report ftp sftp
