//! The things that have a name in the catalog.

use oribi_types::datetime::Zone;
use oribi_types::text::{DateStyle, IntervalStyle, Style};
use oribi_types::{Field, Result, Type};
use serde::{Deserialize, Serialize};

use crate::Oid;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub oid: Oid,
    /// The schema of a relation or function, the database of a schema, and otherwise [`ROOT`](crate::ROOT).
    pub parent: Oid,
    pub name: String,
    pub owner: Oid,
    pub definition: Definition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Database,
    Schema,
    Role(Role),
    /// A table whose rows Oribi writes.
    Table(Managed),
    External(External),
    /// A table found under a LOCATION. It is never logged.
    #[serde(skip)]
    Lake,
    View(View),
    Function(SqlFunction),
}

/// Objects of one class under one parent have distinct names, unless they are overloads of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Database,
    Schema,
    Role,
    Relation,
    Function,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub superuser: bool,
    pub login: bool,
    pub create_database: bool,
    /// `SCRAM-SHA-256$iterations:salt$stored key:server key`, as in `pg_authid`.
    pub verifier: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Managed {
    pub columns: Vec<Column>,
    /// The [`Column::key`] of each column that the table has ever had. Inline rows and statistics are in this order.
    pub slots: Vec<String>,
    /// The keys of the partition columns.
    pub partitioning: Vec<String>,
    pub checks: Vec<Check>,
    pub uniques: Vec<Unique>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Its name in files. It survives a rename, and is never given to another column.
    pub key: String,
    pub ty: Type,
    pub nullable: bool,
    pub default: Option<StoredSql>,
    /// The type as written, where that rounds values more than `ty` does, as `timestamp(0)` does.
    pub rounding: Option<String>,
    /// Whether it stands for a `numeric` of any scale, and has one only because its first values did.
    /// A value with more digits is then refused, where a declared scale would round it.
    pub inferred_scale: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub condition: StoredSql,
    /// The table, and the columns that the condition reads, as it names them.
    pub table: String,
    pub columns: Vec<ReferencedColumn>,
}

/// A primary key or unique constraint: no two rows are equal in all of its columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unique {
    pub name: String,
    pub primary: bool,
    /// The [`Column::key`] of each.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct External {
    pub url: String,
    /// Absent where the files decide.
    pub columns: Option<Vec<Field>>,
    pub partitions: Option<Vec<(String, Option<Type>)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub columns: Vec<Field>,
    pub query: StoredSql,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SqlFunction {
    /// A name is empty where the parameter has none.
    pub parameters: Vec<Field>,
    /// Expressions for the last parameters, which calls may leave out. Their references are with the body's.
    pub defaults: Vec<String>,
    /// A record for a function that returns several columns.
    pub returns: Type,
    pub returns_set: bool,
    pub strict: bool,
    /// `provolatile`: `i`, `s` or `v`.
    pub volatility: char,
    /// A query.
    pub body: StoredSql,
}

/// SQL with what its names meant when it was written, so that it keeps its meaning when they change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSql {
    pub text: String,
    pub references: Vec<Reference>,
    /// `None` where its literals are read anew at each use, as those in a function's body are.
    pub style: Option<LiteralStyle>,
}

/// The settings that gave date and time literals their meaning, each as `SET` takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiteralStyle {
    pub time_zone: String,
    pub date_style: String,
    pub interval_style: String,
    /// The instant of `'now'`.
    pub now: Option<i64>,
}

/// A relation or function that stored SQL names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// As written.
    pub name: Vec<String>,
    pub oid: Oid,
    /// The columns that a relation had.
    pub columns: Vec<ReferencedColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReferencedColumn {
    pub name: String,
    pub key: String,
    pub used: bool,
}

impl StoredSql {
    pub fn new(text: String, references: Vec<Reference>, style: &Style) -> StoredSql {
        let style = LiteralStyle {
            time_zone: style.time_zone.name().to_owned(),
            date_style: style.date_style.to_string(),
            interval_style: style.interval_style.to_string(),
            now: style.now,
        };
        StoredSql { text, references, style: Some(style) }
    }
}

impl LiteralStyle {
    pub fn style(&self) -> Result<Style> {
        Ok(Style {
            time_zone: Zone::from_setting(&self.time_zone)?,
            date_style: DateStyle::parse(&self.date_style, DateStyle::default())?,
            interval_style: IntervalStyle::parse(&self.interval_style)?,
            now: self.now,
            ..Style::default()
        })
    }
}

impl Object {
    pub fn class(&self) -> Class {
        match self.definition {
            Definition::Database => Class::Database,
            Definition::Schema => Class::Schema,
            Definition::Role(_) => Class::Role,
            Definition::Table(_) | Definition::External(_) | Definition::Lake | Definition::View(_) => Class::Relation,
            Definition::Function(_) => Class::Function,
        }
    }

    /// What messages call it.
    pub fn kind(&self) -> &'static str {
        match self.definition {
            Definition::Database => "database",
            Definition::Schema => "schema",
            Definition::Role(_) => "role",
            Definition::Table(_) | Definition::External(_) | Definition::Lake => "table",
            Definition::View(_) => "view",
            Definition::Function(_) => "function",
        }
    }

    pub fn as_role(&self) -> Option<&Role> {
        if let Definition::Role(role) = &self.definition { Some(role) } else { None }
    }

    pub fn as_managed(&self) -> Option<&Managed> {
        if let Definition::Table(table) = &self.definition { Some(table) } else { None }
    }

    pub fn as_view(&self) -> Option<&View> {
        if let Definition::View(view) = &self.definition { Some(view) } else { None }
    }

    pub fn as_function(&self) -> Option<&SqlFunction> {
        if let Definition::Function(function) = &self.definition { Some(function) } else { None }
    }

    /// What its stored SQL depends on.
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        let stored: Vec<&StoredSql> = match &self.definition {
            Definition::View(view) => vec![&view.query],
            Definition::Function(function) => vec![&function.body],
            Definition::Table(table) => {
                let defaults = table.columns.iter().filter_map(|column| column.default.as_ref());
                defaults.chain(table.checks.iter().map(|check| &check.condition)).collect()
            }
            _ => Vec::new(),
        };
        stored.into_iter().flat_map(|sql| &sql.references)
    }

    /// The key by which comments, statistics and stored SQL know the column that is now called `name`.
    pub fn column_key<'a>(&'a self, name: &'a str) -> &'a str {
        self.as_managed().and_then(|table| table.column(name)).map_or(name, |column| &column.key)
    }

    /// Whether the two could not share a name.
    pub fn collides_with(&self, other: &Object) -> bool {
        match (self.as_function(), other.as_function()) {
            (Some(a), Some(b)) => a.parameters.iter().map(|p| &p.ty).eq(b.parameters.iter().map(|p| &p.ty)),
            _ => true,
        }
    }
}

impl Managed {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Appends a column under a key that no file of this table has used.
    pub fn add_column(&mut self, name: String, ty: Type) -> &mut Column {
        let mut key = name.clone();
        // Many readers of Parquet match names without regard to case.
        while self.slots.iter().any(|used| used.to_lowercase() == key.to_lowercase()) {
            key = format!("{key}_{}", self.slots.len() + 1);
        }
        self.slots.push(key.clone());
        self.columns.push_mut(Column {
            name,
            key,
            ty,
            nullable: true,
            default: None,
            rounding: None,
            inferred_scale: false,
        })
    }

    /// The slot of each column.
    pub fn column_slots(&self) -> Vec<usize> {
        self.columns.iter().filter_map(|column| self.slots.iter().position(|key| *key == column.key)).collect()
    }

    /// The position among the columns of each partition column.
    pub fn partition_columns(&self) -> Vec<usize> {
        self.positions(&self.partitioning)
    }

    /// The positions of the columns that have these keys.
    pub fn positions(&self, keys: &[String]) -> Vec<usize> {
        keys.iter().filter_map(|key| self.columns.iter().position(|column| column.key == *key)).collect()
    }

    /// The present names of the columns that have these keys.
    pub fn names(&self, keys: &[String]) -> impl Iterator<Item = &str> {
        self.positions(keys).into_iter().map(|index| self.columns[index].name.as_str())
    }

    pub fn has_constraint(&self, name: &str) -> bool {
        self.checks.iter().any(|check| check.name == name) || self.uniques.iter().any(|unique| unique.name == name)
    }
}
