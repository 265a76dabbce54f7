//! `normsgd._normsgd`: converts between Python's values and the libraries'. The package's public
//! names are written in Python, on top of these functions.

mod compare;
mod convert;
mod function;
mod job;
mod libsvm;
mod linear;
mod lowrank;
mod matrix;
mod minimize;
mod model_file;
mod network;
mod objective;
mod partitions;
mod penalty;
mod stream;
mod table;
mod video;

#[pyo3::pymodule]
mod _normsgd {
    use pyo3::prelude::*;
    use std::ffi::OsString;

    #[pymodule_export]
    use crate::compare::{compare_defaults, compare_function};
    #[pymodule_export]
    use crate::libsvm::read_libsvm;
    #[pymodule_export]
    use crate::linear::{classifies, fit_linear, linear_defaults, predict};
    #[pymodule_export]
    use crate::lowrank::{fit_lowrank, low_rank, lowrank_defaults, sparse, transform};
    #[pymodule_export]
    use crate::minimize::{Run, minimize, minimize_defaults};
    #[pymodule_export]
    use crate::model_file::{load_model, save_model};
    #[pymodule_export]
    use crate::network::{network_shrink, network_step};
    #[pymodule_export]
    use crate::partitions::{answer, arrays, fit_partitions, measure, merge, transform_part};
    #[pymodule_export]
    use crate::penalty::{penalty_prox, penalty_value};
    #[pymodule_export]
    use crate::stream::Stream;
    #[pymodule_export]
    use crate::table::{Encoded, Encoder, merge_profiles, profile};
    #[pymodule_export]
    use crate::video::{FrameLevels, save_background, separate_video};

    #[pymodule_export]
    const MAX_CLASSES: usize = normsgd::linear::MAX_CLASSES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python, args: Vec<OsString>) -> u8 {
        py.detach(|| normsgd_cli::run(args))
    }
}
