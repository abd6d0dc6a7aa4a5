//! Finds what a name means: a column, a whole row, a field of a struct or an argument of a function.

use oribi_functions::{Expr, syntax as build};
use oribi_types::{Error, Result, Type, Value, bail, error};

use super::scope::{Range, Use, Used};
use super::{Attribute, Binder, conditional, limits, literal, predicate};

/// A range, by its level and its index there.
type Place = (usize, usize);

fn matches<'a>(range: &'a Range, name: &'a str) -> impl Iterator<Item = usize> + 'a {
    let all = range.attributes.iter().enumerate().filter(move |(_, attribute)| attribute.name == name);
    // A real column hides a pseudo-column of the same name.
    all.enumerate().filter(|(nth, (index, _))| *nth == 0 || *index < range.columns().len()).map(|(_, (index, _))| index)
}

fn at_most_one<T>(mut found: impl Iterator<Item = T>, name: &str) -> Result<Option<T>> {
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => bail!(AmbiguousColumn, "column reference \"{name}\" is ambiguous"),
    }
}

impl Binder<'_> {
    fn range(&self, (level, index): Place) -> &Range {
        &self.scope.levels[level].ranges[index]
    }

    fn visible_ranges(&self, level: usize) -> impl Iterator<Item = (usize, &Range)> {
        let level = &self.scope.levels[level];
        level.ranges.iter().enumerate().skip(level.hidden)
    }

    pub(super) fn use_attribute(&mut self, (level, range): Place, attribute: usize, at: usize) -> Attribute {
        self.uses.push(Use { level, what: Used::Column { range, attribute }, at });
        self.range((level, range)).attributes[attribute].clone()
    }

    /// The range and attribute, among `ranges` of one level, that an unqualified name means.
    pub(super) fn find_column(
        &self,
        level: usize,
        ranges: std::ops::Range<usize>,
        name: &str,
    ) -> Result<Option<(usize, usize)>> {
        let ranges = self.visible_ranges(level).filter(|(index, range)| !range.is_merged && ranges.contains(index));
        at_most_one(
            ranges.flat_map(|(index, range)| matches(range, name).map(move |attribute| (index, attribute))),
            name,
        )
    }

    /// The range that `path` names: `table`, `schema.table` or `database.schema.table`.
    fn find_range(&self, path: &[String]) -> Result<Option<Place>> {
        let (schema, name) = match path {
            [name] => (None, name),
            [schema, name] | [_, schema, name] => (Some(schema), name),
            _ => return Ok(None),
        };
        for level in (0..self.scope.levels.len()).rev() {
            let is_named = |range: &Range| range.name == *name && (schema.is_none() || range.schema.as_ref() == schema);
            let mut found = self.visible_ranges(level).filter(|(_, range)| is_named(range));
            match (found.next(), found.next()) {
                (Some((index, _)), None) => return Ok(Some((level, index))),
                (Some(_), Some(_)) => bail!(AmbiguousAlias, "table reference \"{name}\" is ambiguous"),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    /// The column that `path` starts with, and how many of its names that takes. As in PostgreSQL, `a.b` is a
    /// table's column if there is a table `a`; only otherwise is it a field of the column `a`.
    pub(super) fn leading_column(&mut self, path: &[String], at: usize) -> Result<Option<(Attribute, usize)>> {
        for length in (1..path.len().min(4)).rev() {
            if let Some(place) = self.find_range(&path[..length])? {
                let (qualifier, name) = (&path[length - 1], &path[length]);
                let Some(attribute) = at_most_one(matches(self.range(place), name), name)? else {
                    return Err(self.suggest(error!(UndefinedColumn, "column {qualifier}.{name} does not exist"), name));
                };
                return Ok(Some((self.use_attribute(place, attribute, at), length + 1)));
            }
        }
        for level in (0..self.scope.levels.len()).rev() {
            if let Some((range, attribute)) = self.find_column(level, 0..usize::MAX, &path[0])? {
                let is_struct = matches!(
                    super::coerce::innermost(&self.range((level, range)).attributes[attribute].expr.ty),
                    Type::Record(_)
                );
                return Ok(
                    (path.len() == 1 || is_struct).then(|| (self.use_attribute((level, range), attribute, at), 1))
                );
            }
        }
        Ok(None)
    }

    pub(super) fn column(&mut self, path: &[String], at: usize) -> Result<Attribute> {
        let name = &path[path.len() - 1];
        if let Some(oid) = self.table_oid(path, at)? {
            return Ok(Attribute::new(name, oid));
        }
        let expr = if let Some((attribute, length)) = self.leading_column(path, at)? {
            if length == path.len() {
                return Ok(attribute);
            }
            path[length..].iter().try_fold(attribute.expr, |record, name| self.field(record, name))?
        } else if let (1, Some(place)) = (path.len(), self.find_range(path)?) {
            self.whole_row(place, at)?
        } else if let Some(index) =
            self.scope.arguments.iter().position(|(argument, _)| argument == name && path.len() <= 2)
        {
            self.argument(index)?
        } else if path.len() == 1 {
            return Err(self.suggest(error!(UndefinedColumn, "column \"{name}\" does not exist"), name));
        } else {
            return Err(self.missing_range(&path[path.len() - 2]));
        };
        Ok(Attribute::new(name, expr))
    }

    /// The system column `tableoid`, if `path` names that and no real column.
    fn table_oid(&mut self, path: &[String], at: usize) -> Result<Option<Expr>> {
        let Some((name, qualifier)) = path.split_last() else { return Ok(None) };
        let is_system = matches!(name.as_str(), "tableoid" | "ctid" | "xmin" | "xmax" | "cmin" | "cmax");
        if !is_system || self.leading_column(path, at).is_ok_and(|column| column.is_some()) {
            return Ok(None);
        }
        let mut place = self.find_range(qualifier)?;
        for level in (0..self.scope.levels.len()).rev().filter(|_| qualifier.is_empty()) {
            if place.is_none() {
                let tables = self.visible_ranges(level).filter(|(_, range)| range.table.is_some());
                place = at_most_one(tables.map(|(index, _)| (level, index)), name)?;
            }
        }
        let Some((place, oid)) = place.and_then(|place| Some((place, self.range(place).table?))) else {
            return Ok(None);
        };
        if name != "tableoid" {
            return Err(Error::unsupported(format!("the system column {name}")));
        }
        if self.range(place).is_optional {
            self.columns_of(place, at);
        }
        Ok(Some(self.unless_absent(place, Expr::literal(Value::Int(oid.into()), Type::Oid))))
    }

    /// Points to a column that is spelled nearly alike, or that differs only in case, as those of Parquet files often do.
    fn suggest(&self, error: Error, name: &str) -> Error {
        let attributes =
            self.scope.levels.iter().rev().flat_map(|level| &level.ranges).flat_map(|range| &range.attributes);
        let distance = |other: &str| strsim::osa_distance(&other.to_lowercase(), &name.to_lowercase());
        let others = attributes.map(|attribute| &attribute.name).filter(|other| *other != name);
        match others.map(|other| (distance(other), other)).min_by_key(|(distance, _)| *distance) {
            Some((0, other)) => {
                error.with_hint(format!("Perhaps you meant to reference the column \"{other}\", in double quotes."))
            }
            Some((distance, other)) if distance <= name.len() / 3 => {
                error.with_hint(format!("Perhaps you meant to reference the column \"{other}\"."))
            }
            _ => error,
        }
    }

    fn missing_range(&self, name: &str) -> Error {
        if self.scope.levels.iter().flat_map(|level| &level.ranges).any(|range| range.name == name) {
            let hint = format!(
                "There is an entry for table \"{name}\", but it cannot be referenced from this part of the query."
            );
            return error!(UndefinedTable, "invalid reference to FROM-clause entry for table \"{name}\"")
                .with_hint(hint);
        }
        error!(UndefinedTable, "missing FROM-clause entry for table \"{name}\"")
    }

    fn columns_of(&mut self, place: Place, at: usize) -> Vec<Attribute> {
        (0..self.range(place).columns().len()).map(|attribute| self.use_attribute(place, attribute, at)).collect()
    }

    fn whole_row(&mut self, place: Place, at: usize) -> Result<Expr> {
        let mut columns = self.columns_of(place, at);
        self.spend(columns.len())?;
        if self.range(place).is_scalar {
            return Ok(columns.remove(0).expr);
        }
        let row = build::row(columns.into_iter().map(|column| (column.name, column.expr)).collect())?;
        limits::check_record(&row.ty)?;
        Ok(self.unless_absent(place, row))
    }

    /// `value`, but NULL where an outer join found no row of the range.
    fn unless_absent(&mut self, place: Place, value: Expr) -> Expr {
        let is_absent = match self.range(place) {
            Range { is_optional: false, .. } => return value,
            Range { presence: Some(presence), .. } => predicate::is_null(presence.clone()),
            range => {
                let all_null =
                    Expr::all(range.columns().iter().map(|column| predicate::is_null(column.expr.clone())).collect());
                self.scope.levels[place.0].lacks_presence = true;
                all_null
            }
        };
        conditional::choose(is_absent, literal::null(value.ty.clone()), value)
    }

    /// `path.*` as one value.
    pub(super) fn starred_row(&mut self, path: &[String], at: usize) -> Result<Expr> {
        match self.find_range(path)? {
            Some(place) => self.whole_row(place, at),
            None => Err(self.missing_range(&path[path.len() - 1])),
        }
    }

    /// The columns of `path.*`, or of `*` if the path is empty.
    pub(super) fn star(&mut self, path: &[String], at: usize) -> Result<Vec<Attribute>> {
        let level = self.depth();
        let columns = if path.is_empty() {
            if self.level().ranges.is_empty() {
                bail!(SyntaxError, "SELECT * with no tables specified is not valid");
            }
            let ranges: Vec<usize> =
                self.visible_ranges(level).filter(|(_, range)| !range.is_merged).map(|(index, _)| index).collect();
            ranges.into_iter().flat_map(|range| self.columns_of((level, range), at)).collect()
        } else if let Some(place) = self.find_range(path)? {
            self.columns_of(place, at)
        } else {
            match self.column(path, at) {
                Ok(Attribute { expr, .. }) if matches!(expr.ty, Type::Record(_)) => self.fields(&expr)?,
                _ => return Err(self.missing_range(&path[path.len() - 1])),
            }
        };
        self.spend(columns.len())?;
        Ok(columns)
    }

    pub(super) fn field(&mut self, record: Expr, name: &str) -> Result<Expr> {
        let Type::Record(fields) = &record.ty else {
            bail!(
                WrongObjectType,
                "column notation .{name} applied to type {}, which is not a composite type",
                record.ty
            );
        };
        match fields.iter().position(|field| field.name == name) {
            Some(index) => build::field(record, index),
            None => bail!(UndefinedColumn, "could not identify column \"{name}\" in record data type"),
        }
    }

    pub(super) fn fields(&mut self, record: &Expr) -> Result<Vec<Attribute>> {
        let Type::Record(fields) = &record.ty else { bail!(WrongObjectType, "type {} is not composite", record.ty) };
        let field = |(index, field): (usize, &oribi_types::Field)| {
            Ok(Attribute::new(&field.name, build::field(self.copy(record)?, index)?))
        };
        fields.iter().enumerate().map(field).collect()
    }
}
