//! Seeded, random, well-typed queries, compared with PostgreSQL and across the settings that never change an answer.
//!
//! There are two sorts. A [`call`] query tries one function, operator or cast on extreme values; successive seeds go
//! through every one in turn. A relational [`query`] joins, groups and nests small [`tables`] full of NULLs and
//! duplicates. The [`judge`] runs each and shrinks any failure.

mod aggregate;
mod call;
mod expression;
mod forms;
mod from;
mod judge;
mod query;
mod tables;
mod tree;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;

use anyhow::{Result, ensure};
use itertools::Itertools;

use self::expression::{Generator, Grammar};
use self::forms::Form;
use self::judge::{Case, Family, Judge, Verdict};
use crate::environment::data_folder;
use crate::{Server, SqlError};

/// After this many failures, more are only counted.
const MAX_REPORTS: usize = 60;
/// A prime, so that a short run of seeds is spread over all the forms and a long one misses none.
const FORM_STRIDE: u64 = 7919;

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Calls,
    Relational,
}

/// Runs the query of each seed and prints the failures, shrunk. With `names`, calls are of those functions only.
pub fn run(sort: Sort, seeds: Range<u64>, names: &[String]) -> Result<()> {
    let server = Server::builder().start()?;
    let judge = Judge::new(&server)?;
    let grammar = Grammar::new(forms::load(&judge.postgres, &judge.oribi[0].1)?);
    let forms = grammar.forms.iter().filter(|form| names.is_empty() || names.contains(&form.name)).collect_vec();
    ensure!(!forms.is_empty(), "there is no such function");

    let mut tally: BTreeMap<String, usize> = BTreeMap::new();
    let (mut reported, mut compared, mut failures) = (BTreeSet::new(), BTreeSet::new(), 0);
    for seed in seeds.clone() {
        let form = (sort == Sort::Calls).then(|| forms[(seed * FORM_STRIDE % forms.len() as u64) as usize]);
        let case = case(&grammar, form, seed);
        let (verdict, mode) = judge.judge(&case, |_| true);
        let outcome = match verdict {
            Verdict::SameRows => {
                compared.extend(form.map(|form| &form.name));
                "same rows".to_owned()
            }
            Verdict::SameError => "same error".to_owned(),
            Verdict::Skipped => "not comparable".to_owned(),
            Verdict::Unsupported(message) => format!("refused: {message}"),
            Verdict::Differs(difference) => {
                failures += 1;
                ensure!(difference.kind != SqlError::NO_ANSWER, "seed {seed}: {}\n{}", case.query, server.log());
                let cause = match (form, &*difference.kind) {
                    (Some(form), _) => form.name.clone(),
                    (None, "rows" | "order") => seed.to_string(),
                    (None, _) => difference.detail.replace(|c: char| c.is_ascii_digit(), ""),
                };
                if reported.len() < MAX_REPORTS && reported.insert((difference.kind.clone(), cause)) {
                    let (query, difference) = judge.shrink(case, difference, mode);
                    println!("seed {seed}, {}: {query}\n    {:.300}", mode.name, difference.detail);
                }
                "DIFFERENT".to_owned()
            }
        };
        *tally.entry(outcome).or_default() += 1;
    }

    println!("{}", tally.iter().map(|(outcome, count)| format!("{count:>7} {outcome}")).join("\n"));
    if sort == Sort::Calls && seeds.count() >= 2 * forms.len() {
        let missed = forms.iter().map(|form| &form.name).filter(|name| !compared.contains(name)).unique().join(", ");
        println!("{} forms under {} names gave rows to compare; these did not: {missed}", forms.len(), compared.len());
    }
    if failures > 0 {
        server.log().lines().filter(|line| line.contains("panicked at")).unique().for_each(|line| println!("{line}"));
        let path = data_folder().join("generator-tables.sql");
        fs::create_dir_all(data_folder())?;
        fs::write(&path, tables::setup().join(";\n") + ";\n")?;
        anyhow::bail!("{failures} queries differ from PostgreSQL; {} makes their tables", path.display());
    }
    drop(judge);
    server.finish()
}

fn case(grammar: &Grammar, form: Option<&Form>, seed: u64) -> Case {
    let mut generator = Generator::new(grammar, seed);
    let Some(form) = form else {
        let (query, order) = generator.relational_query();
        return Case { query, family: Family::Relational(order) };
    };
    let depth = generator.pick(&[0, 0, 0, 1, 2]);
    Case {
        query: generator.call_query(form, depth),
        family: if depth == 0 { Family::Call } else { Family::NestedCalls },
    }
}
