//! Respells, token by token, the few clauses that `sqlparser` cannot read.
//!
//! | PostgreSQL | Becomes |
//! |---|---|
//! | `a ISNULL` | `a IS NULL` |
//! | `OPERATOR(pg_catalog.+)` | one operator, [`QUALIFIED`] before its symbol |
//! | `t.*::text`, `t.* IS NULL` | `t.*` in parentheses |
//! | `GROUP BY DISTINCT a` | a first key, the placeholder [`DISTINCT_SETS`] |
//! | `ROWS ... EXCLUDE TIES` | a last sort key, the placeholder `exclude ties` |
//! | `ROWS FROM (f(), g())` | a call of [`ROWS_FROM`] |
//! | `SEARCH DEPTH FIRST BY a, b SET s` | one more item of `WITH`: [`SEARCH_DEPTH`] `AS (VALUES (a, b), (s))` |
//! | `CYCLE a SET m TO 1 DEFAULT 0 USING p` | likewise, [`CYCLE`] `AS (VALUES (a), (m, 1, 0), (p))` |
//! | `FETCH FIRST n + 1 ROWS ONLY` | `LIMIT n + 1` |
//! | `FETCH FIRST n ROWS WITH TIES` | `LIMIT` of a call of [`WITH_TIES`] |
//!
//! No unquoted word or real placeholder has a space in it, so users cannot write these.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tokens::{symbol, word};

pub const QUALIFIED: &str = "pg_catalog.";
pub const DISTINCT_SETS: &str = "distinct sets";
pub const ROWS_FROM: &str = "rows from";
pub const SEARCH_DEPTH: &str = "search depth";
pub const SEARCH_BREADTH: &str = "search breadth";
pub const CYCLE: &str = "cycle clause";
pub const WITH_TIES: &str = "with ties";

/// What has been seen between one pair of parentheses, as indexes into the output.
#[derive(Default)]
struct Group {
    in_from: bool,
    has_order: bool,
    frame: Option<usize>,
    fetch: Option<usize>,
    /// The parentheses are those of `AS (query)`.
    is_definition: bool,
    /// Where the last item of `WITH` ended.
    after_definition: Option<usize>,
    /// Within `SEARCH` or `CYCLE`, the keyword before the clause's last name.
    traversal: Option<&'static str>,
    at_last_name: bool,
}

pub fn respell(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut speller = Speller { output: Vec::with_capacity(tokens.len()), groups: vec![Group::default()] };
    for token in tokens {
        speller.output.push(token);
        speller.respell_end();
    }
    speller.output
}

struct Speller {
    output: Vec<TokenWithSpan>,
    groups: Vec<Group>,
}

impl Speller {
    /// The word or symbol that is `back` tokens before the newest.
    fn text(&self, back: usize) -> &str {
        let Some(index) = self.output.len().checked_sub(back + 1) else { return "" };
        let token = &self.output[index].token;
        if matches!(token, Token::Word(_)) { word(token) } else { symbol(token) }
    }

    fn group(&mut self) -> &mut Group {
        self.groups.last_mut().expect("the outermost group stays")
    }

    /// Puts `tokens` in place of the newest `count`.
    fn replace(&mut self, count: usize, tokens: impl IntoIterator<Item = Token>) {
        let start = self.output.len() - count;
        let span = Span { start: self.output[start].span.start, end: self.output[self.output.len() - 1].span.end };
        self.output.truncate(start);
        self.output.extend(tokens.into_iter().map(|token| TokenWithSpan { token, span }));
    }

    fn insert(&mut self, index: usize, tokens: impl IntoIterator<Item = Token>) {
        let span = self.output[index.min(self.output.len() - 1)].span;
        self.output.splice(index..index, tokens.into_iter().map(|token| TokenWithSpan { token, span }));
    }

    /// Makes a word a plain name to `sqlparser`.
    fn hide(&mut self, back: usize) {
        let index = self.output.len() - 1 - back;
        if let Token::Word(word) = &mut self.output[index].token {
            word.keyword = Keyword::NoKeyword;
        }
    }

    fn respell_end(&mut self) {
        let newest = self.output.len() - 1;
        let keyword = Token::make_keyword;
        if self.text(1) == "filter" && self.text(0) != "(" {
            self.hide(1);
        }
        if self.respell_traversal() {
            return;
        }
        match self.text(0) {
            "(" => {
                // After a comma in a select list, `rows` is a column and `FROM` begins its clause.
                let after_comma = self.text(3) == "," && self.group().in_from;
                let starts_item = after_comma || matches!(self.text(3), "from" | "join" | "lateral");
                if starts_item && self.text(1) == "from" && self.text(2) == "rows" {
                    self.replace(3, [keyword(ROWS_FROM), Token::LParen]);
                }
                self.groups
                    .push(Group { is_definition: matches!(self.text(1), "as" | "materialized"), ..Group::default() });
            }
            ")" => {
                self.respell_exclusion();
                self.respell_operator();
                if self.groups.len() > 1 && self.groups.pop().is_some_and(|group| group.is_definition) {
                    self.group().after_definition = Some(newest + 1);
                }
            }
            ";" => self.groups = vec![Group::default()],
            // The other strengths of lock are refused all the same.
            "update" if (self.text(3), self.text(2), self.text(1)) == ("for", "no", "key") => {
                self.replace(3, [keyword("update")])
            }
            "share" if (self.text(2), self.text(1)) == ("for", "key") => self.replace(2, [keyword("share")]),
            "isnull" if self.text(1) != "as" => self.replace(1, [keyword("is"), keyword("null")]),
            "::" | "is" if self.text(1) == "*" && self.text(2) == "." => {
                let qualifiers = (1..).take_while(|pair| self.text(2 * pair) == ".").count();
                self.insert(newest, [Token::RParen]);
                self.insert(newest.saturating_sub(2 * qualifiers + 1), [Token::LParen]);
            }
            "select" => self.group().in_from = false,
            "from" if !matches!(self.text(1), "rows" | "distinct") => self.group().in_from = true,
            "by" if self.text(1) == "order" => self.group().has_order = true,
            "rows" | "range" | "groups" => self.group().frame = Some(newest),
            "distinct" if self.text(1) == "by" => {
                self.replace(1, [Token::Placeholder(DISTINCT_SETS.to_owned()), Token::Comma]);
            }
            "all" if self.text(1) == "by" => _ = self.output.pop(),
            // As the quantifier of an operator, it is ours to read.
            "all" if matches!(self.text(1), "like" | "ilike") || self.follows_operator() => self.hide(0),
            "update" if self.text(1) == "for" => self.replace(1, [keyword("update")]),
            "first" | "next" if self.text(1) == "fetch" => self.group().fetch = Some(newest - 1),
            "only" if matches!(self.text(1), "row" | "rows") => self.respell_fetch(2),
            "ties" if self.text(1) == "with" && matches!(self.text(2), "row" | "rows") => self.respell_fetch(3),
            _ => {}
        }
    }

    /// Whether the newest token was part of `SEARCH` or `CYCLE`.
    fn respell_traversal(&mut self) -> bool {
        let since_definition = self.group().after_definition.and_then(|end| self.output.len().checked_sub(end));
        let Group { traversal, at_last_name, .. } = *self.group();
        let (length, name, last_keyword) = match (traversal, since_definition, self.text(0)) {
            (Some(_), ..) if at_last_name => {
                let name = self.output[self.output.len() - 1].token.clone();
                self.replace(1, [name, Token::RParen, Token::RParen]);
                let after_definition = Some(self.output.len());
                *self.group() =
                    Group { after_definition, is_definition: self.group().is_definition, ..Group::default() };
                return true;
            }
            (Some(last_keyword), _, keyword @ ("set" | "using")) => {
                let is_last = keyword == last_keyword;
                self.group().at_last_name = is_last;
                self.replace(1, [Token::RParen, Token::Comma, Token::LParen]);
                return true;
            }
            (Some(_), _, "to" | "default") => {
                self.replace(1, [Token::Comma]);
                return true;
            }
            (None, Some(1), "cycle") => (1, CYCLE, "using"),
            (None, Some(4), "by") => match (self.text(3), self.text(2), self.text(1)) {
                ("search", "depth", "first") => (4, SEARCH_DEPTH, "set"),
                ("search", "breadth", "first") => (4, SEARCH_BREADTH, "set"),
                _ => return false,
            },
            _ => return false,
        };
        let [name, r#as, values] = [name, "as", "values"].map(Token::make_keyword);
        self.replace(length, [Token::Comma, name, r#as, Token::LParen, values, Token::LParen]);
        self.group().traversal = Some(last_keyword);
        true
    }

    fn follows_operator(&self) -> bool {
        matches!(
            self.output.iter().nth_back(1).map(|before| &before.token),
            Some(Token::CustomBinaryOperator(_) | Token::Mul)
        )
    }

    fn respell_operator(&mut self) {
        let is_qualified = self.text(2) == "." && self.text(3) == "pg_catalog";
        let open = if is_qualified { 4 } else { 2 };
        if self.follows_operator() && self.text(open) == "(" && self.text(open + 1) == "operator" {
            self.replace(open + 2, [Token::CustomBinaryOperator(format!("{QUALIFIED}{}", self.text(1)))]);
        }
    }

    fn respell_exclusion(&mut self) {
        let (length, exclusion) = match (self.text(3), self.text(2), self.text(1)) {
            (_, "exclude", "ties") => (2, "exclude ties"),
            (_, "exclude", "group") => (2, "exclude group"),
            ("exclude", "current", "row") => (3, "exclude current row"),
            ("exclude", "no", "others") => (3, "exclude no others"),
            _ => return,
        };
        let close = self.output.len() - 1;
        let Some(frame) = self.group().frame.filter(|frame| *frame < close - length) else { return };
        self.output.drain(close - length..close);
        let lead =
            if self.group().has_order { vec![Token::Comma] } else { ["order", "by"].map(Token::make_keyword).into() };
        self.insert(frame, lead.into_iter().chain([Token::Placeholder(exclusion.to_owned())]));
    }

    /// `tail` is the number of tokens after the count.
    fn respell_fetch(&mut self, tail: usize) {
        let Some(fetch) = self.group().fetch.take().filter(|fetch| fetch + 2 + tail <= self.output.len()) else {
            return;
        };
        let ties = self.text(0) == "ties";
        let implied = (fetch + 2 + tail == self.output.len()).then(|| Token::Number("1".to_owned(), false));
        self.replace(tail, implied.into_iter().chain([Token::RParen]));
        self.output[fetch].token = Token::make_keyword("limit");
        self.output[fetch + 1].token = Token::LParen;
        if ties {
            self.insert(fetch + 1, [Token::make_keyword(WITH_TIES)]);
        }
    }
}
