-- What made the warehouse beside this file. That is never made again: it shows that what is stored stays readable.
CREATE SCHEMA shop;
CREATE TABLE shop.sales (id int DEFAULT 0 NOT NULL, price numeric(6,2) CHECK (price > 0), dropped text, day date)
    PARTITIONED BY (day);
INSERT INTO shop.sales VALUES (1, 2.50, 'a', '2024-01-01'), (2, 3.75, 'b', '2024-01-02'), (3, 9, 'c', '2024-01-02');
DELETE FROM shop.sales WHERE id = 3;
CREATE FUNCTION shop.twice(n numeric) RETURNS numeric LANGUAGE sql RETURN n * 2;
CREATE VIEW shop.totals AS SELECT day, shop.twice(sum(price)) AS total FROM shop.sales GROUP BY day;
ALTER TABLE shop.sales DROP dropped;
ALTER TABLE shop.sales RENAME price TO amount;
COMMENT ON COLUMN shop.sales.amount IS 'With tax';
ANALYZE shop.sales;
CREATE USER reader PASSWORD 'stored password';
GRANT USAGE ON SCHEMA shop TO reader;
GRANT SELECT ON shop.totals, shop.sales TO reader;
REVOKE SELECT ON shop.sales FROM reader;
CREATE TABLE every_type AS SELECT
    true AS b, 1::int2 AS i2, 2 AS i4, 3::int8 AS i8, 0.5::float4 AS f4, 'NaN'::float8 AS f8, 1.5::numeric(4,2) AS d,
    1.500 AS n, 'text' AS t, 'v'::varchar(3) AS v, 'c'::char(2) AS c, '\x00'::bytea AS by, DATE '2024-02-29' AS da,
    TIME '12:00' AS ti, TIMESTAMP '2024-02-29 12:00' AS ts, TIMESTAMPTZ '2024-02-29 12:00+01' AS tz,
    INTERVAL '1 mon -2 days 3 hours' AS iv, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS u, '{ }'::json AS j,
    '{"a": [1.0, "b", null]}'::jsonb AS jb, ARRAY[1, NULL] AS a;
VACUUM every_type;
INSERT INTO every_type TABLE every_type;
