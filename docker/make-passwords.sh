#!/bin/sh
# Writes random passwords for compose.yaml to .env beside it, unless that file exists.
set -eu
file=$(dirname "$0")/.env
umask 077
if [ ! -e "$file" ]; then
    for name in ORIBI_PASSWORD ORIBI_CLUSTER_SECRET S3_SECRET_KEY GRAFANA_ADMIN_PASSWORD GRAFANA_ORIBI_PASSWORD; do
        echo "$name=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"
    done >"$file"
fi
echo "The passwords are in $file"
