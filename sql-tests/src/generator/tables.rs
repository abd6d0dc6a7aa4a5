//! The small tables that generated queries read.

use itertools::Itertools;

use super::expression::{Generator, Grammar, Leaf};
use super::tree::Ty;
use super::values::{quote, types};

/// Each also has a unique `id`.
pub struct Table {
    pub name: &'static str,
    pub rows: usize,
    null_percent: usize,
    extreme_percent: usize,
    /// Its columns, unless it has one of every type.
    declared: &'static [Column],
}

/// A name, a type, and that type as it is declared.
type Column = (&'static str, Ty, &'static str);

const NUMBERS: &[Column] = &[
    ("a", "int4", "int4"),
    ("b", "int4", "int4"),
    ("s", "int2", "int2"),
    ("l", "int8", "int8"),
    ("n", "numeric", "numeric(12, 2)"),
    ("f", "float8", "float8"),
    ("t", "text", "text"),
    ("p", "bool", "bool"),
];

const OTHERS: &[Column] = &[
    ("a", "int4", "int4"),
    ("l", "int8", "int8"),
    ("n", "numeric", "numeric"),
    ("t", "text", "text"),
    ("v", "varchar", "varchar(5)"),
    ("d", "date", "date"),
    ("ts", "timestamp", "timestamp"),
    ("r", "int4[]", "int4[]"),
];

const EXTREMES: &[Column] = &[
    ("a", "int4", "int4"),
    ("s", "int2", "int2"),
    ("l", "int8", "int8"),
    ("t", "text", "text"),
    ("d", "date", "date"),
];

pub const RELATIONAL: [Table; 6] = [
    Table { name: "t1", rows: 9, null_percent: 20, extreme_percent: 0, declared: NUMBERS },
    Table { name: "t2", rows: 7, null_percent: 25, extreme_percent: 0, declared: OTHERS },
    Table { name: "no_nulls", rows: 24, null_percent: 0, extreme_percent: 0, declared: NUMBERS },
    Table { name: "sparse", rows: 4, null_percent: 70, extreme_percent: 0, declared: OTHERS },
    Table { name: "extremes", rows: 10, null_percent: 15, extreme_percent: 50, declared: EXTREMES },
    Table { name: "empty", rows: 0, null_percent: 0, extreme_percent: 0, declared: NUMBERS },
];

pub const EVERY_TYPE: Table =
    Table { name: "every_type", rows: 40, null_percent: 10, extreme_percent: 55, declared: &[] };

/// How many statements fill a table, so that it has several files.
const INSERTS: usize = 2;

impl Table {
    fn columns(&self) -> Vec<(String, Ty, &'static str)> {
        match self.declared {
            [] => types().map(|ty| (format!("c_{}", ty.replace("[]", "s")), ty, ty)).collect(),
            declared => declared.iter().map(|&(name, ty, declared)| (name.to_owned(), ty, declared)).collect(),
        }
    }

    /// Its columns under an alias, `id` first.
    pub fn leaves(&self, alias: &str) -> Vec<Leaf> {
        let columns = std::iter::once(("id".to_owned(), "int4", "")).chain(self.columns());
        columns.map(|(name, ty, _)| Leaf::column(format!("{alias}.{name}"), ty)).collect()
    }
}

pub fn setup() -> Vec<String> {
    let grammar = Grammar::new(Vec::new());
    let mut generator = Generator::new(&grammar, 0);
    let mut statements = Vec::new();
    for table in RELATIONAL.iter().chain([&EVERY_TYPE]) {
        let columns = table.columns();
        let declarations = columns.iter().map(|(name, _, declared)| format!("{name} {declared}")).join(", ");
        statements.push(format!("CREATE TABLE {} (id int4, {declarations})", table.name));
        let mut row = |id| {
            let mut value = |ty| quote(generator.value(ty, table.null_percent, table.extreme_percent));
            format!("({id}, {})", columns.iter().map(|(_, ty, _)| value(*ty)).join(", "))
        };
        for ids in &(0..table.rows).chunks(table.rows.div_ceil(INSERTS).max(1)) {
            statements.push(format!("INSERT INTO {} VALUES {}", table.name, ids.map(&mut row).join(", ")));
        }
    }
    statements
}
