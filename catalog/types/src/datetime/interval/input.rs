//! Reads intervals: PostgreSQL's quantities and units, SQL's `1-2 3 4:05:06`, and ISO 8601.

use super::{Interval, IntervalField, IntervalQualifier};
use crate::datetime::lexer::{self, Token};
use crate::datetime::{DAY, Decoded, Fault, HOUR, MINUTE, SECOND, Unit};
use crate::style::IntervalStyle;
use crate::text::Style;
use crate::{Result, Type};

impl Interval {
    /// The qualifier gives a bare number its unit, and then cuts the result short.
    pub fn parse(text: &str, qualifier: IntervalQualifier, style: &Style) -> Result<Interval> {
        let sum = match with_units(&text.to_ascii_lowercase(), qualifier, style.interval_style) {
            Err(Fault::Syntax) => iso_8601(text),
            other => other,
        };
        let sum = sum.map_err(|fault| fault.report(text, &Type::Interval))?;
        let months = i64::from(sum.years) * 12 + i64::from(sum.months);
        Interval::checked(months, sum.days.into(), sum.micros.into())?.restricted(qualifier.last, qualifier.precision)
    }
}

/// A whole number and a fraction of the same sign, kept apart so that large quantities stay exact.
#[derive(Clone, Copy)]
struct Quantity(i64, f64);

#[derive(Default)]
struct Sum {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

fn accumulate<T: Copy + Into<i128> + TryFrom<i128>>(total: &mut T, count: i64, scale: i64) -> Decoded<()> {
    let fit = |value: i128| T::try_from(value).map_err(|_| Fault::FieldRange);
    let term = fit(i128::from(count) * i128::from(scale))?;
    *total = fit((*total).into() + term.into())?;
    Ok(())
}

impl Sum {
    fn add(&mut self, quantity: Quantity, unit: Unit) -> Decoded<()> {
        match unit {
            Unit::Microsecond => self.add_time(quantity, 1),
            Unit::Millisecond => self.add_time(quantity, 1000),
            Unit::Second => self.add_time(quantity, SECOND),
            Unit::Minute => self.add_time(quantity, MINUTE),
            Unit::Hour => self.add_time(quantity, HOUR),
            Unit::Day => self.add_days(quantity, 1),
            Unit::Week => self.add_days(quantity, 7),
            Unit::Month => {
                accumulate(&mut self.months, quantity.0, 1)?;
                self.add_days(Quantity(0, quantity.1), Interval::DAYS_PER_MONTH)
            }
            Unit::Year => self.add_years(quantity, 1),
            Unit::Decade => self.add_years(quantity, 10),
            Unit::Century => self.add_years(quantity, 100),
            Unit::Millennium => self.add_years(quantity, 1000),
            _ => Err(Fault::Syntax),
        }
    }

    fn add_time(&mut self, Quantity(whole, fraction): Quantity, scale: i64) -> Decoded<()> {
        accumulate(&mut self.micros, whole, scale)?;
        let micros = fraction * scale as f64;
        let rounded = if micros.fract().abs() > 0.5 { micros.round() } else { micros.trunc() };
        accumulate(&mut self.micros, rounded as i64, 1)
    }

    fn add_days(&mut self, Quantity(whole, fraction): Quantity, scale: i64) -> Decoded<()> {
        accumulate(&mut self.days, whole, scale)?;
        let days = fraction * scale as f64;
        accumulate(&mut self.days, days as i64, 1)?;
        self.add_time(Quantity(0, days.fract()), DAY)
    }

    fn add_years(&mut self, Quantity(whole, fraction): Quantity, scale: i64) -> Decoded<()> {
        accumulate(&mut self.years, whole, scale)?;
        accumulate(&mut self.months, (fraction * scale as f64 * 12.0).round_ties_even() as i64, 1)
    }

    fn negated(self) -> Option<Sum> {
        Some(Sum {
            years: self.years.checked_neg()?,
            months: self.months.checked_neg()?,
            days: self.days.checked_neg()?,
            micros: self.micros.checked_neg()?,
        })
    }
}

/// Reads from right to left, so that each number's unit is known when the number is reached.
fn with_units(lowercase: &str, qualifier: IntervalQualifier, style: IntervalStyle) -> Decoded<Sum> {
    let tokens = lexer::tokenize(lowercase)?;
    // In standard SQL, a lone leading minus covers every field.
    let all_negative = style == IntervalStyle::SqlStandard
        && matches!(tokens.first(), Some(Token::Signed { negative: true, .. }))
        && !tokens[1..].iter().any(|token| matches!(token, Token::Signed { .. }));
    let minutes_first = (qualifier.first, qualifier.last) == (IntervalField::Minute, IntervalField::Second);
    let units = [Unit::Year, Unit::Month, Unit::Day, Unit::Hour, Unit::Minute, Unit::Second];
    let mut unit = Some(units[qualifier.last as usize]);
    let (mut sum, mut seen, mut ago) = (Sum::default(), 0_u32, false);
    let up_to = |unit: Unit| (2_u32 << unit as u32) - 1;

    for &token in tokens.iter().rev() {
        let (negative, body) = match token {
            Token::Word("ago") => {
                (ago, unit) = (true, None);
                continue;
            }
            Token::Word(word) => {
                unit = Some(Unit::from_name(word).filter(|unit| *unit <= Unit::Millennium).ok_or(Fault::Syntax)?);
                continue;
            }
            Token::Signed { negative, body } => (negative || all_negative, body),
            Token::Number(body) | Token::Joined(body) | Token::Time(body) => (all_negative, body),
        };
        let sign = if negative { -1 } else { 1 };
        let given = if body.contains(':') {
            let clock = lexer::clock(body, minutes_first)?;
            // As in PostgreSQL, it replaces any time that spilled from a fraction of a day to its right.
            sum.micros = 0;
            for (count, scale) in [(clock.micro, 1), (clock.hour, HOUR), (clock.minute, MINUTE), (clock.second, SECOND)]
            {
                accumulate(&mut sum.micros, sign * count, scale)?;
            }
            unit = Some(Unit::Day);
            up_to(Unit::Hour)
        } else {
            let (quantity, is_months) = quantity(body, sign)?;
            let this = if is_months { Unit::Month } else { unit.ok_or(Fault::Syntax)? };
            sum.add(quantity, this)?;
            unit = Some(if this == Unit::Hour { Unit::Day } else { this });
            if this == Unit::Second && quantity.1 != 0.0 { up_to(Unit::Second) } else { 1 << this as u32 }
        };
        if seen & given != 0 {
            return Err(Fault::Syntax);
        }
        seen |= given;
    }
    match (seen, ago) {
        (0, _) => Err(Fault::Syntax),
        (_, true) => sum.negated().ok_or(Fault::FieldRange),
        (_, false) => Ok(sum),
    }
}

/// A decimal number, or `years-months` as months, which the flag reports.
fn quantity(body: &str, sign: i64) -> Decoded<(Quantity, bool)> {
    let signed = |size: i128| i64::try_from(size * i128::from(sign)).map_err(|_| Fault::FieldRange);
    let (whole, rest) = lexer::leading::<u64>(body)?;
    let Some(months) = rest.strip_prefix('-') else {
        return Ok((Quantity(signed(whole.into())?, lexer::fraction(rest)? * sign as f64), false));
    };
    match lexer::leading_field(months)? {
        (12.., _) => Err(Fault::FieldRange),
        (months, "") => Ok((Quantity(signed(i128::from(whole) * 12 + i128::from(months))?, 0.0), true)),
        _ => Err(Fault::Syntax),
    }
}

fn iso_8601(text: &str) -> Decoded<Sum> {
    let body = text.strip_prefix('P').filter(|body| !body.is_empty()).ok_or(Fault::Syntax)?;
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    let mut sum = Sum::default();
    iso_part(date, &[('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)], '-', 8, &mut sum)?;
    iso_part(time, &[('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)], ':', 6, &mut sum)?;
    Ok(sum)
}

/// Numbers with designators, or else up to three in order: joined by `joint`, or run together in `width` digits.
fn iso_part(text: &str, units: &[(char, Unit)], joint: char, width: usize, sum: &mut Sum) -> Decoded<()> {
    if text.is_empty() {
        return Ok(());
    }
    let (mut quantity, mut rest) = iso_number(text)?;
    if rest.is_empty() && lexer::run(text.trim_start_matches('-'), 0, |b| b.is_ascii_digit()) == width {
        let Quantity(whole, fraction) = quantity;
        sum.add(Quantity(whole / 10_000, 0.0), units[0].1)?;
        sum.add(Quantity(whole / 100 % 100, 0.0), units[1].1)?;
        return sum.add(Quantity(whole % 100, fraction), units[2].1);
    }
    if rest.is_empty() || rest.starts_with(joint) {
        for (_, unit) in &units[..3] {
            sum.add(quantity, *unit)?;
            if rest.is_empty() {
                return Ok(());
            }
            (quantity, rest) = iso_number(rest.strip_prefix(joint).ok_or(Fault::Syntax)?)?;
        }
        return Err(Fault::Syntax);
    }
    loop {
        let (_, unit) = units.iter().find(|(letter, _)| rest.starts_with(*letter)).ok_or(Fault::Syntax)?;
        sum.add(quantity, *unit)?;
        if rest.len() == 1 {
            return Ok(());
        }
        (quantity, rest) = iso_number(&rest[1..])?;
    }
}

fn iso_number(text: &str) -> Decoded<(Quantity, &str)> {
    let mut end = lexer::run(text, usize::from(text.starts_with('-')), |b| b.is_ascii_digit() || b == b'.');
    if text[end..].starts_with(['e', 'E']) {
        let digits = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        end = lexer::run(text, digits, |b| b.is_ascii_digit());
    }
    let value: f64 = text[..end].parse().map_err(|_| Fault::Syntax)?;
    if value.abs() > 1e15 { Err(Fault::FieldRange) } else { Ok((Quantity(value as i64, value.fract()), &text[end..])) }
}
