//! Checks the text given for a setting, and puts it in the form that `SHOW` prints.

use oribi_functions::system::split_identifiers;
use oribi_types::datetime::Zone;
use oribi_types::text::{self, DateStyle, IntervalStyle, Style};
use oribi_types::{Error, Result, bail, error};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bool,
    Integer(i64, i64),
    Quantity(Unit),
    /// A time, or -1 for never.
    Threshold,
    Choice(&'static [&'static str]),
    /// PostgreSQL takes other values too, and Oribi does not do what they ask.
    Only(&'static [&'static str]),
    Text,
    /// A list of identifiers.
    Names,
    Encoding,
    DateStyle,
    IntervalStyle,
    TimeZone,
    Fixed,
}

/// What a bare number counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Milliseconds,
    Kilobytes,
}

impl Unit {
    /// Each suffix with its size, those that are printed first and from the largest down.
    fn suffixes(self) -> &'static [(&'static str, f64)] {
        const MB: f64 = 1024.0;
        const GB: f64 = MB * MB;
        match self {
            Unit::Milliseconds => &[("d", 864e5), ("h", 36e5), ("min", 6e4), ("s", 1e3), ("ms", 1.0), ("us", 1e-3)],
            Unit::Kilobytes => &[
                ("TB", GB * MB),
                ("GB", GB),
                ("MB", MB),
                ("kB", 1.0),
                ("B", 1.0 / MB),
                ("TiB", GB * MB),
                ("GiB", GB),
                ("MiB", MB),
                ("KiB", 1.0),
            ],
        }
    }

    pub fn parse(self, text: &str) -> Option<i64> {
        let text = text.trim();
        let number = text.trim_end_matches(|last: char| last.is_ascii_alphabetic());
        let size = match &text[number.len()..] {
            "" => 1.0,
            suffix => self.suffixes().iter().find(|(known, _)| known.eq_ignore_ascii_case(suffix))?.1,
        };
        Some((number.trim_end().parse::<f64>().ok()? * size).round_ties_even() as i64)
    }

    fn format(self, amount: i64) -> String {
        let mut whole = self.suffixes().iter().map(|&(suffix, size)| (suffix, size as i64));
        match whole.find(|&(_, size)| amount > 0 && amount % size == 0) {
            Some((suffix, size)) => format!("{}{suffix}", amount / size),
            None => amount.to_string(),
        }
    }

    pub fn symbol(self) -> &'static str {
        if self == Unit::Milliseconds { "ms" } else { "kB" }
    }
}

impl Kind {
    pub fn unit(self) -> Option<Unit> {
        match self {
            Kind::Quantity(unit) => Some(unit),
            Kind::Threshold => Some(Unit::Milliseconds),
            _ => None,
        }
    }

    pub fn range(self) -> Option<(i64, i64)> {
        match self {
            Kind::Integer(least, most) => Some((least, most)),
            Kind::Quantity(_) => Some((0, i32::MAX.into())),
            Kind::Threshold => Some((-1, i32::MAX.into())),
            _ => None,
        }
    }

    pub(super) fn canonical(self, name: &str, text: &str, current: &Style) -> Result<String> {
        let invalid = || error!(InvalidParameterValue, "invalid value for parameter \"{name}\": \"{text}\"");
        let switch = text::parse_bool(text).map(|on| if on { "on" } else { "off" });
        let among = |choices: &[&str]| {
            let chosen = choices.iter().find(|&&choice| choice.eq_ignore_ascii_case(text) || Some(choice) == switch);
            chosen.map(|&choice| choice.to_owned())
        };
        Ok(match self {
            Kind::Bool => among(&["on", "off"])
                .ok_or_else(|| error!(InvalidParameterValue, "parameter \"{name}\" requires a Boolean value"))?,
            Kind::Integer(..) | Kind::Quantity(_) | Kind::Threshold => {
                let amount = self.unit().map_or_else(|| text.trim().parse().ok(), |unit| unit.parse(text));
                let (amount, (least, most)) = amount.zip(self.range()).ok_or_else(invalid)?;
                if !(least..=most).contains(&amount) {
                    let range = format!("the valid range for parameter \"{name}\" ({least} .. {most})");
                    bail!(InvalidParameterValue, "{amount} is outside {range}");
                }
                self.unit().map_or_else(|| amount.to_string(), |unit| unit.format(amount))
            }
            Kind::Choice(choices) => among(choices)
                .ok_or_else(|| invalid().with_hint(format!("Available values: {}.", choices.join(", "))))?,
            Kind::Only(choices) => among(choices).ok_or_else(|| Error::unsupported(format!("{name} = '{text}'")))?,
            Kind::Text => text.to_owned(),
            Kind::Names if split_identifiers(text, ',').is_some() => text.to_owned(),
            Kind::Names => return Err(invalid().with_detail("List syntax is invalid.")),
            Kind::Encoding => match text.to_ascii_lowercase().replace(|c: char| !c.is_alphanumeric(), "").as_str() {
                "utf8" | "unicode" => "UTF8".to_owned(),
                // It asks for no conversion.
                "sqlascii" => "SQL_ASCII".to_owned(),
                _ => return Err(Error::unsupported(format!("client encoding \"{text}\"")).with_hint("Use UTF8.")),
            },
            Kind::DateStyle => DateStyle::parse(text, current.date_style)?.to_string(),
            Kind::IntervalStyle => IntervalStyle::parse(text)?.to_string(),
            Kind::TimeZone => Zone::from_setting(text)?.name().to_owned(),
            Kind::Fixed => bail!(CantChangeRuntimeParam, "parameter \"{name}\" cannot be changed"),
        })
    }
}
