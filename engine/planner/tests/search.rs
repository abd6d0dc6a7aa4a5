//! Join order and estimates, as properties of the chosen plan.

use itertools::Itertools;
use oribi_planner::optimize::cost;
use oribi_planner::plan::{Node, Plan, Settings};

use crate::catalog::Shop;

const STAR: &str = "item = id AND day = date AND brand = 7 AND month = 11";

fn scans(plan: &Plan) -> Vec<(&str, &Plan)> {
    let mut scans = Vec::new();
    plan.walk(&mut |node| {
        if let Node::Scan(scan) = &node.node {
            scans.push((scan.table.name.as_str(), node));
        }
    });
    scans
}

fn tables(plan: &Plan) -> Vec<&str> {
    scans(plan).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn the_written_order_does_not_matter() {
    let shop = Shop::open();
    for from in ["sales", "items", "days"].into_iter().permutations(3) {
        let fragment = shop.plan(&format!("SELECT price FROM {} WHERE {STAR}", from.join(", ")), &Settings::default());
        assert_eq!(tables(&fragment.plan), ["sales", "items", "days"], "from {from:?}");
    }
}

#[test]
fn without_reordering_the_written_order_stays() {
    let settings = Settings { join_reordering: false, ..Settings::default() };
    let fragment = Shop::open().plan(&format!("SELECT price FROM days, items, sales WHERE {STAR}"), &settings);
    assert_eq!(tables(&fragment.plan), ["days", "items", "sales"]);
}

#[test]
fn runtime_filters_lower_the_estimate_and_the_cost() {
    let (shop, sql) = (Shop::open(), format!("SELECT price FROM sales, items, days WHERE {STAR}"));
    let with = shop.plan(&sql, &Settings::default()).plan;
    let without = shop.plan(&sql, &Settings { runtime_filters: false, ..Settings::default() }).plan;
    let (_, sales) = scans(&with)[0];
    let survivors = 10_000_000.0 / 100.0 / 12.0;
    assert!((sales.rows / survivors - 1.0).abs() < 0.05, "{} rows", sales.rows);
    assert_eq!(sales.unfiltered_rows, 10_000_000.0);
    assert_eq!(scans(&without)[0].1.rows, 10_000_000.0);
    assert!(cost::total(&with) < cost::total(&without));
}

/// The sales span 1,000 of the calendar's 40,000 days, of which 400 are in each year.
#[test]
fn a_year_of_a_long_calendar_is_a_large_part_of_the_sales() {
    let sql = "SELECT price FROM sales JOIN calendar ON day = date WHERE year = 1";
    let rows = Shop::open().plan(sql, &Settings::default()).plan.rows;
    assert!((rows / 4_000_000.0 - 1.0).abs() < 0.05, "{rows} rows");
}

#[test]
fn metadata_queries_can_be_turned_off() {
    let (shop, sql) = (Shop::open(), "SELECT count(*), max(item) FROM sales");
    assert!(tables(&shop.plan(sql, &Settings::default()).plan).is_empty());
    assert_eq!(tables(&shop.plan(sql, &Settings { metadata_queries: false, ..Settings::default() }).plan), ["sales"]);
}

/// Past the budget of dynamic programming, and past the size of one graph.
#[test]
fn large_joins_need_no_cross_product() {
    let shop = Shop::open();
    let chain: fn(usize) -> String = |i| format!("t{}.b = t{i}.a", i - 1);
    let star: fn(usize) -> String = |i| format!("t0.a + {i} = t{i}.a");
    let clique: fn(usize) -> String = |i| format!("t0.a = t{i}.a");
    for (count, link) in [60, 140].into_iter().cartesian_product([chain, star, clique]) {
        let from = (0..count).map(|i| format!("t t{i}")).join(", ");
        let sql = format!("SELECT 1 FROM {from} WHERE {}", (1..count).map(link).join(" AND "));
        let plan = shop.plan(&sql, &Settings::default()).plan;
        assert_eq!(tables(&plan).len(), count);
        assert!(!plan.any(&|node| matches!(&node.node, Node::Join(join) if join.keys.is_empty())), "{}", link(1));
    }
}
