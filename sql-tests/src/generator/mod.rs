//! Seeded, random, well-typed queries, compared with PostgreSQL and across the settings that never change an answer.
//!
//! There are two sorts. A [`call`] query tries one function, operator or cast on extreme values; successive seeds go
//! through every one in turn. A relational [`query`] joins, groups and nests small [`tables`] full of NULLs and
//! duplicates, or [`large`] ones. The [`judge`] runs each and shrinks any failure.

mod aggregate;
mod call;
mod expression;
mod forms;
mod from;
mod judge;
mod large;
mod query;
mod tables;
mod tree;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use self::expression::{Generator, Grammar};
use self::forms::Form;
use self::judge::{Case, Family, Judge, Verdict};
use crate::environment::data_folder;
use crate::{Server, SqlError};

/// After this many failures, more are only counted.
const MAX_REPORTS: usize = 60;
/// A prime, so that a short run of seeds is spread over all the forms and a long one misses none.
const STRIDE: u64 = 7919;
const SETTINGS: [&str; 5] = [
    "SET TIME ZONE 'America/New_York'; ",
    "SET TIME ZONE 'Australia/Lord_Howe'; SET IntervalStyle = iso_8601; ",
    "SET TIME ZONE 'Asia/Kolkata'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; ",
    "SET TIME ZONE 'America/Sao_Paulo'; SET DateStyle = 'Postgres'; SET IntervalStyle = postgres_verbose; ",
    "SET TIME ZONE -3.5; SET DateStyle = 'German'; ",
];
const DIFFERENT: &str = "DIFFERENT";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Calls,
    Relational,
    /// Relational queries of the [`large`] tables.
    Large,
}

impl Sort {
    /// The statements that make its tables. They are the same for every seed, so that a failure is one line of SQL.
    fn setup(self) -> Vec<String> {
        if self == Sort::Large { large::setup() } else { tables::setup() }
    }
}

/// Runs the query of each seed and prints the failures, shrunk. With `names`, calls are of those functions only.
pub fn run(server: &Server, sort: Sort, seeds: Range<u64>, names: &[String]) -> Result<()> {
    let judge = Judge::new(server, sort)?;
    let grammar = Grammar::new(forms::load(&judge.postgres, &judge.oribi[0].1)?);
    judge.limit_time()?;
    let forms = grammar.forms.iter().filter(|form| names.is_empty() || names.contains(&form.name)).collect_vec();
    ensure!(!forms.is_empty(), "there is no such function");
    let by_name =
        forms.iter().copied().into_group_map_by(|form| &form.name).into_iter().sorted_by_key(|(name, _)| *name);
    let by_name = by_name.map(|(_, overloads)| overloads).collect_vec();

    let mut tally = Tally::default();
    for seed in seeds.clone() {
        // Half the seeds go through the names, or those with many overloads would get nearly all of them.
        let form = (sort == Sort::Calls).then(|| match seed % 2 {
            0 => *turn(&forms, seed / 2),
            _ => *turn(turn(&by_name, seed / 2).as_slice(), seed / 2 / by_name.len() as u64),
        });
        tally.try_seed(&judge, case(&grammar, sort, form, seed), form, seed).with_context(|| server.log())?;
    }

    println!("{}", tally.outcomes.iter().map(|(outcome, count)| format!("{count:>7} {outcome}")).join("\n"));
    if sort == Sort::Calls && seeds.count() >= 2 * forms.len() {
        let missed = by_name.iter().map(|forms| &forms[0].name).filter(|name| !tally.compared.contains(*name));
        let (forms, names) = (forms.len(), by_name.len());
        println!(
            "Tried {forms} forms under {names} names. Those that gave no rows to compare: [{}]",
            missed.format(", ")
        );
    }
    if let Some(failures) = tally.outcomes.get(DIFFERENT) {
        server.log().lines().filter(|line| line.contains("panicked at")).unique().for_each(|line| println!("{line}"));
        let path = data_folder().join(format!("tables-for-{sort:?}.sql").to_lowercase());
        fs::create_dir_all(data_folder())?;
        fs::write(&path, sort.setup().join(";\n") + ";\n")?;
        bail!("{failures} queries differ from PostgreSQL; {} makes their tables", path.display());
    }
    server.check_idle()
}

fn turn<T>(items: &[T], number: u64) -> &T {
    &items[(number * STRIDE % items.len() as u64) as usize]
}

#[derive(Default)]
struct Tally {
    outcomes: BTreeMap<String, usize>,
    /// The names of the forms that gave the same rows.
    compared: BTreeSet<String>,
    /// The kinds and causes of the failures that have been printed.
    reported: BTreeSet<(String, String)>,
}

impl Tally {
    fn try_seed(&mut self, judge: &Judge, case: Case, form: Option<&Form>, seed: u64) -> Result<()> {
        let (verdict, mode) = judge.judge(&case, |_| true);
        let outcome = match verdict {
            Verdict::SameRows => {
                self.compared.extend(form.map(|form| form.name.clone()));
                "same rows".to_owned()
            }
            Verdict::SameError => "same error".to_owned(),
            Verdict::Skipped => "not comparable".to_owned(),
            Verdict::Refused(message) => {
                let outcome = format!("refused: {message}");
                if !self.outcomes.contains_key(&outcome) {
                    println!("seed {seed} is the first to be {outcome}\n    {:.1000}", case.query.to_string());
                }
                outcome
            }
            Verdict::Differs(difference) if let Some(reason) = difference.known_reason(&case.query) => {
                format!("known: {reason}")
            }
            Verdict::Differs(difference) => {
                ensure!(difference.kind != SqlError::NO_ANSWER, "no answer to seed {seed}: {}", case.query);
                let cause = match (form, &*difference.kind) {
                    (Some(form), _) => form.name.clone(),
                    (None, "rows" | "order") => seed.to_string(),
                    (None, _) => difference.detail.replace(|c: char| c.is_ascii_digit(), ""),
                };
                if self.reported.len() < MAX_REPORTS && self.reported.insert((difference.kind.clone(), cause)) {
                    let settings = case.settings;
                    let (query, difference) = judge.shrink(case, difference, mode);
                    println!("seed {seed}, {}: {settings}{query}\n    {:.300}", mode.name, difference.detail);
                }
                DIFFERENT.to_owned()
            }
        };
        *self.outcomes.entry(outcome).or_default() += 1;
        Ok(())
    }
}

fn case(grammar: &Grammar, sort: Sort, form: Option<&Form>, seed: u64) -> Case {
    let mut generator = Generator::new(grammar, seed);
    generator.is_large = sort == Sort::Large;
    let Some(form) = form else {
        let (query, order) = generator.relational_query();
        return Case { query, family: Family::Relational(order), settings: "" };
    };
    let depth = generator.pick(&[0, 0, 0, 1, 2]);
    let is_temporal =
        ["date", "time", "interval"].iter().any(|ty| form.template.contains(ty) || form.result.contains(ty));
    Case {
        settings: if is_temporal && generator.chance(40) { generator.pick(&SETTINGS) } else { "" },
        query: generator.call_query(form, depth),
        family: if depth == 0 { Family::Call } else { Family::NestedCalls },
    }
}
