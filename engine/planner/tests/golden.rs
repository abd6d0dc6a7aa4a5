//! Each file in `plans/` lists queries, and under each the plan after every pass that changed it.
//!
//! A case is comments and SQL, then `----`, then its plans, then a blank line. `ORIBI_RECORD=1` rewrites the plans.
//! `distribute.txt` shows only the finished plan, spread over a cluster.

use std::path::Path;
use std::{env, fs};

use oribi_planner::explain::outline;
use oribi_planner::optimize::{Workers, distribute, optimize_traced};
use oribi_planner::plan::{Fragment, Node, Phase, Settings};

use crate::catalog::Shop;

const WORKERS: usize = 4;

fn trace(shop: &Shop, sql: &str, shows_distribution: bool) -> String {
    let (query, style) = (shop.bind(sql), shop.context.style());
    let (mut text, mut previous) = (String::new(), Vec::new());
    let fragment = optimize_traced(query, &[], &Settings::default(), shop, &shop.context, &mut |pass, root, ids| {
        let plan = outline(&root.plan, ids, style);
        if plan != previous {
            text += &format!("[{pass}]\n");
            text.extend(plan.iter().map(|line| format!("  {line}\n")));
            previous = plan;
        }
    });
    let fragment = fragment.unwrap_or_else(|error| panic!("{sql}: {error}"));
    check_fragment(&fragment, sql);
    let distributed = distribute(&fragment, &Workers { count: WORKERS, can_read: &|_| true });
    distributed.iter().for_each(|fragment| check_fragment(fragment, sql));
    if shows_distribution {
        let Fragment { plan, ids, .. } = distributed.unwrap_or(fragment);
        return outline(&plan, &ids, style).iter().map(|line| format!("  {line}\n")).collect();
    }
    text
}

/// What the executor, on this node or another, may take for granted.
fn check_fragment(fragment: &Fragment, sql: &str) {
    let sent = serde_json::to_string(fragment).unwrap();
    assert_eq!(serde_json::from_str::<Fragment>(&sent).unwrap(), *fragment, "{sql}");
    fragment.plan.walk(&mut |plan| {
        let is_empty = matches!(&plan.node, Node::Values { rows, .. } if rows.is_empty());
        assert!(plan.rows >= 1.0 || is_empty, "a node has no estimate: {sql}");
        assert!(!matches!(&plan.node, Node::Join(join) if join.dependent), "a dependent join is left: {sql}");
        let sources = if matches!(plan.node, Node::Scan(_)) { vec![plan] } else { plan.inputs() };
        let is_given = |column| sources.iter().any(|source| source.column_set().contains(column));
        // Its calls' arguments were read by the partial phase.
        if matches!(&plan.node, Node::Aggregate(aggregate) if aggregate.phase == Phase::Final) {
            return assert!(plan.columns().iter().map(|column| column.id).all(is_given), "a state is not sent: {sql}");
        }
        assert!(plan.exprs().iter().flat_map(|expr| expr.columns()).all(is_given), "a column has no source: {sql}");
    });
}

#[test]
fn plans_are_as_recorded() {
    let shop = Shop::open();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plans")).unwrap() {
        let path = entry.unwrap().path();
        let recorded = fs::read_to_string(&path).unwrap();
        let cases: Vec<_> = recorded.split("\n\n").map(str::trim_end).collect();
        let queries = cases.iter().map(|case| case.split("\n----").next().unwrap());
        let planned: Vec<_> = queries
            .map(|sql| format!("{sql}\n----\n{}", trace(&shop, sql, path.ends_with("distribute.txt"))))
            .collect();
        if env::var_os("ORIBI_RECORD").is_some() {
            fs::write(&path, planned.join("\n")).unwrap();
            continue;
        }
        for (planned, recorded) in planned.iter().zip(cases) {
            assert!(planned.trim_end() == recorded, "{} has\n{recorded}\nbut now gives\n{planned}", path.display());
        }
    }
}
