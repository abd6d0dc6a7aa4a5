//! What is written reads back as the same value.

use oribi_types::{binary, text};

use crate::forms::to_binary;
use crate::generate::{Generator, types};

#[test]
fn text_reads_back_in_every_style() {
    let mut generator = Generator::new(1);
    for ty in types() {
        for _ in 0..1000 {
            let (value, style) = (generator.value(&ty), generator.style());
            let text = text::format(&value, &ty, &style);
            assert_eq!(text::parse(&text, &ty, &style), Ok(value), "{ty} {text} in {style:?}");
        }
    }
}

#[test]
fn binary_reads_back() {
    let mut generator = Generator::new(2);
    for ty in types() {
        for _ in 0..300 {
            let value = generator.value(&ty);
            assert_eq!(binary::parse(&to_binary(&value, &ty), &ty), Ok(value), "{ty}");
        }
    }
}

#[test]
fn settings_survive_serialising() {
    let mut generator = Generator::new(3);
    for _ in 0..100 {
        let style = generator.style();
        let copy: text::Style = serde_json::from_str(&serde_json::to_string(&style).unwrap()).unwrap();
        assert_eq!(copy, style);
        assert_eq!(copy.time_zone.offset_at(0), style.time_zone.offset_at(0));
    }
}
