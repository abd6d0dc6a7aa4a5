//! Generates `docs/functions.md` from the registry. Set `ORIBI_RECORD=1` to write it.

use std::collections::BTreeMap;
use std::fmt::Write;

use oribi_functions::{Function, FunctionKind};
use oribi_types::text::{self, Style};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

const INTRODUCTION: &str = "# Functions and operators

Each behaves as PostgreSQL 15's of the same name does, but for the differences in [sql.md](sql.md). Two aggregates are
not in PostgreSQL 15: `ndv` (or `approx_count_distinct`) counts distinct values, exactly up to 2,047 and then to about
1%, and `any_value` gives one of a group's values that is not NULL.

This page is generated from the registry: `ORIBI_RECORD=1 cargo test --release --workspace --test functions manual`.
";

const SECTIONS: [&str; 5] =
    ["Operators", "Scalar functions", "Set-returning functions", "Aggregates", "Window functions"];

fn section(function: Function) -> usize {
    match function.kind() {
        FunctionKind::Scalar => usize::from(!function.is_operator()),
        FunctionKind::Set => 2,
        FunctionKind::Aggregate | FunctionKind::OrderedSet { .. } => 3,
        FunctionKind::Window => 4,
    }
}

fn signature(function: Function) -> String {
    let mut parameters: Vec<String> = function.parameters().iter().map(ToString::to_string).collect();
    for (parameter, name) in parameters.iter_mut().zip(function.parameter_names()) {
        *parameter = format!("{name} {parameter}");
    }
    for (parameter, default) in parameters.iter_mut().rev().zip(function.defaults().iter().rev()) {
        let value = default.as_literal().filter(|value| !value.is_null());
        let shown =
            value.map_or("NULL".into(), |value| format!("'{}'", text::format(value, &default.ty, &Style::default())));
        write!(parameter, " = {shown}").unwrap();
    }
    parameters.extend(function.is_variadic().then(|| "...".to_owned()));
    let arguments = match function.kind() {
        FunctionKind::OrderedSet { .. } if function.is_variadic() => {
            format!("({0}) WITHIN GROUP ({0})", parameters.join(", "))
        }
        FunctionKind::OrderedSet { direct } => {
            format!("({}) WITHIN GROUP ({})", parameters[..direct].join(", "), parameters[direct..].join(", "))
        }
        _ => format!("({})", parameters.join(", ")),
    };
    let shortened = [("timestamp with time zone", "timestamptz"), (" without time zone", "")];
    shortened
        .iter()
        .fold(format!("`{arguments} → {}`", function.result()), |text, (long, short)| text.replace(long, short))
}

fn page() -> String {
    let mut sections: [BTreeMap<&str, Vec<String>>; 5] = Default::default();
    for function in Function::all().filter(|function| !function.is_internal()) {
        sections[section(function)].entry(function.name()).or_default().push(signature(function));
    }
    let mut page = INTRODUCTION.to_owned();
    for (title, functions) in SECTIONS.iter().zip(sections) {
        write!(page, "\n## {title}\n\n| Name | Arguments and result |\n|---|---|\n").unwrap();
        for (name, signatures) in functions {
            writeln!(page, "| `{}` | {} |", name.replace('|', "\\|"), signatures.join("<br>")).unwrap();
        }
    }
    page
}

#[test]
fn the_manual_lists_the_registry() -> std::io::Result<()> {
    if std::env::var_os("ORIBI_RECORD").is_some() {
        std::fs::write(PAGE, page())?;
    }
    assert!(std::fs::read_to_string(PAGE)? == page(), "docs/functions.md is stale: run this test with ORIBI_RECORD=1");
    Ok(())
}
