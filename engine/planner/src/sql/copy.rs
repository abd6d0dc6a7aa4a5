//! `COPY`, and its grammar.

use std::sync::Arc;

use oribi_types::{Error, Result, bail, error};

use super::write::ColumnName;
use super::{QualifiedName, Reader, ast};

pub struct Copy {
    pub subject: Subject,
    /// `COPY FROM`.
    pub inward: bool,
    /// A path or URL. Without one, the client is the other end.
    pub location: Option<String>,
    pub options: CopyOptions,
    pub filter: Option<ast::Expr>,
}

pub enum Subject {
    Table { name: QualifiedName, columns: Vec<ColumnName> },
    Query(Arc<ast::Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyFormat {
    Text,
    Csv,
    Binary,
    Parquet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    Absent,
    Present,
    /// Present, with the names of the columns.
    Match,
}

/// Checked against each other, and with their defaults filled in.
#[derive(Clone, Debug)]
pub struct CopyOptions {
    pub format: CopyFormat,
    pub delimiter: u8,
    pub quote: u8,
    pub escape: u8,
    pub null: String,
    pub header: Header,
    pub encoding: Option<String>,
    /// An empty list is every column.
    pub force_quote: Option<Vec<String>>,
    pub force_not_null: Vec<String>,
    pub force_null: Vec<String>,
}

/// Each option's name, with its values.
struct Given(Vec<(String, Vec<String>)>);

impl Reader<'_> {
    pub(super) fn copy(&mut self) -> Result<Copy> {
        let mut given = Given(Vec::new());
        let subject = if self.symbol("(") {
            self.refuse(&["insert", "update", "delete"], "COPY")?;
            let query = self.query()?;
            self.expect_symbol(")")?;
            Subject::Query(query)
        } else {
            given.0.extend(self.keyword("binary").then(|| ("format".into(), vec!["binary".into()])));
            Subject::Table { name: self.qualified_name()?, columns: self.column_names()? }
        };
        let inward = matches!(subject, Subject::Table { .. }) && self.keyword("from");
        if !inward {
            self.expect("to")?;
        }
        self.refuse(&["program"], "COPY")?;
        let location = if self.keyword("stdin") || self.keyword("stdout") { None } else { Some(self.string()?) };
        self.keyword("with");
        if self.at_symbol("(") {
            given.0.extend(self.parenthesized(Self::copy_option)?);
        } else {
            while !self.at_end() && !self.at("where") {
                given.0.push(self.old_copy_option()?);
            }
        }
        let filter = (inward && self.keyword("where")).then(|| self.expression()).transpose()?;
        Ok(Copy { subject, inward, location, options: given.check(inward)?, filter })
    }

    fn copy_option(&mut self) -> Result<(String, Vec<String>)> {
        let name = self.word()?;
        let values = if self.at_symbol(",") || self.at_symbol(")") || self.symbol("*") {
            Vec::new()
        } else if self.at_symbol("(") {
            self.parenthesized(Self::option_value)?
        } else {
            vec![self.option_value()?]
        };
        Ok((name, values))
    }

    /// The syntax from before PostgreSQL 9, which psql and many drivers still send.
    fn old_copy_option(&mut self) -> Result<(String, Vec<String>)> {
        let forced =
            [("force quote", "force_quote"), ("force not null", "force_not_null"), ("force null", "force_null")];
        if let Ok(name) = self.one_of(&forced) {
            return Ok((name.into(), if self.symbol("*") { Vec::new() } else { self.list(Self::identifier)? }));
        }
        let other = self.unexpected();
        let name = self.word()?;
        match name.as_str() {
            "binary" | "csv" => Ok(("format".into(), vec![name])),
            "header" | "freeze" => Ok((name, Vec::new())),
            "delimiter" | "null" | "quote" | "escape" | "encoding" => {
                self.keyword("as");
                Ok((name, vec![self.string()?]))
            }
            _ => Err(other),
        }
    }
}

impl Given {
    /// Removes an option, which is an error unless it is `allowed`, as `when` explains.
    fn take(&mut self, name: &str, allowed: bool, when: &str) -> Result<Option<Vec<String>>> {
        let mut found: Vec<_> = self.0.extract_if(.., |(given, _)| given == name).collect();
        match found.len() {
            2.. => bail!(SyntaxError, "conflicting or redundant options"),
            1 if !allowed => bail!(FeatureNotSupported, "COPY {} is available only {when}", name.replace('_', " ")),
            _ => Ok(found.pop().map(|(_, values)| values)),
        }
    }

    fn text(&mut self, name: &str, allowed: bool, when: &str) -> Result<Option<String>> {
        let single =
            |values| <[String; 1]>::try_from(values).map_err(|_| error!(SyntaxError, "{name} requires a parameter"));
        Ok(self.take(name, allowed, when)?.map(single).transpose()?.map(|[value]| value))
    }

    fn byte(&mut self, name: &str, allowed: bool, when: &str) -> Result<Option<u8>> {
        match self.text(name, allowed, when)?.as_deref().map(str::as_bytes) {
            None => Ok(None),
            Some(b"\r" | b"\n") => bail!(InvalidParameterValue, "COPY {name} cannot be newline or carriage return"),
            Some([byte]) => Ok(Some(*byte)),
            Some(_) => bail!(FeatureNotSupported, "COPY {name} must be a single one-byte character"),
        }
    }

    fn check(mut self, inward: bool) -> Result<CopyOptions> {
        let format = match self.text("format", true, "")?.as_deref() {
            None | Some("text") => CopyFormat::Text,
            Some("csv") => CopyFormat::Csv,
            Some("binary") => CopyFormat::Binary,
            Some("parquet") => CopyFormat::Parquet,
            Some(other) => bail!(InvalidParameterValue, "COPY format \"{other}\" not recognized"),
        };
        let (csv, in_csv) = (format == CopyFormat::Csv, "in CSV mode");
        let (textual, in_text) = (csv || format == CopyFormat::Text, "in text and CSV mode");
        let header = self.take("header", textual, in_text)?.map(|values| values.concat().to_ascii_lowercase());
        let header = match header.as_deref() {
            None | Some("false" | "off" | "0") => Header::Absent,
            Some("" | "true" | "on" | "1") => Header::Present,
            Some("match") if inward => Header::Match,
            Some("match") => bail!(FeatureNotSupported, "cannot use \"match\" with HEADER in COPY TO"),
            Some(_) => bail!(SyntaxError, "header requires a Boolean value or \"match\""),
        };
        let quote = self.byte("quote", csv, in_csv)?.unwrap_or(b'"');
        let options = CopyOptions {
            format,
            delimiter: self.byte("delimiter", textual, in_text)?.unwrap_or(if csv { b',' } else { b'\t' }),
            quote,
            escape: self.byte("escape", csv, in_csv)?.unwrap_or(quote),
            null: self.text("null", textual, in_text)?.unwrap_or_else(|| if csv { "" } else { "\\N" }.into()),
            header,
            encoding: self.text("encoding", true, "")?,
            force_quote: self.take("force_quote", csv && !inward, "in CSV mode using COPY TO")?,
            force_not_null: self
                .take("force_not_null", csv && inward, "in CSV mode using COPY FROM")?
                .unwrap_or_default(),
            force_null: self.take("force_null", csv && inward, "in CSV mode using COPY FROM")?.unwrap_or_default(),
        };
        // Rows are never anything but frozen.
        self.take("freeze", true, "")?;
        match self.0.first() {
            Some((name, _)) => bail!(SyntaxError, "option \"{name}\" not recognized"),
            None => options.ambiguity().map_or(Ok(options), Err),
        }
    }
}

impl CopyOptions {
    /// Why data in this form could not be read back, if it could not.
    fn ambiguity(&self) -> Option<Error> {
        let (csv, delimiter, null) = (self.format == CopyFormat::Csv, self.delimiter, self.null.as_bytes());
        Some(if null.contains(&b'\r') || null.contains(&b'\n') {
            error!(InvalidParameterValue, "COPY null representation cannot use newline or carriage return")
        } else if !csv && matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') {
            error!(InvalidParameterValue, "COPY delimiter cannot be \"{}\"", char::from(delimiter))
        } else if csv && delimiter == self.quote {
            error!(InvalidParameterValue, "COPY delimiter and quote must be different")
        } else if null.contains(&delimiter) {
            error!(FeatureNotSupported, "COPY delimiter must not appear in the NULL specification")
        } else if csv && null.contains(&self.quote) {
            error!(FeatureNotSupported, "CSV quote character must not appear in the NULL specification")
        } else {
            return None;
        })
    }
}
