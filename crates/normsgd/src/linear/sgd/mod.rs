//! The stochastic methods on a linear model, with steps chosen from the data.

mod descent;
mod epoch;
mod measure;
mod options;
mod record;
mod run;
mod state;
mod tuning;

pub(super) use descent::{Saver, Task, is_settled};
pub(super) use options::{EPOCHS, Options, SETTLING_EPOCHS};
pub(super) use record::{DescentRecord, RunRecord};
pub(super) use run::{Descended, Run};
pub(super) use state::WeightState;
