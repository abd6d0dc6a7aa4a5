//! Random values and settings.

use oribi_types::datetime::{DAY, Interval, SECOND, Zone};
use oribi_types::text::{self, DateStyle, IntervalStyle, Style};
use oribi_types::{Type, Value, array, json};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

pub fn types() -> Vec<Type> {
    use Type::*;
    let scalars = [Date, Time, Timestamp, Timestamptz, Interval, Uuid, Json, Jsonb, Jsonpath];
    let arrays = [(Text, 1), (Text, 3), (Jsonb, 1), (Timestamptz, 2)];
    scalars.into_iter().chain(arrays.map(|(element, dimensions)| array::wrap(element, dimensions).unwrap())).collect()
}

pub struct Generator(pub StdRng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Generator(StdRng::seed_from_u64(seed))
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.0).unwrap()
    }

    /// Only ISO dates say enough to be read back in every zone.
    pub fn style(&mut self) -> Style {
        let (zone, dates) = match self.0.random() {
            true => {
                (self.pick(&["America/New_York", "Australia/Lord_Howe", "Africa/Monrovia", "-7.5", "AAA3BBB"]), "ISO")
            }
            false => {
                ("UTC", self.pick(&["SQL, MDY", "SQL, DMY", "German", "Postgres, MDY", "Postgres, DMY", "ISO, YMD"]))
            }
        };
        let intervals = self.pick(&["postgres", "postgres_verbose", "sql_standard", "iso_8601"]);
        Style {
            time_zone: Zone::from_setting(zone).unwrap(),
            date_style: DateStyle::parse(dates, DateStyle::default()).unwrap(),
            interval_style: IntervalStyle::parse(intervals).unwrap(),
            ..Style::default()
        }
    }

    /// Zero, or of any size up to `limit`.
    fn magnitude(&mut self, limit: i64) -> i64 {
        self.0.random_range(-limit..=limit) / self.pick(&[1, 1000, SECOND, DAY, i64::MAX])
    }

    pub fn value(&mut self, ty: &Type) -> Value {
        let days = if self.0.random() {
            self.0.random_range(-40_000..60_000)
        } else {
            self.0.random_range(-2_440_000..100_000_000)
        };
        let time = self.0.random_range(0..DAY);
        let time = time - time % self.pick(&[1, 1000, SECOND]);
        match ty {
            Type::Date => Value::Int(self.pick(&[days, days, days, i32::MIN.into(), i32::MAX.into()])),
            Type::Time => Value::Int(self.pick(&[time, time, 0, DAY])),
            Type::Timestamp | Type::Timestamptz => {
                Value::Int(self.pick(&[days * DAY + time, days * DAY, i64::MIN, i64::MAX]))
            }
            Type::Interval => {
                let [months, days] = [(); 2].map(|()| self.magnitude(i32::MAX.into()) as i32);
                Value::Wide(Interval { months, days, micros: self.magnitude(i64::MAX) }.pack())
            }
            Type::Uuid => Value::Wide(self.0.random()),
            Type::Json | Type::Jsonb => text::parse(&self.json(3), ty, &Style::default()).unwrap(),
            Type::Jsonpath => text::parse(&self.predicate(3, "$"), ty, &Style::default()).unwrap(),
            Type::Array(_) => {
                let (dimensions, element) = array::unwrap(ty);
                let shape: Vec<usize> = (0..dimensions).map(|_| self.0.random_range(0..4)).collect();
                let mut element = || if self.0.random_ratio(1, 5) { Value::Null } else { self.value(element) };
                array::from_shape(&shape, &mut std::iter::repeat_with(&mut element))
            }
            _ => Value::Text(self.string()),
        }
    }

    fn string(&mut self) -> String {
        let parts = ["a", "NULL", " ", "\"", "\\", ",", "{", "}", "\n", "\u{1}", "é", "😀"];
        (0..self.0.random_range(0..4)).map(|_| self.pick(&parts)).collect()
    }

    fn quoted(&mut self) -> String {
        let mut text = Vec::new();
        json::write_string(self.string().as_bytes(), &mut text);
        String::from_utf8(text).unwrap()
    }

    fn json(&mut self, depth: usize) -> String {
        let count = 0..self.0.random_range(0..4);
        match self.0.random_range(0..if depth == 0 { 2 } else { 4 }) {
            0 => self.pick(&["null", "true", "false", "0", "-1.50", "1e3", "2E-40", r#""\ud83d\ude00\/""#]).to_owned(),
            1 => self.quoted(),
            2 => format!("[{}]", count.map(|_| self.json(depth - 1)).collect::<Vec<_>>().join(" ,")),
            _ => format!(
                "{{{}}}",
                count.map(|_| format!("{}: {}", self.quoted(), self.json(depth - 1))).collect::<Vec<_>>().join(",")
            ),
        }
    }

    fn predicate(&mut self, depth: usize, start: &str) -> String {
        let [a, b] = [(); 2].map(|()| self.path(depth.saturating_sub(1), start));
        match self.0.random_range(0..if depth == 0 { 3 } else { 6 }) {
            0 => format!("{a} {} {b}", self.pick(&["==", "<>", "<", ">="])),
            1 => format!("exists({a})"),
            2 => format!("{a} {} {}", self.pick(&["starts with", "like_regex"]), self.quoted()),
            3 => format!("!({})", self.predicate(depth - 1, start)),
            4 => format!("({}) is unknown", self.predicate(depth - 1, start)),
            _ => format!(
                "({}) {} {}",
                self.predicate(depth - 1, start),
                self.pick(&["&&", "||"]),
                self.predicate(depth - 1, start)
            ),
        }
    }

    fn path(&mut self, depth: usize, start: &str) -> String {
        if depth == 0 {
            return self.pick(&[start, start, "$x", "1.5", "-2", "null", "\"s\""]).to_owned();
        }
        let input = self.path(depth - 1, start);
        match self.0.random_range(0..4) {
            0 => format!(
                "({input}){}",
                self.pick(&[".a", ".*", "[*]", "[0, 1 to last]", ".**", ".**{1 to 2}", ".size()"])
            ),
            1 => format!("({input}) ? ({})", self.predicate(depth - 1, "@")),
            2 => format!("-({input})"),
            _ => format!("{input} {} ({})", self.pick(&["+", "-", "*", "%"]), self.path(depth - 1, start)),
        }
    }
}
