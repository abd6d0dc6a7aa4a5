//! The one error type: a SQLSTATE with PostgreSQL's message, detail, hint and position.

use std::fmt;
use std::ops::Deref;

use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};

use crate::Type;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const FIXED_SCALE_HINT: &str =
    "The value is infinite or has over 38 digits. SET oribi.fixed_scale = off to allow that.";

/// Builds an [`Error`] from the name of a [`SqlState`] and a format string.
#[macro_export]
macro_rules! error {
    ($state:ident, $($message:tt)+) => {
        $crate::Error::new($crate::SqlState::$state, format!($($message)+))
    };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error!($($arguments)+))
    };
}

/// Boxed, so that a `Result` of a small value still fits in registers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<Report>);

/// What the client is told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// Where in the work the error arose, such as the line of a `COPY`.
    pub context: Option<String>,
    /// One-based character offset into the query text.
    pub position: Option<usize>,
}

impl Error {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Report { state, message, detail: None, hint: None, context: None, position: None }))
    }

    /// Valid PostgreSQL that Oribi does not run.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        error!(FeatureNotSupported, "{feature} is not supported")
    }

    /// Our bug, never the user's mistake.
    pub fn internal(message: impl fmt::Display) -> Self {
        error!(InternalError, "internal error: {message}")
    }

    #[cold]
    pub fn invalid_text(ty: &Type, text: &str) -> Self {
        error!(InvalidTextRepresentation, "invalid input syntax for type {}: \"{text}\"", ty.unmodified())
    }

    #[cold]
    pub fn out_of_range(ty: &Type) -> Self {
        match ty {
            Type::Decimal { .. } => Self::out_of_range(&Type::Numeric).with_hint(FIXED_SCALE_HINT),
            Type::Numeric => error!(NumericValueOutOfRange, "value overflows numeric format"),
            Type::Oid => error!(NumericValueOutOfRange, "OID out of range"),
            _ => error!(NumericValueOutOfRange, "{ty} out of range"),
        }
    }

    /// Whether only the fixed-scale form of `numeric` lacked the value, so that the free form would give an answer.
    pub fn is_beyond_fixed_scale(&self) -> bool {
        self.hint.as_deref() == Some(FIXED_SCALE_HINT)
    }

    #[cold]
    pub fn float_overflow() -> Self {
        error!(NumericValueOutOfRange, "value out of range: overflow")
    }

    #[cold]
    pub fn float_underflow() -> Self {
        error!(NumericValueOutOfRange, "value out of range: underflow")
    }

    #[cold]
    pub fn division_by_zero() -> Self {
        error!(DivisionByZero, "division by zero")
    }

    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn with_context(mut self, context: impl Into<String>) -> Self {
        self.0.context = Some(context.into());
        self
    }

    /// Sets the position unless a more precise caller already has.
    pub fn at(mut self, position: usize) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// For an error in text that the client did not send, such as the body of a view.
    pub fn without_position(mut self) -> Self {
        self.0.position = None;
        self
    }
}

impl Deref for Error {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Arrow's kernels are only handed checked input, so their complaints are our bugs.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::internal(error)
    }
}

macro_rules! sql_states {
    ($($code:literal $name:ident,)+) => {
        /// The conditions of PostgreSQL's "Error Codes" appendix that Oribi raises.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum SqlState { $($name,)+ }

        impl SqlState {
            pub fn code(self) -> &'static str {
                match self { $(Self::$name => $code,)+ }
            }
        }
    };
}

sql_states! {
    "00000" SuccessfulCompletion,
    "01000" Warning,
    "08006" ConnectionFailure,
    "08P01" ProtocolViolation,
    "0A000" FeatureNotSupported,
    "0LP01" InvalidGrantOperation,
    "21000" CardinalityViolation,
    "22000" DataException,
    "22001" StringDataRightTruncation,
    "22003" NumericValueOutOfRange,
    "22004" NullValueNotAllowed,
    "22007" InvalidDatetimeFormat,
    "22008" DatetimeFieldOverflow,
    "22009" InvalidTimeZoneDisplacementValue,
    "22011" SubstringError,
    "22012" DivisionByZero,
    "22013" InvalidPrecedingOrFollowingSize,
    "22014" InvalidArgumentForNtileFunction,
    "22015" IntervalFieldOverflow,
    "22016" InvalidArgumentForNthValueFunction,
    "2201B" InvalidRegularExpression,
    "2201E" InvalidArgumentForLogarithm,
    "2201F" InvalidArgumentForPowerFunction,
    "2201G" InvalidArgumentForWidthBucketFunction,
    "2201W" InvalidRowCountInLimitClause,
    "2201X" InvalidRowCountInResultOffsetClause,
    "22021" CharacterNotInRepertoire,
    "22023" InvalidParameterValue,
    "22025" InvalidEscapeSequence,
    "2200C" InvalidUseOfEscapeCharacter,
    "2202E" ArraySubscriptError,
    "2202H" InvalidTablesampleArgument,
    "22033" InvalidSqlJsonSubscript,
    "22036" NonNumericSqlJsonItem,
    "22038" SingletonSqlJsonItemRequired,
    "22039" SqlJsonArrayNotFound,
    "2203A" SqlJsonMemberNotFound,
    "2203B" SqlJsonNumberNotFound,
    "2203C" SqlJsonObjectNotFound,
    "22P02" InvalidTextRepresentation,
    "22P03" InvalidBinaryRepresentation,
    "22P04" BadCopyFileFormat,
    "22P05" UntranslatableCharacter,
    "23502" NotNullViolation,
    "23505" UniqueViolation,
    "23514" CheckViolation,
    "24000" InvalidCursorState,
    "25001" ActiveSqlTransaction,
    "25006" ReadOnlySqlTransaction,
    "25P01" NoActiveSqlTransaction,
    "25P02" InFailedSqlTransaction,
    "25P03" IdleInTransactionSessionTimeout,
    "26000" InvalidSqlStatementName,
    "28000" InvalidAuthorizationSpecification,
    "28P01" InvalidPassword,
    "2BP01" DependentObjectsStillExist,
    "34000" InvalidCursorName,
    "3B001" InvalidSavepointSpecification,
    "3D000" InvalidCatalogName,
    "3F000" InvalidSchemaName,
    "40001" SerializationFailure,
    "40003" StatementCompletionUnknown,
    "42501" InsufficientPrivilege,
    "42601" SyntaxError,
    "42602" InvalidName,
    "42701" DuplicateColumn,
    "42702" AmbiguousColumn,
    "42703" UndefinedColumn,
    "42704" UndefinedObject,
    "42710" DuplicateObject,
    "42712" DuplicateAlias,
    "42723" DuplicateFunction,
    "42725" AmbiguousFunction,
    "42803" GroupingError,
    "42804" DatatypeMismatch,
    "42809" WrongObjectType,
    "42846" CannotCoerce,
    "42883" UndefinedFunction,
    "42939" ReservedName,
    "42P01" UndefinedTable,
    "42P02" UndefinedParameter,
    "42P03" DuplicateCursor,
    "42P04" DuplicateDatabase,
    "42P05" DuplicatePreparedStatement,
    "42P06" DuplicateSchema,
    "42P07" DuplicateTable,
    "42P08" AmbiguousParameter,
    "42P09" AmbiguousAlias,
    "42P10" InvalidColumnReference,
    "42P13" InvalidFunctionDefinition,
    "42P16" InvalidTableDefinition,
    "42P17" InvalidObjectDefinition,
    "42P18" IndeterminateDatatype,
    "42P19" InvalidRecursion,
    "42P20" WindowingError,
    "42P21" CollationMismatch,
    "53100" DiskFull,
    "53200" OutOfMemory,
    "53300" TooManyConnections,
    "53400" ConfigurationLimitExceeded,
    "54000" ProgramLimitExceeded,
    "54001" StatementTooComplex,
    "54011" TooManyColumns,
    "54023" TooManyArguments,
    "55000" ObjectNotInPrerequisiteState,
    "55006" ObjectInUse,
    "55P02" CantChangeRuntimeParam,
    "57014" QueryCanceled,
    "57P01" AdminShutdown,
    "57P03" CannotConnectNow,
    "57P05" IdleSessionTimeout,
    "58000" SystemError,
    "58030" IoError,
    "58P01" UndefinedFile,
    "72000" SnapshotTooOld,
    "XX000" InternalError,
    "XX001" DataCorrupted,
}
