//! The log stores [`Delta`] through serde, so the names of its fields and variants are the warehouse format.
//! These tests hold them to the warehouses in `sql-tests/warehouses/`, which releases wrote and which never change.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use oribi_snapshot::Delta;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The delta of every record and checkpoint, as it is stored.
fn stored_deltas() -> Vec<String> {
    let warehouses = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sql-tests/warehouses");
    let warehouses = entries(&warehouses).filter(|path| path.is_dir());
    let files = warehouses.flat_map(|path| entries(&path.join("_log")).chain([path.join("_checkpoint.json")]));
    files.map(|file| fs::read_to_string(file).unwrap().lines().nth(1).unwrap().to_owned()).collect()
}

/// A renamed variant fails to read. A renamed or added field may read, but is then written differently.
#[test]
fn what_is_stored_is_written_back_the_same() {
    for stored in stored_deltas() {
        let delta: Delta = serde_json::from_str(&stored).unwrap_or_else(|error| panic!("{error}: {stored}"));
        let advice = "the stored form changed: see \"Changing the format\" in docs/warehouse-format.md";
        assert_eq!(serde_json::to_string(&delta).unwrap(), stored, "{advice}");
    }
}

/// Misspells each capitalised string in turn. Where that was a variant, serde's complaint lists all of its enum's.
#[test]
fn every_variant_is_in_a_stored_warehouse() {
    let mut found = BTreeMap::<Vec<String>, BTreeSet<String>>::new();
    for stored in stored_deltas() {
        for (quote, _) in stored.match_indices('"') {
            let (before, rest) = stored.split_at(quote + 1);
            if rest.starts_with(|first: char| first.is_ascii_uppercase())
                && let Err(error) = serde_json::from_str::<Delta>(&format!("{before}?{rest}"))
                && let Some(names) = error.to_string().strip_prefix("unknown variant `?")
            {
                let mut names = names.split('`').step_by(2).map(str::to_owned);
                let name = names.next().unwrap();
                found.entry(names.collect()).or_default().insert(name);
            }
        }
    }
    assert!(found.len() >= 7, "only {} enums were found", found.len());
    for (variants, stored) in found {
        // The binder settles `Type::Unknown` before anything is stored.
        let missing: Vec<_> = variants.iter().filter(|name| !stored.contains(*name) && *name != "Unknown").collect();
        assert!(missing.is_empty(), "no warehouse holds {missing:?} of {variants:?}");
    }
}
