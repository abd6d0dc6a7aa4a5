//! Turns a closure over one row's arguments into a function over a batch.
//!
//! A closure's parameter types say how each argument is read ([`Input`]), and its result how the column is built
//! ([`Output`]). A strict function's closure never sees a row with a NULL argument.

mod allowance;
mod input;
mod output;
mod slices;

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::NullBuffer;
use oribi_types::column::{from_values, value_at};
use oribi_types::text::Style;
use oribi_types::{Result, Type, Value};

pub use allowance::{Allowance, check_length};
pub use input::Input;
pub(crate) use output::output_as;
pub use output::{Output, narrow_floats, narrow_integers};
pub use slices::slices;

use crate::Context;

/// The most bytes that an Arrow view holds itself, after four for their number.
const INLINE_BYTES: usize = arrow::array::MAX_INLINE_VIEW_LEN as usize;

pub type Kernel = for<'a> fn(&'a Call<'a>) -> Result<ArrayRef>;

/// What a kernel keeps from one batch to the next.
pub type Memo = OnceLock<Box<dyn Any + Send + Sync>>;

/// The values of an expression for a batch.
#[derive(Clone)]
pub struct Datum {
    pub array: ArrayRef,
    /// The array holds one value, which stands for every row of every batch.
    pub constant: bool,
}

impl Datum {
    pub fn column(array: ArrayRef) -> Datum {
        Datum { array, constant: false }
    }

    pub fn constant(value: &Value, ty: &Type) -> Datum {
        Datum { array: from_values(ty, [value]), constant: true }
    }

    /// Where in the array a row's value is.
    #[inline]
    pub fn index(&self, row: usize) -> usize {
        if self.constant { 0 } else { row }
    }

    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        match self.array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(_) if self.constant => Some(NullBuffer::new_null(rows)),
            nulls => nulls.cloned(),
        }
    }

    /// An array with a value for each row.
    pub fn expanded(&self, rows: usize) -> Result<ArrayRef> {
        if !self.constant || rows == 1 {
            return Ok(self.array.clone());
        }
        Ok(arrow::compute::take(&self.array, &UInt32Array::from_value(0, rows), None)?)
    }
}

/// One batch of calls to a scalar function or cast.
pub struct Call<'a> {
    pub rows: usize,
    pub arguments: &'a [Datum],
    pub types: &'a [Type],
    pub result: &'a Type,
    /// For a strict function, the rows that have a NULL argument.
    pub nulls: Option<NullBuffer>,
    pub context: &'a Arc<dyn Context>,
    pub memo: &'a Memo,
}

/// Defines the method that maps a closure of so many arguments.
macro_rules! map {
    ($name:ident $(, $index:tt $input:ident $reader:ident)+) => {
        pub fn $name<$($input: Input<'a>,)+ R: Output>(&self, mut f: impl FnMut($($input),+) -> R) -> Result<ArrayRef> {
            $(let $reader = self.reader::<$input>($index);)+
            self.map_rows(|row| f($($reader.get(row)),+))
        }
    };
}

impl<'a> Call<'a> {
    map!(map1, 0 A a);
    map!(map2, 0 A a, 1 B b);
    map!(map3, 0 A a, 1 B b, 2 C c);
    map!(map4, 0 A a, 1 B b, 2 C c, 3 D d);

    pub fn map0<R: Output>(&self, mut f: impl FnMut() -> R) -> Result<ArrayRef> {
        self.map_rows(|_| f())
    }

    /// The slow general form, which shares one loop among all its callers.
    pub fn map_values(&self, mut f: impl FnMut(Vec<Value>) -> Result<Value>) -> Result<ArrayRef> {
        self.map_values_dynamic(&mut f)
    }

    fn map_values_dynamic(&self, f: &mut dyn FnMut(Vec<Value>) -> Result<Value>) -> Result<ArrayRef> {
        self.map_rows(|row| f(self.arguments.iter().map(|datum| value_at(&datum.array, datum.index(row))).collect()))
    }

    /// For closures that fetch their own arguments, through [`reader`](Self::reader)s.
    #[inline]
    pub fn map_rows<R: Output>(&self, mut f: impl FnMut(usize) -> R) -> Result<ArrayRef> {
        let mut builder = R::builder(self.rows);
        let nulls = self.nulls.as_ref();
        for row in 0..self.rows {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                R::append_null(&mut builder);
            } else {
                f(row).append(&mut builder)?;
            }
        }
        R::finish(builder, self.result)
    }

    /// Gives text that `f` writes into an empty buffer, which saves allocating for each row.
    pub fn write_rows(&self, mut f: impl FnMut(usize, &mut String) -> Result<()>) -> Result<ArrayRef> {
        output::write_rows(self, &mut |row, out, _| f(row, out))
    }

    /// As [`write_rows`](Self::write_rows), for text that can be far longer than the arguments.
    pub fn write_growing(
        &self,
        mut f: impl FnMut(usize, &mut String, &mut Allowance) -> Result<()>,
    ) -> Result<ArrayRef> {
        output::write_rows(self, &mut f)
    }

    /// Gives the part that `cut` takes of the first argument, without copying it.
    pub fn map_slices(&self, cut: impl for<'s> FnMut(usize, &'s str) -> Result<&'s str>) -> Result<ArrayRef> {
        slices(self.array(0)?.as_string_view(), self.nulls.as_ref(), cut)
    }

    /// Reads an argument that only some overloads have.
    pub fn optional<A: Input<'a>>(&self, argument: usize) -> impl Fn(usize) -> Option<A> {
        let reader = (argument < self.arguments.len()).then(|| self.reader::<A>(argument));
        move |row| reader.as_ref().map(|reader| reader.get(row))
    }

    pub fn reader<A: Input<'a>>(&self, argument: usize) -> Reader<'a, A> {
        Reader::new(&self.arguments[argument], &self.types[argument])
    }

    /// An argument that is the same for every row of every batch, and not NULL.
    pub fn constant<A: Input<'a>>(&self, argument: usize) -> Option<A> {
        let datum = &self.arguments[argument];
        (datum.constant && datum.array.is_valid(0)).then(|| self.reader::<A>(argument).get(0))
    }

    /// Computes something from [`constant`](Self::constant) arguments once for the whole query.
    pub fn memoized<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> Result<T>) -> Result<&'a T> {
        let memo = match self.memo.get() {
            Some(memo) => memo,
            None => {
                let value = compute()?;
                self.memo.get_or_init(|| Box::new(value))
            }
        };
        Ok(memo.downcast_ref().expect("a kernel memoizes one type"))
    }

    /// A row's `text` of some argument, compiled: only once if the argument is constant.
    pub fn compiled<T: Any + Clone + Send + Sync>(
        &self,
        argument: usize,
        text: &str,
        compile: fn(&str) -> Result<T>,
    ) -> Result<Cow<'a, T>> {
        if self.arguments[argument].constant {
            self.memoized(|| compile(text)).map(Cow::Borrowed)
        } else {
            compile(text).map(Cow::Owned)
        }
    }

    /// An argument as an array with a value for each row.
    pub fn array(&self, argument: usize) -> Result<ArrayRef> {
        self.arguments[argument].expanded(self.rows)
    }

    pub fn style(&self) -> &'a Style {
        self.context.style()
    }
}

/// Reads one argument, row by row.
pub struct Reader<'a, A: Input<'a>> {
    source: A::Source,
    /// Sends every row of a constant to its one value.
    mask: usize,
}

impl<'a, A: Input<'a>> Reader<'a, A> {
    pub fn new(datum: &'a Datum, ty: &Type) -> Self {
        Reader { source: A::source(&datum.array, ty), mask: datum.index(usize::MAX) }
    }

    pub fn of_array(array: &'a ArrayRef, ty: &Type) -> Self {
        Reader { source: A::source(array, ty), mask: usize::MAX }
    }

    #[inline]
    pub fn get(&self, row: usize) -> A {
        A::read(&self.source, row & self.mask)
    }
}
