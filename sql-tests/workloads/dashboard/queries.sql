-- totals
SELECT count(*), sum(response_bytes), avg(latency_ms), sum(revenue), max(occurred_at) FROM events;

-- daily_kinds
SELECT day, kind, count(*) FROM events GROUP BY 1, 2 ORDER BY 1, 2;

-- hourly_errors
SELECT date_trunc('hour', occurred_at), count(*), count(*) FILTER (WHERE status >= 500), avg(latency_ms)
FROM events WHERE day >= date '2025-03-24'
GROUP BY 1 ORDER BY 1;

-- five_minute_buckets
SELECT to_timestamp(floor(extract(epoch FROM occurred_at) / 300) * 300), country, count(*)
FROM events
WHERE occurred_at BETWEEN '2025-03-28 06:00:00+00' AND '2025-03-29 06:00:00+00' AND country IN ('US', 'DE', 'JP')
GROUP BY 1, 2 ORDER BY 1, 2;

-- tenant_heatmap
SELECT extract(dow FROM occurred_at), extract(hour FROM occurred_at), count(*)
FROM events WHERE tenant_id = 3
GROUP BY 1, 2 ORDER BY 1, 2;

-- top_urls
SELECT url, count(*) FROM events WHERE day >= date '2025-03-17' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20;

-- top_searches
SELECT search_phrase, count(*), count(DISTINCT user_id)
FROM events WHERE search_phrase IS NOT NULL
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20;

-- top_users
SELECT user_id, count(*), sum(response_bytes) FROM events GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 20;

-- active_users
SELECT count(DISTINCT user_id) FROM events;

-- daily_active_users
SELECT day, count(DISTINCT user_id), count(DISTINCT tenant_id)
FROM events WHERE day >= date '2025-03-17'
GROUP BY 1 ORDER BY 1;

-- latency_percentiles
SELECT country, percentile_cont(0.5) WITHIN GROUP (ORDER BY latency_ms),
       percentile_cont(0.95) WITHIN GROUP (ORDER BY latency_ms), percentile_disc(0.99) WITHIN GROUP (ORDER BY latency_ms)
FROM events WHERE day >= date '2025-03-24'
GROUP BY 1 ORDER BY 1;

-- latency_histogram
SELECT least(latency_ms / 50, 40) * 50, count(*), avg(score) FROM events WHERE kind <> 'scroll' GROUP BY 1 ORDER BY 1;

-- url_like
SELECT day, count(*) FROM events WHERE url LIKE '%/checkout/%zen%' GROUP BY 1 ORDER BY 1;

-- agent_classes
SELECT CASE WHEN user_agent ILIKE '%BOT%' THEN 'robot'
            WHEN user_agent ~ '^.*\((Android|iPhone|iPad)\).*$' THEN 'mobile'
            ELSE 'desktop' END,
       count(*), avg(latency_ms)
FROM events GROUP BY 1 ORDER BY 1;

-- referrer_hosts
SELECT regexp_replace(referrer, '^https?://([^/]+)/.*$', '\1'), count(*)
FROM events WHERE referrer IS NOT NULL AND day >= date '2025-03-24'
GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20;

-- event_lookup
SELECT * FROM events WHERE event_id = 4303426556471523925;

-- user_history
SELECT occurred_at, kind, url FROM events WHERE user_id = 2022222179362986212 ORDER BY 1 DESC LIMIT 50;

-- latest_errors
SELECT * FROM events WHERE status >= 500 ORDER BY occurred_at DESC LIMIT 100;

-- slowest_requests
SELECT * FROM events ORDER BY latency_ms DESC, event_id LIMIT 100;

-- sorted_page
SELECT country, kind, response_bytes, event_id FROM events ORDER BY 1 DESC, 2, 3 DESC, 4 LIMIT 100 OFFSET 900;

-- revenue_by_plan
SELECT plan, date_trunc('year', signed_up)::date, count(*), sum(revenue), sum(revenue * 0.85 - 0.30)
FROM events JOIN users USING (user_id) WHERE kind = 'purchase'
GROUP BY 1, 2 ORDER BY 1, 2;

-- session_funnel
SELECT count(*), count(*) FILTER (WHERE carted > viewed), count(*) FILTER (WHERE bought > carted AND carted > viewed)
FROM (SELECT min(occurred_at) FILTER (WHERE kind = 'view') AS viewed,
             min(occurred_at) FILTER (WHERE kind = 'add_to_cart') AS carted,
             max(occurred_at) FILTER (WHERE kind = 'purchase') AS bought
      FROM events WHERE day >= date '2025-03-24' GROUP BY session_id) sessions;

-- retention
SELECT day, count(DISTINCT user_id)
FROM events
WHERE day > date '2025-03-16' AND user_id IN (SELECT user_id FROM events WHERE day = date '2025-03-16' AND kind = 'signup')
GROUP BY 1 ORDER BY 1;

-- tenant_leaders
SELECT *
FROM (SELECT day, tenant_id, sum(revenue), row_number() OVER (PARTITION BY day ORDER BY sum(revenue) DESC, tenant_id) AS place
      FROM events WHERE revenue IS NOT NULL GROUP BY 1, 2) ranked
WHERE place <= 3 ORDER BY day, place;
