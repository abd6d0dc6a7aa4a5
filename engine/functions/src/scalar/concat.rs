//! Joining values into text: `||`, `concat` and `format`.

use arrow::array::{Array, ArrayRef};
use oribi_types::{Error, Result, Type, bail, error, text};

use super::quote::quote_literal;
use super::string::length;
use crate::kernel::{Allowance, Call};
use crate::registry::Registry;
use crate::system::quote_identifier;
use crate::{Expr, Function};

pub fn register(r: &mut Registry) {
    r.scalar("||(text, text) -> text", |c| {
        let (left, right) = (c.reader::<&str>(0), c.reader::<&str>(1));
        c.write_growing(|row, out, allowance| {
            let parts = [left.get(row), right.get(row)];
            allowance.spend(parts[0].len() + parts[1].len()).map(|()| out.extend(parts))
        })
    });
    r.rewrite("||(anynonarray, text) -> text", on_text).stable();
    r.rewrite("||(text, anynonarray) -> text", on_text).stable();
    r.scalar("concat(variadic any) -> text", |c| concatenate(c, false)).lenient().stable().prints();
    r.scalar("concat_ws(text, variadic any) -> text", |c| concatenate(c, true)).lenient().stable().prints();
    r.scalar("format(text) -> text", format).lenient().stable().sized_by(0..1);
    r.scalar("format(text, variadic any) -> text", format).lenient().stable().prints().sized_by(0..usize::MAX);
}

/// Calls the overload of the same name that takes text.
pub fn on_text(function: Function, arguments: Vec<Expr>) -> Result<Expr> {
    Expr::call(function.name(), arguments.into_iter().map(|argument| argument.cast(&Type::Text)).collect())
}

/// The text forms of a call's arguments.
struct Printer<'a> {
    call: &'a Call<'a>,
    writers: Vec<text::Writer<'a>>,
    buffer: Vec<u8>,
}

impl<'a> Printer<'a> {
    fn new(call: &'a Call<'a>) -> Self {
        let arguments = call.arguments.iter().zip(call.types);
        let writers = arguments.map(|(datum, ty)| text::writer(&datum.array, ty, call.style())).collect();
        Printer { call, writers, buffer: Vec::new() }
    }

    fn print(&mut self, argument: usize, row: usize) -> Option<&str> {
        let datum = &self.call.arguments[argument];
        datum.array.is_valid(datum.index(row)).then(|| {
            self.buffer.clear();
            self.writers[argument](datum.index(row), &mut self.buffer);
            std::str::from_utf8(&self.buffer).expect("text forms are UTF-8")
        })
    }
}

/// The call, made strict in its first argument alone.
fn strict_in_first<'a>(call: &'a Call<'a>) -> Call<'a> {
    Call { nulls: call.arguments[0].nulls(call.rows), ..*call }
}

fn concatenate<'a>(call: &'a Call<'a>, separated: bool) -> Result<ArrayRef> {
    let mut printer = Printer::new(call);
    let separators = separated.then(|| call.reader::<&str>(0));
    let write = |row, out: &mut String, allowance: &mut Allowance| {
        let mut separator = "";
        for argument in usize::from(separated)..call.arguments.len() {
            if let Some(text) = printer.print(argument, row) {
                allowance.spend(separator.len() + text.len())?;
                out.extend([separator, text]);
                separator = separators.as_ref().map_or("", |separators| separators.get(row));
            }
        }
        Ok(())
    };
    if separated { strict_in_first(call).write_growing(write) } else { call.write_growing(write) }
}

fn format<'a>(call: &'a Call<'a>) -> Result<ArrayRef> {
    let (templates, mut printer) = (call.reader::<&str>(0), Printer::new(call));
    strict_in_first(call).write_growing(|row, out, allowance| {
        let (mut rest, mut last) = (templates.get(row), 0);
        let mut argument = |position: Option<usize>| {
            last = position.unwrap_or(last + 1);
            if last >= call.arguments.len() {
                bail!(InvalidParameterValue, "too few arguments for format()");
            }
            Ok(printer.print(last, row).map(str::to_owned))
        };
        while let Some((plain, after)) = rest.split_once('%') {
            out.push_str(plain);
            rest = after;
            if eat(&mut rest, '%') {
                out.push('%');
                continue;
            }
            let specifier = Specifier::parse(&mut rest)?;
            let width = match specifier.width {
                Width::Fixed(width) => width,
                Width::Argument(position) => {
                    argument(position)?.map_or(Ok(0), |text| text::parse_integer(&text, &Type::Int4))?
                }
            };
            let value = match (specifier.kind, argument(specifier.position)?) {
                ('I', None) => bail!(NullValueNotAllowed, "null values cannot be formatted as an SQL identifier"),
                ('I', Some(name)) => quote_identifier(&name),
                ('L', value) => value.map_or_else(|| "NULL".to_owned(), |text| quote_literal(&text)),
                (_, value) => value.unwrap_or_default(),
            };
            if width == i64::from(i32::MIN) {
                return Err(number_out_of_range());
            }
            let padding = (width.abs() - i64::from(length(&value))).max(0) as usize;
            allowance.spend(padding + value.len())?;
            let padding = " ".repeat(padding);
            out.extend(if specifier.left_aligned || width < 0 { [value, padding] } else { [padding, value] });
        }
        out.push_str(rest);
        Ok(())
    })
}

/// `%[position$][-][width]kind`.
struct Specifier {
    position: Option<usize>,
    left_aligned: bool,
    width: Width,
    kind: char,
}

enum Width {
    Fixed(i64),
    Argument(Option<usize>),
}

fn number_out_of_range() -> Error {
    error!(NumericValueOutOfRange, "number is out of range")
}

fn eat(rest: &mut &str, expected: char) -> bool {
    rest.strip_prefix(expected).map(|after| *rest = after).is_some()
}

fn eat_number(rest: &mut &str) -> Result<Option<i32>> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| digits.parse().map_err(|_| number_out_of_range())).transpose()
}

/// Takes `n$`, if that is next.
fn eat_position(rest: &mut &str) -> Result<Option<usize>> {
    let mut after = *rest;
    match eat_number(&mut after)?.filter(|_| eat(&mut after, '$')) {
        Some(0) => bail!(InvalidParameterValue, "format specifies argument 0, but arguments are numbered from 1"),
        Some(position) => {
            *rest = after;
            Ok(Some(position as usize))
        }
        None => Ok(None),
    }
}

impl Specifier {
    fn parse(rest: &mut &str) -> Result<Specifier> {
        let position = eat_position(rest)?;
        let left_aligned = rest.starts_with('-');
        *rest = rest.trim_start_matches('-');
        let width = match eat(rest, '*') {
            true => Width::Argument(eat_position(rest)?),
            false => Width::Fixed(eat_number(rest)?.unwrap_or(0).into()),
        };
        let error = match rest.chars().next() {
            Some(kind @ ('s' | 'I' | 'L')) if eat(rest, kind) => {
                return Ok(Specifier { position, left_aligned, width, kind });
            }
            Some(other) => error!(InvalidParameterValue, "unrecognized format() type specifier \"{other}\""),
            None => error!(InvalidParameterValue, "unterminated format() type specifier"),
        };
        Err(error.with_hint("For a single \"%\" use \"%%\"."))
    }
}
