//! The statements that a session runs.

use std::sync::Arc;

use oribi_types::{Error, Type};

use super::ast;
use crate::explain::Format;

/// A statement with its own source text, without the semicolon.
#[derive(Clone)]
pub struct Parsed {
    pub statement: Statement,
    pub text: String,
}

/// Names are folded to lower case unless they were quoted; those of settings always are.
#[derive(Clone)]
pub enum Statement {
    Query(Arc<ast::Query>),
    Write(Arc<super::write::Write>),
    Copy(Arc<super::copy::Copy>),
    Ddl(Arc<super::ddl::Ddl>),
    Explain {
        statement: Box<Statement>,
        options: ExplainOptions,
    },
    /// `SET TIME ZONE`, `SET ROLE` and the like come under their setting's name. No `values` means `DEFAULT`.
    Set {
        name: String,
        values: Option<Vec<String>>,
        local: bool,
    },
    /// `None` is `ALL`, here and in `Show`, `Deallocate` and `Close`.
    Reset(Option<String>),
    Show(Option<String>),
    Transaction(Transaction),
    Prepare {
        name: String,
        types: Vec<Type>,
        statement: Box<Parsed>,
    },
    Execute {
        name: String,
        arguments: Arc<[ast::Expr]>,
    },
    Deallocate(Option<String>),
    Declare {
        name: String,
        query: Arc<ast::Query>,
        binary: bool,
        scroll: bool,
        hold: bool,
    },
    /// `MOVE` is a fetch that `discard`s its rows.
    Fetch {
        cursor: String,
        direction: Direction,
        discard: bool,
    },
    Close(Option<String>),
    Discard(Discard),
    Unlisten,
    /// One of PostgreSQL's that Oribi does not run. It fails in its turn, after the statements before it.
    Unsupported(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExplainOptions {
    pub analyze: bool,
    pub verbose: bool,
    pub costs: bool,
    pub timing: bool,
    pub summary: bool,
    pub format: Format,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transaction {
    /// `start` is the spelling `START TRANSACTION`, which has its own command tag.
    Begin {
        modes: TransactionModes,
        start: bool,
    },
    Commit {
        chain: bool,
    },
    Rollback {
        chain: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// `SET TRANSACTION`, or with `session`, `SET SESSION CHARACTERISTICS AS TRANSACTION`.
    Set {
        modes: TransactionModes,
        session: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransactionModes {
    pub isolation: Option<Isolation>,
    pub read_only: Option<bool>,
    pub deferrable: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// Where a cursor moves. A count of `None` is `ALL`; `FIRST` and `LAST` are `Absolute` 1 and -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward(Option<u64>),
    Backward(Option<u64>),
    Absolute(i64),
    Relative(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    All,
    Plans,
    Sequences,
    Temporary,
}
