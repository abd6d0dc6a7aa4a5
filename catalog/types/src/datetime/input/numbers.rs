//! Decides which field of a date or time each number is.

use super::{DATE, DAY_OF_MONTH, HOURS, MINUTES, MONTH, Reader, SECONDS, TIME, YEAR, ZONE};
use crate::datetime::calendar::{Civil, Clock, UNIX_JULIAN_DAY};
use crate::datetime::lexer::{self, Keyword, leading_field};
use crate::datetime::{DAY, Decoded, Fault, Unit};
use crate::style::DateOrder;

impl Reader<'_> {
    pub(super) fn joined_date(&mut self, text: &str) -> Decoded<()> {
        let parts = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
        let is_name = |part: &&str| part.starts_with(|c: char| c.is_ascii_alphabetic());
        // A month's name is unambiguous, so it goes first and guides the numbers.
        for name in parts.clone().filter(is_name) {
            let Some(Keyword::Month(month)) = lexer::keyword(name) else { return Err(Fault::Syntax) };
            (self.date.month, self.named_month) = (month, true);
            self.mark(MONTH)?;
        }
        for digits in parts.filter(|part| !is_name(part)) {
            self.date_part(digits)?;
        }
        if self.seen & !ZONE == DATE { Ok(()) } else { Err(Fault::Syntax) }
    }

    pub(super) fn number(&mut self, text: &str) -> Decoded<()> {
        match (self.pending.take(), text.find('.')) {
            (Some(Keyword::Label(unit)), _) => self.labelled(unit, text),
            (Some(_), _) => self.run_together(text, true),
            _ if self.time_only => self.run_together(text, true),
            (None, Some(_)) if self.seen & DATE == 0 => self.joined_date(text),
            (None, Some(3..)) => self.run_together(text, true),
            _ if text.len() >= 6 && (self.seen & DATE == 0 || self.seen & TIME == 0) => self.run_together(text, false),
            _ => self.date_part(text),
        }
    }

    fn labelled(&mut self, unit: Unit, text: &str) -> Decoded<()> {
        let (value, rest) = leading_field(text)?;
        let minutes = unit == Unit::Minute || (unit == Unit::Month && self.has(MONTH | HOURS));
        let (field, target) = match unit {
            Unit::Julian if rest.is_empty() => return self.set_days(value - UNIX_JULIAN_DAY),
            Unit::Julian => {
                self.set_clock(Clock::from_micros((lexer::fraction(rest)? * DAY as f64) as i64))?;
                return self.set_days(value - UNIX_JULIAN_DAY);
            }
            Unit::Second => {
                self.clock.micro = lexer::fraction_micros(rest)?;
                (SECONDS, &mut self.clock.second)
            }
            _ if !rest.is_empty() => return Err(Fault::Syntax),
            _ if minutes => (MINUTES, &mut self.clock.minute),
            Unit::Hour => (HOURS, &mut self.clock.hour),
            Unit::Day => (DAY_OF_MONTH, &mut self.date.day),
            Unit::Month => (MONTH, &mut self.date.month),
            _ => (YEAR, &mut self.date.year),
        };
        *target = value;
        self.mark(field)
    }

    /// `yyyymmdd` or `yymmdd` while the date is wanting, and then `hhmmss` or `hhmm`.
    pub(super) fn run_together(&mut self, text: &str, is_time: bool) -> Decoded<()> {
        let (digits, fraction) = text.split_at(lexer::run(text, 0, |b| b.is_ascii_digit()));
        let value: i64 = digits.parse().map_err(|_| Fault::Syntax)?;
        let (high, middle, low) = (value / 10_000, value / 100 % 100, value % 100);
        let micro = lexer::fraction_micros(fraction)?;
        match digits.len() {
            6.. if fraction.is_empty() && !is_time && !self.has(DATE) => {
                self.date = Civil { year: high.min(i32::MAX.into()), month: middle, day: low };
                self.short_year = digits.len() == 6;
                self.mark(DATE)
            }
            6 => self.set_clock(Clock { hour: high, minute: middle, second: low, micro }),
            4 => self.set_clock(Clock { hour: middle, minute: low, second: 0, micro }),
            _ => Err(Fault::Syntax),
        }
    }

    /// One number, whose meaning follows from its length, the parts already seen and the date order.
    fn date_part(&mut self, text: &str) -> Decoded<()> {
        let (value, rest) = leading_field(text)?;
        if !rest.is_empty() {
            return Err(Fault::Syntax);
        }
        let order = self.style.date_style.order;
        let long = text.len() >= 3;
        let field = match self.seen & DATE {
            YEAR if text.len() == 3 && (1..=366).contains(&value) => {
                self.day_of_year = Some(value);
                return self.mark(MONTH | DAY_OF_MONTH);
            }
            0 if long || order == DateOrder::Ymd => YEAR,
            0 if order == DateOrder::Dmy => DAY_OF_MONTH,
            0 | YEAR | DAY_OF_MONTH => MONTH,
            MONTH if self.named_month && (long || order == DateOrder::Ymd) => YEAR,
            MONTH => DAY_OF_MONTH,
            seen if seen == YEAR | MONTH && self.named_month && long && self.short_year => {
                // What was taken for a short year was the day.
                (self.date.day, self.date.year, self.short_year) = (self.date.year, value, false);
                return self.mark(DAY_OF_MONTH);
            }
            seen if seen == YEAR | MONTH => DAY_OF_MONTH,
            seen if seen == MONTH | DAY_OF_MONTH => YEAR,
            DATE => return self.run_together(text, true),
            _ => return Err(Fault::Syntax),
        };
        match field {
            YEAR => (self.date.year, self.short_year) = (value, !long),
            MONTH => self.date.month = value,
            _ => self.date.day = value,
        }
        self.mark(field)
    }
}
