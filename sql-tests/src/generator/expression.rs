//! Random expressions of a wanted type.

use std::collections::HashMap;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::forms::{Form, Kind};
use super::tree::{ATOM, Key, Node, Ty, sql};
use super::values::{literal, quote, values, vocabulary};

/// The forms to choose from.
pub struct Grammar {
    pub forms: Vec<Form>,
    /// Scalar forms by their result and by whether they must be total, then by name, so that each name is as likely.
    scalars: HashMap<(Ty, bool), Vec<Vec<Form>>>,
}

impl Grammar {
    pub fn new(forms: Vec<Form>) -> Grammar {
        let mut scalars: HashMap<_, Vec<Vec<Form>>> = HashMap::new();
        for form in forms.iter().filter(|form| form.kind == Kind::Scalar) {
            for total in [false, form.is_total].into_iter().dedup() {
                let names = scalars.entry((form.result, total)).or_default();
                match names.iter_mut().find(|overloads| overloads[0].name == form.name) {
                    Some(overloads) => overloads.push(form.clone()),
                    None => names.push(vec![form.clone()]),
                }
            }
        }
        Grammar { forms, scalars }
    }
}

/// Something that an expression can read: a column, or above a `GROUP BY`, a key or an aggregate.
#[derive(Clone)]
pub struct Leaf {
    pub node: Node,
    pub ty: Ty,
    /// Whether a subquery can read it too.
    pub is_column: bool,
    /// Whether few rows of a large table share a value, so that a join on it stays small.
    pub is_key: bool,
    /// The value in row `#` of a large table.
    pub formula: Option<&'static str>,
}

impl Leaf {
    pub fn column(name: String, ty: Ty) -> Leaf {
        Leaf { is_column: true, ..Leaf::computed(Node::from(name).typed(ty, ATOM), ty) }
    }

    pub fn computed(node: Node, ty: Ty) -> Leaf {
        Leaf { node, ty, is_column: false, is_key: false, formula: None }
    }
}

/// The state of making one query.
pub struct Generator<'a> {
    pub grammar: &'a Grammar,
    random: StdRng,
    /// Whether to keep to total forms.
    pub is_relational: bool,
    /// Whether to read the large tables.
    pub is_large: bool,
    /// How many constants in a hundred are extreme.
    pub extreme_percent: usize,
    /// How many more subqueries the query may have.
    pub subqueries: usize,
    /// When set, a column that is wanted is made up and added here.
    pub invented: Option<Vec<(Key, Leaf)>>,
    /// The common table expressions in scope.
    pub common_tables: Vec<(String, Vec<Ty>)>,
    last_key: Key,
}

impl<'a> Generator<'a> {
    pub fn new(grammar: &'a Grammar, seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let common_tables = Vec::new();
        Generator {
            grammar,
            random,
            is_relational: false,
            is_large: false,
            extreme_percent: 0,
            subqueries: 0,
            invented: None,
            common_tables,
            last_key: 0,
        }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.random.random_range(0..limit)
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// A new key, which also serves to make a name unique.
    pub fn key(&mut self) -> Key {
        self.last_key += 1;
        self.last_key
    }

    pub fn removable(&mut self, node: Node) -> Node {
        node.removable(self.key())
    }

    /// With the given chance, a removable clause; otherwise nothing.
    pub fn maybe(&mut self, percent: usize, clause: impl FnOnce(&mut Self) -> Node) -> Node {
        if !self.chance(percent) {
            return Node::default();
        }
        clause(self).removable(self.key())
    }

    pub fn value(&mut self, ty: Ty, null_percent: usize, extreme_percent: usize) -> Option<&'static str> {
        let values = values(ty, self.chance(extreme_percent));
        (!self.chance(null_percent)).then(|| self.pick(&values))
    }

    pub fn constant(&mut self, ty: Ty) -> Node {
        literal(self.value(ty, 6, self.extreme_percent), ty)
    }

    pub fn expression(&mut self, ty: Ty, scope: &[Leaf], depth: usize) -> Node {
        if depth > 0 && self.subqueries > 0 && self.chance(if ty == "bool" { 25 } else { 6 }) {
            return self.subquery_expression(ty, scope);
        }
        let grammar = self.grammar;
        let stops = depth == 0 || self.chance(if ty == "bool" { 5 } else { 35 });
        match grammar.scalars.get(&(ty, self.is_relational)) {
            Some(names) if !stops => {
                let overloads = &names[self.below(names.len())];
                let form = &overloads[self.below(overloads.len())];
                self.fill(&form.template, scope, depth - 1).typed(ty, form.precedence)
            }
            _ => self.leaf(ty, scope),
        }
    }

    fn leaf(&mut self, ty: Ty, scope: &[Leaf]) -> Node {
        let leaves = scope.iter().filter(|leaf| leaf.ty == ty).collect_vec();
        if self.chance(25) || (leaves.is_empty() && self.invented.is_none()) {
            return self.constant(ty);
        }
        if !self.is_relational && self.chance(5) {
            // The server has to work out its type.
            return Node::from(quote(self.value(ty, 10, 50))).typed(ty, ATOM);
        }
        let key = self.key();
        let Some(invented) = &mut self.invented else { return self.pick(&leaves).node.clone() };
        let leaf = Leaf::column(format!("c{key}"), ty);
        invented.push((key, leaf.clone()));
        leaf.node
    }

    /// Fills in the braces of a template.
    pub fn fill(&mut self, template: &str, scope: &[Leaf], depth: usize) -> Node {
        let parts = template.split(['{', '}']).enumerate().map(|(index, part)| {
            let (name, precedence) = part.split_once(':').unwrap_or((part, "0"));
            let ty = |name| super::values::types().find(|ty| *ty == name).expect("a template names a known type");
            match (index % 2, vocabulary(name), name.strip_prefix("constant ")) {
                (0, ..) => Node::from(part),
                (_, Some(words), _) => Node::from(self.pick(&words)),
                (.., Some(name)) => self.constant(ty(name)),
                _ => self.expression(ty(name), scope, depth).operand(precedence.parse().expect("a precedence")),
            }
        });
        Node::list("", parts.collect_vec())
    }

    /// A condition, most often of the simple kind that plans treat specially.
    pub fn predicate(&mut self, scope: &[Leaf]) -> Node {
        if scope.is_empty() || self.chance(45) {
            return self.expression("bool", scope, 2);
        }
        let others = if self.chance(60) { &[] } else { scope };
        let first = self.comparison(scope, others, 25);
        match self.below(4) {
            0 => sql![first, " AND ", self.predicate(scope).operand(3)].typed("bool", 2),
            1 => sql![first, " OR ", self.predicate(scope).operand(2)].typed("bool", 1),
            _ => first,
        }
    }

    /// Compares something from `left` with something like it from `right`, or failing that with a constant.
    pub fn comparison(&mut self, left: &[Leaf], right: &[Leaf], equal_percent: usize) -> Node {
        let is_number = |ty| matches!(ty, "int2" | "int4" | "int8" | "numeric" | "float8");
        let pairs = left.iter().cartesian_product(right);
        let pairs = pairs.filter(|(a, b)| a.ty == b.ty || (is_number(a.ty) && is_number(b.ty))).collect_vec();
        let keyed = pairs.iter().copied().filter(|(a, b)| a.is_key && (b.is_key || b.formula.is_none())).collect_vec();
        let pairs = if keyed.is_empty() { pairs } else { keyed };
        // Most pairs are of mixed numbers, but most real keys are of one type.
        let alike = pairs.iter().copied().filter(|(a, b)| a.ty == b.ty).collect_vec();
        let pairs = if self.chance(70) { alike } else { pairs };
        let (first, second) = if pairs.is_empty() {
            let leaf = self.pick(left);
            let row = self.pick(&[0, 5, 150, 1999, 2048, 14000, 19999]).to_string();
            let in_some_row = leaf.formula.map(|formula| Node::from(formula.replace('#', &row)).typed(leaf.ty, 0));
            let other = match in_some_row {
                // Scans and compiled loops turn constants into the column's own narrow form, which they may not fit.
                _ if self.chance(25) => {
                    let ty = match leaf.ty {
                        "date" | "timestamp" => self.pick(&["date", "timestamp", "timestamptz"]),
                        ty if is_number(ty) => self.pick(&["int2", "int4", "int8", "numeric", "float8"]),
                        ty => ty,
                    };
                    literal(self.value(ty, 2, 70), ty)
                }
                Some(value) => value,
                None => self.constant(leaf.ty),
            };
            (leaf.node, other)
        } else {
            let (first, second) = self.pick(&pairs);
            (first.node.clone(), second.node.clone())
        };
        let others = [" <> ", " < ", " <= ", " >= ", " IS NOT DISTINCT FROM "];
        let operator = if self.chance(equal_percent) { " = " } else { self.pick(&others) };
        sql![first.operand(6), operator, second.operand(6)].typed("bool", if operator.contains("IS") { 4 } else { 5 })
    }
}
