//! Functions on values of any type.

use arrow::array::{Array, ArrayRef};
use oribi_types::{RegKind, Result, Type, Value, bail};

use crate::evaluator::{assemble, compare};
use crate::kernel::{Call, Datum};
use crate::registry::Registry;
use crate::{Comparison, Expr, is_comparable};

pub fn register(r: &mut Registry) {
    r.scalar("greatest(variadic anycompatible) -> anycompatible", |c| extreme(c, Comparison::Greater))
        .lenient()
        .prepare(alike);
    r.scalar("least(variadic anycompatible) -> anycompatible", |c| extreme(c, Comparison::Less))
        .lenient()
        .prepare(alike);
    r.scalar("num_nulls(variadic any) -> int4", |c| count_nulls(c, true)).lenient();
    r.scalar("num_nonnulls(variadic any) -> int4", |c| count_nulls(c, false)).lenient();
    r.rewrite("pg_typeof(any) -> regtype", |_, arguments| {
        Ok(Expr::literal(Value::Int(arguments[0].ty.oid().into()), Type::Reg(RegKind::Type)))
    })
    .lenient()
    .stable();
}

fn alike(arguments: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
    let first = &arguments[0].ty;
    let ty = if arguments.iter().all(|argument| argument.ty == *first) { first.clone() } else { first.unmodified() };
    if !is_comparable(&ty) {
        bail!(UndefinedFunction, "could not identify a comparison function for type {ty}");
    }
    Ok((arguments.into_iter().map(|argument| argument.cast(&ty)).collect(), ty))
}

/// The first argument that no other `beats`, leaving NULLs out.
fn extreme(call: &Call, beats: Comparison) -> Result<ArrayRef> {
    let types = [call.result.clone(), call.result.clone()];
    let mut best = call.array(0)?;
    for challenger in &call.arguments[1..] {
        let operands = [challenger.clone(), Datum::column(best.clone())];
        let wins = compare(beats, &operands, &types, call.rows)?;
        let mut replaced = wins.nulls().map_or_else(|| wins.values().clone(), |nulls| wins.values() & nulls.inner());
        if let Some(nulls) = best.nulls() {
            replaced = &replaced | &!nulls.inner();
        }
        let kept = !&replaced;
        let [challenger, holder] = operands;
        best = assemble(&[(challenger, replaced), (holder, kept)], call.result, call.rows)?;
    }
    Ok(best)
}

fn count_nulls(call: &Call, null: bool) -> Result<ArrayRef> {
    call.map_rows(|row| {
        call.arguments.iter().filter(|datum| datum.array.is_null(datum.index(row)) == null).count() as i32
    })
}
