//! Prints intervals in each `IntervalStyle`.

use super::Interval;
use crate::datetime::output::{push_clock, push_seconds};
use crate::datetime::{HOUR, MINUTE};
use crate::style::IntervalStyle;

fn push_integer(value: i64, out: &mut Vec<u8>) {
    out.extend(itoa::Buffer::new().format(value).as_bytes());
}

fn push_quantity(value: i64, unit: &str, out: &mut Vec<u8>) {
    push_integer(value, out);
    out.push(b' ');
    out.extend(unit.as_bytes());
    if value != 1 {
        out.push(b's');
    }
}

impl Interval {
    pub fn write(self, style: IntervalStyle, out: &mut Vec<u8>) {
        match style {
            IntervalStyle::Postgres => self.write_postgres(out),
            IntervalStyle::PostgresVerbose => self.write_verbose(out),
            IntervalStyle::SqlStandard => self.write_standard(out),
            IntervalStyle::Iso8601 => self.write_iso(out),
        }
    }

    /// Years, months, days, hours and minutes, with their names.
    fn whole_fields(self) -> [(i64, &'static str); 5] {
        let (months, days, _) = self.parts();
        let (hours, minutes) = (self.micros / HOUR, self.micros % HOUR / MINUTE);
        [(months / 12, "year"), (months % 12, "mon"), (days, "day"), (hours, "hour"), (minutes, "min")]
    }

    fn write_postgres(self, out: &mut Vec<u8>) {
        let mut previous = 0;
        // A positive field shows its sign only after a negative one.
        let mut separate = |value: i64, out: &mut Vec<u8>| {
            if previous != 0 {
                out.extend(if previous < 0 && value > 0 { " +" } else { " " }.as_bytes());
            }
            previous = value;
        };
        for &(value, unit) in self.whole_fields()[..3].iter().filter(|(value, _)| *value != 0) {
            separate(value, out);
            push_quantity(value, unit, out);
        }
        if self.micros != 0 || self == Interval::default() {
            separate(self.micros, out);
            out.extend((self.micros < 0).then_some(b'-'));
            push_clock(self.micros, 2, out);
        }
    }

    fn write_verbose(self, out: &mut Vec<u8>) {
        let (fields, seconds) = (self.whole_fields(), self.micros % MINUTE);
        let Some(leading) = fields.iter().map(|field| field.0).chain([seconds]).find(|value| *value != 0) else {
            return out.extend(b"@ 0");
        };
        let sign = leading.signum();
        out.push(b'@');
        for (value, unit) in fields.into_iter().filter(|(value, _)| *value != 0) {
            out.push(b' ');
            push_quantity(value * sign, unit, out);
        }
        if seconds != 0 {
            out.extend(if seconds * sign < 0 { " -" } else { " " }.as_bytes());
            push_seconds(seconds, 1, out);
            out.extend(if seconds.abs() == crate::datetime::SECOND { " sec" } else { " secs" }.as_bytes());
        }
        if sign < 0 {
            out.extend(b" ago");
        }
    }

    fn write_standard(self, out: &mut Vec<u8>) {
        let (months, days, _) = self.parts();
        let parts = [months, days, self.micros];
        let (negative, positive) = (parts.iter().any(|part| *part < 0), parts.iter().any(|part| *part > 0));
        let year_month = format!("{}-{}", months.abs() / 12, months.abs() % 12);
        if (negative && positive) || (months != 0 && (days != 0 || self.micros != 0)) {
            // The standard has no form for these, so every part shows its sign.
            let [a, b, c] = parts.map(|part| if part < 0 { '-' } else { '+' });
            out.extend(format!("{a}{year_month} {b}{} {c}", days.abs()).as_bytes());
            return push_clock(self.micros, 1, out);
        }
        out.extend(negative.then_some(b'-'));
        match parts {
            [0, 0, 0] => out.push(b'0'),
            [0, 0, _] => push_clock(self.micros, 1, out),
            [0, _, _] => {
                push_integer(days.abs(), out);
                out.push(b' ');
                push_clock(self.micros, 1, out);
            }
            _ => out.extend(year_month.as_bytes()),
        }
    }

    fn write_iso(self, out: &mut Vec<u8>) {
        if self == Interval::default() {
            return out.extend(b"PT0S");
        }
        out.push(b'P');
        for ((value, _), &letter) in self.whole_fields().into_iter().zip(b"YMDHM") {
            out.extend((letter == b'H' && self.micros != 0).then_some(b'T'));
            if value != 0 {
                push_integer(value, out);
                out.push(letter);
            }
        }
        if self.micros % MINUTE != 0 {
            out.extend((self.micros < 0).then_some(b'-'));
            push_seconds(self.micros % MINUTE, 1, out);
            out.push(b'S');
        }
    }
}
