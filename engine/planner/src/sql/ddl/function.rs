//! `CREATE FUNCTION`.

use oribi_snapshot::{SqlFunction, StoredSql};
use oribi_types::{Error, Field, Result, Type, bail, error};

use super::CreateFunction;
use crate::sql::Reader;

impl Reader<'_> {
    pub(super) fn create_function(&mut self, replace: bool) -> Result<CreateFunction> {
        let name = self.qualified_name()?;
        let (mut parameters, mut defaults) = (Vec::new(), Vec::new());
        for (parameter, default) in self.possibly_empty(Self::parameter)? {
            if default.is_none() && !defaults.is_empty() {
                bail!(
                    InvalidFunctionDefinition,
                    "input parameters after one with a default value must also have defaults"
                );
            }
            // A function's types have no modifiers.
            parameters.push(Field { ty: parameter.ty.unmodified(), ..parameter });
            defaults.extend(default);
        }
        if !self.keyword("returns") {
            bail!(InvalidFunctionDefinition, "function result type must be specified");
        }
        let (returns_set, returns) = if self.keyword("table") {
            let column = |reader: &mut Self| Ok(Field { name: reader.identifier()?, ty: reader.type_name()? });
            (true, Type::Record(self.parenthesized(column)?.into()))
        } else {
            self.refuse(&["trigger", "void", "record", "setof record"], "the result of a function")?;
            (self.keyword("setof"), self.type_name()?)
        };
        let (returns, body) = (returns.unmodified(), StoredSql::default());
        let mut function =
            SqlFunction { parameters, defaults, returns, returns_set, strict: false, volatility: 'v', body };
        while !self.at_end() {
            self.function_option(&mut function)?;
        }
        if function.body.text.is_empty() {
            bail!(InvalidFunctionDefinition, "no function body specified");
        }
        Ok(CreateFunction { name, replace, function })
    }

    fn function_option(&mut self, function: &mut SqlFunction) -> Result<()> {
        let position = self.position();
        self.refuse(&["security definer", "leakproof", "set", "window", "support", "transform"], "CREATE FUNCTION")?;
        let strictness = [("strict", true), ("returns null on null input", true), ("called on null input", false)];
        if self.keyword("language") {
            let language = self.option_value()?;
            if !language.eq_ignore_ascii_case("sql") {
                return Err(Error::unsupported(format!("language \"{language}\"")).at(position));
            }
        } else if let Ok(volatility) = self.one_of(&[("immutable", 'i'), ("stable", 's'), ("volatile", 'v')]) {
            function.volatility = volatility;
        } else if let Ok(strict) = self.one_of(&strictness) {
            function.strict = strict;
        } else if self.keyword("cost") || self.keyword("rows") || self.keyword("parallel") {
            // Hints for calling a function, which an inlined one has no use for.
            self.option_value()?;
        } else if !self.keyword("security invoker") && !self.keyword("not leakproof") {
            let body = self.function_body()?;
            if !std::mem::replace(&mut function.body.text, body).is_empty() {
                return Err(error!(InvalidFunctionDefinition, "duplicate function body specified").at(position));
            }
        }
        Ok(())
    }

    fn function_body(&mut self) -> Result<String> {
        if self.keyword("as") {
            return self.string();
        }
        let atomic = self.keyword("begin atomic");
        let body = if atomic && !self.at("return") {
            self.sourced(Self::query)?.text
        } else {
            self.expect("return")?;
            format!("SELECT {}", self.sourced(Self::expression)?.text)
        };
        if atomic {
            self.expect_symbol(";")?;
            if !self.keyword("end") {
                return Err(Error::unsupported("a function of several statements").at(self.position()));
            }
        }
        Ok(body)
    }

    pub(super) fn parameter_types(&mut self) -> Result<Vec<Type>> {
        Ok(self.possibly_empty(Self::parameter)?.into_iter().map(|(field, _)| field.ty).collect())
    }

    /// A parameter, and the text of its default.
    fn parameter(&mut self) -> Result<(Field, Option<String>)> {
        self.refuse(&["out", "inout", "variadic"], "the parameters of a function")?;
        self.keyword("in");
        let start = self.mark();
        let alone = self.type_name();
        let is_whole = [",", ")", "="].iter().any(|symbol| self.at_symbol(symbol)) || self.at("default");
        let field = if is_whole {
            Field { name: String::new(), ty: alone? }
        } else {
            self.rewind(start);
            Field { name: self.identifier()?, ty: self.type_name()? }
        };
        let default =
            (self.keyword("default") || self.symbol("=")).then(|| self.sourced(Self::expression)).transpose()?;
        Ok((field, default.map(|default| default.text)))
    }
}
