SELECT o_orderkey, o_totalprice, extract(year FROM o_orderdate)::int AS year, label
FROM {{ source('lake', 'orders') }} JOIN {{ ref('statuses') }} ON status = o_orderstatus
