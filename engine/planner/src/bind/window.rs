//! Window definitions and calls.

use oribi_functions::{Coercion, Column, Expr, Function, FunctionKind};
use oribi_types::{Error, Result, Type, bail, error};

use super::coerce::{base, can_coerce};
use super::common_type::check_comparable;
use super::deferred::Deferred;
use super::scope::{Clause, Used};
use super::{At, Binder, aggregate, limits, syntax};
use crate::plan::{Frame, FrameBound, FrameExclusion, FrameUnits, SortKey, WindowCall};
use crate::sql::ast::{self, WindowFrameBound};
use crate::sql::{self, fold};

/// The window functions that go by the position of a row, and not by its peers.
const POSITIONAL: [&str; 4] = ["row_number", "ntile", "lag", "lead"];

#[derive(Clone, Default)]
pub struct WindowDefinition {
    partition_by: Vec<Expr>,
    order_by: Vec<SortKey>,
    frame: Option<Frame>,
}

/// The sort keys, and the `EXCLUDE` clause that the token pass put after them.
fn split_exclusion(keys: &[ast::OrderByExpr]) -> (&[ast::OrderByExpr], FrameExclusion) {
    let exclusion = |key: &ast::OrderByExpr| match syntax::placeholder(&key.expr)? {
        "exclude current row" => Some(FrameExclusion::CurrentRow),
        "exclude group" => Some(FrameExclusion::Group),
        "exclude ties" => Some(FrameExclusion::Ties),
        "exclude no others" => Some(FrameExclusion::NoOthers),
        _ => None,
    };
    keys.split_last()
        .and_then(|(last, keys)| Some((keys, exclusion(last)?)))
        .unwrap_or((keys, FrameExclusion::NoOthers))
}

impl Binder<'_> {
    /// Makes `row_number() OVER ()` and the like follow the order of a sorted subquery, as they do in PostgreSQL.
    pub(super) fn order_windows_as_input(&mut self) {
        let level = &self.scope.levels[self.depth()];
        for id in &level.calls {
            if let Some(Deferred::Window { order_by, call, .. }) = self.deferred.get_mut(id)
                && order_by.is_empty()
                && POSITIONAL.contains(&call.function.name())
            {
                order_by.clone_from(&level.input_order);
            }
        }
    }

    pub(super) fn define_windows(&mut self, definitions: &[ast::NamedWindowDefinition]) -> Result<()> {
        limits::check_depth(definitions.len())?;
        for ast::NamedWindowDefinition(name, definition) in definitions {
            let (name, at) = (fold(name), sql::position(name.span));
            if self.level().windows.iter().any(|(other, _)| *other == name) {
                return Err(error!(WindowingError, "window \"{name}\" is already defined").at(at));
            }
            let definition = match definition {
                ast::NamedWindowExpr::WindowSpec(specification) => self.window(specification).at(at)?,
                ast::NamedWindowExpr::NamedWindow(other) => self.named_window(other)?,
            };
            self.level().windows.push((name, definition));
        }
        Ok(())
    }

    fn named_window(&mut self, name: &ast::Ident) -> Result<WindowDefinition> {
        let (name, at) = (fold(name), sql::position(name.span));
        match self.level().windows.iter().find(|(other, _)| *other == name) {
            Some((_, definition)) => Ok(definition.clone()),
            None => Err(error!(UndefinedObject, "window \"{name}\" does not exist").at(at)),
        }
    }

    fn window(&mut self, specification: &ast::WindowSpec) -> Result<WindowDefinition> {
        let (order, exclusion) = split_exclusion(&specification.order_by);
        let mut window = WindowDefinition::default();
        if let Some(name) = &specification.window_name {
            window = self.named_window(name)?;
            if !specification.partition_by.is_empty() {
                bail!(WindowingError, "cannot override PARTITION BY clause of window \"{}\"", fold(name));
            } else if !order.is_empty() && !window.order_by.is_empty() {
                bail!(WindowingError, "cannot override ORDER BY clause of window \"{}\"", fold(name));
            } else if window.frame.is_some() {
                bail!(WindowingError, "cannot copy window \"{}\" because it has a frame clause", fold(name));
            }
        }
        self.in_clause(Clause::Window, |binder| {
            for key in binder.operands(&specification.partition_by)? {
                check_comparable(&key.expr.ty, "equality").at(key.at)?;
                window.partition_by.push(binder.resolved(key)?);
            }
            window.order_by.extend(binder.sort_keys(order)?);
            Ok(())
        })?;
        if let Some(frame) = &specification.window_frame {
            window.frame = Some(self.frame(frame, exclusion, &window.order_by)?);
        }
        Ok(window)
    }

    fn frame(&mut self, frame: &ast::WindowFrame, exclusion: FrameExclusion, order_by: &[SortKey]) -> Result<Frame> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let units = match frame.units {
            ast::WindowFrameUnits::Rows => FrameUnits::Rows,
            ast::WindowFrameUnits::Range => FrameUnits::Range,
            ast::WindowFrameUnits::Groups if order_by.is_empty() => {
                bail!(WindowingError, "GROUPS mode requires an ORDER BY clause")
            }
            ast::WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let (start, end) = (&frame.start_bound, frame.end_bound.as_ref().unwrap_or(&CurrentRow));
        match (start, end) {
            (Following(None), _) => bail!(WindowingError, "frame start cannot be UNBOUNDED FOLLOWING"),
            (_, Preceding(None)) => bail!(WindowingError, "frame end cannot be UNBOUNDED PRECEDING"),
            (CurrentRow, Preceding(_)) => {
                bail!(WindowingError, "frame starting from current row cannot have preceding rows")
            }
            (Following(_), Preceding(_) | CurrentRow) => {
                bail!(WindowingError, "frame starting from following row cannot have preceding rows")
            }
            _ => {}
        }
        let mut bound = |bound: &WindowFrameBound| match bound {
            CurrentRow => Ok(FrameBound::CurrentRow),
            Preceding(None) | Following(None) => Ok(FrameBound::Unbounded),
            Preceding(Some(offset)) => self.frame_offset(offset, units, order_by).map(FrameBound::Preceding),
            Following(Some(offset)) => self.frame_offset(offset, units, order_by).map(FrameBound::Following),
        };
        Ok(Frame { units, start: bound(start)?, end: bound(end)?, exclusion })
    }

    fn frame_offset(&mut self, offset: &ast::Expr, units: FrameUnits, order_by: &[SortKey]) -> Result<Expr> {
        let since = self.uses.len();
        let offset = self.in_clause(Clause::Frame, |binder| binder.operand(offset))?;
        if let Some(column) = self.used_ranges(since, 0..usize::MAX) {
            return Err(
                error!(InvalidColumnReference, "the offset of a window frame must not contain variables").at(column.at)
            );
        }
        if !offset.expr.columns().is_empty() {
            return Err(Error::unsupported("a subquery or outer column in the offset of a window frame").at(offset.at));
        }
        if units != FrameUnits::Range {
            return self.require(offset, &Type::Int8, "ROWS or GROUPS");
        }
        let [key] = order_by else {
            bail!(WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
        };
        let (key, given) = (base(&key.expr.ty), base(&offset.expr.ty));
        let ty = match key {
            Type::Int2 | Type::Int4 | Type::Int8 => Some(Type::Int8),
            Type::Float4 | Type::Float8 => Some(Type::Float8),
            Type::Numeric => Some(Type::Numeric),
            Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz | Type::Interval => Some(Type::Interval),
            _ => None,
        };
        match ty.filter(|ty| can_coerce(&given, ty, Coercion::Implicit)) {
            Some(ty) => self.coerce(offset, &ty, Coercion::Implicit),
            None => {
                let feature =
                    format!("RANGE with offset PRECEDING/FOLLOWING for column type {key} and offset type {given}");
                Err(Error::unsupported(feature).at(offset.at))
            }
        }
    }

    /// `since` is the number of uses before the arguments were bound.
    pub(super) fn window_call(
        &mut self,
        function: Function,
        arguments: Vec<Expr>,
        call: &ast::Function,
        over: &ast::WindowType,
        since: usize,
        at: usize,
    ) -> Result<Expr> {
        match aggregate::modifiers(call)? {
            (true, _) => return Err(Error::unsupported("DISTINCT in a window function")),
            (_, [_, ..]) => return Err(Error::unsupported("aggregate ORDER BY in a window function")),
            _ if call.filter.is_some() && function.kind() == FunctionKind::Window => {
                return Err(Error::unsupported("FILTER in a window function that is not an aggregate"));
            }
            _ => {}
        }
        let filter = self.call_filter(call)?;
        self.forbid_sets(since, "the arguments of a window function")?;
        if let Some(nested) = self.used(since, |what| what == Used::Window) {
            return Err(error!(WindowingError, "window function calls cannot be nested").at(nested.at));
        }
        let clause = self.level().clause;
        if clause != Clause::Output {
            bail!(WindowingError, "window functions are not allowed in {}", clause.name());
        }
        let WindowDefinition { partition_by, order_by, frame } = match over {
            ast::WindowType::WindowSpec(specification) => self.window(specification)?,
            ast::WindowType::NamedWindow(name) => self.named_window(name)?,
        };
        self.record(Used::Window, at);
        let (arguments, ty) = function.prepare(arguments)?;
        let call = WindowCall { function, arguments, filter, frame: frame.unwrap_or_default(), ty: ty.clone() };
        let window = Deferred::Window { partition_by, order_by, call };
        let calls = &self.scope.levels[self.depth()].calls;
        if let Some(&id) = calls.iter().find(|id| self.deferred.get(id) == Some(&window)) {
            return Ok(Column { id, ty }.expr());
        }
        let column = self.new_column(function.name(), ty);
        self.share(column.id)?;
        self.deferred.insert(column.id, window);
        Ok(column.expr())
    }
}
