//! A guest that uses Rust's collections, formatting and trait objects.
use std::collections::BTreeMap;

#[unsafe(no_mangle)]
pub extern "C" fn run(seed: i32) -> i64 {
    let mut values: Vec<f32> = (0..4096).map(|i| ((i * seed) as f32).sin()).collect();
    values.iter_mut().for_each(|x| *x = *x * 100.0 + 1.0);
    values.sort_by(f32::total_cmp);
    let steps: [Box<dyn Fn(f32) -> String>; 2] = [
        Box::new(|x| format!("{x:.1}")),
        Box::new(move |x| (x as i64 * i64::from(seed)).to_string()),
    ];
    let mut counts = BTreeMap::new();
    for (i, x) in values.into_iter().enumerate() {
        *counts.entry(steps[i % 2](x)).or_insert(0u128) += 1;
    }
    format!("{counts:?}")
        .bytes()
        .fold(0, |hash: i64, byte| hash.wrapping_mul(31) ^ i64::from(byte))
}
