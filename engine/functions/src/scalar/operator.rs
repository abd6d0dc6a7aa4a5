//! Arithmetic and comparison operators, which become nodes of their own, and the choice between the two forms of
//! `numeric` for their operands.

use oribi_types::numeric::Numeric;
use oribi_types::{Error, Result, Type, bail};

use super::{FLOATS, INTEGERS};
use crate::cast::convert_literal;
use crate::registry::Registry;
use crate::{Arithmetic, Coercion, Comparison, Expr, ExprKind, Function, is_comparable};

const ARITHMETIC: [(&str, Arithmetic); 6] = [
    ("+", Arithmetic::Add),
    ("-", Arithmetic::Subtract),
    ("*", Arithmetic::Multiply),
    ("/", Arithmetic::Divide),
    ("%", Arithmetic::Remainder),
    ("mod", Arithmetic::Remainder),
];

const COMPARISONS: [(&str, Comparison); 6] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

/// The types that have comparisons of their own; `varchar` borrows those of `text`, and the `reg` types those of `oid`.
pub const ORDERED_TYPES: [&str; 21] = [
    "bool",
    "int2",
    "int4",
    "int8",
    "float4",
    "float8",
    "numeric",
    "text",
    "bpchar",
    "name",
    "char",
    "bytea",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "interval",
    "uuid",
    "jsonb",
    "oid",
    "anyarray",
];

/// A decimal whose precision is capped keeps at least 26 digits before the point, or else becomes a numeric.
const MAX_CAPPED_SCALE: u8 = 12;

pub fn register(r: &mut Registry) {
    for (name, arithmetic) in ARITHMETIC {
        for ty in INTEGERS.into_iter().chain(["numeric"]) {
            r.rewrite(format!("{name}({ty}, {ty}) -> {ty}"), arithmetic_operator);
        }
        for (left, right) in FLOATS.into_iter().flat_map(|left| FLOATS.map(|right| (left, right))) {
            if arithmetic != Arithmetic::Remainder {
                r.rewrite(format!("{name}({left}, {right}) -> {}", left.max(right)), arithmetic_operator);
            }
        }
    }
    for (name, _) in COMPARISONS {
        let mixed = [("float4", "float8"), ("float8", "float4"), ("record", "record")];
        for (left, right) in ORDERED_TYPES.into_iter().map(|ty| (ty, ty)).chain(mixed) {
            r.rewrite(format!("{name}({left}, {right}) -> bool"), comparison_operator);
        }
    }
    // These compare bytes whatever the collation, which here the others do too.
    for name in ["~<~", "~<=~", "~>~", "~>=~"] {
        for ty in ["text", "bpchar"] {
            r.rewrite(format!("{name}({ty}, {ty}) -> bool"), |function, arguments| {
                Expr::call(function.name().trim_matches('~'), arguments)
            });
        }
    }
    for ty in INTEGERS {
        r.scalar(format!("-({ty}) -> {ty}"), |c| {
            c.map1(|n: i64| n.checked_neg().ok_or_else(|| Error::out_of_range(c.result)))
        });
    }
    for ty in FLOATS {
        r.scalar(format!("-({ty}) -> {ty}"), |c| c.map1(|x: f64| -x));
    }
    r.scalar("-(numeric) -> numeric", |c| match c.result {
        Type::Numeric => c.map1(|x: Numeric| x.neg()),
        _ => c.map1(|x: i128| -x),
    })
    .prepare(same_type);
    for ty in INTEGERS.into_iter().chain(FLOATS).chain(["numeric"]) {
        r.rewrite(format!("+({ty}) -> {ty}"), |_, mut arguments| Ok(arguments.remove(0)));
    }
}

/// Prepares a function whose result has exactly the type of its first argument.
pub fn same_type(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let ty = arguments[0].ty.clone();
    Ok((arguments, ty))
}

fn operator<T: Copy>(table: &[(&str, T)], function: Function, arguments: Vec<Expr>) -> Result<(T, Expr, Expr)> {
    match (table.iter().find(|(name, _)| *name == function.name()), <[Expr; 2]>::try_from(arguments)) {
        (Some((_, operator)), Ok([left, right])) => Ok((*operator, left, right)),
        _ => Err(Error::internal(format!("{} is not a binary operator", function.name()))),
    }
}

fn arithmetic_operator(function: Function, arguments: Vec<Expr>) -> Result<Expr> {
    let (arithmetic, left, right) = operator(&ARITHMETIC, function, arguments)?;
    let node = |left, right, ty| Expr { kind: ExprKind::Arithmetic(arithmetic, Box::new(left), Box::new(right)), ty };
    let crate::Parameter::Exact(ty) = function.result() else { unreachable!("arithmetic is declared on exact types") };
    if *ty == Type::Numeric {
        if let (Some(a), Some(b)) = (left.as_number(), right.as_number())
            && let Ok(result) = arithmetic.on_numerics()(&a, &b)
        {
            let (value, ty) = result.to_literal();
            return Ok(Expr::literal(value, ty));
        }
        let unbounded = left.asks_for_numeric() || right.asks_for_numeric();
        if let (Some(a), Some(b)) = (left.to_decimal(), right.to_decimal())
            && let Some(decimal) = decimal_result(arithmetic, &a.ty, &b.ty, unbounded)
        {
            // The cast passes the request on to the next operator, which sees through it.
            let result = node(a, b, decimal);
            return Ok(if unbounded { result.cast_as(ty, Coercion::Explicit) } else { result });
        }
    }
    Ok(node(left.cast(ty), right.cast(ty), ty.clone()))
}

/// The decimal type of a result, if it is to have one. It is `unbounded` if the query asked for any number of digits.
fn decimal_result(arithmetic: Arithmetic, left: &Type, right: &Type, unbounded: bool) -> Option<Type> {
    let ((left_precision, left_scale), (right_precision, right_scale)) = (left.as_decimal()?, right.as_decimal()?);
    let (needed, carry, scale) = match arithmetic {
        Arithmetic::Add | Arithmetic::Subtract => {
            let (precision, scale) = covering(left, right)?;
            (precision, 1, scale)
        }
        Arithmetic::Multiply => (left_precision + right_precision, 0, left_scale + right_scale),
        Arithmetic::Divide | Arithmetic::Remainder => return None,
    };
    let most = Type::MAX_DECIMAL_PRECISION;
    let fits = needed + carry <= most || (!unbounded && (needed <= most || scale <= MAX_CAPPED_SCALE));
    (fits && scale <= most).then(|| Type::Decimal { precision: (needed + carry).min(most), scale })
}

/// The precision, which may be more than a decimal can have, and the scale that hold every value of both types.
fn covering(left: &Type, right: &Type) -> Option<(u8, u8)> {
    let ((left_precision, left_scale), (right_precision, right_scale)) = (left.as_decimal()?, right.as_decimal()?);
    let scale = left_scale.max(right_scale);
    Some((left_precision.saturating_sub(left_scale).max(right_precision.saturating_sub(right_scale)) + scale, scale))
}

fn comparison_operator(function: Function, arguments: Vec<Expr>) -> Result<Expr> {
    let (comparison, left, right) = operator(&COMPARISONS, function, arguments)?;
    if let Some(side) = [&left, &right].into_iter().find(|side| !is_comparable(&side.ty)) {
        bail!(UndefinedFunction, "could not identify a comparison function for type {}", side.ty);
    }
    let (left, right) = align(left, right)?;
    Ok(Expr::compare(comparison, left, right))
}

/// Gives two operands the one type that a comparison needs, leaving a column as it is stored where that is possible,
/// so that scans and joins can work on it directly.
fn align(left: Expr, right: Expr) -> Result<(Expr, Expr)> {
    let (bare_left, bare_right) = (left.unwidened(), right.unwidened());
    let literal_as = |literal: &Expr, other: &Expr| {
        let ty = if other.ty.is_string() { other.ty.unmodified() } else { other.ty.clone() };
        let lossless = literal.as_number().is_some() || matches!(ty, Type::Varchar(_));
        let value = convert_literal(literal.as_literal().filter(|_| lossless)?, &literal.ty, &ty)?;
        Some(Expr::literal(value, ty))
    };
    if let Some(literal) = literal_as(&right, bare_left) {
        return Ok((bare_left.clone(), literal));
    }
    if let Some(literal) = literal_as(&left, bare_right) {
        return Ok((literal, bare_right.clone()));
    }
    let ty = match (&left.ty, &right.ty) {
        _ if bare_left.ty == bare_right.ty => return Ok((bare_left.clone(), bare_right.clone())),
        (a, b) if a.is_float() && a != b => Type::Float8,
        (a, b) if a.unmodified() == Type::Numeric || b.unmodified() == Type::Numeric => {
            return Ok(align_decimals(&left, &right)
                .unwrap_or_else(|| (left.cast(&Type::Numeric), right.cast(&Type::Numeric))));
        }
        (Type::Array(_) | Type::Record(_), _) => common_container(&left.ty, &right.ty)?,
        _ => return Ok((left, right)),
    };
    Ok((left.cast(&ty), right.cast(&ty)))
}

fn align_decimals(left: &Expr, right: &Expr) -> Option<(Expr, Expr)> {
    let (left, right) = (left.to_decimal()?, right.to_decimal()?);
    let (_, scale) = covering(&left.ty, &right.ty)?;
    let rescaled = |side: Expr| {
        let (precision, own_scale) = side.ty.as_decimal()?;
        let precision = precision + scale - own_scale;
        (precision <= Type::MAX_DECIMAL_PRECISION).then(|| side.cast(&Type::Decimal { precision, scale }))
    };
    Some((rescaled(left)?, rescaled(right)?))
}

/// The type of two arrays or records that differ at most in modifiers and the names of fields.
fn common_container(left: &Type, right: &Type) -> Result<Type> {
    Ok(match (left, right) {
        _ if left == right => left.clone(),
        (Type::Array(left), Type::Array(right)) => Type::array_of(common_container(left, right)?),
        (Type::Record(left), Type::Record(right)) if left.len() != right.len() => {
            bail!(DatatypeMismatch, "cannot compare record types with different numbers of columns")
        }
        (Type::Record(left), Type::Record(right)) => {
            let fields = left.iter().zip(right.iter()).map(|(left, right)| {
                Ok(oribi_types::Field { name: left.name.clone(), ty: common_container(&left.ty, &right.ty)? })
            });
            Type::Record(fields.collect::<Result<_>>()?)
        }
        _ if left.unmodified() == right.unmodified() => left.unmodified(),
        _ => bail!(DatatypeMismatch, "cannot compare dissimilar column types {left} and {right}"),
    })
}

impl Expr {
    /// The number that a literal of an integer, decimal or numeric type stands for.
    pub fn as_number(&self) -> Option<Numeric> {
        Numeric::from_value(self.as_literal()?, &self.ty)
    }

    /// The expression beneath casts that change neither its value nor its scale.
    fn unwidened(&self) -> &Expr {
        let ExprKind::Cast { input, .. } = &self.kind else { return self };
        let widens = match (input.ty.as_decimal(), self.ty.as_decimal()) {
            (Some((from_precision, from_scale)), Some((precision, scale))) => {
                scale == from_scale && precision >= from_precision && (input.ty.is_integer() || !self.ty.is_integer())
            }
            (Some(_), None) => self.ty == Type::Numeric,
            _ => matches!((&input.ty, &self.ty), (Type::Varchar(_), Type::Text)),
        };
        if widens { input.unwidened() } else { self }
    }

    /// The same number as a [`Type::Decimal`], if all of its values have one scale.
    pub(crate) fn to_decimal(&self) -> Option<Expr> {
        let bare = match self.as_number().map(|number| number.to_literal()) {
            Some((value, ty)) => Expr::literal(value, ty),
            None => self.unwidened().clone(),
        };
        let (precision, scale) = bare.ty.as_decimal()?;
        Some(bare.cast(&Type::Decimal { precision, scale }))
    }

    /// The same number as if it had been cast to `numeric`, so that what is computed from it may have any length.
    pub fn unbounded(mut self) -> Expr {
        if let (ExprKind::Cast { explicit, .. }, Type::Numeric) = (&mut self.kind, &self.ty) {
            *explicit = true;
        }
        if self.as_literal().is_some() { self } else { self.cast_as(&Type::Numeric, Coercion::Explicit) }
    }

    /// Whether the query shows that it expects long results: by a cast to `numeric`, or a literal beyond `bigint`.
    fn asks_for_numeric(&self) -> bool {
        match self.as_number() {
            Some(number) => number.to_scaled(number.scale()).is_none_or(|digits| i64::try_from(digits).is_err()),
            None => self.ty == Type::Numeric && matches!(self.kind, ExprKind::Cast { explicit: true, .. }),
        }
    }
}
