//! The functions that the session answers, through [`Context::ask`](crate::Context::ask).

use arrow::array::ArrayRef;
use oribi_types::{RegKind, Result, Type, Value};

use crate::kernel::Call;
use crate::registry::Registry;
use crate::{Coercion, Expr};

/// Each is asked with the arguments of the SQL functions that [`register`] declares for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Version,
    Setting,
    SetSetting,
    CurrentDatabase,
    CurrentSchema,
    CurrentSchemas,
    CurrentUser,
    SessionUser,
    CurrentQuery,
    TemporarySchema,
    ClientEncoding,
    ClientAddress,
    ClientPort,
    ServerStart,
    BackendPid,
    CancelBackend,
    TerminateBackend,
    CancelQuery,
    QueryPlan,
    Sleep,
    /// The cast from text.
    OidOf(RegKind),
    /// As `OidOf`, but NULL where there is no such object.
    FindOid(RegKind),
    /// The cast to text.
    NameOf(RegKind),
    IsVisible(RegKind),
    FormatType,
    RoleName,
    Comment,
    ColumnComment,
    ViewDefinition,
    ConstraintDefinition,
    IndexDefinition,
    FunctionDefinition,
    FunctionArguments,
    FunctionIdentityArguments,
    FunctionResult,
    RelationSize,
    DatabaseSize,
    /// Asked with a role or none, the object, and a list of privileges.
    HasPrivilege(Securable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Securable {
    Table,
    /// A column's name or number follows the table.
    Column,
    Schema,
    Database,
    Function,
    Role,
}

fn ask(call: &Call, question: Question) -> Result<ArrayRef> {
    call.map_values(|arguments| call.context.ask(question, &arguments))
}

fn kind_of(ty: &Type) -> RegKind {
    if let Type::Reg(kind) = ty { *kind } else { unreachable!("{ty} names no catalog object") }
}

pub(super) fn register(r: &mut Registry) {
    session(r);
    catalog(r);
    privileges(r);
    for reg in ["regclass", "regtype", "regproc", "regprocedure", "regnamespace", "regrole"] {
        // As in PostgreSQL, a function that takes a relation also takes its name.
        let coercion = if reg == "regclass" { Coercion::Implicit } else { Coercion::Explicit };
        for (string, coercion) in [("text", coercion), ("varchar", coercion), ("name", Coercion::Explicit)] {
            r.cast(string, reg, coercion, |c| ask(c, Question::OidOf(kind_of(c.result))));
        }
        r.cast(reg, "text", Coercion::Assignment, |c| ask(c, Question::NameOf(kind_of(&c.types[0]))));
        r.scalar(format!("to_{reg}(text) -> {reg}"), |c| ask(c, Question::FindOid(kind_of(c.result)))).stable();
    }
}

fn session(r: &mut Registry) {
    use Question::*;
    r.scalar("version() -> text", |c| ask(c, Version)).stable();
    r.scalar("current_setting(text, bool = false) -> text", |c| ask(c, Setting)).stable();
    r.scalar("set_config(text, text, bool) -> text", |c| ask(c, SetSetting)).volatile().lenient();
    r.scalar("current_database() -> name", |c| ask(c, CurrentDatabase)).stable();
    r.scalar("current_schema() -> name", |c| ask(c, CurrentSchema)).stable();
    r.scalar("current_schemas(bool) -> name[]", |c| ask(c, CurrentSchemas)).stable();
    r.scalar("current_user() -> name", |c| ask(c, CurrentUser)).stable().alias("getpgusername");
    r.scalar("session_user() -> name", |c| ask(c, SessionUser)).stable();
    r.scalar("current_query() -> text", |c| ask(c, CurrentQuery)).stable();
    r.scalar("pg_my_temp_schema() -> oid", |c| ask(c, TemporarySchema)).stable();
    r.scalar("pg_client_encoding() -> name", |c| ask(c, ClientEncoding)).stable();
    r.scalar("inet_client_addr() -> text", |c| ask(c, ClientAddress)).stable();
    r.scalar("inet_client_port() -> int4", |c| ask(c, ClientPort)).stable();
    r.scalar("pg_postmaster_start_time() -> timestamptz", |c| ask(c, ServerStart)).stable().alias("pg_conf_load_time");
    r.scalar("pg_backend_pid() -> int4", |c| ask(c, BackendPid)).stable();
    r.scalar("pg_cancel_backend(int4) -> bool", |c| ask(c, CancelBackend)).volatile();
    r.scalar("pg_terminate_backend(int4) -> bool", |c| ask(c, TerminateBackend)).volatile();
    r.scalar("oribi_cancel_query(int8) -> bool", |c| ask(c, CancelQuery)).volatile();
    r.scalar("oribi_query_plan(int8) -> json", |c| ask(c, QueryPlan)).volatile();
    r.scalar("pg_sleep(float8) -> void", |c| ask(c, Sleep)).volatile();
    r.rewrite("pg_sleep_for(interval) -> void", |_, arguments| sleep_for(arguments)).volatile();
    r.rewrite("pg_sleep_until(timestamptz) -> void", |_, mut arguments| {
        arguments.push(Expr::call("clock_timestamp", Vec::new())?);
        sleep_for(vec![Expr::call("-", arguments)?])
    })
    .volatile();
}

fn sleep_for(mut interval: Vec<Expr>) -> Result<Expr> {
    interval.insert(0, Expr::literal(Value::Text("epoch".into()), Type::Text));
    Expr::call("pg_sleep", vec![Expr::call("date_part", interval)?])
}

fn catalog(r: &mut Registry) {
    use Question::*;
    r.scalar("format_type(oid, int4) -> text", |c| ask(c, FormatType)).stable().lenient();
    r.scalar("pg_get_userbyid(oid) -> name", |c| ask(c, RoleName)).stable();
    r.scalar("pg_table_is_visible(oid) -> bool", |c| ask(c, IsVisible(RegKind::Class))).stable();
    r.scalar("pg_type_is_visible(oid) -> bool", |c| ask(c, IsVisible(RegKind::Type))).stable();
    r.scalar("pg_function_is_visible(oid) -> bool", |c| ask(c, IsVisible(RegKind::Proc))).stable();
    r.scalar("obj_description(oid) -> text", |c| ask(c, Comment)).stable();
    r.scalar("obj_description(oid, name) -> text", |c| ask(c, Comment)).stable().alias("shobj_description");
    r.scalar("col_description(oid, int4) -> text", |c| ask(c, ColumnComment)).stable();
    for parameters in ["oid, bool = false", "text, bool = false", "oid, int4"] {
        r.scalar(format!("pg_get_viewdef({parameters}) -> text"), |c| ask(c, ViewDefinition)).stable();
    }
    r.scalar("pg_get_constraintdef(oid, bool = false) -> text", |c| ask(c, ConstraintDefinition)).stable();
    for parameters in ["oid", "oid, int4, bool"] {
        r.scalar(format!("pg_get_indexdef({parameters}) -> text"), |c| ask(c, IndexDefinition)).stable();
    }
    r.scalar("pg_get_functiondef(oid) -> text", |c| ask(c, FunctionDefinition)).stable();
    r.scalar("pg_get_function_arguments(oid) -> text", |c| ask(c, FunctionArguments)).stable();
    r.scalar("pg_get_function_identity_arguments(oid) -> text", |c| ask(c, FunctionIdentityArguments)).stable();
    r.scalar("pg_get_function_result(oid) -> text", |c| ask(c, FunctionResult)).stable();
    r.scalar("pg_relation_size(regclass, text = 'main') -> int8", |c| ask(c, RelationSize)).stable();
    r.scalar("pg_table_size(regclass) -> int8", |c| ask(c, RelationSize)).stable().alias("pg_total_relation_size");
    for database in ["name", "oid"] {
        r.scalar(format!("pg_database_size({database}) -> int8"), |c| ask(c, DatabaseSize)).stable();
    }
}

fn privileges(r: &mut Registry) {
    use Question::HasPrivilege;
    for role in ["", "name, ", "oid, "] {
        for object in ["text", "oid"] {
            let signature = |name: &str, column: &str| format!("{name}({role}{object}, {column}text) -> bool");
            r.scalar(signature("has_table_privilege", ""), |c| ask(c, HasPrivilege(Securable::Table)))
                .stable()
                .alias("has_any_column_privilege");
            for column in ["text, ", "int2, "] {
                r.scalar(signature("has_column_privilege", column), |c| ask(c, HasPrivilege(Securable::Column)))
                    .stable();
            }
            r.scalar(signature("has_schema_privilege", ""), |c| ask(c, HasPrivilege(Securable::Schema))).stable();
            r.scalar(signature("has_database_privilege", ""), |c| ask(c, HasPrivilege(Securable::Database))).stable();
            r.scalar(signature("has_function_privilege", ""), |c| ask(c, HasPrivilege(Securable::Function))).stable();
            r.scalar(signature("pg_has_role", ""), |c| ask(c, HasPrivilege(Securable::Role))).stable();
            r.scalar(signature("has_sequence_privilege", ""), |c| c.map0(|| Value::Null)).stable();
        }
    }
}
