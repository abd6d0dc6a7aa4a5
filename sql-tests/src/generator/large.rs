//! Tables of many batches, whose columns between them take every form that the cache and the joins have.

use itertools::Itertools;

use super::expression::Leaf;
use super::tree::Ty;

/// Each table's name and rows.
pub const TABLES: [(&str, usize); 3] = [("facts", 20_000), ("things", 3_000), ("kinds", 200)];

/// A name, a type, and the value in row `#`. Those named `id` or `k_...` have few rows for each value.
const COLUMNS: [(&str, Ty, &str); 17] = [
    ("id", "int4", "#"),
    ("k_dense", "int4", "nullif(# * 7919 % 3500, 17) - 100"),
    ("k_sorted", "int8", "(# / 3)::int8"),
    ("k_sparse", "int8", "(# * 31 % 9000 - 50)::int8 * 1000000000039"),
    ("k_text", "text", "CASE WHEN # % 41 > 0 THEN repeat('key ', # * 13 % 6000 % 5) || # * 13 % 6000 END"),
    ("k_number", "numeric", "(# * 17 % 8000 * 0.25 - 3)::numeric(12, 2)"),
    ("tiny", "int2", "(# * # % 11 - 2)::int2"),
    ("growing", "int4", "CASE WHEN # % 7 <> 3 THEN # % (1 + # / 9) * (1 + # / 15000 * 40) END"),
    ("runs", "int4", "CASE WHEN # / 2500 <> 2 THEN # / 1000 END"),
    ("wide", "int8", "(# % 5 - 2)::int8 * 2147483647 + # % 3"),
    ("price", "numeric", "nullif(# * 4099 % 100000 * 0.01, 40.99)::numeric(15, 2)"),
    ("huge", "numeric", "((# % 9 - 4) * 12345678901234567890.125)::numeric(30, 3)"),
    ("weight", "float8", "nullif(# * 37 % 64, 9)::float8 / 8 - 2"),
    ("label", "text", "(ARRAY['a', 'b', 'ab', '', 'a long string of words', 'B'])[1 + (# * # + # / 6000) % 7]"),
    ("flag", "bool", "nullif(# % 5, 4) > 1"),
    ("day", "date", "date '2023-12-01' + # * 11 % 400"),
    ("moment", "timestamp", "timestamp '2023-12-31' + # * interval '7 minutes'"),
];

/// Where each table is cut into files, in tenths.
const CUTS: [usize; 4] = [0, 1, 7, 10];

/// The columns of any of the tables under an alias.
pub fn leaves(alias: &str) -> Vec<Leaf> {
    let leaf = |(name, ty, formula)| Leaf {
        formula: Some(formula),
        is_key: is_key(name),
        ..Leaf::column(format!("{alias}.{name}"), ty)
    };
    COLUMNS.into_iter().map(leaf).collect()
}

fn is_key(column: &str) -> bool {
    column == "id" || column.starts_with("k_")
}

pub fn setup() -> Vec<String> {
    let items = COLUMNS.iter().map(|(name, _, formula)| format!("{} AS {name}", formula.replace('#', "i"))).join(", ");
    let file = |((table, rows), (from, to)): ((&str, usize), (usize, usize))| {
        let target = if from == 0 { format!("CREATE TABLE {table} AS") } else { format!("INSERT INTO {table}") };
        format!("{target} SELECT {items} FROM generate_series({}, {}) i", rows * from / 10, rows * to / 10 - 1)
    };
    TABLES.into_iter().cartesian_product(CUTS.into_iter().tuple_windows()).map(file).collect()
}

/// PostgreSQL runs a correlated subquery once for each row, and needs these to do so in time.
pub fn indexes() -> impl Iterator<Item = String> {
    let keys = COLUMNS.into_iter().map(|(name, ..)| name).filter(|name| is_key(name));
    TABLES.into_iter().cartesian_product(keys).map(|((table, _), key)| format!("CREATE INDEX ON {table} ({key})"))
}
