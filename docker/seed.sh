#!/bin/sh
# Puts the demo's tables in the bucket, and makes the role that Grafana reads them as. It is safe to run again.
set -eu
sample=$(mktemp -d)
trap 'rm -r "$sample"' EXIT
oribi demo --output "$sample/lake"

# SeaweedFS makes the bucket at the first write.
for file in "$sample"/lake/*.parquet; do
    table=$(basename "$file" .parquet)
    echo "COPY $table TO '$LAKE/$table.parquet' (FORMAT parquet);"
done | oribi sql "$sample/lake"

sql() {
    oribi sql "$LAKE" --warehouse "$WAREHOUSE" "$@"
}
known=$(sql --format json -c "SELECT rolname FROM pg_roles WHERE rolname = 'grafana'")
[ "$known" != '[]' ] || sql -c 'CREATE ROLE oribi_monitor; CREATE USER grafana IN ROLE oribi_monitor'
password=$(printf '%s' "$GRAFANA_ORIBI_PASSWORD" | sed "s/'/''/g")
sql <<SQL
ALTER ROLE grafana PASSWORD '$password';
GRANT SELECT ON ALL TABLES IN SCHEMA public TO grafana;
SQL
