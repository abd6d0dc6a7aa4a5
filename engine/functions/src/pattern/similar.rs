//! `SIMILAR TO`, whose patterns become regular expressions.

use oribi_types::{Result, bail};

use super::like::escape_character;
use crate::Expr;
use crate::registry::Registry;

pub fn register(r: &mut Registry) {
    r.scalar("similar_to_escape(text) -> text", |c| c.map1(|pattern| to_regex(pattern, "\\")));
    r.scalar("similar_to_escape(text, text) -> text", |c| c.map2(to_regex));
    r.rewrite("substring(text, text, text) -> text", |_, mut arguments| {
        let pattern = Expr::call("similar_to_escape", arguments.split_off(1))?;
        Expr::call("substring", vec![arguments.remove(0), pattern])
    });
}

/// An escaped `"` begins and ends the part that `substring` returns; what comes before it is as short as can be.
fn to_regex(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    let mut regex = String::from("^(?:");
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    // How many brackets are open, and whether a `]` would be the first member of the set and not its end.
    let (mut depth, mut at_start) = (0, false);
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => match chars.next() {
                Some('"') if depth == 0 => match separators.next() {
                    Some(separator) => regex.push_str(separator),
                    None => bail!(
                        InvalidUseOfEscapeCharacter,
                        "SQL regular expression may not contain more than two escape-double-quote separators"
                    ),
                },
                Some(escaped) => regex.extend(['\\', escaped]),
                None => {}
            },
            '\\' => regex.push_str("\\\\"),
            '[' => {
                regex.push(c);
                depth += 1;
                at_start = depth == 1;
                continue;
            }
            _ if depth > 0 => {
                let negates = c == '^' && at_start && regex.ends_with('[');
                regex.push(c);
                depth -= i32::from(c == ']' && !at_start);
                if negates {
                    continue;
                }
            }
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.extend(['\\', c]),
            _ => regex.push(c),
        }
        at_start = false;
    }
    Ok(regex + ")$")
}
