//! What SQL scripts cannot see of functions: the registry as a whole, batches, and partial aggregates.

mod aggregates;
mod evaluator;
mod manual;
mod registry;

use std::sync::Arc;

use oribi_functions::{ColumnId, Context, Expr, ExprKind, Parameter};
use oribi_types::text::{self, Style};
use oribi_types::{Type, Value};

struct Session(Style);

impl Context for Session {
    fn style(&self) -> &Style {
        &self.0
    }

    fn transaction_start(&self) -> i64 {
        0
    }
}

fn context() -> Arc<dyn Context> {
    Arc::new(Session(Style::default()))
}

fn column(index: usize, ty: &Type) -> Expr {
    Expr { kind: ExprKind::Column(ColumnId(index as u32)), ty: ty.clone() }
}

/// A type that the parameter accepts.
fn type_for(parameter: &Parameter) -> Type {
    match parameter {
        Parameter::Exact(ty) => ty.clone(),
        Parameter::AnyArray | Parameter::AnyCompatibleArray => Type::array_of(Type::Int4),
        Parameter::Record => Type::Record([oribi_types::Field { name: "f1".into(), ty: Type::Int4 }].into()),
        _ => Type::Int4,
    }
}

/// NULL, and each of a list of awkward texts that the type can read.
fn values_of(ty: &Type) -> Vec<Value> {
    let texts = "0|1|-1|2|0.5|-2.50|70|-32768|-2147483648|2147483647|-9223372036854775808|9223372036854775807|1e300|NaN|\
        Infinity|-Infinity|t|f||%_\\|é(a*)𝄞 is not a short string|g|hex|day|UTC|2024-02-29 12:34:56|-3 mons 1 day|{}|{1,NULL,0}|\
        {\"a\": [1]}|[]|(1)|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let parsed = texts.split('|').filter_map(|text| text::parse(text, ty, &Style::default()).ok());
    parsed.chain([Value::Null]).collect()
}
