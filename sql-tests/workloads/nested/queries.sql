-- q1
SELECT l.l_returnflag, l.l_linestatus, sum(l.l_quantity), sum(l.l_extendedprice),
       sum(l.l_extendedprice * (1 - l.l_discount)), sum(l.l_extendedprice * (1 - l.l_discount) * (1 + l.l_tax)),
       avg(l.l_quantity), avg(l.l_extendedprice), avg(l.l_discount), count(*)
FROM customer c, c.c_orders o, o.o_lineitems l
WHERE l.l_shipdate <= date '1998-12-01' - :1
GROUP BY 1, 2 ORDER BY 1, 2;

-- q2
WITH offers AS (
    SELECT s_acctbal, s_name, n.n_name, ps.ps_partkey, s_address, s_phone, s_comment, ps.ps_supplycost
    FROM supplier s, s.s_partsupps ps, region r, r.r_nations n
    WHERE s_nationkey = n.n_nationkey AND r_name = ':3')
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part JOIN offers ON ps_partkey = p_partkey
WHERE p_size = :1 AND p_type LIKE '%:2'
  AND ps_supplycost = (SELECT min(ps_supplycost) FROM offers WHERE ps_partkey = p_partkey)
ORDER BY 1 DESC, 3, 2, 4;

-- q3
SELECT o.o_orderkey, sum(l.l_extendedprice * (1 - l.l_discount)), o.o_orderdate, o.o_shippriority
FROM customer c, c.c_orders o, o.o_lineitems l
WHERE c_mktsegment = ':1' AND o.o_orderdate < date ':2' AND l.l_shipdate > date ':2'
GROUP BY 1, 3, 4 ORDER BY 2 DESC, 3;

-- q4
SELECT o.o_orderpriority, count(*)
FROM customer c, c.c_orders o
WHERE o.o_orderdate >= date ':1' AND o.o_orderdate < date ':1' + interval '3 months'
  AND EXISTS (SELECT 1 FROM o.o_lineitems l WHERE l.l_commitdate < l.l_receiptdate)
GROUP BY 1 ORDER BY 1;

-- q5
SELECT n.n_name, sum(l.l_extendedprice * (1 - l.l_discount))
FROM customer c, c.c_orders o, o.o_lineitems l, supplier, region r, r.r_nations n
WHERE l.l_suppkey = s_suppkey AND c_nationkey = s_nationkey AND s_nationkey = n.n_nationkey AND r_name = ':1'
  AND o.o_orderdate >= date ':2' AND o.o_orderdate < date ':2' + interval '1 year'
GROUP BY 1 ORDER BY 2 DESC;

-- q6
SELECT sum(l.l_extendedprice * l.l_discount)
FROM customer c, c.c_orders o, o.o_lineitems l
WHERE l.l_shipdate >= date ':1' AND l.l_shipdate < date ':1' + interval '1 year'
  AND l.l_discount BETWEEN :2 - 0.01 AND :2 + 0.01 AND l.l_quantity < :3;

-- q7
SELECT seller.n_name, buyer.n_name, extract(year FROM l.l_shipdate), sum(l.l_extendedprice * (1 - l.l_discount))
FROM customer c, c.c_orders o, o.o_lineitems l, supplier, region r1, r1.r_nations seller, region r2, r2.r_nations buyer
WHERE l.l_suppkey = s_suppkey AND s_nationkey = seller.n_nationkey AND c_nationkey = buyer.n_nationkey
  AND (seller.n_name = ':1' AND buyer.n_name = ':2' OR seller.n_name = ':2' AND buyer.n_name = ':1')
  AND l.l_shipdate BETWEEN date '1995-01-01' AND date '1996-12-31'
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- q8
SELECT extract(year FROM o.o_orderdate),
       sum(CASE WHEN seller.n_name = ':1' THEN l.l_extendedprice * (1 - l.l_discount) ELSE 0 END)
           / sum(l.l_extendedprice * (1 - l.l_discount))
FROM customer c, c.c_orders o, o.o_lineitems l, part, supplier,
     region r1, r1.r_nations seller, region r2, r2.r_nations buyer
WHERE l.l_partkey = p_partkey AND l.l_suppkey = s_suppkey
  AND s_nationkey = seller.n_nationkey AND c_nationkey = buyer.n_nationkey
  AND r2.r_name = ':2' AND p_type = ':3' AND o.o_orderdate BETWEEN date '1995-01-01' AND date '1996-12-31'
GROUP BY 1 ORDER BY 1;

-- q9
SELECT n.n_name, extract(year FROM o.o_orderdate),
       sum(l.l_extendedprice * (1 - l.l_discount) - ps.ps_supplycost * l.l_quantity)
FROM customer c, c.c_orders o, o.o_lineitems l, part, supplier s, s.s_partsupps ps, region r, r.r_nations n
WHERE l.l_partkey = p_partkey AND l.l_suppkey = s_suppkey AND l.l_partkey = ps.ps_partkey
  AND s_nationkey = n.n_nationkey AND p_name LIKE '%:1%'
GROUP BY 1, 2 ORDER BY 1, 2 DESC;

-- q10
SELECT c_custkey, c_name, sum(l.l_extendedprice * (1 - l.l_discount)), c_acctbal, n.n_name, c_address, c_phone, c_comment
FROM customer c, c.c_orders o, o.o_lineitems l, region r, r.r_nations n
WHERE c_nationkey = n.n_nationkey AND l.l_returnflag = 'R'
  AND o.o_orderdate >= date ':1' AND o.o_orderdate < date ':1' + interval '3 months'
GROUP BY 1, 2, 4, 5, 6, 7, 8 ORDER BY 3 DESC;

-- q11
WITH stock AS (
    SELECT ps.ps_partkey, sum(ps.ps_supplycost * ps.ps_availqty) AS worth
    FROM supplier s, s.s_partsupps ps, region r, r.r_nations n
    WHERE s_nationkey = n.n_nationkey AND n.n_name = ':1'
    GROUP BY 1)
SELECT * FROM stock WHERE worth > (SELECT sum(worth) * :2 FROM stock) ORDER BY 2 DESC;

-- q12
SELECT l.l_shipmode, count(*) FILTER (WHERE o.o_orderpriority IN ('1-URGENT', '2-HIGH')),
       count(*) FILTER (WHERE o.o_orderpriority NOT IN ('1-URGENT', '2-HIGH'))
FROM customer c, c.c_orders o, o.o_lineitems l
WHERE l.l_shipmode IN (':1', ':2') AND l.l_shipdate < l.l_commitdate AND l.l_commitdate < l.l_receiptdate
  AND l.l_receiptdate >= date ':3' AND l.l_receiptdate < date ':3' + interval '1 year'
GROUP BY 1 ORDER BY 1;

-- q13
SELECT orders, count(*)
FROM (SELECT (SELECT count(*) FROM c.c_orders o WHERE o.o_comment NOT LIKE '%:1%:2%') AS orders FROM customer c) counts
GROUP BY 1 ORDER BY 2 DESC, 1 DESC;

-- q14
SELECT 100.00 * sum(l.l_extendedprice * (1 - l.l_discount)) FILTER (WHERE p_type LIKE 'PROMO%')
           / sum(l.l_extendedprice * (1 - l.l_discount))
FROM customer c, c.c_orders o, o.o_lineitems l, part
WHERE l.l_partkey = p_partkey AND l.l_shipdate >= date ':1' AND l.l_shipdate < date ':1' + interval '1 month';

-- q15
WITH sales AS (
    SELECT l.l_suppkey, sum(l.l_extendedprice * (1 - l.l_discount)) AS revenue
    FROM customer c, c.c_orders o, o.o_lineitems l
    WHERE l.l_shipdate >= date ':1' AND l.l_shipdate < date ':1' + interval '3 months'
    GROUP BY 1)
SELECT s_suppkey, s_name, s_address, s_phone, revenue
FROM supplier JOIN sales ON l_suppkey = s_suppkey
WHERE revenue = (SELECT max(revenue) FROM sales)
ORDER BY 1;

-- q16
SELECT p_brand, p_type, p_size, count(DISTINCT s_suppkey)
FROM supplier s, s.s_partsupps ps, part
WHERE ps.ps_partkey = p_partkey AND s_comment NOT LIKE '%Customer%Complaints%'
  AND p_brand <> ':1' AND p_type NOT LIKE ':2%' AND p_size IN (:3, :4, :5, :6, :7, :8, :9, :10)
GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3;

-- q17
SELECT sum(price) / 7.0
FROM (SELECT l.l_extendedprice AS price, l.l_quantity AS quantity,
             avg(l.l_quantity) OVER (PARTITION BY p_partkey) AS usual
      FROM customer c, c.c_orders o, o.o_lineitems l, part
      WHERE l.l_partkey = p_partkey AND p_brand = ':1' AND p_container = ':2') items
WHERE quantity < 0.2 * usual;

-- q18
SELECT c_name, c_custkey, o.o_orderkey, o.o_orderdate, o.o_totalprice, quantity
FROM customer c, c.c_orders o, LATERAL (SELECT sum(l.l_quantity) AS quantity FROM o.o_lineitems l) total
WHERE quantity > :1
ORDER BY 5 DESC, 4;

-- q19
SELECT sum(l.l_extendedprice * (1 - l.l_discount))
FROM customer c, c.c_orders o, o.o_lineitems l, part
WHERE l.l_partkey = p_partkey AND l.l_shipmode IN ('AIR', 'AIR REG') AND l.l_shipinstruct = 'DELIVER IN PERSON'
  AND (p_brand = ':1' AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
           AND p_size BETWEEN 1 AND 5 AND l.l_quantity BETWEEN :4 AND :4 + 10
       OR p_brand = ':2' AND p_container IN ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
           AND p_size BETWEEN 1 AND 10 AND l.l_quantity BETWEEN :5 AND :5 + 10
       OR p_brand = ':3' AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
           AND p_size BETWEEN 1 AND 15 AND l.l_quantity BETWEEN :6 AND :6 + 10);

-- q20
WITH shipped AS (
    SELECT l.l_partkey, l.l_suppkey, sum(l.l_quantity) AS quantity
    FROM customer c, c.c_orders o, o.o_lineitems l, part
    WHERE l.l_partkey = p_partkey AND p_name LIKE ':1%'
      AND l.l_shipdate >= date ':2' AND l.l_shipdate < date ':2' + interval '1 year'
    GROUP BY 1, 2)
SELECT DISTINCT s_name, s_address
FROM supplier s, s.s_partsupps ps, shipped, region r, r.r_nations n
WHERE l_suppkey = s_suppkey AND l_partkey = ps.ps_partkey AND ps.ps_availqty > 0.5 * quantity
  AND s_nationkey = n.n_nationkey AND n.n_name = ':3'
ORDER BY 1;

-- q21
WITH shared_orders AS (
    SELECT min(l.l_suppkey) FILTER (WHERE l.l_receiptdate > l.l_commitdate) AS first_late,
           max(l.l_suppkey) FILTER (WHERE l.l_receiptdate > l.l_commitdate) AS last_late,
           count(*) FILTER (WHERE l.l_receiptdate > l.l_commitdate) AS late_items
    FROM customer c, c.c_orders o, o.o_lineitems l
    WHERE o.o_orderstatus = 'F'
    GROUP BY o.o_orderkey HAVING min(l.l_suppkey) <> max(l.l_suppkey))
SELECT s_name, sum(late_items)
FROM shared_orders, supplier, region r, r.r_nations n
WHERE first_late = last_late AND first_late = s_suppkey AND s_nationkey = n.n_nationkey AND n.n_name = ':1'
GROUP BY 1 ORDER BY 2 DESC, 1;

-- q22
SELECT left(c_phone, 2), count(*), sum(c_acctbal)
FROM customer c
WHERE left(c_phone, 2) IN (':1', ':2', ':3', ':4', ':5', ':6', ':7')
  AND NOT EXISTS (SELECT 1 FROM c.c_orders o)
  AND c_acctbal > (SELECT avg(c_acctbal) FROM customer
                   WHERE c_acctbal > 0 AND left(c_phone, 2) IN (':1', ':2', ':3', ':4', ':5', ':6', ':7'))
GROUP BY 1 ORDER BY 1;
