#!/bin/sh
# Gives Postgres and Redis a random password each, in the folder named, unless they have one.
set -eu
cd "$1"
for name in postgres redis; do
    if [ ! -s "$name" ]; then
        od -An -N32 -tx1 /dev/urandom | tr -d ' \n' > "$name.new"
        # The containers that read it run as different users. Only they mount the volume.
        chmod 644 "$name.new"
        mv "$name.new" "$name"
    fi
done
