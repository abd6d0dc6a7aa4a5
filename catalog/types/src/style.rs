//! The session settings that decide how values read and print.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::datetime::Zone;
use crate::{Error, Result, error};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Style {
    pub time_zone: Zone,
    pub date_style: DateStyle,
    pub interval_style: IntervalStyle,
    pub extra_float_digits: i32,
    /// The instant that the texts `now` and `today` refer to; the system's clock if `None`.
    pub now: Option<i64>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            time_zone: Zone::utc(),
            date_style: DateStyle::default(),
            interval_style: IntervalStyle::default(),
            extra_float_digits: 1,
            now: None,
        }
    }
}

impl Style {
    pub(crate) fn now(&self) -> i64 {
        self.now.unwrap_or_else(|| jiff::Timestamp::now().as_microsecond())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DateStyle {
    pub format: DateFormat,
    pub order: DateOrder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateFormat {
    #[default]
    Iso,
    Sql,
    Postgres,
    German,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    #[default]
    Mdy,
    Dmy,
    Ymd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum IntervalStyle {
    #[default]
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

fn invalid(setting: &str, text: &str) -> Error {
    error!(InvalidParameterValue, "invalid value for parameter \"{setting}\": \"{text}\"")
}

impl DateStyle {
    /// Reads a format, an order or both; the half that `text` leaves out stays as in `current`.
    pub fn parse(text: &str, current: DateStyle) -> Result<DateStyle> {
        let (mut format, mut order, mut rest) = (None, None, current);
        for word in text.to_ascii_lowercase().split(',').map(str::trim) {
            let mut set_format = |new| format.replace(new).is_some_and(|old| old != new);
            let mut set_order = |new| order.replace(new).is_some_and(|old| old != new);
            let conflicts = match word {
                "iso" => set_format(DateFormat::Iso),
                "sql" => set_format(DateFormat::Sql),
                "postgres" => set_format(DateFormat::Postgres),
                "german" => {
                    rest.order = DateOrder::Dmy;
                    set_format(DateFormat::German)
                }
                "mdy" | "us" | "noneuro" | "noneuropean" => set_order(DateOrder::Mdy),
                "dmy" | "euro" | "european" => set_order(DateOrder::Dmy),
                "ymd" => set_order(DateOrder::Ymd),
                "default" => {
                    rest = DateStyle::default();
                    false
                }
                _ => return Err(invalid("DateStyle", text).with_detail(format!("Unrecognized key word: \"{word}\"."))),
            };
            if conflicts {
                return Err(invalid("DateStyle", text).with_detail("Conflicting \"datestyle\" specifications."));
            }
        }
        Ok(DateStyle { format: format.unwrap_or(rest.format), order: order.unwrap_or(rest.order) })
    }
}

impl fmt::Display for DateStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = ["ISO", "SQL", "Postgres", "German"][self.format as usize];
        write!(f, "{format}, {}", ["MDY", "DMY", "YMD"][self.order as usize])
    }
}

impl IntervalStyle {
    pub fn parse(text: &str) -> Result<IntervalStyle> {
        [Self::Postgres, Self::PostgresVerbose, Self::SqlStandard, Self::Iso8601]
            .into_iter()
            .find(|style| style.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| invalid("IntervalStyle", text))
    }
}

impl fmt::Display for IntervalStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["postgres", "postgres_verbose", "sql_standard", "iso_8601"][*self as usize])
    }
}
