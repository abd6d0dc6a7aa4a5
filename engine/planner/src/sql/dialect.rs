pub use sqlparser::dialect::PostgreSqlDialect;
#[allow(non_upper_case_globals)]
pub const Postgres: PostgreSqlDialect = PostgreSqlDialect {};
