//! The type `interval` and its arithmetic.

mod input;
mod output;

use super::{DAY, HOUR, MINUTE, SECOND, out_of_range, round_micros};
use crate::{Error, Result, bail};

/// The three parts are kept apart because months and days vary in length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IntervalField {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// SQL's `DAY TO SECOND(3)`. For one field, `first` and `last` are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntervalQualifier {
    pub first: IntervalField,
    pub last: IntervalField,
    pub precision: Option<u8>,
}

impl IntervalQualifier {
    pub const ALL: Self = Self { first: IntervalField::Year, last: IntervalField::Second, precision: None };
}

fn overflow() -> Error {
    out_of_range("interval")
}

impl Interval {
    pub const DAYS_PER_MONTH: i64 = 30;

    pub fn from_micros(micros: i64) -> Interval {
        Interval { months: 0, days: 0, micros }
    }

    /// From parts that may be too large.
    #[inline]
    pub fn checked(months: i64, days: i64, micros: i128) -> Result<Interval> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) => Ok(Interval { months, days, micros }),
            _ => Err(overflow()),
        }
    }

    /// The stored form. Its big-endian bytes are the protocol's binary form.
    #[inline]
    pub fn pack(self) -> i128 {
        i128::from(self.micros) << 64 | i128::from(self.days as u32) << 32 | i128::from(self.months as u32)
    }

    #[inline]
    pub fn unpack(packed: i128) -> Interval {
        Interval { months: packed as i32, days: (packed >> 32) as i32, micros: (packed >> 64) as i64 }
    }

    #[inline]
    pub fn parts(self) -> (i64, i64, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    /// The length in microseconds with 30-day months and 24-hour days, by which intervals compare.
    #[inline]
    pub fn span(self) -> i128 {
        let (months, days, micros) = self.parts();
        i128::from(months * Self::DAYS_PER_MONTH + days) * i128::from(DAY) + micros
    }

    #[inline]
    pub fn negated(self) -> Result<Interval> {
        Interval::default().minus(self)
    }

    #[inline]
    pub fn plus(self, other: Interval) -> Result<Interval> {
        let (a, b) = (self.parts(), other.parts());
        Interval::checked(a.0 + b.0, a.1 + b.1, a.2 + b.2)
    }

    #[inline]
    pub fn minus(self, other: Interval) -> Result<Interval> {
        let (a, b) = (self.parts(), other.parts());
        Interval::checked(a.0 - b.0, a.1 - b.1, a.2 - b.2)
    }

    pub fn times(self, factor: f64) -> Result<Interval> {
        self.scaled(|part| part * factor)
    }

    pub fn divided_by(self, divisor: f64) -> Result<Interval> {
        if divisor == 0.0 {
            bail!(DivisionByZero, "division by zero");
        }
        self.scaled(|part| part / divisor)
    }

    /// Scales each part. Fractions of months spill into days and of days into time, never upwards.
    fn scaled(self, scale: impl Fn(f64) -> f64) -> Result<Interval> {
        const DAY_SECONDS: f64 = (DAY / SECOND) as f64;
        let time = scale(self.micros as f64);
        if (self.months, self.days) == (0, 0) && time.abs() < 2_f64.powi(53) && time as i64 as f64 == time {
            return Ok(Interval::from_micros(time as i64));
        }
        // Rounding to six places keeps a product that should be whole from falling just short.
        let tidy = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let spilled_days = tidy(months.fract() * Self::DAYS_PER_MONTH as f64);
        let seconds = tidy((days.fract() + spilled_days - spilled_days.trunc()) * DAY_SECONDS);
        let carried_days = (seconds / DAY_SECONDS).trunc();
        let micros = time + (seconds - carried_days * DAY_SECONDS) * SECOND as f64;
        if !micros.is_finite() {
            return Err(overflow());
        }
        let days = days.trunc() + spilled_days.trunc() + carried_days;
        Interval::checked(months as i64, days as i64, micros.round_ties_even() as i128)
    }

    /// Drops what is finer than the qualifier's last field.
    pub fn restricted(self, last: IntervalField, precision: Option<u8>) -> Result<Interval> {
        let truncated = |step: i64| Interval { micros: self.micros / step * step, ..self };
        Ok(match last {
            IntervalField::Year => Interval { months: self.months / 12 * 12, days: 0, micros: 0 },
            IntervalField::Month => Interval { days: 0, micros: 0, ..self },
            IntervalField::Day => Interval { micros: 0, ..self },
            IntervalField::Hour => truncated(HOUR),
            IntervalField::Minute => truncated(MINUTE),
            IntervalField::Second => Interval {
                micros: round_micros(self.micros, precision.unwrap_or(6).into()).ok_or_else(overflow)?,
                ..self
            },
        })
    }

    /// Turns each 24 hours into a day, and gives days and time one sign.
    #[inline]
    pub fn justify_hours(self) -> Result<Interval> {
        let span = Interval { months: 0, ..self }.span();
        Interval::checked(self.months.into(), (span / i128::from(DAY)) as i64, span % i128::from(DAY))
    }

    /// Turns each 30 days into a month, and gives months and days one sign.
    pub fn justify_days(self) -> Result<Interval> {
        let (months, days, micros) = self.parts();
        let days = months * Self::DAYS_PER_MONTH + days;
        Interval::checked(days / Self::DAYS_PER_MONTH, days % Self::DAYS_PER_MONTH, micros)
    }

    /// Both of the above, so that all three parts have one sign.
    pub fn justify(self) -> Result<Interval> {
        let days = (self.span() / i128::from(DAY)) as i64;
        Interval::checked(days / Self::DAYS_PER_MONTH, days % Self::DAYS_PER_MONTH, self.span() % i128::from(DAY))
    }
}
