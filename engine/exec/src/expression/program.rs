//! A loop over one batch, with the pointers and arguments to run it. All calls to compiled code are here.

use std::sync::Arc;

use oribi_codegen::{Binary, Fold, Kernel, Loop, Slot, Test, Value, Width};
use oribi_functions::Expr;
use oribi_planner::plan::Codegen;
use oribi_types::{Error, Fault, Result};

use super::truth::{Form, Truth};
use crate::data::{Batch, Bounds, Column, Data, Ints, Offset, Offsets, Rows, with_offsets};
use crate::meter::Meter;
use crate::query::{PerThread, Query};

/// Describing the loop costs more than a batch this small takes on the evaluator.
const MIN_ROWS: usize = 128;
/// Keeps compilation to a few milliseconds.
const MAX_OPERATIONS: usize = 1024;

/// A place in a plan that runs compiled loops.
pub(crate) struct Site {
    query: Arc<Query>,
    meter: Meter,
    label: &'static str,
    /// The next batch almost always has the last one's shape.
    last: PerThread<Option<Arc<Slot>>>,
}

pub(crate) struct Program<'a> {
    pub(super) batch: &'a Batch,
    pub(super) shape: Loop,
    /// Expressions already lowered, so that shared parts are computed once.
    pub(super) lowered: Vec<(&'a Expr, Term)>,
    /// Each buffer is kept alive here, and is read only at rows of the batch or at positions within it.
    inputs: Vec<Offsets>,
    arguments: Vec<i64>,
}

/// A value that lies from `min` to `max` wherever it is valid. A boolean is a bit, clear unless valid.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub value: Value,
    /// `None` if it is never NULL.
    pub valid: Option<Value>,
    pub min: i128,
    pub max: i128,
}

/// For each row, a position that is surely less than `count`.
#[derive(Clone, Copy)]
pub(crate) struct Slots {
    value: Value,
    count: usize,
}

impl Site {
    pub fn new(query: &Arc<Query>, meter: &Meter, label: &'static str) -> Site {
        Site { query: query.clone(), meter: meter.clone(), label, last: PerThread::new(query.threads()) }
    }

    pub fn is_wanted(&self, rows: usize) -> bool {
        match self.query.settings().codegen {
            Codegen::Off => false,
            Codegen::On => rows >= MIN_ROWS,
            Codegen::Always => true,
        }
    }

    /// Calls `run` with the code for `shape`, if there is any yet.
    fn with_kernel<T>(&self, shape: &Loop, rows: usize, run: impl FnOnce(&Kernel) -> Result<T>) -> Result<Option<T>> {
        if shape.operation_count() > MAX_OPERATIONS || Fault::Compile.strikes() {
            return Ok(None);
        }
        let compiler = &self.query.resources.compiler;
        let mut last = self.last.mine();
        last.take_if(|slot| slot.shape() != shape);
        let slot = last.get_or_insert_with(|| compiler.slot(shape));
        let kernel = match self.query.settings().codegen {
            Codegen::Always => Some(slot.compile().map_err(Error::internal)?),
            _ => compiler.poll(slot, rows),
        };
        kernel.inspect(|_| self.meter.count(self.label, rows)).map(run).transpose()
    }
}

impl Slots {
    pub fn count(&self) -> usize {
        self.count
    }
}

impl<'a> Program<'a> {
    pub fn new(batch: &'a Batch) -> Program<'a> {
        Program { batch, shape: Loop::default(), lowered: Vec::new(), inputs: Vec::new(), arguments: Vec::new() }
    }

    /// A number that is not part of the shape.
    pub(super) fn argument(&mut self, value: i64, width: Width) -> Value {
        self.arguments.push(value);
        self.shape.argument(self.arguments.len() - 1, width)
    }

    /// Each row's code in `column`, whose vector has these `codes`.
    pub(super) fn code(&mut self, column: &Column, codes: &Ints) -> Value {
        assert_eq!(column.len(), self.batch.rows);
        match &column.rows {
            Rows::Range { start, count } => self.load(codes.slice(*start, *count).offsets, None),
            Rows::At(positions) => {
                let at = self.load(u32::wrap(positions.clone()), None);
                self.load(codes.offsets.clone(), Some(at))
            }
        }
    }

    /// Whether each row's code in a dictionary column is in `truth`, which covers its entries.
    pub fn is_among(&mut self, column: &Column, truth: &Truth) -> Value {
        let Data::Dictionary(codes, entries) = &column.vector.data else {
            unreachable!("only a dictionary has entries")
        };
        assert_eq!(truth.listed.len(), entries.len());
        let code = self.code(column, codes);
        // One shape serves for no code, all codes and a few, so that it lasts from one dictionary to the next.
        let few = match truth.form {
            Form::Always => Some(([0; 4], true, true)),
            Form::Never => Some(([0; 4], false, false)),
            Form::Few(few, wanted) => Some((few, wanted, !wanted)),
            Form::Many => None,
        };
        if let Some((few, if_among, otherwise)) = few {
            let mut among = self.shape.constant(0, Width::Bit);
            for one in few {
                let one = self.argument(one as i64, self.shape.width(code));
                let is_it = self.shape.test(Test::Equal, code, one);
                among = self.shape.binary(Binary::Or, among, is_it);
            }
            let [if_among, otherwise] = [if_among, otherwise].map(|truth| self.argument(truth.into(), Width::Bit));
            return self.shape.select(among, if_among, otherwise);
        }
        let entry = match truth.bits {
            Some(bits) => {
                let (bits, code) =
                    (self.argument(bits as i64, Width::Bits64), self.shape.resize(code, Width::Bits64, false));
                self.shape.binary(Binary::ShiftRight, bits, code)
            }
            None => self.load(u8::wrap(truth.listed.clone()), Some(code)),
        };
        self.shape.resize(entry, Width::Bit, false)
    }

    fn load(&mut self, buffer: Offsets, at: Option<Value>) -> Value {
        let width = match buffer {
            Offsets::U8(_) => Width::Bits8,
            Offsets::U16(_) => Width::Bits16,
            Offsets::U32(_) => Width::Bits32,
            Offsets::U64(_) => Width::Bits64,
        };
        let input = self.inputs.iter().position(|known| address(known) == address(&buffer)).unwrap_or_else(|| {
            self.inputs.push(buffer);
            self.inputs.len() - 1
        });
        self.shape.load(input, width, at)
    }

    /// A slot for each combination of the codes of `columns`, the last varying fastest; unless there are over `limit`.
    pub fn slots(&mut self, columns: &[Column], limit: usize) -> Option<Slots> {
        let mut slots: Option<Slots> = None;
        for column in columns {
            let codes = column.vector.data.codes()?;
            let count = usize::try_from(codes.bounds.max_code()).ok()?.checked_add(1)?;
            let all = slots.map_or(Some(count), |slots| slots.count.checked_mul(count)).filter(|all| *all <= limit)?;
            let code = self.code(column, codes);
            let mut value = self.shape.resize(code, Width::Bits64, false);
            if let Some(before) = slots {
                let count = self.argument(count as i64, Width::Bits64);
                let scaled = self.shape.binary(Binary::Multiply, before.value, count);
                value = self.shape.binary(Binary::Add, scaled, value);
            }
            slots = Some(Slots { value, count: all });
        }
        slots
    }

    /// Sends the rows that fail `condition` to one more slot, at the end.
    pub fn divert_unless(&mut self, slots: Slots, condition: Value) -> Slots {
        let last = self.argument(slots.count as i64, Width::Bits64);
        Slots { value: self.shape.select(condition, slots.value, last), count: slots.count + 1 }
    }

    /// Runs the loop to give `term` for each row, if its code is ready.
    pub fn store(mut self, site: &Site, term: Term) -> Result<Option<Ints>> {
        let Some(bounds) = Bounds::new(term.min, term.max, term.valid.is_some()) else { return Ok(None) };
        let is_boolean = self.shape.width(term.value) == Width::Bit;
        let width = match bounds.bits() {
            _ if is_boolean => Width::Bits8,
            0..=32 => Width::Bits32,
            _ => Width::Bits64,
        };
        let mut code = self.shape.resize(term.value, width, !is_boolean);
        if !is_boolean {
            let base = self.argument(bounds.base, width);
            code = self.shape.binary(Binary::Subtract, code, base);
        }
        if let Some(valid) = term.valid {
            let null = self.argument(bounds.null_code() as i64, width);
            code = self.shape.select(valid, code, null);
        }
        self.shape.store(code);
        site.with_kernel(&self.shape, self.batch.rows, |kernel| {
            let offsets = match width {
                Width::Bits8 => self.run_storing::<u8>(kernel),
                Width::Bits32 => self.run_storing::<u32>(kernel),
                _ => self.run_storing::<u64>(kernel),
            };
            Ok(Ints { offsets, bounds })
        })
    }

    fn run_storing<O: Offset>(&self, kernel: &Kernel) -> Offsets {
        let mut output = vec![O::default(); self.batch.rows];
        // SAFETY: the loop's one output is a store of this width, for each row.
        unsafe { self.run(kernel, &[output.as_mut_ptr().cast()]) };
        O::wrap(output)
    }

    /// Runs the loop, if its code is ready, folding each value into the matching accumulators at the
    /// row's slot. `accumulators` is called only then. Tells whether it ran.
    pub fn fold<'b>(
        mut self,
        site: &Site,
        slots: Option<Slots>,
        folds: &[(Fold, Value)],
        accumulators: impl FnOnce() -> Result<Vec<&'b mut [i64]>>,
    ) -> Result<bool> {
        for &(fold, value) in folds {
            self.shape.fold(fold, value, slots.map(|slots| slots.value));
        }
        let ran = site.with_kernel(&self.shape, self.batch.rows, |kernel| {
            let mut accumulators = accumulators()?;
            assert!(accumulators.iter().all(|values| values.len() >= slots.map_or(1, |slots| slots.count)));
            let outputs: Vec<*mut u8> = accumulators.iter_mut().map(|values| values.as_mut_ptr().cast()).collect();
            // SAFETY: every output is a fold, into distinct `i64`s that cover all the slots.
            unsafe { self.run(kernel, &outputs) };
            Ok(())
        })?;
        Ok(ran.is_some())
    }

    /// # Safety
    ///
    /// `kernel` must be the code of this program's shape, and `outputs` must suit it.
    unsafe fn run(&self, kernel: &Kernel, outputs: &[*mut u8]) {
        let inputs: Vec<*const u8> = self.inputs.iter().map(address).collect();
        // SAFETY: `code` loads only buffers as long as the batch, or a vector at a column's positions,
        // which lie within it; `is_among` a list with an entry for each code; and always at the buffer's own width.
        unsafe { kernel.run(self.batch.rows, &inputs, &self.arguments, outputs) }
    }
}

fn address(buffer: &Offsets) -> *const u8 {
    with_offsets!(buffer, buffer => buffer.inner().as_ptr())
}
