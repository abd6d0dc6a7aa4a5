//! Takes lists and records apart, into one array for each leaf with the lists and records above it, and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::datatypes::Field as ArrowField;
use oribi_types::{Field, Type};

/// `ty` narrowed to each of its leaves in turn.
pub(crate) fn types(ty: &Type) -> Vec<Type> {
    match ty {
        Type::Array(element) => types(element).into_iter().map(Type::array_of).collect(),
        Type::Record(fields) if !fields.is_empty() => {
            let within = |field: &Field| types(&field.ty).into_iter().map(|leaf| only(field, leaf)).collect::<Vec<_>>();
            fields.iter().flat_map(within).collect()
        }
        leaf => vec![leaf.clone()],
    }
}

/// A record with nothing but `field`, as type `ty`.
fn only(field: &Field, ty: Type) -> Type {
    Type::Record([Field { name: field.name.clone(), ty }].into())
}

/// An array of each of [`types`]. No value is copied.
pub(crate) fn split(array: &ArrayRef, ty: &Type) -> Vec<ArrayRef> {
    match ty {
        Type::Array(element) => {
            split(array.as_list::<i32>().values(), element).into_iter().map(|leaf| lists_like(array, leaf)).collect()
        }
        Type::Record(fields) if !fields.is_empty() => {
            let within = |(field, column): (&Field, &ArrayRef)| -> Vec<ArrayRef> {
                let alone = |leaf| records_like(array, std::slice::from_ref(field), vec![leaf]);
                split(column, &field.ty).into_iter().map(alone).collect()
            };
            fields.iter().zip(array.as_struct().columns()).flat_map(within).collect()
        }
        _ => vec![array.clone()],
    }
}

/// Undoes [`split`].
pub(crate) fn join(leaves: &[ArrayRef], ty: &Type) -> ArrayRef {
    match ty {
        Type::Array(element) if leaves.len() > 1 => {
            let elements: Vec<_> = leaves.iter().map(|leaf| leaf.as_list::<i32>().values().clone()).collect();
            lists_like(&leaves[0], join(&elements, element))
        }
        Type::Record(fields) if leaves.len() > 1 => {
            let mut members = leaves.iter().map(|leaf| leaf.as_struct().column(0).clone());
            let column =
                |Field { ty, .. }: &Field| join(&members.by_ref().take(types(ty).len()).collect::<Vec<_>>(), ty);
            records_like(&leaves[0], fields, fields.iter().map(column).collect())
        }
        _ => leaves[0].clone(),
    }
}

fn lists_like(lists: &ArrayRef, elements: ArrayRef) -> ArrayRef {
    let field = Arc::new(ArrowField::new_list_field(elements.data_type().clone(), true));
    Arc::new(ListArray::new(field, lists.as_list().offsets().clone(), elements, lists.nulls().cloned()))
}

fn records_like(records: &ArrayRef, fields: &[Field], columns: Vec<ArrayRef>) -> ArrayRef {
    let field = |(field, column): (&Field, &ArrayRef)| ArrowField::new(&field.name, column.data_type().clone(), true);
    Arc::new(StructArray::new(fields.iter().zip(&columns).map(field).collect(), columns, records.nulls().cloned()))
}
