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
//! | `FROM CAST(...)`, `FROM current_date` and the like | the same within [`ROWS_FROM`] |
//! | `a JOIN b CROSS JOIN c ON ...` | `a JOIN (b CROSS JOIN c) ON ...` |
//! | `TABLE a.b.c` | `SELECT * FROM a.b.c` |
//! | `double precision`, `character varying`, `timestamp with time zone` | the type's one-word name |
//! | `SEARCH DEPTH FIRST BY a, b SET s` | one more item of `WITH`: [`SEARCH_DEPTH`] `AS (VALUES (a, b), (s))` |
//! | `CYCLE a SET m TO 1 DEFAULT 0 USING p` | likewise, [`CYCLE`] `AS (VALUES (a), (m, 1, 0), (p))` |
//! | `FETCH FIRST n + 1 ROWS ONLY` | `LIMIT n + 1` |
//! | `FETCH FIRST n ROWS WITH TIES` | `LIMIT` of a call of [`WITH_TIES`] |
//!
//! No unquoted word or real placeholder has a space in it, so users cannot write these.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::keywords::{has_special_syntax, value_function};
use super::tokens::{symbol, word};

pub const QUALIFIED: &str = "pg_catalog.";
pub const DISTINCT_SETS: &str = "distinct sets";
pub const ROWS_FROM: &str = "rows from";
pub const SEARCH_DEPTH: &str = "search depth";
pub const SEARCH_BREADTH: &str = "search breadth";
pub const CYCLE: &str = "cycle clause";
pub const WITH_TIES: &str = "with ties";

/// What may come just before a query. A quoted name, like the start of the text, has no text here.
const QUERY_LEADS: [&str; 12] =
    ["", ";", "(", ")", "as", "for", "explain", "union", "intersect", "except", "all", "distinct"];

/// What has been seen between one pair of parentheses, as indexes into the output.
#[derive(Default)]
struct Group {
    has_select: bool,
    /// A comma here would begin an item of `FROM`.
    in_from: bool,
    /// The depth of square brackets.
    brackets: usize,
    /// For each join that awaits its condition, where its right side begins, and whether that is itself a join.
    joins: Vec<(usize, bool)>,
    /// The parentheses end a call that has been put within [`ROWS_FROM`].
    is_wrapped: bool,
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
                let is_wrapped = (self.text(1) == "cast" || has_special_syntax(self.text(1))) && self.begins_item(1);
                if is_wrapped {
                    self.insert(newest - 1, [keyword(ROWS_FROM), Token::LParen]);
                }
                let is_definition = matches!(self.text(1), "as" | "materialized");
                self.groups.push(Group { is_definition, is_wrapped, ..Group::default() });
            }
            ")" => {
                self.respell_exclusion();
                self.respell_operator();
                match (self.groups.len() > 1).then(|| self.groups.pop()).flatten() {
                    Some(Group { is_definition: true, .. }) => self.group().after_definition = Some(self.output.len()),
                    Some(Group { is_wrapped: true, .. }) => self.insert(self.output.len(), [Token::RParen]),
                    _ => {}
                }
            }
            "[" => self.group().brackets += 1,
            "]" => self.group().brackets = self.group().brackets.saturating_sub(1),
            "join" | "on" | "using" => self.respell_join(),
            "." if self.text(2) == "." && self.text(4) == "table" && QUERY_LEADS.contains(&self.text(5)) => {
                self.output[newest - 4].token = keyword("select");
                self.insert(newest - 3, [Token::Mul, keyword("from")]);
            }
            "precision" if self.text(1) == "double" => self.replace(2, [keyword("float8")]),
            "varying" if matches!(self.text(1), "char" | "character" | "nchar") => {
                self.replace(2, [keyword("varchar")])
            }
            "varying" if self.text(1) == "bit" => self.replace(2, [keyword("varbit")]),
            "zone" if self.text(1) == "time" && matches!(self.text(2), "with" | "without") => self.respell_zone(),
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
            "select" => (self.group().has_select, self.group().in_from) = (true, false),
            "where" | "group" | "having" | "window" | "order" | "limit" | "for" | "returning" | "set" | "values" => {
                self.group().in_from = false
            }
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
            // This one alone may also be called with parentheses.
            "current_schema" => {}
            word => {
                if value_function(word).is_some() && self.begins_item(0) {
                    self.insert(newest, [keyword(ROWS_FROM), Token::LParen]);
                    self.insert(self.output.len(), [Token::RParen]);
                }
            }
        }
    }

    /// Whether the token that is `back` before the newest is the first of an item in the `FROM` of a `SELECT`.
    fn begins_item(&mut self, back: usize) -> bool {
        let &mut Group { has_select, in_from, brackets, .. } = self.group();
        let follows_lead = match self.text(back + 1) {
            "from" => self.text(back + 2) != "distinct",
            lead => matches!(lead, "join" | "lateral" | ","),
        };
        has_select && in_from && brackets == 0 && follows_lead
    }

    fn respell_join(&mut self) {
        let next = self.output.len();
        if self.text(0) != "join" {
            if let Some((start, true)) = self.group().joins.pop() {
                self.insert(next - 1, [Token::RParen]);
                self.insert(start, [Token::LParen]);
            }
            return;
        }
        let mut kinds = (1..).map(|back| self.text(back));
        match kinds.find(|kind| !matches!(*kind, "inner" | "left" | "right" | "full" | "outer")) {
            Some("cross" | "natural") => self.group().joins.last_mut().into_iter().for_each(|join| join.1 = true),
            _ => self.group().joins.push((next, false)),
        }
    }

    fn respell_zone(&mut self) {
        let name = if self.text(3) == ")" { 6 } else { 3 };
        if matches!(self.text(name), "time" | "timestamp") {
            let (length, suffix) = (self.output.len(), if self.text(2) == "with" { "tz" } else { "" });
            self.output[length - 1 - name].token = Token::make_word(&format!("{}{suffix}", self.text(name)), None);
            self.output[length - 4].span.end.line = self.output[length - 1].span.end.line;
            self.output.truncate(length - 3);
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
