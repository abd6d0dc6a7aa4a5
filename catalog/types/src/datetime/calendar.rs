//! The proleptic Gregorian calendar, over PostgreSQL's whole range of years.

use super::{DAY, HOUR, MINUTE, SECOND};

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const DAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The Julian day number of 1970-01-01.
pub const UNIX_JULIAN_DAY: i64 = 2_440_588;
/// The calendar repeats every 400 years, weekdays included.
pub(super) const DAYS_PER_ERA: i64 = 146_097;

/// Counting from a 1 March this many eras before year 0 keeps the arithmetic unsigned, with leap days last.
const SHIFT_ERAS: i64 = 1 << 24;
const SHIFT_DAYS: i64 = SHIFT_ERAS * DAYS_PER_ERA + 719_468;

/// A calendar date. Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    #[inline]
    pub fn from_days(days: i64) -> Civil {
        let quarters = 4 * (days + SHIFT_DAYS) as u64 + 3;
        let century = (quarters / DAYS_PER_ERA as u64) as i64;
        let quarters = (quarters % DAYS_PER_ERA as u64) as u32 | 3;
        let since_march = quarters % 1461 / 4;
        let month = (5 * since_march + 2) / 153;
        let next_year = month >= 10;
        Civil {
            year: 100 * century + i64::from(quarters / 1461) - SHIFT_ERAS * 400 + i64::from(next_year),
            month: i64::from(if next_year { month - 9 } else { month + 3 }),
            day: i64::from(since_march - (153 * month + 2) / 5 + 1),
        }
    }

    /// Days since 1970. A day past the end of the month runs on into the next.
    #[inline]
    pub fn days(self) -> i64 {
        let early = self.month <= 2;
        let year = (self.year + SHIFT_ERAS * 400 - i64::from(early)) as u64;
        let month = if early { self.month + 9 } else { self.month - 3 } as u64;
        (year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5) as i64 + self.day - 1 - SHIFT_DAYS
    }

    pub fn is_valid(self) -> bool {
        (1..=12).contains(&self.month) && (1..=days_in_month(self.year, self.month)).contains(&self.day)
    }

    /// The same day some months on, or the last day of that month if it is shorter.
    #[inline]
    pub fn add_months(self, months: i64) -> Civil {
        let months = self.year * 12 + self.month - 1 + months;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
        Civil { year, month, day: self.day.min(days_in_month(year, month)) }
    }
}

/// A time of day, or the size of an interval's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub micro: i64,
}

impl Clock {
    /// Every field takes the sign of `micros`.
    #[inline]
    pub fn from_micros(micros: i64) -> Clock {
        Clock {
            hour: micros / HOUR,
            minute: micros % HOUR / MINUTE,
            second: micros % MINUTE / SECOND,
            micro: micros % SECOND,
        }
    }

    pub fn micros(self) -> i64 {
        self.hour * HOUR + self.minute * MINUTE + self.second * SECOND + self.micro
    }

    /// Allows a leap second and `24:00:00`.
    pub fn is_valid(self) -> bool {
        (0..=24).contains(&self.hour)
            && (0..60).contains(&self.minute)
            && (0..=60).contains(&self.second)
            && (0..=SECOND).contains(&self.micro)
            && self.micros() <= DAY
    }
}

/// A timestamp's days since 1970 and microseconds since midnight.
#[inline]
pub fn split(timestamp: i64) -> (i64, i64) {
    (timestamp.div_euclid(DAY), timestamp.rem_euclid(DAY))
}

#[inline]
pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[inline]
pub fn year_start(year: i64) -> i64 {
    Civil { year, month: 1, day: 1 }.days()
}

#[inline]
pub fn day_of_year(days: i64) -> i64 {
    days - year_start(Civil::from_days(days).year) + 1
}

/// Sunday is 0.
#[inline]
pub fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

/// Monday is 1.
#[inline]
pub fn iso_weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7) + 1
}

/// The ISO 8601 year and week: those of the week's Thursday.
#[inline]
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - iso_weekday(days) + 4;
    let year = Civil::from_days(thursday).year;
    (year, (thursday - year_start(year)) / 7 + 1)
}

/// The Monday of the week that holds 4 January.
pub fn iso_year_start(year: i64) -> i64 {
    let fourth = year_start(year) + 3;
    fourth - iso_weekday(fourth) + 1
}
