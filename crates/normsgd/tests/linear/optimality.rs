//! Seeded random problems of every kind. `NORMSGD_SEEDS=0..5000` runs others.

use crate::reference::Reference;
use crate::*;
use normsgd::rand::seq::IndexedRandom;
use strum::VariantArray;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

/// Makes some columns duplicated, nearly collinear, constant, offset or of wild scale.
fn spoil(table: &mut Table, rng: &mut Rng) {
    for j in 1..table.rows[0].len() {
        let (kind, scale, other) = (
            rng.random_range(0..12),
            10_f64.powf(rng.random_range(-8.0..8.0)),
            rng.random_range(0..j),
        );
        let (closeness, offset) = (pick(rng, &[1e-2, 1e-4]), pick(rng, &[10.0, 1e3, 1e6]));
        for row in &mut table.rows {
            row[j] = match kind {
                0 => row[other],
                1 => row[other] * (1.0 + closeness * row[j]),
                2 => 0.3,
                3 => row[j] + offset,
                4 | 5 => row[j] * scale,
                _ => row[j],
            };
        }
    }
}

fn problem(seed: u64) -> (Table, Settings, bool) {
    let rng = &mut Rng::seed_from_u64(seed);
    let loss = pick(rng, Loss::VARIANTS);
    let classes = if loss == Loss::Logistic { pick(rng, &[2, 2, 3, 5]) } else { 2 };
    let (rows, columns) = match seed % 100 {
        // Only these are large enough for rounded copies, samples of rows and checks of many models.
        99 => pick(rng, &[(150, 7000), (1500, 700), (20_000, 60)]),
        _ => pick(rng, &[(8, 3), (15, 30), (60, 10), (40, 100), (300, 25), (300, 25), (900, 90)]),
    };
    let mut table =
        Table::random(rows, columns, pick(rng, &[1.0, 1.0, 0.3, 0.08]), loss, classes, seed);
    if !loss.classifies() && columns < 700 && rng.random_bool(0.25) {
        let other = |k: usize| {
            table.y.iter().zip(&table.rows).map(|(y, row)| y * (0.3 * row[k]).exp()).collect()
        };
        table.others = (0..pick(rng, &[1, 3])).map(other).collect();
    }
    let spoiled = rng.random_bool(0.4);
    if spoiled {
        spoil(&mut table, rng);
    }
    table.weights = rng
        .random_bool(0.3)
        .then(|| (0..rows).map(|i| pick(rng, &[f64::from(i < 5), 1.0, 1.0, 2.0, 30.0])).collect());
    if classes == 2 && rng.random_bool(0.3) {
        let (mean, spread) = (pick(rng, &[0.0, -2.0]), pick(rng, &[0.0, 0.3, 1.0]));
        table.offsets = Some((0..rows).map(|_| mean + spread * normal(rng)).collect());
    }
    // With too many free columns the classes become separable, and there is no solution to find.
    let free = |j| if j == 3 && rows > 100 { 0.0 } else { 1.0 };
    let mut settings = Settings {
        loss,
        huber_delta: Some(pick(rng, &[0.05, 1.0])),
        power: pick(rng, &[1.1, 1.5, 1.9]),
        l1_ratio: pick(rng, &[1.0, 1.0, 1.0, 0.9, 0.3, 0.0]),
        groups: rng
            .random_bool(0.3)
            .then(|| (0..columns).map(|_| rng.random_range(0..1 + columns / 3)).collect()),
        group_l1: pick(rng, &[0.0, 0.0, 0.4]),
        penalty_weights: rng
            .random_bool(0.3)
            .then(|| (0..columns).map(|j| free(j) * pick(rng, &[0.2, 1.0, 3.0])).collect()),
        positive: rng.random_bool(0.15),
        intercept: rng.random_bool(0.85) || spoiled,
        class_weight: (loss.classifies() && rng.random_bool(0.2)).then_some(ClassWeight::Balanced),
        standardize: Standardize::All(rng.random_bool(0.3)),
        alpha: Alpha::MaxOver(pick(rng, &[0.5, 1.1, 10.0, 100.0, 100.0, 1e3, 1e5])),
        seed,
        ..usual()
    };
    if !settings.positive && !spoiled && rng.random_bool(0.3) {
        let far = f64::INFINITY;
        let kinds = [
            (-far, far),
            (-far, 0.0),
            (0.0, far),
            (-0.2, 0.1),
            (-1e30, 0.3),
            (0.0, 0.0),
            (0.05, 0.4),
            (-far, -0.01),
            (0.02, 0.02),
        ];
        let is_grouped = settings.groups.is_some() || !table.others.is_empty();
        let count = |j: usize| {
            if is_grouped {
                3
            } else if j < 10 {
                kinds.len()
            } else {
                6
            }
        };
        settings.bounds = Some((0..columns).map(|j| pick(rng, &kinds[..count(j)])).unzip());
    }
    (table, settings, rng.random_bool(0.5))
}

#[test]
fn converged_means_optimal() {
    let seeds = std::env::var("NORMSGD_SEEDS").unwrap_or("0..250".into());
    let seeds: Vec<u64> = seeds.split("..").map(|seed| seed.parse().unwrap()).collect();
    let faults: Vec<String> = (seeds[0]..seeds[1])
        .filter_map(|seed| fault(problem(seed)).map(|fault| format!("seed {seed}: {fault}")))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// What is wrong with the fit of this problem, if anything.
fn fault((table, settings, sparse): (Table, Settings, bool)) -> Option<String> {
    let (data, seed, rng) =
        (table.data(sparse), settings.seed, &mut Rng::seed_from_u64(!settings.seed));
    let Fit { model, summary, .. } = fit(&data, &settings).unwrap();
    let alpha = summary.alpha;
    let describe = |what: &str| Some(format!("{what}: {} {summary:?}", settings.loss));
    match summary.status {
        Status::Converged => {}
        Status::Constant if settings.loss == Loss::Tanh => return None,
        _ => return describe("not converged"),
    }
    let reference = Reference::new(&table, &settings, alpha);
    let objective = reference.of(&model);
    if (objective - summary.objective).abs() > 1e-7 * objective + 1e-14 {
        return describe(&format!("the objective is {objective}"));
    }
    // The nonconvex loss is only stationary, so a longer search may leave its valley.
    let allowed = if settings.loss == Loss::Tanh { 1e-2 } else { 1e-6 };
    let best = reference.improve(
        &model,
        (400_000 / (table.y.len() * table.rows[0].len())).clamp(10, 100),
        rng,
    );
    let best = best.min(reference.descend(&model));
    if best < objective * (1.0 - allowed) - 1e-14 {
        return describe(&format!("a search found {best}"));
    }

    if settings.loss != Loss::Tanh && seed.is_multiple_of(3) {
        let path =
            fit(&data, &Settings { path: true, path_length: 9, ..settings.clone() }).unwrap();
        let unfinished = path.path.iter().find(|point| point.summary.status != Status::Converged);
        if unfinished.is_some()
            || (reference.of(&path.model) - objective).abs() > 2e-6 * objective + 1e-14
        {
            return describe(&format!(
                "the path has {:?}",
                unfinished.map_or(&path.summary, |point| &point.summary)
            ));
        }
    }

    // The gap of a rough solution must bound its distance from this one.
    let rough =
        fit(&data, &Settings { method: Solver::NormSgd, epochs: Some(3.0), ..settings.clone() })
            .unwrap()
            .summary;
    let bound = rough.objective - rough.gap.unwrap_or(f64::INFINITY);
    if bound > objective * (1.0 + 1e-7) + 1e-14
        || !rough.objective.is_finite()
        || rough.status == Status::Diverged
    {
        return describe(&format!("the rough run has {rough:?}"));
    }
    None
}

#[test]
fn the_check_finds_one_missing_column_among_thousands() {
    let table = Table::random(150, 7000, 1.0, Loss::Squared, 0, 1);
    let settings = Settings { loss: Loss::Squared, alpha: Alpha::MaxOver(5.0), ..usual() };
    let Fit { model, summary, .. } = solved(&table.data(false), &settings);
    let banned = *model.features.last().unwrap() as usize;
    let factors = (0..7000).map(|j| if j == banned { 1e3 } else { 1.0 }).collect();
    let without = Settings { penalty_weights: Some(factors), ..at(Loss::Squared, summary.alpha) };
    let (reference, wrong) = (
        Reference::new(&table, &settings, summary.alpha),
        solved(&table.data(false), &without).model,
    );
    assert!(reference.descend(&wrong) < reference.of(&wrong) * (1.0 - 1e-6));
    assert!(reference.descend(&model) > reference.of(&model) * (1.0 - 1e-9));
}

#[test]
fn counts_in_the_billions_converge() {
    let mut table = Table::random(1000, 8, 1.0, Loss::Squared, 0, 1);
    let rng = &mut Rng::seed_from_u64(1);
    for (y, row) in table.y.iter_mut().zip(&table.rows) {
        let mean = 1e9 * (0.3 * row[0]).exp();
        *y = (mean + mean.sqrt() * normal(rng)).round();
    }
    for divisor in [1e2, 1e6, 1e9, 1e12] {
        let settings = Settings { loss: Loss::Poisson, alpha: Alpha::MaxOver(divisor), ..usual() };
        let model = solved(&table.data(false), &settings).model;
        assert_close(model.weights[0], 0.3, 3.0 / divisor + 1e-4);
    }
}

#[test]
fn too_many_classes_for_their_rows_are_refused_at_once() {
    let y: Vec<f64> = (0..30_000).map(|i| f64::from(i / 3)).collect();
    let error = fit(&Table::of(&[&y], &y).data(false), &Settings::default()).unwrap_err();
    assert!(error.to_string().contains("10000 classes in 30000 rows"), "{error}");
}

#[test]
fn integer_weights_equal_repeated_rows() {
    for (seed, &loss) in (0..).zip(Loss::VARIANTS.iter().filter(|&&loss| loss != Loss::Tanh)) {
        let mut weighted = Table::random(15, 30, 1.0, loss, 2, seed);
        let counts = [1, 2, 0, 3, 1, 4, 0, 1, 2, 2, 1, 0, 3, 1, 1];
        let picks = (0..15).flat_map(|i| std::iter::repeat_n(i, counts[i]));
        let repeated = weighted.select(picks);
        weighted.weights = Some(counts.map(|count| count as f64).to_vec());
        let settings = Settings { loss, ..usual() };
        let [one, other] = [weighted, repeated]
            .map(|table| solved(&table.data(false), &settings).model.dense_weights(30));
        assert!(
            one.iter().zip(&other).all(|(a, b)| (a - b).abs() < 1e-9),
            "{loss}: {one:?} {other:?}"
        );
    }
}

/// If the support outgrows the rows here, conjugate gradients cannot bring it back.
#[test]
fn a_tiny_alpha_on_wide_data_converges() {
    for (seed, loss) in (0..).zip([Loss::Squared, Loss::Huber, Loss::Poisson]) {
        let settings = Settings {
            loss,
            huber_delta: Some(1.0),
            alpha: Alpha::MaxOver(1e5),
            seed: 1,
            ..usual()
        };
        assert_eq!(fault((Table::random(150, 7000, 0.3, loss, 0, seed), settings, false)), None);
    }
}

/// With more groups than rows the Hessian is singular, and only pinning takes groups out quickly.
#[test]
fn several_targets_on_wide_data_take_few_steps() {
    let steps = (0..9).map(|seed| {
        let mut table = Table::random(15, 30, 1.0, Loss::Tweedie, 0, seed);
        let other = |k: usize| {
            table.y.iter().zip(&table.rows).map(|(y, row)| y * (0.3 * row[k]).exp()).collect()
        };
        table.others = (0..3).map(other).collect();
        let settings = Settings { loss: Loss::Tweedie, alpha: Alpha::MaxOver(1e5), ..usual() };
        solved(&table.data(false), &settings).summary.newton_steps
    });
    assert!(steps.filter(|&steps| steps > 25).count() <= 2);
}

/// With columns this close, the optimum of a single-precision copy is not that of the data.
#[test]
fn the_finish_leaves_a_copy_whose_rounding_matters() {
    let mut table = Table::random(20_000, 60, 1.0, Loss::SquaredHinge, 2, 1);
    for row in &mut table.rows {
        (1..60).step_by(2).for_each(|j| row[j] = row[j - 1] * (1.0 + 1e-4 * row[j]));
    }
    let settings =
        Settings { loss: Loss::SquaredHinge, alpha: Alpha::MaxOver(1e7), seed: 1, ..usual() };
    assert_eq!(fault((table, settings, false)), None);
}

/// A sample of the rows misses the rare classes, and with them their curvature.
#[test]
fn many_rare_classes_converge() {
    let mut table = Table::random(6000, 6, 1.0, Loss::Squared, 0, 7);
    table.y.iter_mut().for_each(|y| *y = (*y / 2.5).exp().floor().min(30.0));
    let summary = solved(&table.data(false), &usual()).summary;
    assert!(summary.newton_steps < 30, "{summary:?}");
}

/// Large enough for single-precision working sets, sampled Gram matrices and conjugate gradients.
#[test]
fn the_routes_for_large_problems_reach_the_optimum() {
    let shapes =
        [(40_000, 40, 1.0, 2), (500, 1500, 1.0, 2), (3000, 3000, 0.005, 2), (2000, 1000, 0.01, 4)];
    for ((rows, columns, density, classes), groups) in
        shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)])
    {
        let table = Table::random(rows, columns, density, Loss::Logistic, classes, 5);
        let settings =
            Settings { groups: groups.then(|| (0..columns).map(|j| j / 4).collect()), ..usual() };
        let data = table.data(density < 1.0);
        let usual = solved(&data, &settings);
        let reference = Reference::new(&table, &settings, usual.summary.alpha);
        assert_close(reference.of(&usual.model), usual.summary.objective, 1e-10);
        let exact = solved(&data, &Settings { epochs: Some(0.0), tol: 1e-10, ..settings.clone() });
        assert_close(usual.summary.objective, reference.of(&exact.model), 1e-8);
    }
}

/// Here thousands of columns pull at once, and a stochastic method cannot tell them apart.
#[test]
fn far_more_columns_than_rows_take_few_steps() {
    for (loss, epochs) in
        [(Loss::Squared, None), (Loss::Squared, Some(0.0)), (Loss::Logistic, None)]
    {
        let data = Table::random(50, 30_000, 1.0, loss, 2, 6).data(false);
        let summary = solved(&data, &Settings { loss, epochs, ..usual() }).summary;
        assert!(summary.nonzeros <= 50 && summary.newton_steps < 80, "{summary:?}");
    }
}
