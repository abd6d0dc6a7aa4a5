//! Time zones: IANA names, POSIX specifications, abbreviations and plain offsets.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::abbreviations::{self, Meaning};
use super::calendar::DAYS_PER_ERA;
use super::{DAY, Interval, IntervalQualifier, SECOND, checked_timestamp, is_finite, push_offset};
use crate::text::Style;
use crate::{Result, error};

/// Every node uses the bundled rules, whatever its system has, so that a cluster agrees.
static DATABASE: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
/// The named zones used so far, so that each builds its [`Transitions`] once.
static NAMED: Mutex<BTreeMap<String, Zone>> = Mutex::new(BTreeMap::new());

/// An offset is less than a week.
const MAX_OFFSET_SECONDS: i64 = 7 * 24 * 3600 - 1;

/// Offsets are seconds east of Greenwich; instants and local times are microseconds since 1970.
#[derive(Clone)]
pub struct Zone {
    name: Arc<str>,
    rules: Rules,
}

#[derive(Clone)]
enum Rules {
    Fixed {
        offset: i32,
        abbreviation: Arc<str>,
    },
    Changing(Arc<History>),
    /// An abbreviation whose meaning in a zone has changed, with the instant at which each meaning began.
    Abbreviation(Arc<History>, Arc<[(i64, i32)]>),
}

struct History {
    zone: TimeZone,
    transitions: OnceLock<Transitions>,
}

/// A zone's offsets from 1827 to 2112, indexed so that a look-up needs no search.
struct Transitions {
    /// The end of each period, and its offset.
    periods: Vec<(i64, i32)>,
    /// The period in which each bucket of time starts.
    buckets: Vec<u16>,
}

impl Transitions {
    const START: i64 = -(1 << 52);
    /// About 25 days.
    const BUCKET_BITS: u32 = 41;
    const BUCKETS: i64 = 1 << 12;

    fn new(zone: &TimeZone) -> Self {
        let mut offset = zone.to_offset(to_jiff(Self::START)).seconds();
        let mut periods = Vec::new();
        for change in Self::changes(zone) {
            periods.push((change.timestamp().as_microsecond(), offset));
            offset = change.offset().seconds();
        }
        periods.push((i64::MAX, offset));
        let starts = (0..Self::BUCKETS).map(|bucket| Self::START + (bucket << Self::BUCKET_BITS));
        let buckets = starts.map(|start| periods.partition_point(|&(end, _)| end <= start) as u16).collect();
        Self { periods, buckets }
    }

    fn changes(zone: &TimeZone) -> impl Iterator<Item = jiff::tz::TimeZoneTransition<'_>> {
        zone.following(to_jiff(Self::START)).take_while(|change| change.timestamp().as_microsecond() < -Self::START)
    }

    #[inline]
    fn offset_at(&self, instant: i64) -> Option<i32> {
        let bucket = instant.wrapping_sub(Self::START) as u64 >> Self::BUCKET_BITS;
        let mut period = usize::from(*self.buckets.get(bucket as usize)?);
        while self.periods[period].0 <= instant {
            period += 1;
        }
        Some(self.periods[period].1)
    }
}

/// An instant with the same offset, within the years that `jiff` covers.
fn to_jiff(instant: i64) -> Timestamp {
    const ERA: i64 = DAYS_PER_ERA * 86_400;
    let seconds = instant.div_euclid(SECOND).max(-ERA);
    let seconds = if seconds > 2 * ERA { ERA + seconds % ERA } else { seconds };
    Timestamp::from_second(seconds).unwrap_or(Timestamp::UNIX_EPOCH)
}

impl History {
    #[inline]
    fn offset_at(&self, instant: i64) -> i32 {
        let transitions = self.transitions.get_or_init(|| Transitions::new(&self.zone));
        transitions.offset_at(instant).unwrap_or_else(|| self.zone.to_offset(to_jiff(instant)).seconds())
    }

    /// A local time that occurs twice takes the later offset, and one that is skipped the earlier.
    #[inline]
    fn offset_of_local(&self, local: i64) -> i32 {
        let before = self.offset_at(local.saturating_sub(DAY));
        let after = self.offset_at(local.saturating_add(DAY));
        if before == after || self.offset_at(local.saturating_sub(i64::from(after) * SECOND)) == after {
            after
        } else {
            before
        }
    }
}

impl Zone {
    pub fn utc() -> Zone {
        static UTC: LazyLock<Zone> = LazyLock::new(|| Zone::fixed("UTC", 0, "UTC"));
        UTC.clone()
    }

    fn fixed(name: &str, offset: i32, abbreviation: &str) -> Zone {
        Zone { name: name.into(), rules: Rules::Fixed { offset, abbreviation: abbreviation.into() } }
    }

    fn changing(name: &str, zone: TimeZone) -> Zone {
        Zone { name: name.into(), rules: Rules::Changing(Arc::new(History { zone, transitions: OnceLock::new() })) }
    }

    /// The zone at a constant offset, named in POSIX's way, whose signs are reversed.
    pub fn from_offset(seconds: i64) -> Option<Zone> {
        let offset = (seconds.abs() <= MAX_OFFSET_SECONDS).then_some(seconds as i32)?;
        let mut text = Vec::new();
        push_offset(offset, false, &mut text);
        let text = String::from_utf8_lossy(&text);
        let name = format!("<{text}>{}{}", if offset < 0 { '+' } else { '-' }, &text[1..]);
        Some(Zone::fixed(&name, offset, &text))
    }

    /// The value of the `TimeZone` setting: hours east, `INTERVAL '...'`, or a name.
    pub fn from_setting(text: &str) -> Result<Zone> {
        let lowercase = text.to_ascii_lowercase();
        let zone = if let Some(quoted) = lowercase.strip_prefix("interval") {
            let interval =
                Interval::parse(quoted.trim().trim_matches('\''), IntervalQualifier::ALL, &Style::default())?;
            Zone::from_offset(interval.micros / SECOND).filter(|_| interval.months == 0 && interval.days == 0)
        } else if let Ok(hours) = text.trim().parse::<f64>() {
            Zone::from_offset((hours * 3600.0).clamp(-1e9, 1e9) as i64).filter(|_| hours.is_finite())
        } else {
            Zone::from_name(text)
        };
        zone.ok_or_else(|| error!(InvalidParameterValue, "invalid value for parameter \"TimeZone\": \"{text}\""))
    }

    /// A zone as a function's argument names it: an abbreviation wins over a name.
    pub fn from_argument(text: &str) -> Result<Zone> {
        Zone::from_abbreviation(&text.to_ascii_lowercase())
            .or_else(|| Zone::from_name(text))
            .ok_or_else(|| error!(InvalidParameterValue, "time zone \"{text}\" not recognized"))
    }

    /// An IANA name, in any case, or a POSIX specification.
    pub(super) fn from_name(name: &str) -> Option<Zone> {
        let uppercase = name.to_ascii_uppercase();
        let mut named = NAMED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(zone) = named.get(&uppercase) {
            return Some(zone.clone());
        }
        let Some(rules) = DATABASE.get(name).ok().filter(|rules| !rules.is_unknown()) else {
            return Zone::from_posix(&uppercase);
        };
        let name = rules.iana_name().unwrap_or(name).to_owned();
        let zone = if Transitions::changes(&rules).next().is_none() {
            let info = rules.to_offset_info(Timestamp::UNIX_EPOCH);
            Zone::fixed(&name, info.offset().seconds(), info.abbreviation())
        } else {
            Zone::changing(&name, rules)
        };
        named.insert(uppercase, zone.clone());
        Some(zone)
    }

    pub(super) fn from_abbreviation(lowercase: &str) -> Option<Zone> {
        let meaning = abbreviations::meaning(lowercase)?;
        let name = lowercase.to_ascii_uppercase();
        let zone = match meaning {
            Meaning::Offset(minutes) => return Some(Zone::fixed(&name, minutes * 60, &name)),
            Meaning::Local(zone) => Zone::from_name(zone)?,
        };
        let Rules::Changing(history) = &zone.rules else { return Some(zone) };
        let meanings: Arc<[_]> = Transitions::changes(&history.zone)
            .filter(|change| change.abbreviation() == name)
            .map(|change| (change.timestamp().as_microsecond(), change.offset().seconds()))
            .collect();
        if meanings.is_empty() {
            return Some(zone);
        }
        Some(Zone { name: name.into(), rules: Rules::Abbreviation(history.clone(), meanings) })
    }

    /// `STD offset [DST [offset] [,rule]]`. Unlike POSIX, `STD` may be short or absent and the rule is optional.
    fn from_posix(text: &str) -> Option<Zone> {
        let (abbreviation, rest) = match text.strip_prefix('<') {
            Some(quoted) => quoted.split_once('>')?,
            None => text.split_at(text.find(|c: char| c.is_ascii_digit() || ",+-".contains(c))?),
        };
        let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        let (digits, daylight) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != ':').unwrap_or(unsigned.len()));
        if !daylight.is_empty() {
            let rule = if daylight.contains(',') { "" } else { ",M3.2.0,M11.1.0" };
            return Some(Zone::changing(text, TimeZone::posix(&format!("{text}{rule}")).ok()?));
        }
        let mut limits = [(167, 3600), (59, 60), (60, 1)].into_iter();
        let mut west = 0;
        for part in digits.split(':') {
            let (limit, scale) = limits.next()?;
            west += scale * part.parse::<i32>().ok().filter(|value| *value <= limit)?;
        }
        Some(Zone::fixed(text, if rest.starts_with('-') { west } else { -west }, abbreviation))
    }

    /// Every IANA name.
    pub fn names() -> impl Iterator<Item = String> {
        DATABASE.available().map(|name| name.to_string())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// For an abbreviation whose meaning has changed, the zone that it belongs to.
    pub fn unabbreviated(&self) -> Zone {
        match &self.rules {
            Rules::Abbreviation(history, _) => {
                Zone { name: self.name.clone(), rules: Rules::Changing(history.clone()) }
            }
            _ => self.clone(),
        }
    }

    /// The offset, if it has never changed.
    pub fn fixed_offset(&self) -> Option<i32> {
        if let Rules::Fixed { offset, .. } = self.rules { Some(offset) } else { None }
    }

    #[inline]
    pub fn offset_at(&self, instant: i64) -> i32 {
        match &self.rules {
            Rules::Fixed { offset, .. } => *offset,
            Rules::Changing(history) => history.offset_at(instant),
            Rules::Abbreviation(_, meanings) => {
                meanings[meanings.partition_point(|&(start, _)| start <= instant).saturating_sub(1)].1
            }
        }
    }

    #[inline]
    pub fn offset_of_local(&self, local: i64) -> i32 {
        match &self.rules {
            Rules::Fixed { offset, .. } => *offset,
            Rules::Changing(history) => history.offset_of_local(local),
            Rules::Abbreviation(history, _) => {
                self.offset_at(local.saturating_sub(i64::from(history.offset_of_local(local)) * SECOND))
            }
        }
    }

    pub fn abbreviation_at(&self, instant: i64) -> String {
        match &self.rules {
            Rules::Fixed { abbreviation, .. } => abbreviation.to_string(),
            Rules::Changing(history) => history.zone.to_offset_info(to_jiff(instant)).abbreviation().to_owned(),
            Rules::Abbreviation(..) => self.name.to_string(),
        }
    }

    pub fn is_daylight_at(&self, instant: i64) -> bool {
        matches!(&self.rules, Rules::Changing(history) if history.zone.to_offset_info(to_jiff(instant)).dst().is_dst())
    }

    /// What clocks here show at an instant. The infinities stay as they are.
    #[inline]
    pub fn to_local(&self, instant: i64) -> i64 {
        if is_finite(instant) { instant.saturating_add(i64::from(self.offset_at(instant)) * SECOND) } else { instant }
    }

    /// The instant at which clocks here show `local`. The infinities stay as they are.
    #[inline]
    pub fn to_instant(&self, local: i64) -> Result<i64> {
        if !is_finite(local) {
            return Ok(local);
        }
        checked_timestamp(0, local.saturating_sub(i64::from(self.offset_of_local(local)) * SECOND))
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Serialize for Zone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Zone::from_setting(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
