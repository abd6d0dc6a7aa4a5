//! The functions and operators that run a `jsonpath`.

mod predicate;
mod sequence;

use arrow::array::ArrayRef;
use oribi_types::json::path::Path;
use oribi_types::json::{Document, Jsonb, Kind, jsonb};
use oribi_types::{Error, Result, SqlState, Value, bail};

use super::{Binary, Format};
use crate::kernel::{Call, Output};
use crate::registry::{Registry, SetCall};
use crate::set::{Rows, rows};
use sequence::{Query, Scope};

pub fn register(r: &mut Registry) {
    const PARAMETERS: &str = "target jsonb, path jsonpath, vars jsonb = '{}', silent bool = false";
    r.scalar("@?(jsonb, jsonpath) -> bool", |c| run(c, Found::exists));
    r.scalar("@@(jsonb, jsonpath) -> bool", |c| run(c, Found::matches));
    r.scalar(format!("jsonb_path_exists({PARAMETERS}) -> bool"), |c| run(c, Found::exists));
    r.scalar(format!("jsonb_path_match({PARAMETERS}) -> bool"), |c| run(c, Found::matches));
    r.scalar(format!("jsonb_path_query_array({PARAMETERS}) -> jsonb"), |c| {
        run(c, |found| jsonb::array(&found.items()?))
    });
    r.scalar(format!("jsonb_path_query_first({PARAMETERS}) -> jsonb"), |c| {
        run(c, |found| Ok(found.items()?.into_iter().next()))
    });
    r.set(format!("jsonb_path_query({PARAMETERS}) -> setof jsonb"), |call| call.each(query));
}

/// The items that a path gave, and the error that stopped it, if one did.
struct Found {
    items: Vec<Vec<u8>>,
    error: Option<Error>,
    strict: bool,
    silent: bool,
}

/// Whether the error is the document's fault, and so makes a predicate unknown and can be silenced.
fn is_data_error(error: &Error) -> bool {
    error.state.code().starts_with("22") && error.state != SqlState::InvalidRegularExpression
}

impl Found {
    fn new(path: &Path, root: Jsonb, variables: Jsonb, silent: bool) -> Result<Found> {
        if variables.kind() != Kind::Object {
            bail!(InvalidParameterValue, "\"vars\" argument is not an object");
        }
        let query = Query { root, variables, lax: !path.strict };
        let mut items = Vec::new();
        let scope = Scope { current: root, last: 0, forgiving: query.lax };
        let outcome = query.each(&path.root, scope, &mut |item, _| {
            items.push(item.0.to_vec());
            Ok(())
        });
        Ok(Found { items, error: outcome.err(), strict: path.strict, silent })
    }

    fn items(self) -> Result<Vec<Vec<u8>>> {
        match self.error {
            Some(error) if !self.silent || !is_data_error(&error) => Err(error),
            _ => Ok(self.items),
        }
    }

    /// In lax mode the first item settles it, whatever went wrong later.
    fn exists(self) -> Result<Option<bool>> {
        if !self.strict && !self.items.is_empty() {
            return Ok(Some(true));
        }
        let failed = self.error.is_some();
        self.items().map(|items| (!failed).then_some(!items.is_empty()))
    }

    fn matches(self) -> Result<Option<bool>> {
        let silent = self.silent;
        match &self.items()?[..] {
            [only] if matches!(Jsonb(only).kind(), Kind::Boolean | Kind::Null) => Ok(Jsonb(only).as_bool()),
            _ if silent => Ok(None),
            _ => bail!(SingletonSqlJsonItemRequired, "single boolean result is expected"),
        }
    }
}

/// The operators take no variables, and are always silent.
fn run<R: Output>(call: &Call, finish: fn(Found) -> Result<R>) -> Result<ArrayRef> {
    let (documents, paths) = (call.reader::<Jsonb>(0), call.reader::<&str>(1));
    let options = (call.arguments.len() > 2).then(|| (call.reader::<Jsonb>(2), call.reader::<bool>(3)));
    let no_variables = jsonb::object(Vec::<(&str, Jsonb)>::new())?;
    call.map_rows(|row| {
        let (variables, silent) = options
            .as_ref()
            .map_or((Jsonb(&no_variables), true), |(variables, silent)| (variables.get(row), silent.get(row)));
        let path = call.compiled(1, paths.get(row), Path::parse)?;
        finish(Found::new(&path, documents.get(row), variables, silent)?)
    })
}

fn query(_: &SetCall, arguments: Vec<Value>) -> Result<Rows> {
    let [target, Value::Text(path), variables, Value::Bool(silent)] = &arguments[..] else { return rows(Vec::new()) };
    let (root, variables) = (Binary::borrow(target), Binary::borrow(variables));
    let found = Found::new(&Path::parse(path)?, root, variables, *silent)?;
    rows(found.items()?.into_iter().map(Value::Bytes).collect())
}
