{{ config(materialized='incremental', unique_key='year') }}

SELECT year, count(*) AS orders FROM {{ ref('labelled') }}
WHERE year <= {{ var('last_year') }}
{% if is_incremental() %} AND year >= (SELECT max(year) FROM {{ this }}) {% endif %}
GROUP BY year
