//! The functions and operators that run a `jsonpath`.

mod predicate;
mod sequence;

use arrow::array::ArrayRef;
use oribi_types::json::path::{Node, Path};
use oribi_types::json::{Document, Jsonb, Kind, jsonb};
use oribi_types::{Error, Result, SqlState, Value, bail, error};

use super::{Binary, Format};
use crate::kernel::{Call, Output};
use crate::registry::{Registry, SetCall};
use crate::set::{Rows, rows};
use sequence::{Query, Scope};

pub fn register(r: &mut Registry) {
    const PARAMETERS: &str = "target jsonb, path jsonpath, vars jsonb = '{}', silent bool = false";
    r.scalar("@?(jsonb, jsonpath) -> bool", |c| each_row(c, |run| run.exists()));
    r.scalar("@@(jsonb, jsonpath) -> bool", |c| each_row(c, |run| run.matches()));
    r.scalar(format!("jsonb_path_exists({PARAMETERS}) -> bool"), |c| each_row(c, |run| run.exists()));
    r.scalar(format!("jsonb_path_match({PARAMETERS}) -> bool"), |c| each_row(c, |run| run.matches()));
    r.scalar(format!("jsonb_path_query_array({PARAMETERS}) -> jsonb"), |c| {
        each_row(c, |run| jsonb::array(&run.items()?))
    });
    r.scalar(format!("jsonb_path_query_first({PARAMETERS}) -> jsonb"), |c| {
        each_row(c, |run| Ok(run.items()?.into_iter().next()))
    });
    r.set(format!("jsonb_path_query({PARAMETERS}) -> setof jsonb"), |call| call.each(query));
}

/// Whether the error is the document's fault, and so makes a predicate unknown and can be silenced.
fn is_data_error(error: &Error) -> bool {
    error.state.code().starts_with("22") && error.state != SqlState::InvalidRegularExpression
}

/// One path on one document.
struct Run<'a> {
    root: &'a Node,
    query: Query<'a>,
    silent: bool,
}

impl<'a> Run<'a> {
    fn new(path: &'a Path, root: Jsonb<'a>, variables: Jsonb<'a>, silent: bool) -> Result<Self> {
        if variables.kind() != Kind::Object {
            bail!(InvalidParameterValue, "\"vars\" argument is not an object");
        }
        Ok(Run { root: &path.root, query: Query { root, variables, lax: !path.strict }, silent })
    }

    fn scope(&self) -> Scope<'a> {
        Scope { current: self.query.root, last: 0, forgiving: self.query.lax }
    }

    fn silenced<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        outcome.map(Some).or_else(|error| if self.silent && is_data_error(&error) { Ok(None) } else { Err(error) })
    }

    /// A silenced error keeps the items that came before it.
    fn items(&self) -> Result<Vec<Vec<u8>>> {
        let mut items = Vec::new();
        self.silenced(self.query.each(self.root, self.scope(), &mut |item, _| {
            items.push(item.0.to_vec());
            Ok(())
        }))?;
        Ok(items)
    }

    fn exists(&self) -> Result<Option<bool>> {
        self.silenced(self.query.exists(self.root, self.scope()))
    }

    fn matches(&self) -> Result<Option<bool>> {
        match &self.items()?[..] {
            [only] if matches!(Jsonb(only).kind(), Kind::Boolean | Kind::Null) => Ok(Jsonb(only).as_bool()),
            _ => self.silenced(Err(error!(SingletonSqlJsonItemRequired, "single boolean result is expected"))),
        }
    }
}

/// The operators take no variables, and are always silent.
fn each_row<R: Output>(call: &Call, finish: fn(&Run) -> Result<R>) -> Result<ArrayRef> {
    let (documents, paths) = (call.reader::<Jsonb>(0), call.reader::<&str>(1));
    let (variables, silent) = (call.optional::<Jsonb>(2), call.optional::<bool>(3));
    let no_variables = jsonb::object(Vec::<(&str, Jsonb)>::new())?;
    call.map_rows(|row| {
        let path = call.compiled(1, paths.get(row), Path::parse)?;
        let variables = variables(row).unwrap_or(Jsonb(&no_variables));
        finish(&Run::new(&path, documents.get(row), variables, silent(row).unwrap_or(true))?)
    })
}

fn query(_: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let [target, Value::Text(path), variables, Value::Bool(silent)] = &arguments[..] else { return rows(Vec::new()) };
    let path = Path::parse(path)?;
    let items = Run::new(&path, Binary::borrow(target), Binary::borrow(variables), *silent)?.items()?;
    rows(items.into_iter().map(Value::Bytes).collect())
}
