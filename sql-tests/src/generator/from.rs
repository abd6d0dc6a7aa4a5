//! Random `FROM` clauses.

use itertools::Itertools;

use super::expression::{Generator, Leaf};
use super::large;
use super::tables::RELATIONAL;
use super::tree::{Node, Ty, sql};

/// One or more joined relations.
pub struct Source {
    pub node: Node,
    pub leaves: Vec<Leaf>,
    /// Sort keys, each after a comma, that tell apart any two rows that differ.
    pub identity: Node,
    is_table: bool,
}

impl Generator<'_> {
    pub fn joined(&mut self, outer: &[Leaf]) -> Source {
        let mut source = self.relation(outer, "");
        // Subqueries run once for each outer row, so they stay small.
        for _ in 0..self.pick(if outer.is_empty() { &[0, 0, 1, 1, 1, 2] } else { &[0, 0, 0, 1] }) {
            source = self.join(source, outer);
        }
        source
    }

    fn join(&mut self, left: Source, outer: &[Leaf]) -> Source {
        let kind = self.pick(&[
            " JOIN ",
            " JOIN ",
            " LEFT JOIN ",
            " LEFT JOIN ",
            " RIGHT JOIN ",
            " FULL JOIN ",
            " CROSS JOIN ",
        ]);
        let kind = if self.is_large && kind == " CROSS JOIN " { " JOIN " } else { kind };
        // Without one, PostgreSQL refuses a full join and a join of large tables is huge.
        let needs_equality = self.is_large || kind == " FULL JOIN ";
        let is_lateral =
            !matches!(kind, " RIGHT JOIN " | " FULL JOIN ") && self.chance(if self.is_large { 8 } else { 30 });
        let right = if is_lateral {
            self.relation(&[outer, &left.leaves].concat(), "LATERAL ")
        } else if outer.is_empty() && self.chance(12) {
            let first = self.relation(outer, "");
            let nested = self.join(first, outer);
            Source { node: sql!["(", nested.node, ")"], ..nested }
        } else {
            self.relation(outer, "")
        };
        let mut leaves = [&left.leaves[..], &right.leaves].concat();
        let scope = [outer, &leaves].concat();
        let condition = match kind {
            " CROSS JOIN " => Node::default(),
            _ if [&left, &right].iter().all(|side| side.is_table) && self.chance(12) => {
                let (name, ty) = self.pick(if self.is_large {
                    &[("k_dense", "int4"), ("k_text", "text")]
                } else {
                    &[("a", "int4"), ("t", "text")]
                });
                let alias = format!("j{}", self.key());
                leaves.extend(std::iter::repeat_n(Leaf::column(format!("{alias}.{name}"), ty), 4));
                format!(" USING ({name}) AS {alias}").into()
            }
            _ if !needs_equality && self.chance(15) => sql![" ON ", self.predicate(&scope)],
            _ => {
                let key = self.comparison(&right.leaves, &left.leaves, if needs_equality { 100 } else { 70 });
                sql![" ON ", key, self.maybe(30, |this| sql![" AND ", this.predicate(&scope).operand(3)])]
            }
        };
        // Either side can go, along with what joins them.
        let (left_key, right_key) = (self.key(), self.key());
        let glue = |node: Node| sql![node.removable(left_key)].removable(right_key);
        let (left_node, right_node) = (left.node.removable(left_key), right.node.removable(right_key));
        Source {
            node: sql![sql![left_node, glue(kind.into()), right_node, glue(condition)]],
            leaves,
            identity: sql![left.identity.removable(left_key), right.identity.removable(right_key)],
            is_table: false,
        }
    }

    fn relation(&mut self, outer: &[Leaf], lateral: &str) -> Source {
        let alias = format!("x{}", self.key());
        let choice = self.below(100);
        if self.subqueries > 0 && (choice < 25 || (choice < 75 && !lateral.is_empty())) {
            let types = self.some_types();
            return derived(sql![lateral, "(", self.subquery(&types, outer), ")"], &alias, &types);
        }
        if !self.common_tables.is_empty() && self.chance(55) {
            let (name, types) = self.pick(&self.common_tables.clone());
            return derived(name.into(), &alias, &types);
        }
        if self.chance(if lateral.is_empty() { 5 } else { 60 }) {
            let call =
                self.pick(&["unnest({int4[]})", "generate_series(1, {int4:9} % 4)", "unnest(ARRAY[{int4}, {int4}])"]);
            let call = sql![self.fill(call, outer, 0), format!(" WITH ORDINALITY {alias} (c0, c1)")];
            return Source { node: call, ..derived(Node::default(), &alias, &["int4", "int8"]) };
        }
        let (name, leaves) = if self.is_large {
            (self.pick(&large::TABLES).0, large::leaves(&alias))
        } else {
            let table = &RELATIONAL[self.pick(&[0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5])];
            (table.name, table.leaves(&alias))
        };
        // Only these two rates give the same rows everywhere.
        let sample =
            self.maybe(3, |this| this.pick(&[" TABLESAMPLE BERNOULLI (100)", " TABLESAMPLE SYSTEM (0)"]).into());
        let node = sql![format!("{name} {alias}"), sample];
        Source { node, leaves, identity: format!(", {alias}.id").into(), is_table: true }
    }

    pub fn some_type(&mut self) -> Ty {
        if self.chance(60) {
            self.pick(&["int4", "int4", "int8", "text"])
        } else {
            self.pick(&super::forms::RELATIONAL_TYPES)
        }
    }

    pub fn some_types(&mut self) -> Vec<Ty> {
        (0..1 + self.below(3)).map(|_| self.some_type()).collect()
    }
}

/// A relation whose columns are named `c0`, `c1` and so on.
fn derived(relation: Node, alias: &str, types: &[Ty]) -> Source {
    let leaves =
        types.iter().enumerate().map(|(index, ty)| Leaf::column(format!("{alias}.c{index}"), ty)).collect_vec();
    let identity = leaves.iter().map(|leaf| format!(", {}", leaf.node)).join("").into();
    Source { node: sql![relation, " ", alias], leaves, identity, is_table: false }
}
