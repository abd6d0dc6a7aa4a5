//! Queries that try one form on a few rows of extreme values.

use itertools::Itertools;

use super::expression::{Generator, Leaf};
use super::forms::{Form, Kind};
use super::tables::EVERY_TYPE;
use super::tree::{Key, Node, sql};

impl Generator<'_> {
    /// Its arguments are expressions of the given depth.
    pub fn call_query(&mut self, form: &Form, depth: usize) -> Node {
        self.extreme_percent = self.pick(&[5, 40, 70]);
        let is_filter = form.kind == Kind::Scalar && form.result == "bool" && depth == 0 && self.chance(35);
        let is_stored = is_filter || self.chance(30);
        self.invented = (!is_stored).then(Vec::new);
        let scope = if is_stored { EVERY_TYPE.leaves("v") } else { Vec::new() };
        let call = self.fill(&form.template, &scope, depth);
        if is_filter {
            return sql!["SELECT id FROM ", EVERY_TYPE.name, " v WHERE ", call.typed(form.result, form.precedence)];
        }
        let output = match form.kind {
            Kind::Scalar | Kind::Set | Kind::OrderedSet => call,
            Kind::Aggregate if self.chance(25) => sql![call, ") OVER (ORDER BY id ROWS 2 PRECEDING)"],
            Kind::Aggregate => sql![call, " ORDER BY id)"],
            Kind::Window => sql![call, " OVER (ORDER BY id)"],
        };
        // One value that fails hides all the others, so there are often very few.
        let rows = if form.kind == Kind::Scalar { self.pick(&[1, 1, 3, 8]) } else { self.pick(&[1, 3, 8]) };
        let source = match self.invented.take() {
            Some(columns) => self.values_of(&columns, rows),
            None => {
                let ids = (0..rows).map(|_| Node::from(self.below(EVERY_TYPE.rows).to_string()).removable(self.key()));
                sql![EVERY_TYPE.name, " v WHERE id IN (", Node::list(", ", ids.collect_vec()), ")"]
            }
        };
        sql!["SELECT ", output.typed(form.result, form.precedence), self.removable(sql![" FROM ", source])]
    }

    fn values_of(&mut self, columns: &[(Key, Leaf)], rows: usize) -> Node {
        let rows = (0..rows).map(|id| {
            let values = columns.iter().map(|(key, leaf)| sql![", ", self.constant(leaf.ty)].removable(*key));
            sql![format!("({id}"), Node::list("", values.collect_vec()), ")"].removable(self.key())
        });
        let rows = Node::list(", ", rows.collect_vec());
        let names = columns.iter().map(|(key, leaf)| sql![", ", leaf.node.to_string()].removable(*key));
        sql!["(VALUES ", rows, ") v (id", Node::list("", names), ")"]
    }
}
