//! The choice among equal optima.

use crate::reference::Reference;
use crate::*;

/// Every level of fields with 2, 4 and 3 levels, a copy of a level, and a number in two units.
fn one_hot(rows: usize, classes: usize) -> Table {
    let rng = &mut Rng::seed_from_u64(0);
    let mut table = Table::default();
    for _ in 0..rows {
        let (levels, number) = (
            [usize::from(rng.random_bool(0.3)), rng.random_range(0..4), rng.random_range(0..3)],
            normal(rng),
        );
        let indicators = levels
            .into_iter()
            .zip([2, 4, 3])
            .flat_map(|(level, count)| (0..count).map(move |k| f64::from(k == level)));
        let mut row: Vec<f64> = indicators.collect();
        row.extend([row[6], number, 2.54 * number]);
        let score = row[1] + 0.6 * levels[1] as f64 - row[6] + number + normal(rng) - 1.0;
        table.y.push((score + classes as f64 / 2.0).floor().clamp(0.0, classes as f64 - 1.0));
        table.rows.push(row);
    }
    table
}

#[test]
fn every_route_ends_at_the_same_weights() {
    for (rows, classes) in [(400, 2), (20_000, 2), (3000, 4)] {
        let table = one_hot(rows, classes);
        let base = Settings {
            standardize: Standardize::Each((0..12).map(|j| j >= 10).collect()),
            tol: 1e-10,
            ..usual()
        };
        let first = solved(&table.data(true), &base);
        for (sparse, settings) in [
            (false, Settings { seed: 1, ..base.clone() }),
            (true, Settings { epochs: Some(0.0), ..base.clone() }),
            (true, Settings { path: true, path_length: 7, ..base.clone() }),
        ] {
            let other = solved(&table.data(sparse), &settings).model;
            assert_eq!(other.features, first.model.features, "{rows} rows");
            let differences =
                other.weights.iter().zip(&first.model.weights).map(|(a, b)| (a - b).abs());
            assert!(differences.fold(0.0, f64::max) < 1e-4, "{other:?} {:?}", first.model);
        }
        if classes == 2 {
            let w = first.model.dense_weights(12);
            // The commoner of two levels is the base.
            assert!(w[0] == 0.0 && w[1] > 0.0 && w[2..6].contains(&0.0), "{w:?}");
            assert!(w[6] * w[9] == 0.0 && w[10] * w[11] == 0.0, "{w:?}");
        }
    }
}

#[test]
fn the_chosen_weights_are_an_optimum() {
    let table = one_hot(2000, 2);
    let Fit { model, summary, .. } = solved(&table.data(true), &usual());
    let settings = usual();
    let reference = Reference::new(&table, &settings, summary.alpha);
    assert_close(reference.of(&model), summary.objective, 1e-12);
    assert_close(reference.descend(&model), summary.objective, 1e-8);
}
