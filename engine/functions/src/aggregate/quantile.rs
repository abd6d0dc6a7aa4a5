//! Percentiles of machine numbers by selection, which takes linear time and needs no order of its input.

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use oribi_types::text::{self, Style};
use oribi_types::{Layout, Result, Type, Value, bail};

use super::{Fold, Saved};
use crate::Function;
use crate::comparable::{float_key, float_of_key};
use crate::kernel::Input;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.aggregate("quantile_cont(float8, float8) -> float8", |a| a.fold(Sample::continuous)).internal();
    r.aggregate("quantile_disc(float8, anyelement) -> anyelement", |a| match a.result.is_float() {
        true => a.fold(|sample: Sample| sample.discrete().map(|key| key.map(float_of_key))),
        false => a.fold(Sample::discrete),
    })
    .internal();
}

impl Function {
    /// A plain aggregate that gives, from rows in any order, what this ordered-set one gives from ascending rows.
    pub fn unordered(self, arguments: &[Type]) -> Option<Function> {
        let name = match self.name() {
            "percentile_cont" => "quantile_cont",
            "percentile_disc" => "quantile_disc",
            _ => return None,
        };
        let is_number =
            matches!(arguments.last()?.layout(), Layout::I16 | Layout::I32 | Layout::I64 | Layout::F32 | Layout::F64);
        (is_number && arguments[0] == Type::Float8).then(|| Function::overloads(name)[0])
    }
}

pub fn checked(fraction: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&fraction) {
        let fraction = text::format(&Value::Float(fraction), &Type::Float8, &Style::default());
        bail!(NumericValueOutOfRange, "percentile value {fraction} is not between 0 and 1");
    }
    Ok(fraction)
}

/// The first of `count` sorted rows that is at least `fraction` of the way through them.
pub fn discrete_position(fraction: f64, count: usize) -> usize {
    ((fraction * count as f64).ceil() as usize).saturating_sub(1)
}

/// A row, and the proportion of the way from it to the next.
pub fn continuous_position(fraction: f64, count: usize) -> (usize, f64) {
    let position = fraction * (count - 1) as f64;
    (position as usize, position.fract())
}

/// An integer that orders as the number it stands for.
struct Key(i64);

impl Input<'_> for Key {
    type Source = ScalarBuffer<i64>;

    fn source(array: &ArrayRef, ty: &Type) -> Self::Source {
        if ty.is_float() {
            f64::source(array, ty).iter().copied().map(float_key).collect()
        } else {
            i64::source(array, ty)
        }
    }

    #[inline]
    fn read(keys: &Self::Source, index: usize) -> Key {
        Key(keys[index])
    }
}

#[derive(Default)]
struct Sample {
    fraction: f64,
    keys: Vec<i64>,
}

impl Sample {
    fn discrete(mut self) -> Result<Option<i64>> {
        let row = discrete_position(checked(self.fraction)?, self.keys.len());
        Ok((!self.keys.is_empty()).then(|| *self.keys.select_nth_unstable(row).1))
    }

    fn continuous(mut self) -> Result<Option<f64>> {
        if self.keys.is_empty() {
            return Ok(None);
        }
        let (row, proportion) = continuous_position(checked(self.fraction)?, self.keys.len());
        let (_, low, above) = self.keys.select_nth_unstable(row);
        let (low, high) = (float_of_key(*low), above.iter().min().filter(|_| proportion > 0.0));
        Ok(Some(high.map_or(low, |high| low + proportion * (float_of_key(*high) - low))))
    }
}

impl Fold for Sample {
    type Row<'a> = (f64, Key);

    fn add(&mut self, (fraction, Key(key)): (f64, Key)) -> Result<()> {
        self.fraction = fraction;
        self.keys.push(key);
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend(self.fraction.to_le_bytes());
        out.extend(self.keys.iter().flat_map(|key| key.to_le_bytes()));
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        let fraction = f64::from_le_bytes(saved.take());
        if !saved.0.is_empty() {
            self.fraction = fraction;
            self.keys.extend(saved.0.as_chunks().0.iter().copied().map(i64::from_le_bytes));
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.keys.capacity() * size_of::<i64>()
    }
}
