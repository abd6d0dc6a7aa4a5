//! Every function, operator and cast, by name.

mod declare;
mod signature;

use std::sync::{Arc, LazyLock};

use arrow::array::ArrayRef;
use oribi_types::{Error, Field, Result, Type};
use serde::{Deserialize, Serialize};

use declare::{Body, Entry};
pub(crate) use declare::{MakeAccumulator, Registry};
pub use signature::Parameter;

use crate::aggregate::AggregateCall;
use crate::kernel::Kernel;
use crate::{Accumulator, Coercion, Context, Expr, ExprKind};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    for register in crate::MODULES {
        register(&mut registry);
    }
    registry
});

/// The declared cast from one type to another, whatever their modifiers.
pub(crate) fn declared_cast(from: &Type, to: &Type) -> Option<(Coercion, Kernel)> {
    REGISTRY.casts.get(&(from.oid(), to.oid())).copied()
}

/// One overload of a function or operator. Operators are named by their symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    /// Returns any number of rows for each call.
    Set,
    Aggregate,
    /// Called `WITHIN GROUP`: the first `direct` parameters are the direct arguments. A hypothetical-set
    /// aggregate is variadic, with `direct: 0`: half of its arguments are direct, in the types of the other half.
    OrderedSet {
        direct: usize,
    },
    Window,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    Immutable,
    Stable,
    Volatile,
}

/// A batch of calls to a set-returning function.
pub struct SetCall {
    pub rows: usize,
    /// Each is `rows` long, and may hold NULLs.
    pub arguments: Vec<ArrayRef>,
    pub types: Vec<Type>,
    pub columns: Vec<Field>,
    pub context: Arc<dyn Context>,
}

/// Part of what a set-returning function gives for a batch of calls.
pub struct SetRows {
    /// For each row, the call that made it. Never decreasing, within a part or from one to the next.
    pub calls: Vec<u32>,
    pub columns: Vec<ArrayRef>,
}

pub type SetParts = Box<dyn Iterator<Item = Result<SetRows>> + Send>;

impl Function {
    pub fn all() -> impl Iterator<Item = Function> {
        (0..REGISTRY.entries.len() as u32).map(Function)
    }

    pub fn overloads(name: &str) -> &'static [Function] {
        REGISTRY.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The overload that takes arguments of these types as they are, modifiers aside; exact parameters win.
    pub fn find(name: &str, arguments: &[Type]) -> Result<Function> {
        let polymorphic_parameters = |function: &Function| {
            let signature = &function.entry().signature;
            let count = signature.parameters.len();
            if count != arguments.len() && !(signature.variadic && count < arguments.len()) {
                return None;
            }
            let costs = arguments.iter().enumerate().map(|(index, ty)| match signature.parameter(index) {
                Parameter::Exact(exact) => (*exact == ty.unmodified()).then_some(0),
                Parameter::AnyArray | Parameter::AnyCompatibleArray => matches!(ty, Type::Array(_)).then_some(1),
                Parameter::AnyNonArray => (!matches!(ty, Type::Array(_))).then_some(1),
                Parameter::Record => matches!(ty, Type::Record(_)).then_some(1),
                Parameter::Any | Parameter::AnyElement | Parameter::AnyCompatible => Some(2),
            });
            Some((costs.sum::<Option<usize>>()?, function.0))
        };
        let best = Self::overloads(name).iter().filter_map(polymorphic_parameters).min();
        best.map(|(_, index)| Function(index))
            .ok_or_else(|| Error::internal(format!("no function {name}{arguments:?}")))
    }

    fn entry(self) -> &'static Entry {
        &REGISTRY.entries[self.0 as usize]
    }

    /// The position in [`all`](Self::all).
    pub fn index(self) -> u32 {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.entry().signature.name
    }

    pub fn is_operator(self) -> bool {
        !self.name().starts_with(|first: char| first.is_alphabetic() || first == '_')
    }

    /// Whether the function only stands behind a piece of syntax or a step of planning.
    pub fn is_internal(self) -> bool {
        self.entry().internal
    }

    pub fn kind(self) -> FunctionKind {
        self.entry().kind
    }

    pub fn parameters(self) -> &'static [Parameter] {
        &self.entry().signature.parameters
    }

    /// The declared result: [`Parameter::Record`] where there are several columns.
    pub fn result(self) -> &'static Parameter {
        &self.entry().signature.result
    }

    /// The names by which arguments may be passed; empty where they have none.
    pub fn parameter_names(self) -> &'static [&'static str] {
        &self.entry().signature.parameter_names
    }

    /// Values for the last parameters, which calls may leave out.
    pub fn defaults(self) -> &'static [Expr] {
        &self.entry().signature.defaults
    }

    /// Whether the last parameter repeats, one or more times.
    pub fn is_variadic(self) -> bool {
        self.entry().signature.variadic
    }

    /// Whether any NULL argument makes the result NULL.
    pub fn is_strict(self) -> bool {
        self.entry().strict
    }

    /// Whether the value of this argument, however short, can make the result huge, as the count of `repeat` can.
    pub fn is_sized_by(self, argument: usize) -> bool {
        self.entry().sized_by.contains(&argument)
    }

    pub fn asks_session(self) -> bool {
        REGISTRY.asking.contains(&(self.0 as usize))
    }

    pub fn volatility(self) -> Volatility {
        self.entry().volatility
    }

    /// Takes arguments coerced to the parameters (a decimal counts as `numeric`), and gives them in
    /// the form that the function runs on, with the type of its result.
    pub fn prepare(self, mut arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
        let Entry { signature, prepare, .. } = self.entry();
        let missing = signature.parameters.len().saturating_sub(arguments.len());
        arguments.extend_from_slice(&signature.defaults[signature.defaults.len().saturating_sub(missing)..]);
        if let Some(prepare) = prepare {
            return prepare(arguments);
        }
        let conform = |(index, argument): (usize, Expr)| match signature.parameter(index) {
            Parameter::Exact(ty) if ty.layout() != argument.ty.layout() || matches!(ty, Type::Array(_)) => {
                argument.cast(ty)
            }
            _ if self.entry().prints => {
                let printed = argument.ty.printed();
                argument.cast(&printed)
            }
            _ => argument,
        };
        let arguments: Vec<Expr> = arguments.into_iter().enumerate().map(conform).collect();
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty.clone()).collect();
        let result = match self.kind() {
            FunctionKind::Set => match &self.set_columns(&types)[..] {
                [only] => only.ty.clone(),
                several => Type::Record(several.into()),
            },
            _ => signature.resolve(&signature.result, &types),
        };
        Ok((arguments, result))
    }

    /// [`prepare`](Self::prepare)s a scalar function and builds its call, or the node that stands
    /// for it: `+` on numbers is an [`Arithmetic`](crate::ExprKind::Arithmetic).
    pub fn call(self, arguments: Vec<Expr>) -> Result<Expr> {
        if let Body::Rewrite(rewrite) = self.entry().body {
            return rewrite(self, arguments);
        }
        let (arguments, ty) = self.prepare(arguments)?;
        Ok(Expr { kind: ExprKind::Call(self, arguments), ty })
    }

    /// The columns of a set-returning function, for prepared arguments.
    pub fn set_columns(self, arguments: &[Type]) -> Vec<Field> {
        let Entry { signature, columns, .. } = self.entry();
        let field = |name: &str, declared| Field { name: name.to_owned(), ty: signature.resolve(declared, arguments) };
        match columns {
            Some(columns) => columns(arguments),
            None if signature.columns.is_empty() => vec![field(signature.name, &signature.result)],
            None => signature.columns.iter().map(|(name, declared)| field(name, declared)).collect(),
        }
    }

    /// Calls a set-returning function once per row of `arguments`, in parts of bounded size.
    pub fn expand(
        self,
        rows: usize,
        arguments: Vec<ArrayRef>,
        types: &[Type],
        context: &Arc<dyn Context>,
    ) -> Result<SetParts> {
        let Body::Set(expand) = self.entry().body else { return Err(self.misused("a set-returning function")) };
        let columns = self.set_columns(types);
        expand(SetCall { rows, arguments, types: types.to_vec(), columns, context: context.clone() })
    }

    /// Fresh state for an aggregate. An ordered-set aggregate is fed its rows in order, direct arguments first.
    pub fn accumulator(self, arguments: &[Type], context: &Arc<dyn Context>) -> Result<Box<dyn Accumulator>> {
        let Body::Aggregate(make) = self.entry().body else { return Err(self.misused("an aggregate")) };
        let placeholders = arguments.iter().map(|ty| Expr { kind: ExprKind::Parameter(0), ty: ty.clone() });
        let (_, result) = self.prepare(placeholders.collect())?;
        make(AggregateCall { types: arguments.to_vec(), result, context: context.clone() })
    }

    pub(crate) fn kernel(self) -> Result<Kernel> {
        let Body::Kernel(kernel) = self.entry().body else { return Err(self.misused("a scalar function")) };
        Ok(kernel)
    }

    fn misused(self, expected: &str) -> Error {
        Error::internal(format!("{} was called as {expected}", self.name()))
    }
}

impl Expr {
    /// Calls the scalar function or operator that takes these arguments as they are.
    pub fn call(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let types: Vec<Type> = arguments.iter().map(|argument| argument.ty.clone()).collect();
        Function::find(name, &types)?.call(arguments)
    }
}
