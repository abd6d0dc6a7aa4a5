//! Joins. The right input is built into a table, and the left one probes it.

use oribi_functions::{Column, ColumnId, Expr};
use oribi_types::Type;
use serde::{Deserialize, Serialize};

use super::Plan;

/// Two rows match when all `keys` are equal and all `conditions` are true.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Box<Plan>,
    pub right: Box<Plan>,
    /// The binder leaves these empty; the optimiser draws them from `conditions`.
    pub keys: Vec<JoinKey>,
    pub conditions: Vec<Expr>,
    /// Whether `right` may read the columns of `left`, as a subquery or `LATERAL` does. Unnesting clears it.
    pub dependent: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// The right rows that have a match.
    RightSemi,
    RightAnti,
    /// A left join on which a second match is error 21000: a scalar subquery.
    Single,
    /// Each left row, with `column` set to the three-valued `OR` of `test` over its matches, as for
    /// `= ANY`. With no `test` it says whether there is a match, as for `EXISTS`.
    Mark {
        column: ColumnId,
        test: Option<Expr>,
    },
}

/// Both sides have one type, as for a comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    /// `IS NOT DISTINCT FROM` in place of `=`.
    pub nulls_equal: bool,
    /// Publishes the right side's values, once built, to scans beneath the left side. A scan that
    /// starts before then, or whose type has no filter, goes without: the join still decides.
    pub runtime_filter: Option<RuntimeFilterId>,
    /// The estimated share of left rows whose value is among the right side's.
    pub selectivity: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RuntimeFilterId(pub u32);

impl JoinKind {
    /// Whether left rows that match nothing have no effect on the result.
    pub fn drops_unmatched_left(&self) -> bool {
        matches!(self, Self::Inner | Self::Semi | Self::Right | Self::RightSemi | Self::RightAnti)
    }

    /// Whether right rows that match nothing have no effect on the result.
    pub fn drops_unmatched_right(&self) -> bool {
        !matches!(self, Self::Right | Self::Full | Self::RightAnti)
    }

    pub fn gives_left(&self) -> bool {
        !matches!(self, Self::RightSemi | Self::RightAnti)
    }

    pub fn gives_right(&self) -> bool {
        !matches!(self, Self::Semi | Self::Anti | Self::Mark { .. })
    }

    /// The kind that gives the same rows with the inputs exchanged, if there is one.
    pub fn mirrored(&self) -> Option<Self> {
        Some(match self {
            Self::Inner => Self::Inner,
            Self::Full => Self::Full,
            Self::Left => Self::Right,
            Self::Right => Self::Left,
            Self::Semi => Self::RightSemi,
            Self::RightSemi => Self::Semi,
            Self::Anti => Self::RightAnti,
            Self::RightAnti => Self::Anti,
            Self::Single | Self::Mark { .. } => return None,
        })
    }
}

impl Join {
    pub fn columns(&self) -> Vec<Column> {
        match &self.kind {
            JoinKind::Semi | JoinKind::Anti => self.left.columns(),
            JoinKind::RightSemi | JoinKind::RightAnti => self.right.columns(),
            JoinKind::Mark { column, .. } => {
                [self.left.columns(), vec![Column { id: *column, ty: Type::Bool }]].concat()
            }
            JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full | JoinKind::Single => {
                [self.left.columns(), self.right.columns()].concat()
            }
        }
    }
}
