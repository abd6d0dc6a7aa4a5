//! PostgreSQL's reserved words.

use sqlparser::tokenizer::Word;

/// Whether `word` cannot name a table or a column.
pub fn is_reserved(_word: &Word) -> bool {
    unimplemented!()
}
