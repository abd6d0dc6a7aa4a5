//! Casts.

use oribi_types::Type;

use crate::registry::Registry;
use crate::{Expr, ExprKind};

/// Where a cast may be applied, from the most freely to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

/// How `from` casts to `to`, if it does.
pub fn coercion(_from: &Type, _to: &Type) -> Option<Coercion> {
    unimplemented!()
}

impl Expr {
    /// The expression cast to `ty`, which it must be able to be. A string that is too long is an error.
    pub fn cast(self, ty: &Type) -> Expr {
        self.cast_as(ty, Coercion::Assignment)
    }

    pub fn cast_as(self, ty: &Type, coercion: Coercion) -> Expr {
        if self.ty == *ty {
            return self;
        }
        Expr {
            kind: ExprKind::Cast { input: Box::new(self), explicit: coercion == Coercion::Explicit },
            ty: ty.clone(),
        }
    }
}

pub fn register(_r: &mut Registry) {}
