//! `sum` and `avg` of intervals.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Decimal128Type;
use oribi_types::column::from_values;
use oribi_types::datetime::Interval;
use oribi_types::{Result, Type, Value};

use crate::Accumulator;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.aggregate("sum(interval) -> interval", |_| Ok(Box::new(Totals { groups: Vec::new(), average: false })));
    r.aggregate("avg(interval) -> interval", |_| Ok(Box::new(Totals { groups: Vec::new(), average: true })));
}

struct Totals {
    /// Months, days, microseconds and rows, too wide to overflow whatever the order of the rows.
    groups: Vec<[i128; 4]>,
    average: bool,
}

impl Totals {
    fn add(&mut self, group: u32, terms: &[i128]) {
        self.groups[group as usize].iter_mut().zip(terms).for_each(|(total, term)| *total += term);
    }
}

impl Accumulator for Totals {
    fn update(&mut self, group_count: usize, groups: &[u32], arguments: &[ArrayRef]) -> Result<()> {
        self.groups.resize(group_count, [0; 4]);
        for (&group, packed) in groups.iter().zip(arguments[0].as_primitive::<Decimal128Type>()) {
            if let Some(Interval { months, days, micros }) = packed.map(Interval::unpack) {
                self.add(group, &[months.into(), days.into(), micros.into(), 1]);
            }
        }
        Ok(())
    }

    fn merge(&mut self, group_count: usize, groups: &[u32], state: &ArrayRef) -> Result<()> {
        self.groups.resize(group_count, [0; 4]);
        for (row, &group) in groups.iter().enumerate() {
            self.add(group, state.as_list::<i32>().value(row).as_primitive::<Decimal128Type>().values());
        }
        Ok(())
    }

    fn state(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.groups.resize(group_count, [0; 4]);
        let states: Vec<_> = self.groups.iter().map(|totals| Value::List(totals.map(Value::Wide).into())).collect();
        Ok(from_values(&Type::array_of(Type::Decimal { precision: Type::MAX_DECIMAL_PRECISION, scale: 0 }), &states))
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.groups.resize(group_count, [0; 4]);
        let narrow = |total: i128| total.try_into().unwrap_or(i64::MAX);
        let results = self.groups.iter().map(|&[months, days, micros, rows]| {
            if rows == 0 {
                return Ok(Value::Null);
            }
            let sum = Interval::checked(narrow(months), narrow(days), micros)?;
            Ok(Value::Wide(if self.average { sum.divided_by(rows as f64)? } else { sum }.pack()))
        });
        Ok(from_values(&Type::Interval, &results.collect::<Result<Vec<_>>>()?))
    }

    fn memory(&self) -> usize {
        self.groups.capacity() * size_of::<[i128; 4]>()
    }
}
