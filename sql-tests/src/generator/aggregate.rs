//! Random aggregates, groupings and windows.

use itertools::Itertools;

use super::expression::{Generator, Leaf};
use super::from::Source;
use super::query::Outputs;
use super::tree::{ATOM, Node, Ty, sql};

/// Aggregates that give a type whatever the order of their rows. `T` is that type.
fn unordered_aggregates(ty: Ty) -> &'static [&'static str] {
    match ty {
        "bool" => &["bool_and({bool})", "bool_or({bool})"],
        "int8" => &["count(*)", "count(*)", "count({int4})", "count({text})", "sum({int4})", "sum({int2})", "max({T})"],
        "numeric" => &["sum({int8})", "sum({T})", "round(avg({int4}), 4)", "min({T})"],
        "float8" => &["sum({T})", "max({T})"],
        "int4" => &["min({T})", "max({T})", "bit_or({T})"],
        _ => &["min({T})", "max({T})"],
    }
}

impl Generator<'_> {
    /// A call of an aggregate, with `tail` between it and any function around it.
    fn unordered_aggregate(&mut self, ty: Ty, scope: &[Leaf], distinct: bool, tail: Node) -> Node {
        let template = self.pick(unordered_aggregates(ty)).replace("{T}", &format!("{{{ty}}}"));
        let template = if distinct { template.replace("({", "(DISTINCT {") } else { template };
        let (call, around) = template.split_at(template.find(')').map_or(0, |end| end + 1));
        let depth = self.pick(&[0, 0, 1]);
        sql![self.fill(call, scope, depth), self.filter(scope), tail, around].typed(ty, ATOM)
    }

    fn filter(&mut self, scope: &[Leaf]) -> Node {
        self.maybe(15, |this| sql![" FILTER (WHERE ", this.predicate(scope), ")"])
    }

    pub fn aggregate(&mut self, ty: Ty, scope: &[Leaf]) -> Node {
        let distinct = self.chance(20);
        if self.chance(75) {
            return self.unordered_aggregate(ty, scope, distinct, Node::default());
        }
        let distinct = if distinct { "DISTINCT " } else { "" };
        // As text, so that shrinking keeps the argument and its sort key the same.
        let value = self.expression(if ty == "int4[]" { "int4" } else { ty }, scope, 0).to_string();
        let (before, after) = match ty {
            "int4[]" => (format!("array_agg({distinct}{value} ORDER BY "), ")"),
            "text" => (format!("string_agg({distinct}{value}, ',' ORDER BY "), ")"),
            "int8" => ("rank(1) WITHIN GROUP (ORDER BY ".into(), ")"),
            "float8" => ("percentile_cont(0.25) WITHIN GROUP (ORDER BY ".into(), ")"),
            _ => (self.pick(&["mode()", "percentile_disc(0.5)"]).to_owned() + " WITHIN GROUP (ORDER BY ", ")"),
        };
        sql![before, value, self.direction(), after, self.filter(scope)].typed(ty, ATOM)
    }

    /// What the select list can read, and the `GROUP BY` and `HAVING` clauses.
    pub fn grouping(&mut self, outputs: &Outputs, local: &[Leaf], outer: &[Leaf]) -> (Vec<Leaf>, Node) {
        let mut leaves = (0..self.pick(&[0, 1, 1, 2, 3])).map(|_| self.group_key(local)).collect_vec();
        let keys = leaves.iter().map(|leaf| leaf.node.clone()).collect_vec();
        let listed = Node::list(", ", keys.iter().map(|key| self.removable(key.clone())).collect_vec());
        let clause = match self.below(10) {
            _ if keys.is_empty() => " GROUP BY ()".into(),
            0 => sql![" GROUP BY ROLLUP (", listed, ")"],
            1 => sql![" GROUP BY CUBE (", listed, ")"],
            2 => sql![
                " GROUP BY GROUPING SETS ((",
                listed,
                "), ",
                self.pick(&keys),
                self.maybe(60, |_| ", ()".into()),
                ")"
            ],
            _ => sql![" GROUP BY ", listed],
        };
        if !keys.is_empty() && self.chance(20) {
            let node = sql!["grouping(", self.pick(&keys), ")"].typed("int4", ATOM);
            leaves.push(Leaf::computed(node, "int4"));
        }
        for ty in outputs.iter().map(|(_, ty)| *ty).chain(["int8"]) {
            leaves.push(Leaf::computed(self.aggregate(ty, local), ty));
        }
        let having = self.maybe(30, |this| sql![" HAVING ", this.predicate(&[outer, &leaves].concat())]);
        (leaves, sql![self.removable(clause), having])
    }

    fn group_key(&mut self, local: &[Leaf]) -> Leaf {
        let leaf = self.pick(local);
        match self.below(10) {
            0 => Leaf::computed(sql![leaf.node, " IS NULL"].typed("bool", 4), "bool"),
            1 => Leaf::computed(
                sql!["coalesce(", leaf.node, ", ", self.expression(leaf.ty, local, 0), ")"].typed(leaf.ty, ATOM),
                leaf.ty,
            ),
            _ => leaf,
        }
    }

    /// The source's columns, and a window function for each output.
    pub fn windows(&mut self, outputs: &Outputs, source: &Source) -> Vec<Leaf> {
        let scope = &source.leaves;
        let mut leaves = vec![self.pick(scope), self.pick(scope)];
        // Identical rows could be ordered differently by two such windows, so there is only one.
        let total_order = format!("{}ORDER BY {}{}", self.partition(scope), self.pick(scope).node, self.direction());
        for &(_, ty) in outputs {
            let node = if self.chance(50) {
                let order = sql![" OVER (", total_order.clone(), source.identity.clone(), self.frame("ROWS"), ")"];
                self.positional_call(ty, scope, order)
            } else {
                self.peer_call(ty, scope)
            };
            leaves.extend(std::iter::repeat_n(Leaf::computed(node.typed(ty, ATOM), ty), 2));
        }
        leaves
    }

    fn positional_call(&mut self, ty: Ty, scope: &[Leaf], over: Node) -> Node {
        let call = match (ty, self.below(10)) {
            (_, 0..3) => return self.unordered_aggregate(ty, scope, false, over),
            ("int8", 3..8) => "row_number()",
            ("int4", 3..5) => "ntile(3)",
            ("text", 3..5) => "string_agg({T}, ',')",
            _ => self.pick(&[
                "lag({T})",
                "lead({T}, {small}, {T})",
                "first_value({T})",
                "last_value({T})",
                "nth_value({T}, 2)",
            ]),
        };
        sql![self.fill(&call.replace("{T}", &format!("{{{ty}}}")), scope, 0), over]
    }

    /// A call that gives all peers the same value.
    fn peer_call(&mut self, ty: Ty, scope: &[Leaf]) -> Node {
        let key = self.pick(scope);
        let is_number = matches!(key.ty, "int2" | "int4" | "int8" | "numeric" | "float8");
        let units = if is_number && self.chance(50) { "RANGE" } else { "GROUPS" };
        let order = self.maybe(75, |this| sql!["ORDER BY ", key.node, this.direction(), this.frame(units)]);
        let over = sql![" OVER (", self.partition(scope), order, ")"];
        match ty {
            "int8" if self.chance(50) => sql![self.pick(&["rank()", "dense_rank()"]), over],
            "float8" if self.chance(50) => sql!["floor(8 * ", self.pick(&["percent_rank()", "cume_dist()"]), over, ")"],
            _ => self.unordered_aggregate(ty, scope, false, over),
        }
    }

    fn partition(&mut self, scope: &[Leaf]) -> Node {
        self.maybe(60, |this| sql!["PARTITION BY ", this.pick(scope).node, " "])
    }

    fn frame(&mut self, units: &str) -> Node {
        const BOUNDS: [&str; 7] = [
            "UNBOUNDED PRECEDING",
            "3 PRECEDING",
            "1 PRECEDING",
            "CURRENT ROW",
            "0 FOLLOWING",
            "2 FOLLOWING",
            "UNBOUNDED FOLLOWING",
        ];
        self.maybe(65, |this| {
            let start = this.below(BOUNDS.len() - 1);
            let end = this.pick(&BOUNDS[start.max(1)..]);
            let exclusion = this.maybe(30, |this| sql![" EXCLUDE ", this.pick(&["CURRENT ROW", "GROUP", "TIES"])]);
            sql![format!(" {units} BETWEEN {} AND {end}", BOUNDS[start]), exclusion]
        })
    }
}
