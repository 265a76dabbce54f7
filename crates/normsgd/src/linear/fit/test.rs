//! Scoring a fitted model on other rows.

use crate::error::{Result, ensure};
use crate::linear::data::{Data, Weighting};
use crate::linear::loss::Criterion;
use crate::linear::matrix::{Design, HeldDesign};
use crate::linear::model::Model;
use crate::linear::problem::Memory;
use crate::linear::scores::{HeldOut, ScoreSums};
use serde::{Deserialize, Serialize};

/// Scores a fit's model, beside the best constant model of its training rows, on test rows that
/// may come a block at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    criterion: Criterion,
    weighting: Weighting,
    /// The model and the baseline, each with its sums so far.
    models: [(Model, ScoreSums); 2],
    rows: usize,
}

impl Test {
    pub(super) fn new(criterion: Criterion, weighting: Weighting, models: [Model; 2]) -> Self {
        Self {
            criterion,
            weighting,
            models: models.map(|model| (model, ScoreSums::default())),
            rows: 0,
        }
    }

    /// The same test, for rows that have only the columns of [`Model::features`].
    pub fn on_used_columns(mut self) -> Self {
        (0..).zip(&mut self.models[0].0.features).for_each(|(place, column)| *column = place);
        self
    }

    /// Adds rows with the columns of the training data. Their labels must be among its classes.
    pub fn add(&mut self, data: &Data<impl Design>) -> Result<()> {
        let (data, columns) = (data.view(), data.x().form().columns);
        let wanted = self.models[0].0.features.last().map_or(0, |&j| j as usize + 1);
        ensure!(wanted <= columns, "the model has a weight on a column that the test rows lack");
        let width = if self.criterion.loss.classifies() { 1 } else { self.criterion.outputs };
        ensure!(data.targets.width == width, "each test row needs {width} targets");
        let targets = self.weighting.apply(&data.targets, &data.numbers(0))?;
        let weight = targets.total_weight();
        if weight > 0.0 {
            let rows = Memory::new(HeldDesign::Borrowed(data.x), targets);
            self.rows += rows.picks().len();
            for (model, sums) in &mut self.models {
                let w = [model.dense_weights(columns), model.intercept.clone()].concat();
                sums.merge(rows.score(self.criterion, &w, true), weight);
            }
        }
        Ok(())
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The scores on the rows so far.
    pub fn scores(&self) -> HeldOut {
        let (loss, class_factors) = (self.criterion.loss, &self.weighting.class_factors);
        let [model, baseline] = self.models.each_ref().map(|(_, sums)| sums.clone().closed());
        HeldOut {
            scores: model.scores(loss, class_factors),
            baseline: baseline.baseline(loss, class_factors),
        }
    }
}
