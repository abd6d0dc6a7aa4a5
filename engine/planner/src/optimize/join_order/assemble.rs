//! Builds the plan of the candidate that won.

use oribi_functions::Expr;

use super::graph::{Graph, Member};
use super::price::{Candidate, key_selectivity};
use crate::optimize::exprs::as_key;
use crate::plan::{Join, JoinKey, Node, Plan};

pub fn assemble(mut graph: Graph, candidates: &[Candidate], best: usize) -> Plan {
    let mut leaves: Vec<_> = graph.relations.iter_mut().map(|relation| relation.plan.take()).collect();
    build(&graph, &mut leaves, candidates, best)
}

fn build(graph: &Graph, leaves: &mut [Plan], candidates: &[Candidate], index: usize) -> Plan {
    let Some(inputs) = candidates[index].inputs else { return leaves[index].take() };
    let [left, right] = [inputs.0, inputs.1].map(|input| Box::new(build(graph, leaves, candidates, input)));
    let (probe, built, rows) = (&candidates[inputs.0], &candidates[inputs.1], candidates[index].rows);
    let edge = graph.edge(probe, built).expect("the candidate was priced");
    let kind = edge.kind(built.relations).expect("the candidate was priced");
    let predicates = graph.predicates.iter().filter(|predicate| predicate.applies(probe.relations, built.relations));
    let key = |left: &Expr, right: &Expr, nulls_equal, selectivity| JoinKey {
        left: left.clone(),
        right: right.clone(),
        nulls_equal,
        runtime_filter: None,
        selectivity,
    };
    let (mut keys, mut conditions, mut above) = (Vec::new(), Vec::new(), Vec::new());
    if let Some((attachment, attached)) = edge.attachment {
        for (other, own, nulls_equal) in &attachment.keys {
            let (left, right): (&Member, &Member) =
                if attached == built.relations { (other, own) } else { (own, other) };
            keys.push(key(&left.expr, &right.expr, *nulls_equal, key_selectivity(left, right, built.rows)));
        }
        conditions.clone_from(&attachment.conditions);
        above.extend(predicates.map(|predicate| predicate.expr.clone()));
    } else {
        for class in &graph.classes {
            // The member with most rows is the likeliest to come straight from the probing scan.
            let size = |member: &&Member| member.domain.table_rows as u64;
            let left = class.members.iter().filter(|member| member.relations & probe.relations != 0).max_by_key(size);
            if let (Some(left), Some(right)) = (left, class.narrowest(built.relations)) {
                keys.push(key(&left.expr, &right.expr, false, class.filter_selectivity(probe.relations, built)));
            }
        }
        let built_columns = right.column_set();
        for predicate in predicates {
            match as_key(&predicate.expr, &built_columns) {
                Some((left, right, nulls_equal)) => {
                    keys.push(key(left, right, nulls_equal, (built.rows * predicate.selectivity).min(1.0)));
                }
                None => conditions.push(predicate.expr.clone()),
            }
        }
    }
    let estimated = |node, rows| Plan { node, rows, unfiltered_rows: rows };
    let join = Node::Join(Join { kind, left, right, keys, conditions, dependent: false });
    if above.is_empty() {
        return estimated(join, rows);
    }
    estimated(Node::Filter { input: Box::new(estimated(join, edge.joined_rows)), predicates: above }, rows)
}
