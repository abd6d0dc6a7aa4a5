//! Settings that must never change an answer.

/// A named combination of settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub name: &'static str,
    pub settings: &'static [(&'static str, &'static str)],
}

const CODEGEN_OFF: (&str, &str) = ("oribi.codegen", "off");
const CODEGEN_ALWAYS: (&str, &str) = ("oribi.codegen", "always");
const CACHE_OFF: (&str, &str) = ("oribi.column_cache", "off");
const FILTERS_OFF: (&str, &str) = ("oribi.runtime_filters", "off");
const REORDERING_OFF: (&str, &str) = ("oribi.join_reordering", "off");
const PASS_THROUGH_OFF: (&str, &str) = ("oribi.pass_through", "off");
const METADATA_OFF: (&str, &str) = ("oribi.metadata_queries", "off");
/// Without this, the small tables of scripts would never be read from Parquet.
const INLINE_OFF: (&str, &str) = ("oribi.inline_rows", "off");

impl Mode {
    pub const DEFAULT: Mode = Mode { name: "default", settings: &[] };
    pub const CODEGEN_OFF: Mode = Mode { name: "codegen_off", settings: &[CODEGEN_OFF] };
    pub const CODEGEN_ALWAYS: Mode = Mode { name: "codegen_always", settings: &[CODEGEN_ALWAYS, INLINE_OFF] };
    pub const UNCACHED: Mode = Mode { name: "uncached", settings: &[CACHE_OFF] };
    pub const UNCACHED_VECTORISED: Mode =
        Mode { name: "vectorised_uncached", settings: &[CODEGEN_OFF, CACHE_OFF, INLINE_OFF] };
    pub const UNCACHED_COMPILED: Mode = Mode { name: "compiled_uncached", settings: &[CODEGEN_ALWAYS, CACHE_OFF] };
    pub const RUNTIME_FILTERS_OFF: Mode = Mode { name: "runtime_filters_off", settings: &[FILTERS_OFF] };
    pub const JOIN_REORDERING_OFF: Mode = Mode { name: "join_reordering_off", settings: &[REORDERING_OFF] };
    pub const METADATA_QUERIES_OFF: Mode = Mode { name: "metadata_queries_off", settings: &[METADATA_OFF] };
    pub const ALL_OFF: Mode = Mode {
        name: "all_off",
        settings: &[CODEGEN_OFF, CACHE_OFF, FILTERS_OFF, REORDERING_OFF, METADATA_OFF, PASS_THROUGH_OFF, INLINE_OFF],
    };

    /// Not among [`ALL`](Self::ALL), as a query may fail for want of memory.
    pub const SPILLING: Mode = Mode { name: "spilling", settings: &[("oribi.query_memory", "2MB")] };

    /// For the nodes of a [`Cluster`](crate::Cluster), and so not among [`ALL`](Self::ALL).
    pub const DISTRIBUTED: Mode =
        Mode { name: "distributed", settings: &[("oribi.distribution", "always"), INLINE_OFF] };

    pub const ALL: [Mode; 10] = [
        Mode::DEFAULT,
        Mode::CODEGEN_OFF,
        Mode::CODEGEN_ALWAYS,
        Mode::UNCACHED,
        Mode::UNCACHED_VECTORISED,
        Mode::UNCACHED_COMPILED,
        Mode::RUNTIME_FILTERS_OFF,
        Mode::JOIN_REORDERING_OFF,
        Mode::METADATA_QUERIES_OFF,
        Mode::ALL_OFF,
    ];

    /// Between them, these take every setting to each of its values.
    pub const CORE: [Mode; 3] = [Mode::DEFAULT, Mode::CODEGEN_ALWAYS, Mode::ALL_OFF];

    pub fn reorders_joins(self) -> bool {
        !self.settings.contains(&REORDERING_OFF)
    }

    pub fn caches_columns(self) -> bool {
        !self.settings.contains(&CACHE_OFF)
    }

    /// The settings as start-up options, which outlast a script's `RESET ALL`.
    pub(crate) fn options(self) -> String {
        self.settings.iter().map(|(name, value)| format!("-c {name}={value}")).collect::<Vec<_>>().join(" ")
    }
}
