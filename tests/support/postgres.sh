#!/bin/sh
# Runs COMMAND with a temporary PostgreSQL cluster on loopback that allows prepared transactions.
# COMMAND receives the connection parameters in PGHOST, PGPORT, PGUSER, PGPASSWORD and PGDATABASE.
set -eu

initdb=$(command -v initdb || ls -v /usr/lib/postgresql/*/bin/initdb 2>/dev/null | tail -n 1)
if [ -z "$initdb" ]; then
    echo "initdb was not found in PATH or /usr/lib/postgresql: sudo apt-get install postgresql" >&2
    exit 1
fi
cluster=$(mktemp -d)

# Runs the PostgreSQL program $1. PostgreSQL refuses to run as root, so root runs it as nobody.
run_postgres_program() (
    program=$(dirname "$initdb")/$1
    shift
    cd "$cluster"
    if [ "$(id -u)" = 0 ]; then
        runuser -u nobody -- "$program" "$@"
    else
        "$program" "$@"
    fi
) </dev/null >>"$cluster/commands.log" 2>&1

print_logs_and_exit() {
    cat "$cluster"/*.log >&2
    exit 1
}

trap 'run_postgres_program pg_ctl stop -D data -m immediate || true; rm -rf "$cluster"' EXIT
trap 'exit 130' HUP INT TERM

export PGHOST=127.0.0.1 PGUSER=xamq PGDATABASE=postgres PGPASSWORD PGPORT
PGPASSWORD=$(od -An -N16 -tx8 /dev/urandom | tr -d ' ')
echo "$PGPASSWORD" >"$cluster/password"
[ "$(id -u)" != 0 ] || chown -R nobody "$cluster"
run_postgres_program initdb -D data -U "$PGUSER" --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync || print_logs_and_exit

# Retries with another random port, because the chosen port may be in use.
attempts=0
until
    PGPORT=$((20000 + $(od -An -N2 -tu2 /dev/urandom) % 10000))
    run_postgres_program pg_ctl start -D data -l server.log -w -o "-h $PGHOST -p $PGPORT -k '' -c max_prepared_transactions=100"
do
    attempts=$((attempts + 1))
    [ "$attempts" -lt 5 ] || print_logs_and_exit
done

"$@"
