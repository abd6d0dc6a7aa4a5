//! Variance, covariance and linear regression.

use arrow::array::ArrayRef;
use oribi_types::numeric::{Numeric, Scaled};
use oribi_types::{Error, Result, Type};

use super::sum::ScaledSum;
use super::{Accumulator, AggregateCall, Fold, Saved};
use crate::kernel::{Call, Kernel};
use crate::registry::{MakeAccumulator, Registry};
use crate::scalar::{FLOATS, INTEGERS};

/// The most digits of a decimal whose square fits in 128 bits.
const MAX_SQUARED_PRECISION: u8 = 19;

pub fn register(r: &mut Registry) {
    let spreads: [(&[&str], MakeAccumulator, Kernel); 4] = [
        (&["var_pop"], |a| spread(a, 0, false), |c| spread_of_sums(c, 0, false)),
        (&["var_samp", "variance"], |a| spread(a, 1, false), |c| spread_of_sums(c, 1, false)),
        (&["stddev_pop"], |a| spread(a, 0, true), |c| spread_of_sums(c, 0, true)),
        (&["stddev_samp", "stddev"], |a| spread(a, 1, true), |c| spread_of_sums(c, 1, true)),
    ];
    for (name, make, of_sums) in
        spreads.into_iter().flat_map(|(names, make, of_sums)| names.iter().map(move |name| (name, make, of_sums)))
    {
        r.scalar(format!("{name}_of_sums(int8, numeric, numeric) -> numeric"), of_sums)
            .prepare(|arguments| Ok((arguments, Type::Numeric)))
            .internal();
        for ty in INTEGERS.into_iter().chain(["numeric"]) {
            r.aggregate(format!("{name}({ty}) -> numeric"), make).prepare(|arguments| Ok((arguments, Type::Numeric)));
        }
        for ty in FLOATS {
            r.aggregate(format!("{name}({ty}) -> float8"), make);
        }
    }
    let regressions: [(&str, MakeAccumulator); 11] = [
        ("regr_avgx", |a| regression(a, |s| Some(s.x.sum / s.x.count))),
        ("regr_avgy", |a| regression(a, |s| Some(s.y.sum / s.y.count))),
        ("regr_sxx", |a| regression(a, |s| Some(s.x.squares))),
        ("regr_syy", |a| regression(a, |s| Some(s.y.squares))),
        ("regr_sxy", |a| regression(a, |s| Some(s.products))),
        ("covar_pop", |a| regression(a, |s| Some(s.products / s.x.count))),
        ("covar_samp", |a| regression(a, |s| (s.x.count > 1.0).then(|| s.products / (s.x.count - 1.0)))),
        ("corr", |a| regression(a, Pairs::correlation)),
        ("regr_r2", |a| regression(a, Pairs::determination)),
        ("regr_slope", |a| regression(a, |s| (s.x.squares != 0.0).then(|| s.products / s.x.squares))),
        ("regr_intercept", |a| regression(a, Pairs::intercept)),
    ];
    for (name, make) in regressions {
        r.aggregate(format!("{name}(float8, float8) -> float8"), make);
    }
}

/// The variance, or its `root`, with so many degrees of freedom `lost`.
fn spread(call: AggregateCall, lost: u8, root: bool) -> Result<Box<dyn Accumulator>> {
    if let Some((..=MAX_SQUARED_PRECISION, scale)) = call.types[0].as_decimal() {
        return call
            .fold(move |sums: ScaledMoments| exact_spread(sums.excess(scale.into())?, sums.values.count, lost, root));
    }
    if call.result == Type::Numeric {
        return call.fold(move |sums: ExactMoments| exact_spread(sums.excess()?, sums.count, lost, root));
    }
    call.fold(move |moments: Moments| {
        let variance = (moments.count > lost.into()).then(|| moments.squares / (moments.count - f64::from(lost)));
        variance.map(|variance| if root { variance.sqrt() } else { variance })
    })
}

/// The same from the count of some exact values, their sum, and the sum of their squares.
fn spread_of_sums<'a>(call: &'a Call<'a>, lost: u8, root: bool) -> Result<ArrayRef> {
    let (counts, [sums, squares]) = (call.reader::<i64>(0), [1, 2].map(|argument| call.reader::<Numeric>(argument)));
    let variance = |row| {
        let (count, sum) = (i128::from(counts.get(row)), sums.scaled(row)?);
        let excess = Scaled::whole(count).checked_mul(squares.scaled(row)?)?.checked_sub(sum.checked_mul(sum)?)?;
        let divisor = Scaled::whole(count * (count - i128::from(lost)));
        excess.checked_div(divisor).filter(|_| excess.unscaled != 0)
    };
    let variances: Vec<Option<Scaled>> = (0..call.rows).map(variance).collect();
    let quick = |row: usize| if root { variances[row]?.sqrt_to_scale(variances[row]?.scale) } else { variances[row] };
    call.map_numerics(quick, &|row| {
        let moments = ExactMoments { count: counts.get(row), sum: sums.get(row), squares: squares.get(row) };
        exact_spread(moments.excess()?, moments.count, lost, root)
    })
}

fn regression(call: AggregateCall, result: fn(Pairs) -> Option<f64>) -> Result<Box<dyn Accumulator>> {
    call.fold(move |pairs: Pairs| (pairs.x.count > 0.0).then_some(pairs).and_then(result))
}

/// Of integers and short decimals.
#[derive(Default)]
struct ScaledMoments {
    values: ScaledSum,
    squares: ScaledSum,
}

impl ScaledMoments {
    fn excess(&self, scale: u32) -> Result<Numeric> {
        let count = self.values.count;
        match (self.values.narrow(), self.squares.narrow()) {
            (Some(sum), Some(squares)) => Ok(Numeric::from_scaled(i128::from(count) * squares - sum * sum, 2 * scale)),
            _ => {
                ExactMoments { count, sum: self.values.exact(scale)?, squares: self.squares.exact(2 * scale)? }.excess()
            }
        }
    }
}

impl Fold for ScaledMoments {
    type Row<'a> = (i128,);

    fn add(&mut self, (value,): (i128,)) -> Result<()> {
        self.values.add((value,))?;
        self.squares.add((value.wrapping_mul(value),))
    }

    fn save(&self, out: &mut Vec<u8>) {
        self.values.save(out);
        self.squares.save(out);
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        self.values.merge_next(&mut saved);
        self.squares.merge_next(&mut saved);
        Ok(())
    }
}

#[derive(Default)]
struct ExactMoments {
    count: i64,
    sum: Numeric,
    squares: Numeric,
}

impl ExactMoments {
    fn include(&mut self, count: i64, sum: &Numeric, squares: &Numeric) -> Result<()> {
        *self =
            ExactMoments { count: self.count + count, sum: self.sum.add(sum)?, squares: self.squares.add(squares)? };
        Ok(())
    }

    /// The population's variance times the square of the count.
    fn excess(&self) -> Result<Numeric> {
        Numeric::from(self.count).mul(&self.squares)?.sub(&self.sum.mul(&self.sum)?)
    }
}

fn exact_spread(excess: Numeric, count: i64, lost: u8, root: bool) -> Result<Option<Numeric>> {
    let freedom = count - i64::from(lost);
    if freedom <= 0 || excess.is_zero() {
        return Ok((freedom > 0).then_some(Numeric::ZERO));
    }
    let variance = excess.div(&Numeric::from_scaled(i128::from(count) * i128::from(freedom), 0))?;
    Ok(Some(if root { variance.sqrt_to_scale(variance.scale())? } else { variance }))
}

impl Fold for ExactMoments {
    type Row<'a> = (Numeric,);

    fn add(&mut self, (value,): (Numeric,)) -> Result<()> {
        self.include(1, &value, &value.mul(&value)?)
    }

    fn save(&self, out: &mut Vec<u8>) {
        let sum = self.sum.to_bytes();
        out.extend(self.count.to_le_bytes());
        out.extend((sum.len() as u32).to_le_bytes());
        out.extend(sum);
        self.squares.encode(out);
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        let (count, sum_length) = (i64::from_le_bytes(saved.take()), u32::from_le_bytes(saved.take()));
        let (sum, squares) = saved.0.split_at(sum_length as usize);
        self.include(count, &Numeric::decode(sum), &Numeric::decode(squares))
    }
}

/// Updated by the method of Youngs and Cramer, which does not cancel large sums against each other.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    sum: f64,
    /// Of the distances from the mean.
    squares: f64,
}

impl Moments {
    fn of(value: f64) -> Moments {
        Moments { count: 1.0, sum: value, squares: if value.is_finite() { 0.0 } else { f64::NAN } }
    }

    /// The distance between the means, times both counts.
    fn gap(self, other: Moments) -> f64 {
        other.sum * (self.count + other.count) - (self.sum + other.sum) * other.count
    }

    /// What the product of two [`gap`](Self::gap)s is divided by.
    fn weight(self, other: Moments) -> f64 {
        self.count * other.count * (self.count + other.count)
    }

    #[inline(always)]
    fn joined(self, other: Moments) -> Result<Moments> {
        if self.count == 0.0 || other.count == 0.0 {
            return Ok(if self.count == 0.0 { other } else { self });
        }
        let (sum, gap) = (self.sum + other.sum, self.gap(other));
        let squares = self.squares + other.squares + gap * gap / self.weight(other);
        if self.sum.is_finite() && other.sum.is_finite() && (sum.is_infinite() || squares.is_infinite()) {
            return Err(Error::float_overflow());
        }
        Ok(Moments { count: self.count + other.count, sum, squares })
    }

    fn load(saved: &mut Saved) -> Moments {
        let [count, sum, squares] = [(); 3].map(|()| f64::from_le_bytes(saved.take()));
        Moments { count, sum, squares }
    }
}

impl Fold for Moments {
    type Row<'a> = (f64,);

    fn add(&mut self, (value,): (f64,)) -> Result<()> {
        *self = self.joined(Moments::of(value))?;
        Ok(())
    }

    fn save(&self, out: &mut Vec<u8>) {
        out.extend([self.count, self.sum, self.squares].iter().flat_map(|value| value.to_le_bytes()));
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        *self = self.joined(Moments::load(&mut saved))?;
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Pairs {
    x: Moments,
    y: Moments,
    /// Of the distances from the two means.
    products: f64,
}

impl Pairs {
    #[inline(always)]
    fn include(&mut self, other: Pairs) -> Result<()> {
        let weight = self.x.weight(other.x);
        let between = if weight == 0.0 { 0.0 } else { self.x.gap(other.x) * self.y.gap(other.y) / weight };
        let products = self.products + other.products + between;
        *self = Pairs { x: self.x.joined(other.x)?, y: self.y.joined(other.y)?, products };
        Ok(())
    }

    fn correlation(self) -> Option<f64> {
        (self.x.squares != 0.0 && self.y.squares != 0.0)
            .then(|| self.products / (self.x.squares * self.y.squares).sqrt())
    }

    fn determination(self) -> Option<f64> {
        match (self.x.squares, self.y.squares) {
            (0.0, _) => None,
            (_, 0.0) => Some(1.0),
            (x, y) => Some(self.products * self.products / (x * y)),
        }
    }

    fn intercept(self) -> Option<f64> {
        (self.x.squares != 0.0).then(|| (self.y.sum - self.x.sum * self.products / self.x.squares) / self.x.count)
    }
}

impl Fold for Pairs {
    type Row<'a> = (f64, f64);

    fn add(&mut self, (y, x): (f64, f64)) -> Result<()> {
        let (x, y) = (Moments::of(x), Moments::of(y));
        self.include(Pairs { x, y, products: x.squares + y.squares })
    }

    fn save(&self, out: &mut Vec<u8>) {
        self.x.save(out);
        self.y.save(out);
        out.extend(self.products.to_le_bytes());
    }

    fn merge(&mut self, mut saved: Saved) -> Result<()> {
        let (x, y) = (Moments::load(&mut saved), Moments::load(&mut saved));
        self.include(Pairs { x, y, products: f64::from_le_bytes(saved.take()) })
    }
}
