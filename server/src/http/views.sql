-- What the console asks of the system views. Those whose names begin with "cancel" act, and are recorded.

-- name: server
SELECT current_setting('oribi.version') AS version, to_json(array_agg(datname ORDER BY datname)) AS databases
FROM pg_database
WHERE has_database_privilege(oid, 'CONNECT')

-- name: summary
SELECT count(*) FILTER (WHERE state = 'running') AS running,
       count(*) FILTER (WHERE state = 'queued') AS queued,
       count(*) FILTER (WHERE state = 'finished') AS finished,
       count(*) FILTER (WHERE state = 'failed') AS failed,
       count(*) FILTER (WHERE state = 'cancelled') AS cancelled,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY duration_ms) FILTER (WHERE state = 'finished') AS median_ms,
       percentile_cont(0.95) WITHIN GROUP (ORDER BY duration_ms) FILTER (WHERE state = 'finished') AS p95_ms,
       count(*) AS total
FROM oribi_queries

-- name: queries
SELECT id, user_name, pool, state, wait_event, started, duration_ms, rows, memory_bytes, error, left(query, 300) AS query
FROM oribi_queries
WHERE $1::text IN ('', state) AND strpos(lower(user_name || ' ' || query), lower($2::text)) > 0
ORDER BY ended IS NOT NULL, CASE WHEN $3::boolean THEN duration_ms END DESC, id DESC
LIMIT 200

-- name: query
SELECT *, oribi_query_plan($1::bigint) AS plan FROM oribi_queries WHERE id = $1::bigint

-- name: cancel_query
SELECT oribi_cancel_query($1::bigint) AS cancelled

-- name: cancel_session
SELECT pg_cancel_backend($1::integer) AS cancelled

-- name: tables
SELECT oid, schema_name, table_name, kind, partitions, files, rows, bytes, error, count(*) OVER () AS total
FROM oribi_tables
WHERE strpos(lower(schema_name || '.' || table_name), lower($1::text)) > 0
ORDER BY schema_name, table_name
LIMIT 500

-- name: table
SELECT *, quote_ident(schema_name) || '.' || quote_ident(table_name) AS identifier,
       obj_description(oid, 'pg_class') AS comment
FROM oribi_tables
WHERE oid = $1::oid

-- name: columns
SELECT * FROM oribi_columns WHERE table_oid = $1::oid ORDER BY position

-- name: partitions
SELECT partition, files, rows, bytes FROM oribi_partitions WHERE table_oid = $1::oid ORDER BY partition LIMIT 500

-- name: files
SELECT url, rows, bytes FROM oribi_files WHERE table_oid = $1::oid ORDER BY url LIMIT 500

-- name: nodes
SELECT * FROM oribi_nodes ORDER BY group_name, slot

-- name: pools
SELECT *, to_json(roles) AS role_names FROM oribi_pools ORDER BY name

-- name: caches
SELECT * FROM oribi_caches ORDER BY tier

-- name: elsewhere
SELECT node, id, user_name, pool, state, duration_ms, left(query, 300) AS query
FROM oribi_cluster_queries
WHERE node <> (SELECT min(address) FROM oribi_nodes WHERE is_self)
ORDER BY duration_ms DESC
LIMIT 50
