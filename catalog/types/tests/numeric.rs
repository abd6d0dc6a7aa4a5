//! Laws of `numeric`, on both sides of the change from machine integers to big ones.

use oribi_types::numeric::{Numeric, Scaled};
use rand::prelude::*;

fn finite(rng: &mut StdRng) -> Numeric {
    let edges = [0, 1, -1, 127, 128, -128, -129, i64::MAX.into(), i128::MAX, i128::MIN];
    if rng.random_bool(0.2) {
        return Numeric::from_scaled(*edges.choose(rng).unwrap(), *[0, 0, 2, 251, 252].choose(rng).unwrap());
    }
    let digits: String =
        (0..rng.random_range(1..45)).map(|_| *['0', '0', '1', '5', '9'].choose(rng).unwrap()).collect();
    Numeric::parse(&format!("{}{digits}e{}", ["", "-"].choose(rng).unwrap(), rng.random_range(-45..5))).unwrap()
}

fn pairs() -> impl Iterator<Item = (Numeric, Numeric)> {
    let mut rng = StdRng::seed_from_u64(3);
    (0..3000).map(move |_| (finite(&mut rng), finite(&mut rng)))
}

#[test]
fn operations_undo_each_other() -> oribi_types::Result<()> {
    for (a, b) in pairs().filter(|(_, b)| !b.is_zero()) {
        assert_eq!(a.add(&b)?.sub(&b)?, a);
        assert_eq!(a.mul(&b)?.div(&b)?, a);
        assert_eq!(a.div_trunc(&b)?.mul(&b)?.add(&a.rem(&b)?)?, a);
        assert_eq!(a.mul(&a)?.sqrt()?, a.abs());
        assert!(a.floor() <= a && a <= a.ceil() && a.ceil().sub(&a.floor())? <= Numeric::ONE);
    }
    Ok(())
}

#[test]
fn quotients_and_roots_are_rounded_to_the_nearest() -> oribi_types::Result<()> {
    let neighbours = |result: &Numeric| {
        let half = Numeric::from_scaled(5, result.scale() + 1);
        [result.sub(&half).unwrap().max(Numeric::ZERO), result.add(&half).unwrap()]
    };
    for (a, b) in pairs().map(|(a, b)| (a.abs(), b.abs())).filter(|(_, b)| !b.is_zero()) {
        let quotient = a.div(&b)?;
        let [low, high] = neighbours(&quotient);
        assert!(low.mul(&b)? <= a && a < high.mul(&b)?, "{a} / {b} is not {quotient}");
        if let Some(quick) = a.as_scaled().zip(b.as_scaled()).and_then(|(a, b)| a.checked_div(b)) {
            assert_eq!(Numeric::from(quick).to_string(), quotient.to_string());
        }
        for root in [a.sqrt()?, a.sqrt_to_scale(a.scale().div_ceil(2))?] {
            let [low, high] = neighbours(&root);
            assert!(low.mul(&low)? <= a && a < high.mul(&high)?, "the root of {a} is not {root}");
        }
    }
    Ok(())
}

#[test]
fn floats_keep_the_digits_that_printing_gives() {
    let mut rng = StdRng::seed_from_u64(5);
    let printed = |value: f64, digits: usize| Numeric::parse(&format!("{value:.*e}", digits - 1)).unwrap().trimmed();
    for _ in 0..20_000 {
        let power = 10_f64.powi(rng.random_range(-12..18));
        let halves = f64::from(rng.random_range(0..1 << 25)) / f64::from(1 << rng.random_range(0..24));
        for value in [rng.random_range(-1.0..1.0) * power, power, power.next_down(), halves] {
            assert_eq!(Numeric::from_f64(value).to_string(), printed(value, 15).to_string());
            assert_eq!(Numeric::from_f32(value as f32).to_string(), printed((value as f32).into(), 6).to_string());
        }
    }
}

#[test]
fn magnitude_changes_at_each_power_of_ten() {
    for digits in 1..45 {
        let power = Numeric::parse(&format!("1e{digits}")).unwrap();
        assert_eq!((power.sub(&Numeric::ONE).unwrap().magnitude(), power.neg().magnitude()), (digits, digits + 1));
    }
}

#[test]
fn keys_order_as_values_do() {
    let key = |number: &Numeric| {
        let mut key = Vec::new();
        number.append_key(&mut key);
        key
    };
    let specials = [Numeric::infinity(-1), Numeric::infinity(1), Numeric::NAN];
    for (a, b) in pairs() {
        for other in [&b, &a.trimmed(), &a.round(3)].into_iter().chain(&specials) {
            assert_eq!(key(&a).cmp(&key(other)), a.cmp(other), "{a} against {other}");
        }
    }
    assert!(specials.iter().map(key).is_sorted());
}

#[test]
fn the_stored_form_keeps_the_scale_and_ordinary_values_fit_a_view() {
    for (a, _) in pairs() {
        assert_eq!(Numeric::decode(&a.to_bytes()).to_string(), a.to_string());
        if let Some((bytes, length)) = a.as_scaled().and_then(Scaled::to_short) {
            assert_eq!(bytes.to_le_bytes()[..length as usize], a.to_bytes());
            assert_eq!(
                Scaled::from_short(bytes, length).map(|read| Numeric::from(read).to_string()),
                Some(a.to_string())
            );
        }
    }
    assert_eq!(Numeric::parse("-9999999999.9999999999999999").unwrap().to_bytes().len(), 12);
}
