//! `separate` on a matrix.

use crate::scratch::Scratch;
use normsgd::linear::Values;

/// A `.npy` file of 20 × 64 doubles.
fn npy(values: impl Iterator<Item = f64>) -> Vec<u8> {
    let header =
        format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (20, 64), }");
    let start = b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes());
    start.chain(values.flat_map(f64::to_le_bytes)).collect()
}

#[test]
fn a_matrix_gives_its_low_rank_and_sparse_parts() {
    let background = |i: usize| 0.2 + (i % 64) as f64 / 200.0;
    let spike = |i: usize| if i / 64 == i % 64 { 0.4 } else { 0.0 };
    let scratch = Scratch::with(&[]);
    scratch.write(
        "m.npy",
        npy((0..1280).map(|i| if i == 40 { f64::NAN } else { background(i) + spike(i) })),
    );
    let json = scratch.json("separate m.npy -o out");
    assert_eq!(
        (&json["status"], &json["rank"], &json["frames"]),
        (&"converged".into(), &1.into(), &20.into())
    );

    for (name, expected) in [("low_rank", &background as &dyn Fn(usize) -> f64), ("sparse", &spike)]
    {
        let part = normsgd_io::read_matrix(&scratch.path(&format!("out/{name}.npy"))).unwrap();
        let values: Vec<f64> = match part.values() {
            Values::F32(values) => values.iter().map(|&value| value.into()).collect(),
            Values::F64(values) => values.to_vec(),
        };
        assert_eq!((part.rows(), values.len()), (20, 1280));
        assert!(
            values.iter().enumerate().all(|(i, value)| (value - expected(i)).abs() < 1e-4),
            "{name}"
        );
    }
    scratch.fails("separate m.npy -o out --window 5", &["m.npy", "--window"]);
}
