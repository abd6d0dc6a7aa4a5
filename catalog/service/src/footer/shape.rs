//! The columns of one file, as trees of lists, structs and maps over its leaves.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::DataType;
use oribi_types::{Field, Type};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{Repetition, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

use super::Leaf;

const MAX_NESTING: usize = 64;
const INT96_BYTES: i32 = 12;

/// A column of a file, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoredColumn {
    pub name: String,
    pub shape: Shape,
    pub nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Leaf(Leaf),
    List(Box<Shape>),
    Struct(Vec<StoredColumn>),
    /// Keys and values.
    Map(Box<Shape>, Box<Shape>),
}

impl Shape {
    /// The SQL type that holds it. What the file declares to be always NULL is `Unknown`.
    pub fn ty(&self) -> Type {
        match self {
            Shape::Leaf(leaf) => leaf.ty(),
            Shape::List(element) => Type::array_of(element.ty()),
            Shape::Struct(fields) => Type::Record(fields.iter().map(StoredColumn::field).collect()),
            Shape::Map(..) => Type::Jsonb,
        }
    }

    pub fn settled_type(&self) -> Type {
        settled(&self.ty())
    }

    /// In the order of the file.
    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Shape::Leaf(leaf) => vec![leaf],
            Shape::List(element) => element.leaves(),
            Shape::Struct(fields) => fields.iter().flat_map(|field| field.shape.leaves()).collect(),
            Shape::Map(keys, values) => [keys.leaves(), values.leaves()].concat(),
        }
    }

    /// Without the struct fields that `ty` does not name. A struct keeps at least one, which tells where it is NULL.
    pub fn narrowed(&self, ty: &Type) -> Shape {
        match (self, ty) {
            (Shape::List(stored), Type::Array(element)) => Shape::List(Box::new(stored.narrowed(element))),
            (Shape::Struct(stored), Type::Record(fields)) => {
                let mut wanted: BTreeMap<usize, &Type> =
                    fields.iter().filter_map(|field| Some((find(stored, &field.name)?, &field.ty))).collect();
                if wanted.is_empty() {
                    wanted.insert(0, &Type::Unknown);
                }
                let field = |(index, ty): (usize, &Type)| {
                    let StoredColumn { name, shape, nullable } = &stored[index];
                    StoredColumn { name: name.clone(), shape: shape.narrowed(ty), nullable: *nullable }
                };
                Shape::Struct(wanted.into_iter().map(field).collect())
            }
            _ => self.clone(),
        }
    }

    pub fn as_leaf(&self) -> Option<&Leaf> {
        match self {
            Shape::Leaf(leaf) => Some(leaf),
            _ => None,
        }
    }
}

impl StoredColumn {
    pub fn field(&self) -> Field {
        Field { name: self.name.clone(), ty: self.shape.ty() }
    }
}

/// What is known only to be NULL becomes text.
pub(crate) fn settled(ty: &Type) -> Type {
    match ty {
        Type::Unknown => Type::Text,
        Type::Array(element) => Type::array_of(settled(element)),
        Type::Record(fields) => Type::Record(
            fields.iter().map(|field| Field { name: field.name.clone(), ty: settled(&field.ty) }).collect(),
        ),
        other => other.clone(),
    }
}

/// The position of the column with this name or, failing that, with this name in another case.
pub fn find(columns: &[StoredColumn], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name == name).or_else(|| {
        let folded = name.to_lowercase();
        columns.iter().position(|column| column.name.to_lowercase() == folded)
    })
}

/// The same tree with bare physical types at its leaves, so that the Arrow reader interprets nothing and
/// [`Leaf::read`] is the one place that does. An INT96 is encoded exactly as twelve fixed bytes are.
pub fn unannotated(node: &Node) -> Result<TypePtr> {
    strip(node, 0)
}

fn strip(node: &Node, depth: usize) -> Result<TypePtr> {
    if depth > MAX_NESTING {
        return Err(ParquetError::NYI(format!("nesting more than {MAX_NESTING} deep")));
    }
    let info = node.get_basic_info();
    let bare = match node {
        Node::PrimitiveType { physical_type, type_length, .. } => {
            let (physical, length) = match physical_type {
                Physical::INT96 => (Physical::FIXED_LEN_BYTE_ARRAY, INT96_BYTES),
                other => (*other, *type_length),
            };
            let builder = Node::primitive_type_builder(info.name(), physical);
            builder.with_repetition(info.repetition()).with_length(length).build()?
        }
        Node::GroupType { fields, .. } => {
            let fields = fields.iter().map(|field| strip(field, depth + 1)).collect::<Result<_>>()?;
            Node::GroupType { basic_info: info.clone(), fields }
        }
    };
    Ok(Arc::new(bare))
}

pub(super) fn columns(schema: &SchemaDescriptor) -> Result<Vec<StoredColumn>> {
    let mut leaves = schema.columns().iter().enumerate().map(|(index, column)| Leaf::new(index, column));
    let flat = |node: &TypePtr| node.is_primitive() && node.get_basic_info().repetition() != Repetition::REPEATED;
    let roots = schema.root_schema().get_fields();
    if roots.iter().all(flat) {
        let column = |(node, leaf): (&TypePtr, Leaf)| StoredColumn {
            name: node.name().to_owned(),
            shape: Shape::Leaf(leaf),
            nullable: node.is_optional(),
        };
        return distinct(roots.iter().zip(leaves).map(column).collect());
    }
    // The Arrow reader knows the many legacy spellings of lists and maps.
    let arrow = parquet_to_arrow_schema(&SchemaDescriptor::new(unannotated(schema.root_schema())?), None)?;
    fields(arrow.fields(), &mut leaves)
}

fn fields(arrow: &arrow::datatypes::Fields, leaves: &mut dyn Iterator<Item = Leaf>) -> Result<Vec<StoredColumn>> {
    let columns = arrow.iter().map(|field| {
        let shape = shape(field.data_type(), leaves)?;
        Ok(StoredColumn { name: field.name().clone(), shape, nullable: field.is_nullable() })
    });
    distinct(columns.collect::<Result<_>>()?)
}

fn shape(arrow: &DataType, leaves: &mut dyn Iterator<Item = Leaf>) -> Result<Shape> {
    let malformed = || ParquetError::General("its schema is malformed".to_owned());
    Ok(match arrow {
        DataType::List(element) => Shape::List(Box::new(shape(element.data_type(), leaves)?)),
        DataType::Struct(members) => Shape::Struct(fields(members, leaves)?),
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { return Err(malformed()) };
            let [keys, values] = &pair[..] else { return Err(malformed()) };
            Shape::Map(Box::new(shape(keys.data_type(), leaves)?), Box::new(shape(values.data_type(), leaves)?))
        }
        _ => Shape::Leaf(leaves.next().ok_or_else(malformed)?),
    })
}

fn distinct(columns: Vec<StoredColumn>) -> Result<Vec<StoredColumn>> {
    let mut names = HashSet::with_capacity(columns.len());
    match columns.iter().find(|column| !names.insert(&column.name)) {
        Some(column) => Err(ParquetError::NYI(format!("two columns named \"{}\"", column.name))),
        None => Ok(columns),
    }
}
