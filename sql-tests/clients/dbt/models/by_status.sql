{{ config(materialized='table') }}

SELECT label, sum(o_totalprice) AS revenue FROM {{ ref('labelled') }} GROUP BY label
