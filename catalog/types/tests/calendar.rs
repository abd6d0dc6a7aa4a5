//! Our calendar arithmetic and tables of transitions agree with `jiff`, which they stand in for.

use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, civil};
use oribi_types::datetime::calendar::{self, Civil};
use oribi_types::datetime::{HOUR, SECOND, Zone};
use rand::Rng;

use crate::generate::Generator;

#[test]
fn dates() {
    let mut generator = Generator::new(6);
    for _ in 0..20_000 {
        let days = generator.0.random_range(-2_500_000..2_900_000);
        let expected = civil::date(1970, 1, 1) + jiff::Span::new().days(days);
        let date = Civil { year: expected.year().into(), month: expected.month().into(), day: expected.day().into() };
        assert_eq!((Civil::from_days(days), date.days()), (date, days));
        let week = expected.iso_week_date();
        assert_eq!(calendar::iso_week(days), (week.year().into(), week.week().into()));
        assert_eq!(calendar::weekday(days), i64::from(expected.weekday().to_sunday_zero_offset()));
    }
}

#[test]
fn offsets_around_every_transition() {
    let database = TimeZoneDatabase::bundled();
    for name in ["America/New_York", "Europe/Moscow", "Australia/Lord_Howe", "Africa/Casablanca", "Pacific/Apia"] {
        let (ours, theirs) = (Zone::from_setting(name).unwrap(), database.get(name).unwrap());
        let changes: Vec<_> = theirs.following(Timestamp::MIN).take(600).map(|change| change.timestamp()).collect();
        assert!(changes.len() > 10, "{name}");
        for change in changes {
            for instant in [-HOUR, -SECOND, 0, HOUR].map(|shift| change.as_microsecond() + shift) {
                let offset = theirs.to_offset(Timestamp::from_microsecond(instant).unwrap());
                assert_eq!(ours.offset_at(instant), offset.seconds(), "{name} at {instant}");

                let local = ours.to_local(instant) + HOUR / 2;
                let clock = TimeZone::UTC.to_datetime(Timestamp::from_microsecond(local).unwrap());
                let (AmbiguousOffset::Unambiguous { offset }
                | AmbiguousOffset::Gap { before: offset, .. }
                | AmbiguousOffset::Fold { after: offset, .. }) = theirs.to_ambiguous_timestamp(clock).offset();
                assert_eq!(ours.offset_of_local(local), offset.seconds(), "{name} at {clock}");
            }
        }
    }
}
