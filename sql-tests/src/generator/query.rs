//! Random queries whose rows do not depend on the plan: whatever depends on order has an order that leaves no ties.

use itertools::Itertools;

use super::expression::{Generator, Leaf};
use super::tree::{ATOM, Key, Node, Ty, sql};

/// The type of each output column, with the key that removes it from every branch and from `ORDER BY`.
pub type Outputs = [(Key, Ty)];

impl Generator<'_> {
    /// A whole statement, and the key of its `ORDER BY`.
    pub fn relational_query(&mut self) -> (Node, Key) {
        (self.is_relational, self.subqueries) = (true, self.below(if self.is_large { 3 } else { 5 }));
        let types = [self.some_types(), self.some_types()].concat();
        self.query(&types, &[])
    }

    /// Its columns are named `c0`, `c1` and so on.
    pub fn subquery(&mut self, types: &[Ty], outer: &[Leaf]) -> Node {
        self.subqueries = self.subqueries.saturating_sub(1);
        let outer = outer.iter().filter(|leaf| leaf.is_column).cloned().collect_vec();
        self.query(types, &outer).0
    }

    pub fn subquery_expression(&mut self, ty: Ty, scope: &[Leaf]) -> Node {
        if ty == "int4[]" && self.chance(50) {
            return sql!["ARRAY(SELECT c0 FROM (", self.subquery(&["int4"], scope), ") s ORDER BY 1)"].typed(ty, ATOM);
        }
        if ty != "bool" {
            let query = self.subquery(&[ty], scope);
            let (before, after) = match ty {
                "int8" if self.chance(50) => ("(SELECT count(c0) FROM (", ") s)"),
                _ if self.chance(50) => ("(SELECT max(c0) FROM (", ") s)"),
                _ => ("(SELECT c0 FROM (", ") s ORDER BY 1 LIMIT 1)"),
            };
            return match self.chance(50) {
                true => sql![before, query, after].typed(ty, ATOM),
                false => sql!["(", self.aggregate_query(ty, scope), ")"].typed(ty, ATOM),
            };
        }
        let types = (0..self.pick(&[1, 1, 1, 2])).map(|_| self.some_type()).collect_vec();
        let query = self.subquery(&types, scope);
        let mut values = types.iter().map(|ty| self.expression(ty, scope, 0)).collect_vec();
        let left =
            if values.len() == 1 { values.remove(0).operand(8) } else { sql!["(", Node::list(", ", values), ")"] };
        match self.below(8) {
            0 | 1 => sql!["EXISTS (", query, ")"].typed(ty, ATOM),
            2 => sql!["NOT EXISTS (", query, ")"].typed(ty, 3),
            3..=5 => sql![left, self.pick(&[" IN (", " NOT IN ("]), query, ")"].typed(ty, 6),
            _ => sql![left, self.pick(&[" < ANY (", " >= ALL (", " <> ANY (", " = ALL ("]), query, ")"].typed(ty, 5),
        }
    }

    /// The commonest kind of correlated subquery.
    fn aggregate_query(&mut self, ty: Ty, scope: &[Leaf]) -> Node {
        let outer = scope.iter().filter(|leaf| leaf.is_column).cloned().collect_vec();
        let source = self.joined(&outer);
        let aggregate = self.aggregate(ty, &source.leaves);
        sql!["SELECT ", aggregate, " FROM ", source.node, self.condition(&source.leaves, &outer)]
    }

    fn query(&mut self, types: &[Ty], outer: &[Leaf]) -> (Node, Key) {
        let outputs = types.iter().map(|ty| (self.key(), *ty)).collect_vec();
        let tables_before = self.common_tables.len();
        let with = if self.subqueries > 0 { self.maybe(15, |this| this.with(outer)) } else { Node::default() };
        let mut body = self.select(&outputs, outer);
        while self.subqueries > 0 && self.chance(15) {
            self.subqueries -= 1;
            let operator =
                self.pick(&["UNION", "UNION ALL", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]);
            let other = if self.chance(15) { self.values(&outputs, outer) } else { self.select(&outputs, outer) };
            let (left, right) = (self.key(), self.key());
            let operator = sql![sql![" ", operator, " "].removable(left)].removable(right);
            body = sql![sql![body].removable(left), operator, other.removable(right)];
        }
        self.common_tables.truncate(tables_before);
        let order_key = self.key();
        let order = if self.chance(if self.is_large { 50 } else { 25 }) {
            self.order(&outputs).removable(order_key)
        } else {
            Node::default()
        };
        (sql![with, body, order], order_key)
    }

    fn order(&mut self, outputs: &Outputs) -> Node {
        let keys = outputs
            .iter()
            .enumerate()
            .rev()
            .map(|(index, (key, _))| sql![format!("c{index}"), self.direction()].removable(*key));
        let keys = Node::list(", ", keys.collect_vec());
        let limits =
            [" LIMIT 1", " LIMIT 3", " LIMIT 0", " LIMIT 2 OFFSET 1", " OFFSET 2", " FETCH FIRST 2 ROWS WITH TIES"];
        sql![" ORDER BY ", keys, self.maybe(70, |this| this.pick(&limits).into())]
    }

    pub fn direction(&mut self) -> Node {
        self.maybe(50, |this| this.pick(&[" DESC", " NULLS FIRST", " DESC NULLS LAST"]).into())
    }

    fn with(&mut self, outer: &[Leaf]) -> Node {
        let name = format!("w{}", self.key());
        if self.chance(70) {
            let types = self.some_types();
            let hint = self.pick(&["", "", "MATERIALIZED ", "NOT MATERIALIZED "]);
            let node = sql![format!("WITH {name} AS {hint}("), self.subquery(&types, outer), ") "];
            self.common_tables.push((name, types));
            return node;
        }
        let ty = self.pick(&["int4", "int8", "text"]);
        let seed = self.subquery(&[ty], outer);
        let previous = [Leaf::column("r.c0".into(), ty), Leaf::column("r.c1".into(), "int4")];
        let subqueries = std::mem::take(&mut self.subqueries);
        let step = sql![" SELECT ", self.expression(ty, &previous, 1), format!(", r.c1 + 1 FROM {name} r")];
        self.subqueries = subqueries;
        let join = self.maybe(40, |_| " JOIN t2 ON t2.a = r.c1".into());
        let union = self.pick(&[") s UNION", ") s UNION ALL"]);
        self.common_tables.push((name.clone(), vec![ty, "int4"]));
        sql![
            format!("WITH RECURSIVE {name} (c0, c1) AS (SELECT c0, 0 FROM ("),
            seed,
            union,
            step,
            join,
            " WHERE r.c1 < 2) "
        ]
    }

    fn values(&mut self, outputs: &Outputs, outer: &[Leaf]) -> Node {
        let rows = (0..1 + self.below(3)).map(|_| {
            let values = outputs.iter().map(|(key, ty)| self.expression(ty, outer, 0).removable(*key)).collect_vec();
            self.removable(sql!["(", Node::list(", ", values), ")"])
        });
        sql!["VALUES ", Node::list(", ", rows.collect_vec())]
    }

    /// A `WHERE` clause, which in a subquery most often ties it to the outer row.
    fn condition(&mut self, local: &[Leaf], outer: &[Leaf]) -> Node {
        let scope = [outer, local].concat();
        if outer.is_empty() || self.chance(30) {
            return self.maybe(45, |this| sql![" WHERE ", this.predicate(&scope)]);
        }
        let correlation = self.comparison(local, outer, if self.is_large { 100 } else { 65 });
        let rest = self.maybe(35, |this| sql![" AND ", this.predicate(&scope).operand(3)]);
        self.removable(sql![" WHERE ", correlation, rest])
    }

    fn select(&mut self, outputs: &Outputs, outer: &[Leaf]) -> Node {
        let source = self.joined(outer);
        let condition = self.condition(&source.leaves, outer);
        let (mut leaves, mut rest) = (source.leaves.clone(), Node::default());
        let mut distinct = self.maybe(12, |_| "DISTINCT ".into());
        let mut is_enclosed = false;
        match self.below(100) {
            0..30 => (leaves, rest) = self.grouping(outputs, &source.leaves, outer),
            30..48 => leaves = self.windows(outputs, &source),
            48..54 => {
                // One key for both clauses, as neither is deterministic alone.
                let (key, on) = (self.key(), self.pick(&source.leaves).node.to_string());
                distinct = sql!["DISTINCT ON (", on.clone(), ") "].removable(key);
                rest = sql![" ORDER BY ", on, self.direction(), source.identity.clone()].removable(key);
                is_enclosed = true;
            }
            _ => {}
        }
        let scope = if self.chance(25) { [outer, &leaves].concat() } else { leaves };
        let items = outputs.iter().enumerate().map(|(index, (key, ty))| {
            let depth = self.pick(&[0, 0, 1, 2]);
            let value = match *ty {
                "int4" if !is_enclosed && self.chance(3) => self.fill("unnest({int4[]})", &scope, 1),
                _ => self.expression(ty, &scope, depth),
            };
            sql![value, format!(" AS c{index}")].removable(*key)
        });
        let items = Node::list(", ", items.collect_vec());
        let select = sql!["SELECT ", distinct, items, " FROM ", source.node, condition, rest];
        if is_enclosed { sql!["SELECT * FROM (", select, ") s"] } else { select }
    }
}
