//! Compiled loops give what the same loops give in Rust.

use std::time::{Duration, Instant};

use oribi_codegen::{Binary, Compiler, Fold, Kernel, Loop, Test, Width};

/// Lengths on both sides of every vector width, so that the remainder loops run too.
const LENGTHS: [usize; 7] = [0, 1, 7, 63, 64, 65, 1000];

fn codes(rows: usize) -> Vec<u16> {
    (0..rows).map(|row| (row * 7919 % 65_536) as u16).collect()
}

/// `sum(code * argument 1) where code <= argument 0`.
fn filtered_sum() -> Loop {
    let mut shape = Loop::default();
    let code = shape.load(0, Width::Bits16, None);
    let limit = shape.argument(0, Width::Bits16);
    let passes = shape.test(Test::UnsignedLessOrEqual, code, limit);
    let wide = shape.resize(code, Width::Bits64, false);
    let factor = shape.argument(1, Width::Bits64);
    let product = shape.binary(Binary::Multiply, wide, factor);
    let zero = shape.constant(0, Width::Bits64);
    let term = shape.select(passes, product, zero);
    shape.fold(Fold::Sum, term, None);
    shape
}

#[test]
fn one_kernel_serves_any_arguments() {
    let kernel = Kernel::compile(&filtered_sum()).unwrap();
    for (rows, limit, factor) in LENGTHS.into_iter().flat_map(|rows| [(rows, 40_000, -3), (rows, 9, 1 << 40)]) {
        let input = codes(rows);
        let mut sum = 5_i64;
        // SAFETY: the input has `rows` 16-bit elements, and the output one accumulator.
        unsafe { kernel.run(rows, &[input.as_ptr().cast()], &[limit, factor], &[(&raw mut sum).cast()]) };
        let passing = input.iter().map(|&code| i64::from(code)).filter(|&code| code <= limit);
        assert_eq!(sum, 5 + passing.sum::<i64>() * factor);
    }
}

#[test]
fn gathers_stores_and_folds_by_position() {
    let mut shape = Loop::default();
    let position = shape.load(0, Width::Bits8, None);
    let gathered = shape.load(1, Width::Bits16, Some(position));
    shape.store(gathered);
    let signed = shape.resize(gathered, Width::Bits64, true);
    let low_bits = shape.constant(3, Width::Bits8);
    let group = shape.binary(Binary::And, position, low_bits);
    shape.fold(Fold::Min, signed, Some(group));
    let kernel = Kernel::compile(&shape).unwrap();

    let table = codes(256);
    for rows in LENGTHS {
        let positions: Vec<u8> = (0..rows).map(|row| (row * 37) as u8).collect();
        let (mut stored, mut least) = (vec![0_u16; rows], [Fold::Min.identity(); 4]);
        let inputs = [positions.as_ptr(), table.as_ptr().cast()];
        // SAFETY: any byte is a position in `table`, and its low two bits one in `least`.
        unsafe { kernel.run(rows, &inputs, &[], &[stored.as_mut_ptr().cast(), least.as_mut_ptr().cast()]) };
        let mut expected = [i64::MAX; 4];
        for (&position, &stored) in positions.iter().zip(&stored) {
            assert_eq!(stored, table[usize::from(position)]);
            let group = &mut expected[usize::from(position & 3)];
            *group = (*group).min(i64::from(stored as i16));
        }
        assert_eq!(least, expected);
    }
}

#[test]
fn a_warm_shape_compiles_once_its_query_is_over() {
    let compiler = Compiler::start().unwrap();
    let slot = compiler.slot(&filtered_sum());
    assert!((0..3).all(|_| compiler.poll(&slot, 150_000).is_none()));
    compiler.catch_up();
    let deadline = Instant::now() + Duration::from_secs(60);
    while compiler.poll(&slot, 0).is_none() {
        assert!(Instant::now() < deadline, "the shape never compiled");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_hot_shape_compiles_in_the_background_and_is_shared() {
    let compiler = Compiler::start().unwrap();
    let slot = compiler.slot(&filtered_sum());
    assert!(compiler.poll(&slot, 100_000_000).is_none());
    let deadline = Instant::now() + Duration::from_secs(60);
    while compiler.poll(&slot, 1).is_none() {
        assert!(Instant::now() < deadline, "the shape never compiled");
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(compiler.poll(&compiler.slot(&filtered_sum()), 1).is_some());
}
