//! The description of a loop over rows.

/// The width of an integer. Arithmetic wraps: whoever describes a loop proves that it need not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    Bit,
    Bits8,
    Bits16,
    Bits32,
    Bits64,
}

/// The result of one operation, for the current row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    /// Of an unsigned number, by less than its width.
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    UnsignedLessOrEqual,
}

/// How a row's value combines with a signed 64-bit accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    Sum,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Constant(i64),
    Argument(usize),
    Load { input: usize, at: Option<Value> },
    Resize { value: Value, signed: bool },
    Binary(Binary, Value, Value),
    Test(Test, Value, Value),
    Select(Value, Value, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    Store(Value),
    Fold { fold: Fold, value: Value, at: Option<Value> },
}

/// Straight-line operations that run once per row, and the outputs that they write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Loop {
    pub(crate) operations: Vec<(Operation, Width)>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) inputs: usize,
    pub(crate) arguments: usize,
}

impl Fold {
    /// The accumulator that has seen no row.
    pub fn identity(self) -> i64 {
        match self {
            Fold::Sum => 0,
            Fold::Min => i64::MAX,
            Fold::Max => i64::MIN,
        }
    }
}

impl Loop {
    pub fn width(&self, value: Value) -> Width {
        self.operations[value.0].1
    }

    pub fn operation_count(&self) -> usize {
        self.operations.len()
    }

    pub fn constant(&mut self, value: i64, width: Width) -> Value {
        self.push(Operation::Constant(value), width)
    }

    /// The low bits of the argument with this index.
    pub fn argument(&mut self, index: usize, width: Width) -> Value {
        self.arguments = self.arguments.max(index + 1);
        self.push(Operation::Argument(index), width)
    }

    /// The element of an input at the unsigned position `at`, or else at the current row.
    pub fn load(&mut self, input: usize, width: Width, at: Option<Value>) -> Value {
        self.inputs = self.inputs.max(input + 1);
        let at = at.map(|at| self.resize(at, Width::Bits64, false));
        self.push(Operation::Load { input, at }, width)
    }

    pub fn resize(&mut self, value: Value, width: Width, signed: bool) -> Value {
        if self.width(value) == width { value } else { self.push(Operation::Resize { value, signed }, width) }
    }

    pub fn binary(&mut self, operator: Binary, left: Value, right: Value) -> Value {
        let width = self.common_width(left, right);
        self.push(Operation::Binary(operator, left, right), width)
    }

    pub fn test(&mut self, test: Test, left: Value, right: Value) -> Value {
        self.common_width(left, right);
        self.push(Operation::Test(test, left, right), Width::Bit)
    }

    pub fn not(&mut self, condition: Value) -> Value {
        let one = self.constant(1, Width::Bit);
        self.binary(Binary::Xor, condition, one)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        assert_eq!(self.width(condition), Width::Bit);
        let width = self.common_width(then, otherwise);
        self.push(Operation::Select(condition, then, otherwise), width)
    }

    /// Adds an output that receives `value` for each row.
    pub fn store(&mut self, value: Value) {
        assert_ne!(self.width(value), Width::Bit);
        self.outputs.push(Output::Store(value));
    }

    /// Adds an output of accumulators. Each row folds `value` into the one at `at`, or else into the first.
    pub fn fold(&mut self, fold: Fold, value: Value, at: Option<Value>) {
        assert_eq!(self.width(value), Width::Bits64);
        let at = at.map(|at| self.resize(at, Width::Bits64, false));
        self.outputs.push(Output::Fold { fold, value, at });
    }

    fn common_width(&self, left: Value, right: Value) -> Width {
        assert_eq!(self.width(left), self.width(right));
        self.width(left)
    }

    /// Equal operations give one value, so that callers can tell equal results.
    fn push(&mut self, operation: Operation, width: Width) -> Value {
        let known = self.operations.iter().rposition(|known| *known == (operation, width));
        Value(known.unwrap_or_else(|| {
            self.operations.push((operation, width));
            self.operations.len() - 1
        }))
    }
}
