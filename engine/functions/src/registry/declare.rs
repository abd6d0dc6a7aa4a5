//! How a module adds its functions, one line for each overload:
//!
//! ```text
//! r.scalar("starts_with(text, text) -> bool", |c| c.map2(|text: &str, prefix: &str| text.starts_with(prefix)));
//! r.scalar("now() -> timestamptz", |c| c.map0(|| c.context.transaction_start())).stable();
//! ```

use std::ops::Range;

use foldhash::HashMap;
use oribi_types::{Field, Result, Type};

use super::signature::{Signature, parse_type};
use super::{Function, FunctionKind, SetCall, SetParts, Volatility};
use crate::aggregate::AggregateCall;
use crate::kernel::Kernel;
use crate::{Accumulator, Coercion, Expr};

/// Puts a call's arguments in the form that the function runs on, and gives the type of its result.
pub type Prepare = fn(Vec<Expr>) -> Result<(Vec<Expr>, Type)>;
/// Gives the columns of a set-returning function from the types of its arguments.
pub type Columns = fn(&[Type]) -> Vec<Field>;
pub type MakeAccumulator = fn(AggregateCall) -> Result<Box<dyn Accumulator>>;

#[derive(Clone, Copy)]
pub(super) enum Body {
    Kernel(Kernel),
    Rewrite(fn(Function, Vec<Expr>) -> Result<Expr>),
    Set(fn(SetCall) -> Result<SetParts>),
    Aggregate(MakeAccumulator),
    /// The executor knows window functions by name.
    Window,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub signature: Signature,
    pub kind: FunctionKind,
    pub body: Body,
    pub strict: bool,
    pub volatility: Volatility,
    pub internal: bool,
    pub prints: bool,
    pub sized_by: Range<usize>,
    pub prepare: Option<Prepare>,
    pub columns: Option<Columns>,
}

#[derive(Default)]
pub struct Registry {
    pub(super) entries: Vec<Entry>,
    pub(super) by_name: HashMap<&'static str, Vec<Function>>,
    /// By the OIDs of the source and the target.
    pub(super) casts: HashMap<(u32, u32), (Coercion, Kernel)>,
    /// The entries that only a session can answer.
    pub(super) asking: std::ops::Range<usize>,
}

/// The overload just declared. It is strict and immutable unless told otherwise.
pub struct Declared<'a>(&'a mut Registry);

/// A signature is a literal, or a `String` where a loop declares it for several types.
pub trait SignatureText {
    fn leak(self) -> &'static str;
}

impl SignatureText for &'static str {
    fn leak(self) -> &'static str {
        self
    }
}

impl SignatureText for String {
    fn leak(self) -> &'static str {
        String::leak(self)
    }
}

impl Registry {
    /// Declares the functions that only a session can answer.
    pub fn asking(&mut self, register: fn(&mut Registry)) {
        let first = self.entries.len();
        register(self);
        self.asking = first..self.entries.len();
    }

    pub fn scalar(&mut self, signature: impl SignatureText, kernel: Kernel) -> Declared<'_> {
        self.declare(signature.leak(), FunctionKind::Scalar, Body::Kernel(kernel))
    }

    /// A function that stands for another expression. Decimal arguments reach it as they are.
    pub fn rewrite(
        &mut self,
        signature: impl SignatureText,
        rewrite: fn(Function, Vec<Expr>) -> Result<Expr>,
    ) -> Declared<'_> {
        self.declare(signature.leak(), FunctionKind::Scalar, Body::Rewrite(rewrite))
    }

    pub fn set(&mut self, signature: impl SignatureText, expand: fn(SetCall) -> Result<SetParts>) -> Declared<'_> {
        self.declare(signature.leak(), FunctionKind::Set, Body::Set(expand))
    }

    pub fn aggregate(&mut self, signature: impl SignatureText, make: MakeAccumulator) -> Declared<'_> {
        self.declare(signature.leak(), FunctionKind::Aggregate, Body::Aggregate(make)).lenient()
    }

    pub fn ordered_set(&mut self, signature: impl SignatureText, direct: usize, make: MakeAccumulator) -> Declared<'_> {
        self.declare(signature.leak(), FunctionKind::OrderedSet { direct }, Body::Aggregate(make)).lenient()
    }

    pub fn window(&mut self, signature: impl SignatureText) -> Declared<'_> {
        self.declare(signature.leak(), FunctionKind::Window, Body::Window).lenient()
    }

    /// A cast between two types, by `typname`. Casts through text, and of arrays and records, need no declaring.
    pub fn cast(&mut self, from: &str, to: &str, coercion: Coercion, kernel: Kernel) {
        self.casts.insert((parse_type(from).oid(), parse_type(to).oid()), (coercion, kernel));
    }

    fn declare(&mut self, signature: &'static str, kind: FunctionKind, body: Body) -> Declared<'_> {
        self.add(Entry {
            signature: Signature::parse(signature),
            kind,
            body,
            strict: true,
            volatility: Volatility::Immutable,
            internal: false,
            prints: false,
            sized_by: 0..0,
            prepare: None,
            columns: None,
        })
    }

    fn add(&mut self, entry: Entry) -> Declared<'_> {
        self.by_name.entry(entry.signature.name).or_default().push(Function(self.entries.len() as u32));
        self.entries.push(entry);
        Declared(self)
    }
}

impl<'a> Declared<'a> {
    fn with(self, change: impl FnOnce(&mut Entry)) -> Self {
        change(self.0.entries.last_mut().expect("an overload was just declared"));
        self
    }

    pub fn stable(self) -> Self {
        self.with(|entry| entry.volatility = Volatility::Stable)
    }

    pub fn volatile(self) -> Self {
        self.with(|entry| entry.volatility = Volatility::Volatile)
    }

    /// Called on NULL arguments too, which it reads as `Option`s or `Value`s.
    pub fn lenient(self) -> Self {
        self.with(|entry| entry.strict = false)
    }

    /// Stands behind a piece of syntax, and so is left out of the manual and the catalog.
    pub fn internal(self) -> Self {
        self.with(|entry| entry.internal = true)
    }

    /// Uses the text forms of its arguments, which it therefore gets in their [`Type::printed`] types.
    pub fn prints(self) -> Self {
        self.with(|entry| entry.prints = true)
    }

    /// The values of these arguments, however short, can make the result huge.
    pub fn sized_by(self, arguments: Range<usize>) -> Self {
        self.with(|entry| entry.sized_by = arguments)
    }

    /// Replaces the usual preparation, which casts each argument to its parameter's exact type (so a decimal to
    /// [`Type::Numeric`]) and takes the result's type from the signature.
    pub fn prepare(self, prepare: Prepare) -> Self {
        self.with(|entry| entry.prepare = Some(prepare))
    }

    /// For a set-returning function whose columns depend on its arguments.
    pub fn columns(self, columns: Columns) -> Self {
        self.with(|entry| entry.columns = Some(columns))
    }

    /// Declares the overload again, as it now stands, under another name.
    pub fn alias(self, name: &'static str) -> Declared<'a> {
        let mut entry = self.0.entries.last().expect("an overload was just declared").clone();
        entry.signature.name = name;
        self.0.add(entry)
    }
}
