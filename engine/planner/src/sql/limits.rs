//! Bounds on a statement, checked before any tree is built from it.

use oribi_types::{Error, Result, bail, error};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{symbol, word};

/// The longest text that is parsed at once, in bytes.
pub const MAX_LENGTH: usize = 8 << 20;

/// Each token can take some hundreds of bytes in a syntax tree.
pub const MAX_TOKENS: usize = 2_000_000;

/// How often the parser may recurse: about once per parenthesis or prefix operator, and twice per subquery.
pub const MAX_RECURSION: usize = 1000;

/// The greatest height of a syntax tree. A chain such as `a OR b OR c` is read in a loop, yet makes a tree
/// as high as it is long, and dropping that recurses.
pub const MAX_HEIGHT: usize = 50_000;

pub fn too_deep() -> Error {
    error!(StatementTooComplex, "statement is nested too deeply")
}

pub fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_LENGTH {
        bail!(ProgramLimitExceeded, "statement is longer than {} MiB", MAX_LENGTH >> 20);
    }
    Ok(())
}

/// An upper bound on the height of what lies between one pair of brackets.
#[derive(Default)]
struct Height {
    set_operations: usize,
    /// Each token of an item adds at most one level to it.
    item_tokens: usize,
    longest_item: usize,
    highest_group: usize,
}

impl Height {
    fn end_item(&mut self) {
        self.longest_item = self.longest_item.max(std::mem::take(&mut self.item_tokens));
    }

    fn total(&self) -> usize {
        1 + self.set_operations + self.longest_item.max(self.item_tokens) + self.highest_group
    }
}

pub fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    if tokens.len() > MAX_TOKENS {
        bail!(ProgramLimitExceeded, "statement has more than {MAX_TOKENS} tokens");
    }
    let mut enclosing = Vec::new();
    let mut group = Height::default();
    for TokenWithSpan { token, .. } in tokens {
        match (symbol(token), word(token)) {
            ("(" | "[", _) => enclosing.push(std::mem::take(&mut group)),
            (")" | "]", _) => {
                let height = group.total();
                group = enclosing.pop().unwrap_or_default();
                group.highest_group = group.highest_group.max(height);
            }
            (";", _) => group = Height::default(),
            (",", _) => group.end_item(),
            (_, "union" | "intersect" | "except") => {
                group.set_operations += 1;
                group.end_item();
            }
            // Joins can nest without parentheses, and the parser does not count that recursion.
            (_, "join") => group.item_tokens += MAX_HEIGHT / MAX_RECURSION,
            _ if matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_)) => {}
            _ => group.item_tokens += 1,
        }
        if group.total() > MAX_HEIGHT || enclosing.len() > MAX_RECURSION {
            return Err(too_deep());
        }
    }
    Ok(())
}
