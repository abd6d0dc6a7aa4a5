//! Every parser that recurses stops at a limit.

use oribi_types::text::{self, Style};
use oribi_types::{SqlState, Type};

#[test]
fn deep_nesting_is_refused() {
    let cases = [
        (Type::Json, "", "[", SqlState::StatementTooComplex),
        (Type::Jsonb, "", "{\"a\":", SqlState::StatementTooComplex),
        (Type::Jsonpath, "", "(", SqlState::StatementTooComplex),
        (Type::Jsonpath, "", "-", SqlState::StatementTooComplex),
        (Type::Jsonpath, "", "!(", SqlState::StatementTooComplex),
        (Type::Jsonpath, "", "$[", SqlState::StatementTooComplex),
        (Type::Jsonpath, "$", ".a", SqlState::StatementTooComplex),
        (Type::Jsonpath, "1", "+1", SqlState::StatementTooComplex),
        (Type::array_of(Type::Int4), "", "{", SqlState::ProgramLimitExceeded),
        (Type::Interval, "", "1 ", SqlState::InvalidDatetimeFormat),
    ];
    for (ty, start, repeated, state) in cases {
        let text = start.to_owned() + &repeated.repeat(100_000);
        assert_eq!(text::parse(&text, &ty, &Style::default()).unwrap_err().state, state, "{ty} {repeated}");
    }
}
