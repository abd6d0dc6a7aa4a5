//! How PostgreSQL's catalog and protocol identify each type.

use std::fmt;
use std::sync::{Arc, LazyLock};

use crate::{RegKind, Type};

/// What `pg_type` says of a type that is not an array.
struct Identity {
    ty: Type,
    oid: u32,
    /// Zero where there is no array of the type.
    array_oid: u32,
    length: i16,
    catalog_name: &'static str,
    sql_name: &'static str,
}

const fn identity(ty: Type, oids: [u32; 2], length: i16, names: [&'static str; 2]) -> Identity {
    Identity { ty, oid: oids[0], array_oid: oids[1], length, catalog_name: names[0], sql_name: names[1] }
}

static IDENTITIES: LazyLock<Vec<Identity>> = LazyLock::new(|| {
    vec![
        identity(Type::Bool, [16, 1000], 1, ["bool", "boolean"]),
        identity(Type::Bytea, [17, 1001], -1, ["bytea", "bytea"]),
        identity(Type::InternalChar, [18, 1002], 1, ["char", "\"char\""]),
        identity(Type::Name, [19, 1003], 64, ["name", "name"]),
        identity(Type::Int8, [20, 1016], 8, ["int8", "bigint"]),
        identity(Type::Int2, [21, 1005], 2, ["int2", "smallint"]),
        identity(Type::Int4, [23, 1007], 4, ["int4", "integer"]),
        identity(Type::Reg(RegKind::Proc), [24, 1008], 4, ["regproc", "regproc"]),
        identity(Type::Text, [25, 1009], -1, ["text", "text"]),
        identity(Type::Oid, [26, 1028], 4, ["oid", "oid"]),
        identity(Type::Json, [114, 199], -1, ["json", "json"]),
        identity(Type::Float4, [700, 1021], 4, ["float4", "real"]),
        identity(Type::Float8, [701, 1022], 8, ["float8", "double precision"]),
        identity(Type::Unknown, [705, 0], -2, ["unknown", "unknown"]),
        identity(Type::Char(None), [1042, 1014], -1, ["bpchar", "character"]),
        identity(Type::Varchar(None), [1043, 1015], -1, ["varchar", "character varying"]),
        identity(Type::Date, [1082, 1182], 4, ["date", "date"]),
        identity(Type::Time, [1083, 1183], 8, ["time", "time without time zone"]),
        identity(Type::Timestamp, [1114, 1115], 8, ["timestamp", "timestamp without time zone"]),
        identity(Type::Timestamptz, [1184, 1185], 8, ["timestamptz", "timestamp with time zone"]),
        identity(Type::Interval, [1186, 1187], 16, ["interval", "interval"]),
        identity(Type::Numeric, [1700, 1231], -1, ["numeric", "numeric"]),
        identity(Type::Reg(RegKind::Procedure), [2202, 2207], 4, ["regprocedure", "regprocedure"]),
        identity(Type::Reg(RegKind::Class), [2205, 2210], 4, ["regclass", "regclass"]),
        identity(Type::Reg(RegKind::Type), [2206, 2211], 4, ["regtype", "regtype"]),
        identity(Type::Record(Arc::new([])), [2249, 2287], -1, ["record", "record"]),
        identity(Type::Void, [2278, 0], 4, ["void", "void"]),
        identity(Type::Uuid, [2950, 2951], 16, ["uuid", "uuid"]),
        identity(Type::Jsonb, [3802, 3807], -1, ["jsonb", "jsonb"]),
        identity(Type::Jsonpath, [4072, 4073], -1, ["jsonpath", "jsonpath"]),
        identity(Type::Reg(RegKind::Namespace), [4089, 4090], 4, ["regnamespace", "regnamespace"]),
        identity(Type::Reg(RegKind::Role), [4096, 4097], 4, ["regrole", "regrole"]),
    ]
});

/// PostgreSQL counts a value's length word in its type modifiers.
const MODIFIER_BIAS: i32 = 4;

impl Type {
    /// Every type that is not an array, without modifiers, in order of OID.
    pub fn all() -> impl Iterator<Item = &'static Type> {
        IDENTITIES.iter().map(|identity| &identity.ty)
    }

    /// The type without its length, precision or scale.
    pub fn unmodified(&self) -> Type {
        match self {
            Type::Decimal { .. } => Type::Numeric,
            Type::Varchar(_) => Type::Varchar(None),
            Type::Char(_) => Type::Char(None),
            Type::Array(element) => Type::array_of(element.unmodified()),
            other => other.clone(),
        }
    }

    /// The type to cast to before printing: `reg*` values, however deep, print as names that only the catalog knows.
    pub fn printed(&self) -> Type {
        match self {
            Type::Reg(_) => Type::Text,
            Type::Array(element) => Type::array_of(element.printed()),
            Type::Record(fields) => Type::Record(
                fields.iter().map(|field| crate::Field { name: field.name.clone(), ty: field.ty.printed() }).collect(),
            ),
            other => other.clone(),
        }
    }

    /// The identity of the type or, for an array, of its innermost element.
    fn identity(&self) -> &'static Identity {
        if let Type::Array(element) = self {
            return element.identity();
        }
        let base = self.unmodified();
        let matches = |ty: &Type| matches!((ty, &base), (Type::Record(_), Type::Record(_))) || *ty == base;
        IDENTITIES.iter().find(|identity| matches(&identity.ty)).expect("every type has an identity")
    }

    pub fn oid(&self) -> u32 {
        match self {
            Type::Array(_) => self.identity().array_oid,
            _ => self.identity().oid,
        }
    }

    /// `atttypmod`: -1 where the type has no modifier.
    pub fn modifier(&self) -> i32 {
        match self {
            Type::Decimal { precision, scale } => (i32::from(*precision) << 16 | i32::from(*scale)) + MODIFIER_BIAS,
            Type::Varchar(Some(length)) | Type::Char(Some(length)) => *length as i32 + MODIFIER_BIAS,
            Type::Array(element) => element.modifier(),
            _ => -1,
        }
    }

    /// The inverse of [`modifier`](Self::modifier). A modifier that the type cannot take is dropped.
    pub fn with_modifier(&self, modifier: i32) -> Type {
        let value = u32::try_from(modifier.saturating_sub(MODIFIER_BIAS)).ok();
        match (self.unmodified(), value) {
            (Type::Varchar(_), _) => Type::Varchar(value),
            (Type::Char(_), _) => Type::Char(value),
            (Type::Array(element), _) => Type::array_of(element.with_modifier(modifier)),
            (Type::Numeric, Some(value)) => match (value >> 16, value & 0xffff) {
                (precision @ 1..=38, scale @ 0..=38) => {
                    Type::Decimal { precision: precision as u8, scale: scale as u8 }
                }
                _ => Type::Numeric,
            },
            (other, _) => other,
        }
    }

    /// `typlen`: -1 for variable length.
    pub fn length(&self) -> i16 {
        if matches!(self, Type::Array(_)) { -1 } else { self.identity().length }
    }

    /// `typname`, such as `int4`.
    pub fn catalog_name(&self) -> String {
        let prefix = if matches!(self, Type::Array(_)) { "_" } else { "" };
        format!("{prefix}{}", self.identity().catalog_name)
    }

    pub fn from_oid(oid: u32) -> Option<Type> {
        IDENTITIES.iter().find_map(|identity| match oid {
            0 => None,
            _ if oid == identity.oid => Some(identity.ty.clone()),
            _ => (oid == identity.array_oid).then(|| Type::array_of(identity.ty.clone())),
        })
    }

    /// The type with this `typname`.
    pub fn from_catalog_name(name: &str) -> Option<Type> {
        let element = name.strip_prefix('_');
        let identity = IDENTITIES.iter().find(|identity| identity.catalog_name == element.unwrap_or(name))?;
        Type::from_oid(if element.is_some() { identity.array_oid } else { identity.oid })
    }
}

/// The SQL name, as `format_type` gives it. Messages name the [`unmodified`](Type::unmodified) type.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.identity().sql_name;
        match self {
            Type::Array(element) if matches!(**element, Type::Array(_)) => element.fmt(f),
            Type::Array(element) => write!(f, "{element}[]"),
            Type::Decimal { precision, scale } => write!(f, "{name}({precision},{scale})"),
            Type::Varchar(Some(length)) | Type::Char(Some(length)) => write!(f, "{name}({length})"),
            _ => f.write_str(name),
        }
    }
}
