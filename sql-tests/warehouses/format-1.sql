-- What made the warehouse beside this file, through psql, on a server whose lake held `found.parquet` with the column `n`.
-- It is never made again: it shows that what the first release stored stays readable.
CREATE SCHEMA shop;
CREATE TABLE shop.sales (id int DEFAULT 0 PRIMARY KEY, price numeric(6,2) CHECK (price > 0), dropped text, day date)
    PARTITIONED BY (day);
INSERT INTO shop.sales VALUES (1, 2.50, 'a', '2024-01-01'), (2, 3.75, 'b', '2024-01-02'), (3, 9, 'c', '2024-01-02');
DELETE FROM shop.sales WHERE id = 3;
CREATE FUNCTION shop.times(n numeric, factor int DEFAULT 2) RETURNS numeric LANGUAGE sql IMMUTABLE STRICT RETURN n * factor;
CREATE FUNCTION shop.days() RETURNS TABLE (day date) LANGUAGE sql AS 'SELECT day FROM shop.sales';
CREATE VIEW shop.totals AS SELECT day, shop.times(sum(price)) AS total FROM shop.sales GROUP BY day;
CREATE TABLE shop.copied AS SELECT price * 2 AS inferred, TIMESTAMP '2024-01-01' AS rounded FROM shop.sales WHERE id = 1;
ALTER TABLE shop.copied ALTER rounded TYPE timestamp(0), ADD UNIQUE (rounded);
ALTER TABLE shop.sales DROP dropped;
ALTER TABLE shop.sales RENAME price TO amount;
COMMENT ON COLUMN shop.sales.amount IS 'With tax';
ANALYZE shop.sales;

BEGIN;
CREATE USER reader PASSWORD 'stored password';
CREATE ROLE readers ROLE reader;
GRANT USAGE, CREATE ON SCHEMA shop TO readers;
GRANT ALL ON shop.totals, shop.sales TO readers;
REVOKE SELECT ON shop.sales FROM readers;
-- A lake table's OID derives from its name.
GRANT SELECT ON found TO reader;
COMMIT;
CREATE DATABASE other OWNER reader;
COPY (SELECT 1 AS n) TO '/tmp/format-1/events/day=2024-01-01/0.parquet' (FORMAT parquet);
CREATE EXTERNAL TABLE events (n int) PARTITIONED BY (day date) LOCATION '/tmp/format-1/events';
REFRESH events PARTITION (day = '2024-01-01');

SET TIME ZONE 'Asia/Tokyo';
SET DateStyle = 'ISO, DMY';
CREATE VIEW literals AS SELECT TIMESTAMPTZ '01/02/2024' AS at;
RESET ALL;

-- One copy of the row is in a file, and one in a record.
CREATE TABLE every_type AS SELECT
    true AS b, 1::int2 AS i2, 2 AS i4, 3::int8 AS i8, 0.5::float4 AS f4, 'NaN'::float8 AS f8, 1.5::numeric(4,2) AS d,
    1.500 AS n, ARRAY[1e40, -1e-300, 'NaN', 'Infinity', '-Infinity'] AS ns, 'text' AS t, 'v'::varchar(3) AS v,
    'c'::char(2) AS c, 'n'::name AS na, '\x00'::bytea AS by, DATE '2024-02-29' AS da, TIME '12:00' AS ti,
    TIMESTAMP '2024-02-29 12:00' AS ts, TIMESTAMPTZ '2024-02-29 12:00+01' AS tz,
    ARRAY[TIMESTAMP 'infinity', '-infinity'] AS inf, INTERVAL '1 mon -2 days 3 hours' AS iv,
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS u, '{ }'::json AS j,
    '{"a": [1.0, "b", null, true, false], "bb": {}}'::jsonb AS jb, 7::oid AS o, ARRAY[[1, NULL]] AS a,
    ROW(1, 'r'::text) AS r;
VACUUM every_type;
INSERT INTO every_type TABLE every_type;
-- The types that no table holds.
CREATE FUNCTION other_types("char", jsonpath, void, regclass, regtype, regproc, regprocedure, regnamespace, regrole)
    RETURNS int LANGUAGE sql RETURN 1;

-- Enough records for a checkpoint, and then some after it.
CREATE TABLE counter AS SELECT 0 AS n;
SELECT 'UPDATE counter SET n = n + 1' FROM generate_series(1, 40) \gexec
CREATE TABLE gone ();
DROP TABLE gone;
