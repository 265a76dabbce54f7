//! A layout from outside the library, which has only what the trait requires.

use crate::*;

/// Bytes, column by column.
struct Bytes(Vec<Vec<i8>>);

impl Design for Bytes {
    fn form(&self) -> Form {
        let (rows, columns) = (self.0[0].len(), self.0.len());
        Form { rows, columns, stored: rows * columns, is_sparse: false, is_single: true }
    }

    fn gather(&self, picks: Picks, columns: &[u32], _: bool) -> Matrix<'static> {
        let row = |i: usize| columns.iter().map(move |&j| f32::from(self.0[j as usize][i]));
        Matrix::dense(picks.len(), columns.len(), Vec::from_iter(picks.iter().flat_map(row)))
            .unwrap()
    }
}

#[test]
fn another_layout_gives_the_same_models() {
    for (loss, classes, rows, columns, alpha, method) in [
        (Loss::Logistic, 2, 3000, 40, Alpha::Auto, Solver::Auto),
        (Loss::Logistic, 3, 300, 60, Alpha::MaxOver(20.0), Solver::Auto),
        (Loss::Squared, 0, 200, 6000, Alpha::Cv, Solver::Auto),
        (Loss::Huber, 0, 500, 30, Alpha::MaxOver(20.0), Solver::NormSgd),
    ] {
        let mut table = Table::random(rows, columns, 1.0, loss, classes, 1);
        table.rows.iter_mut().flatten().for_each(|a| *a = a.round());
        let bytes = Bytes(
            (0..columns).map(|j| table.rows.iter().map(|row| row[j] as i8).collect()).collect(),
        );
        let (data, settings) = (
            Data::new(bytes, &table.y[..]).unwrap(),
            Settings { loss, alpha, method, path_length: 20, ..usual() },
        );
        let (own, usual) =
            (fit(&data, &settings).unwrap(), fit(&table.data(false), &settings).unwrap());
        assert_eq!(own.summary.status, usual.summary.status);
        assert_close(own.summary.objective, usual.summary.objective, 1e-6);
        let scores = own.model.apply_with_offsets(Output::Scores, data.x(), None).unwrap();
        assert_close(
            scores[7],
            own.model.apply(Output::Scores, table.data(false).x()).unwrap()[7],
            1e-12,
        );
    }
}
