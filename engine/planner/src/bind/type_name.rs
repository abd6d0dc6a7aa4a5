//! From the name of a type to the type.

use oribi_types::datetime::{IntervalField, IntervalQualifier};
use oribi_types::{Error, Result, Type, bail, error};

use super::{At, syntax};
use crate::sql::ast::{self, ArrayElemTypeDef, DataType, TypeModifier};

/// PostgreSQL's limits on type modifiers.
const MAX_LENGTH: i64 = 10 << 20;
const MAX_NUMERIC_DIGITS: i64 = 1000;
const MAX_SECOND_DIGITS: i64 = 6;

/// PostgreSQL's types that Oribi lacks.
const UNSUPPORTED: &str = "aclitem anyarray anycompatible anycompatiblearray anyelement anynonarray \
    bit box cid cidr circle datemultirange daterange inet int2vector int4multirange \
    int4range int8multirange int8range line lseg macaddr macaddr8 money nummultirange numrange oidvector path \
    pg_lsn point polygon regcollation regconfig regdictionary regoper regoperator tid timetz tsmultirange tsquery \
    tsrange tstzmultirange tstzrange tsvector varbit xid xid8 xml";

/// A type, and what a cast to it does that the type does not record.
pub struct TypeName {
    pub ty: Type,
    pub adjustment: Option<Adjustment>,
}

#[derive(Clone, Copy)]
pub enum Adjustment {
    /// Digits after the second.
    Precision(u32),
    Interval(IntervalQualifier),
    /// A `numeric` that is too wide for a decimal, or has a negative scale.
    Numeric {
        precision: i32,
        scale: i32,
    },
}

pub fn named_type(name: &DataType) -> Result<Type> {
    resolve(name).map(|name| name.ty)
}

/// Whether a column of this type must round the values that it is given, beyond what [`named_type`] says.
pub fn rounds(name: &DataType) -> Result<bool> {
    match resolve(name)?.adjustment {
        // These fields would also change how a literal is read.
        Some(Adjustment::Interval(fields))
            if fields.last != IntervalField::Second || fields.first == IntervalField::Minute =>
        {
            Err(Error::unsupported("a column of intervals with only these fields"))
        }
        adjustment => Ok(adjustment.is_some()),
    }
}

pub fn resolve(name: &DataType) -> Result<TypeName> {
    match name {
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => match resolve(element)? {
            TypeName { ty: ty @ Type::Array(_), adjustment: None } => Ok(TypeName { ty, adjustment: None }),
            TypeName { ty, adjustment: None } => Ok(TypeName { ty: Type::array_of(ty), adjustment: None }),
            _ => Err(Error::unsupported(format!("an array of {element}"))),
        },
        DataType::Custom(path, modifiers) => {
            let parts = syntax::name_parts(path);
            let is_keyword =
                matches!(&path.0[..], [only] if only.as_ident().is_some_and(|only| only.quote_style.is_none()));
            match &parts[..] {
                [name] if is_keyword && name == "float" => float(modifiers),
                [name] if is_keyword => modified(catalog_name(name), modifiers),
                [name] => modified(name, modifiers),
                [.., schema, name] if schema == "pg_catalog" => modified(name, modifiers),
                [.., schema, name] if schema == "information_schema" => modified(standard_domain(name), modifiers),
                _ => Err(error!(UndefinedObject, "type \"{}\" does not exist", parts.join("."))),
            }
            .at(syntax::name_position(path))
        }
        other => Err(Error::unsupported(format!("type {other} in a column definition list"))),
    }
}

/// The operand and the length, if `expr` is a cast to `bit(length)`.
pub fn bit_cast(expr: &ast::Expr) -> Option<(&ast::Expr, i32)> {
    let expr = syntax::unparenthesized(expr);
    let ast::Expr::Cast { expr, data_type: DataType::Custom(name, modifiers), .. } =
        syntax::after("cast", expr).unwrap_or(expr)
    else {
        return None;
    };
    let [length @ 1..=MAX_LENGTH] = numbers(modifiers).ok()?[..] else { return None };
    (syntax::name_parts(name) == ["bit"]).then_some((expr, length as i32))
}

/// The name of the column that a cast to this type gives.
pub fn label(name: &DataType) -> Option<String> {
    match name {
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => label(element),
        DataType::Custom(path, modifiers) => syntax::name_parts(path).pop().map(|name| match float(modifiers) {
            Ok(float) if name == "float" => float.ty.catalog_name(),
            _ => catalog_name(&name).to_owned(),
        }),
        _ => None,
    }
}

fn catalog_name(keyword: &str) -> &str {
    match keyword {
        "smallint" => "int2",
        "int" | "integer" => "int4",
        "bigint" => "int8",
        "real" => "float4",
        "decimal" | "dec" => "numeric",
        "boolean" => "bool",
        other => other,
    }
}

fn standard_domain(name: &str) -> &str {
    match name {
        "sql_identifier" => "name",
        "character_data" | "yes_or_no" => "varchar",
        "cardinal_number" => "int4",
        "time_stamp" => "timestamptz",
        other => other,
    }
}

fn numbers(modifiers: &[TypeModifier]) -> Result<Vec<i64>> {
    modifiers
        .iter()
        .map(|text| text.to_string().parse().map_err(|_| error!(SyntaxError, "invalid type modifier {text}")))
        .collect()
}

fn float(modifiers: &[TypeModifier]) -> Result<TypeName> {
    let ty = match numbers(modifiers)?[..] {
        [1..=24] => Type::Float4,
        [] | [25..=53] => Type::Float8,
        _ => bail!(InvalidParameterValue, "precision for type float must be between 1 and 53 bits"),
    };
    Ok(TypeName { ty, adjustment: None })
}

fn modified(name: &str, modifiers: &[TypeModifier]) -> Result<TypeName> {
    let Some(ty) = Type::from_catalog_name(name) else {
        if UNSUPPORTED.split(' ').any(|known| known == name) {
            return Err(Error::unsupported(format!("type {name}")));
        }
        bail!(UndefinedObject, "type \"{name}\" does not exist");
    };
    if ty == Type::Interval && !modifiers.is_empty() {
        return Ok(TypeName { ty, adjustment: Some(Adjustment::Interval(interval_qualifier(modifiers)?)) });
    }
    let (ty, adjustment) = match (ty, &numbers(modifiers)?[..]) {
        (ty, []) => (ty, None),
        (Type::Varchar(_), [length @ 1..=MAX_LENGTH]) => (Type::Varchar(Some(*length as u32)), None),
        (Type::Char(_), [length @ 1..=MAX_LENGTH]) => (Type::Char(Some(*length as u32)), None),
        (Type::Varchar(_) | Type::Char(_), _) => {
            bail!(InvalidParameterValue, "length for type {name} must be between 1 and {MAX_LENGTH}")
        }
        (Type::Numeric, [precision]) => numeric(*precision, 0)?,
        (Type::Numeric, [precision, scale]) => numeric(*precision, *scale)?,
        (ty @ (Type::Time | Type::Timestamp | Type::Timestamptz), [digits @ 0..=i64::MAX]) => {
            (ty, (*digits < MAX_SECOND_DIGITS).then_some(Adjustment::Precision(*digits as u32)))
        }
        (Type::Numeric | Type::Time | Type::Timestamp | Type::Timestamptz, _) => {
            bail!(InvalidParameterValue, "invalid type modifier")
        }
        _ => bail!(SyntaxError, "type modifier is not allowed for type \"{name}\""),
    };
    Ok(TypeName { ty, adjustment })
}

fn numeric(precision: i64, scale: i64) -> Result<(Type, Option<Adjustment>)> {
    if !(1..=MAX_NUMERIC_DIGITS).contains(&precision) {
        bail!(InvalidParameterValue, "NUMERIC precision {precision} must be between 1 and {MAX_NUMERIC_DIGITS}");
    }
    if !(-MAX_NUMERIC_DIGITS..=MAX_NUMERIC_DIGITS).contains(&scale) {
        bail!(
            InvalidParameterValue,
            "NUMERIC scale {scale} must be between -{MAX_NUMERIC_DIGITS} and {MAX_NUMERIC_DIGITS}"
        );
    }
    let fits = |digits| (0..=Type::MAX_DECIMAL_PRECISION.into()).contains(&digits);
    Ok(match fits(precision) && fits(scale) {
        true => (Type::Decimal { precision: precision as u8, scale: scale as u8 }, None),
        false => (Type::Numeric, Some(Adjustment::Numeric { precision: precision as i32, scale: scale as i32 })),
    })
}

fn interval_qualifier(modifiers: &[TypeModifier]) -> Result<IntervalQualifier> {
    let field = |name: &str| match name {
        "year" => IntervalField::Year,
        "month" => IntervalField::Month,
        "day" => IntervalField::Day,
        "hour" => IntervalField::Hour,
        "minute" => IntervalField::Minute,
        _ => IntervalField::Second,
    };
    let (fields, precision) = match modifiers {
        [TypeModifier::Identifier(first), TypeModifier::Identifier(last), precision @ ..] => {
            (IntervalQualifier { first: field(&first.value), last: field(&last.value), precision: None }, precision)
        }
        precision => (IntervalQualifier::ALL, precision),
    };
    match numbers(precision)?[..] {
        [] => Ok(fields),
        [digits @ 0..=i64::MAX] => {
            Ok(IntervalQualifier { precision: Some(digits.min(MAX_SECOND_DIGITS) as u8), ..fields })
        }
        _ => bail!(InvalidParameterValue, "invalid INTERVAL type modifier"),
    }
}
