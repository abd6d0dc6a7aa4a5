//! The range of an integer column, which is also how its values are stored.

/// Values from `base` to `base + span`, coded as their distance from `base`. NULL is `span + 1`.
///
/// Bounds come from decoded values, never from footers, so they may choose a width or drop a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub base: i64,
    pub span: u64,
    pub nullable: bool,
}

impl Bounds {
    /// `None` where the codes would not fit in 64 bits.
    pub fn new(min: i128, max: i128, nullable: bool) -> Option<Bounds> {
        let (base, max) = (i64::try_from(min).ok()?, i64::try_from(max).ok()?);
        let span = max.abs_diff(base);
        (span < u64::MAX).then_some(Bounds { base, span, nullable })
    }

    /// The codes of `count` things numbered from zero.
    pub fn numbering(count: usize, nullable: bool) -> Bounds {
        Bounds { base: 0, span: count.saturating_sub(1) as u64, nullable }
    }

    pub fn min(&self) -> i128 {
        self.base.into()
    }

    pub fn max(&self) -> i128 {
        self.min() + i128::from(self.span)
    }

    pub fn null_code(&self) -> u64 {
        self.span + 1
    }

    pub fn max_code(&self) -> u64 {
        self.span + u64::from(self.nullable)
    }

    pub fn bits(&self) -> u32 {
        u64::BITS - self.max_code().leading_zeros()
    }

    pub fn union(&self, other: &Bounds) -> Option<Bounds> {
        Bounds::new(self.min().min(other.min()), self.max().max(other.max()), self.nullable || other.nullable)
    }

    pub fn contains(&self, other: &Bounds) -> bool {
        self.min() <= other.min() && other.max() <= self.max() && (self.nullable || !other.nullable)
    }

    /// The first code and the span of the values from `low` to `high`, if any are in range.
    pub fn codes_between(&self, low: i128, high: i128) -> Option<(u64, u64)> {
        let (low, high) = (low.max(self.min()), high.min(self.max()));
        (low <= high).then(|| ((low - self.min()) as u64, (high - low) as u64))
    }
}
