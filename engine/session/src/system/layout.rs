//! The names and columns of the system's tables, and the making of their rows.

use std::sync::{Arc, LazyLock};

use oribi_snapshot::{ColumnSource, Oid, Table, TableColumn, TableData};
use oribi_types::{Layout, Type, Value};

pub const PG_CATALOG: Oid = 11;
pub const INFORMATION_SCHEMA: Oid = 13207;
pub const SCHEMAS: [(Oid, &str); 2] = [(PG_CATALOG, "pg_catalog"), (INFORMATION_SCHEMA, "information_schema")];

pub struct SystemTable {
    pub oid: Oid,
    pub schema: Oid,
    pub name: &'static str,
    pub is_view: bool,
    pub columns: Vec<TableColumn>,
}

pub static TABLES: LazyLock<Vec<SystemTable>> = LazyLock::new(|| {
    let declarations = include_str!("tables.txt").split("\n\n").skip(1);
    declarations.map(|text| SystemTable::parse(text).unwrap_or_else(|| panic!("malformed table: {text}"))).collect()
});

pub fn schema_named(name: &str) -> Option<Oid> {
    SCHEMAS.iter().find(|schema| schema.1 == name).map(|schema| schema.0)
}

impl SystemTable {
    fn parse(text: &'static str) -> Option<SystemTable> {
        let mut words = text.split_whitespace();
        let (oid, kind, (schema, name)) = (words.next()?.parse().ok()?, words.next()?, words.next()?.split_once('.')?);
        let columns = words.enumerate().map(|(index, column)| {
            let (name, ty) = column.trim_end_matches('!').split_once(':')?;
            let element = Type::from_catalog_name(ty.trim_end_matches("[]"))?;
            let ty = if ty.ends_with("[]") { Type::array_of(element) } else { element };
            Some(TableColumn {
                name: name.into(),
                ty,
                nullable: !column.ends_with('!'),
                source: ColumnSource::Cell(index),
            })
        });
        let columns = columns.collect::<Option<_>>()?;
        Some(SystemTable { oid, schema: schema_named(schema)?, name, is_view: kind == "v", columns })
    }

    pub fn named(schema: Oid, name: &str) -> Option<&'static SystemTable> {
        TABLES.iter().find(|table| table.schema == schema && table.name == name)
    }

    pub fn with_oid(oid: Oid) -> Option<&'static SystemTable> {
        TABLES.iter().find(|table| table.oid == oid)
    }

    /// The OID of a table of `pg_catalog`, as `classoid` and `classid` hold it.
    pub fn class(name: &str) -> Oid {
        SystemTable::named(PG_CATALOG, name).map_or(0, |table| table.oid)
    }

    /// Whether it holds password verifiers, which only superusers may read.
    pub fn is_secret(&self) -> bool {
        matches!(self.name, "pg_authid" | "pg_shadow")
    }
}

/// The rows of one system table, as they are computed.
pub struct Rows {
    pub table: &'static SystemTable,
    /// What a row holds before its cells are filled in.
    blank: Vec<Value>,
    rows: Vec<Vec<Value>>,
}

/// A row, given as `column: value` for the columns that are not blank.
macro_rules! cells {
    ($($column:ident: $value:expr),+ $(,)?) => {
        vec![$((stringify!($column), $crate::system::layout::Cell::cell($value))),+]
    };
}

/// Adds a row of [`cells`].
macro_rules! row {
    ($rows:expr, $($cells:tt)+) => {
        $rows.add($crate::system::layout::cells![$($cells)+])
    };
}
pub(super) use {cells, row};

impl Rows {
    pub fn new(table: &'static SystemTable) -> Rows {
        let blank = table.columns.iter().map(|column| match column.ty.layout() {
            _ if column.nullable => Value::Null,
            Layout::Bool => Value::Bool(false),
            Layout::F32 | Layout::F64 => Value::Float(0.0),
            Layout::Text => Value::Text(String::new()),
            Layout::List => Value::List(Vec::new()),
            _ => Value::Int(0),
        });
        Rows { table, blank: blank.collect(), rows: Vec::new() }
    }

    pub fn add(&mut self, cells: Vec<(&str, Value)>) {
        let mut row = self.blank.clone();
        for (name, value) in cells {
            let index = self.table.columns.iter().position(|column| column.name == name);
            row[index.unwrap_or_else(|| panic!("{} has no column {name}", self.table.name))] = value;
        }
        self.rows.push(row);
    }

    pub fn finish(self) -> Table {
        let SystemTable { oid, name, columns, .. } = self.table;
        Table { oid: *oid, name: (*name).into(), columns: columns.clone(), data: TableData::Rows(Arc::new(self.rows)) }
    }
}

/// What can be stored in a system table, or returned by a system function.
pub trait Cell {
    fn cell(self) -> Value;
}

macro_rules! impl_cell {
    ($($native:ty => |$value:ident| $cell:expr,)+) => {
        $(impl Cell for $native {
            fn cell(self) -> Value {
                let $value = self;
                $cell
            }
        })+
    };
}

impl_cell! {
    bool => |value| Value::Bool(value),
    i16 => |value| Value::Int(value.into()),
    i32 => |value| Value::Int(value.into()),
    u32 => |value| Value::Int(value.into()),
    i64 => |value| Value::Int(value),
    i128 => |value| Value::Wide(value),
    u64 => |value| Value::Int(value as i64),
    usize => |value| Value::Int(value as i64),
    f32 => |value| Value::Float(value.into()),
    f64 => |value| Value::Float(value),
    char => |value| Value::Text(value.into()),
    &str => |value| Value::Text(value.into()),
    &String => |value| Value::Text(value.clone()),
    String => |value| Value::Text(value),
}

impl<T: Cell> Cell for Option<T> {
    fn cell(self) -> Value {
        self.map_or(Value::Null, Cell::cell)
    }
}

impl<T: Cell> Cell for Vec<T> {
    fn cell(self) -> Value {
        Value::List(self.into_iter().map(Cell::cell).collect())
    }
}
