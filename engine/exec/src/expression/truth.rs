//! A set of a column's codes, in the form that is quickest to test.

use arrow::buffer::ScalarBuffer;

use crate::data::{Ints, mask, with_offsets};

pub(crate) struct Truth {
    /// A mask with an entry for each code.
    pub(super) listed: ScalarBuffer<u8>,
    /// The same as bits, if there are no more codes than a word has.
    pub(super) bits: Option<u64>,
    pub(super) form: Form,
}

pub(super) enum Form {
    Always,
    Never,
    /// The codes whose being among these equals the flag.
    Few([u64; 4], bool),
    Many,
}

impl Truth {
    pub fn of(listed: Vec<u8>) -> Truth {
        let true_codes = mask::count(&listed);
        let wanted = true_codes * 2 <= listed.len();
        let mut rare = (0..).zip(&listed).filter(|(_, truth)| (**truth == 1) == wanted).map(|(code, _)| code);
        let form = match (true_codes.min(listed.len() - true_codes), rare.next()) {
            (_, None) if wanted => Form::Never,
            (_, None) => Form::Always,
            (..=4, Some(first)) => Form::Few(
                [Some(first), rare.next(), rare.next(), rare.next()].map(|code| code.unwrap_or(first)),
                wanted,
            ),
            _ => Form::Many,
        };
        let bits = || listed.iter().rfold(0, |bits, &truth| bits << 1 | u64::from(truth));
        Truth { bits: (listed.len() <= u64::BITS as usize).then(bits), listed: listed.into(), form }
    }

    /// Whether each row takes a look-up of its own, where vector instructions would test many at once.
    pub fn is_looked_up(&self) -> bool {
        matches!(self.form, Form::Many) && self.bits.is_none()
    }

    pub fn keep(&self, codes: &Ints, mask: &mut [u8]) {
        with_offsets!(&codes.offsets, codes => match (&self.form, self.bits) {
            (Form::Always, _) => {}
            (Form::Never, _) => mask.fill(0),
            (Form::Few(few, wanted), _) => mask::keep_few(codes, *few, *wanted, mask),
            (Form::Many, Some(bits)) => mask::keep_among_bits(codes, bits, mask),
            (Form::Many, None) => mask::keep_listed(codes, &self.listed, mask),
        })
    }
}
