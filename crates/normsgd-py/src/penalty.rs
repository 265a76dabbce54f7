//! Penalties, from the descriptions that `penalties.py` gives.

use crate::convert::{Result, carried, invalid};
use crate::function::Function;
use normsgd::penalty::{
    Blocks, Bounds, ElasticNet, GroupLasso, L1, L1Ball, L2Ball, Nuclear, Simplex, SortedL1, Sum,
    TotalVariation, make_uniform,
};
use normsgd::{Penalty, Structure};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::sync::{Arc, Mutex};

pub type Boxed = Box<dyn Penalty + Send>;

/// An exception from a callback that the library expects never to fail, kept to be raised later.
#[derive(Clone, Default)]
pub struct Pending(Arc<Mutex<Option<PyErr>>>);

impl Pending {
    pub fn keep(&self, exception: PyErr) {
        self.0.lock().expect("nothing panics under this lock").get_or_insert(exception);
    }

    pub fn raise(&self) -> PyResult<()> {
        self.0.lock().expect("nothing panics under this lock").take().map_or(Ok(()), Err)
    }
}

/// The user's own prox, value and members.
struct Custom {
    prox: Function,
    value: Function,
    members: Option<Function>,
    /// Whether the prox takes a step for each entry.
    separable: bool,
    pending: Pending,
}

impl Penalty for Custom {
    fn value(&self, x: &[f64]) -> f64 {
        Python::attach(|py| self.value.at(py, x)?.extract()).unwrap_or_else(|exception| {
            self.pending.keep(exception);
            f64::NAN
        })
    }

    fn prox(&mut self, z: &[f64], lambda: f64, x: &mut [f64]) -> normsgd::Result<()> {
        Python::attach(|py| {
            let result = self.prox.with(py, z, lambda)?;
            self.prox.copy(&result, x)
        })
        .map_err(carried)
    }

    fn fit_metric(&self, metric: &mut [f64]) {
        if !self.separable {
            make_uniform(metric);
        }
    }

    fn prox_in(
        &mut self,
        metric: &[f64],
        z: &[f64],
        lambda: f64,
        x: &mut [f64],
    ) -> normsgd::Result<()> {
        if !self.separable {
            return self.prox(z, lambda * metric.first().unwrap_or(&1.0), x);
        }
        Python::attach(|py| {
            let steps = self.prox.new_array(py, &Vec::from_iter(metric.iter().map(|d| lambda * d)));
            let result = self.prox.with(py, z, steps)?;
            self.prox.copy(&result, x)
        })
        .map_err(carried)
    }

    fn structure(&self, x: &[f64]) -> Structure {
        if self.members.is_none() {
            Structure::support(x)
        } else {
            Structure::support(&self.members(x))
        }
    }

    fn members(&self, x: &[f64]) -> Vec<f64> {
        let Some(members) = &self.members else { return x.iter().map(|x| x.abs()).collect() };
        Python::attach(|py| vector(members.at(py, x)?)).unwrap_or_else(|exception| {
            self.pending.keep(exception);
            Vec::new()
        })
    }
}

fn vector<T: Element + Copy>(array: Bound<PyAny>) -> PyResult<Vec<T>> {
    Ok(array.extract::<PyReadonlyArray1<T>>()?.as_slice()?.to_vec())
}

/// The penalty that a tuple of a name and arguments describes.
pub fn build(description: &Bound<PyTuple>, pending: &Pending) -> Result<Boxed> {
    let item = |index| description.get_item(index);
    let number = |index| item(index)?.extract::<f64>();
    Ok(match &*item(0)?.extract::<String>()? {
        "l1" => Box::new(L1::new(number(1)?)?),
        "weighted-l1" => Box::new(L1::weighted(vector(item(1)?)?)?),
        "elastic-net" => Box::new(ElasticNet::new(number(1)?, number(2)?)?),
        "group-lasso" => Box::new(GroupLasso::sparse(&vector(item(1)?)?, number(2)?, number(3)?)?),
        "nuclear" => Box::new(Nuclear::new(item(1)?.extract()?, item(2)?.extract()?, number(3)?)?),
        "bounds" => Box::new(Bounds::new(number(1)?, number(2)?)?),
        "bounds-each" => Box::new(Bounds::each(vector(item(1)?)?, vector(item(2)?)?)?),
        "l1-ball" => Box::new(L1Ball::new(number(1)?)?),
        "l2-ball" => Box::new(L2Ball::new(number(1)?)?),
        "simplex" => Box::new(Simplex::new(number(1)?)?),
        "total-variation" => Box::new(TotalVariation::new(number(1)?)?),
        "sorted-l1" => Box::new(SortedL1::new(vector(item(1)?)?)?),
        "sum" => {
            let terms = item(1)?.extract::<Vec<Bound<PyTuple>>>()?;
            Box::new(Sum::new(
                terms.iter().map(|term| build(term, pending)).collect::<Result<_>>()?,
            )?)
        }
        "blocks" => {
            let mut blocks = Blocks::default();
            for (len, block) in item(1)?.extract::<Vec<(usize, Bound<PyTuple>)>>()? {
                blocks = blocks.then(len, build(&block, pending)?);
            }
            Box::new(blocks)
        }
        "custom" => {
            let shape: Vec<usize> = item(3)?.extract()?;
            let prox = Function::new(item(1)?.unbind(), "prox", &shape);
            let value = Function::new(item(2)?.unbind(), "value", &shape);
            let members = Some(item(4)?).filter(|members| !members.is_none());
            let members =
                members.map(|members| Function::new(members.unbind(), "structure", &shape));
            let separable = item(5)?.is_truthy()?;
            Box::new(Custom { prox, value, members, separable, pending: pending.clone() })
        }
        name => return invalid(format!("there is no penalty called {name}")),
    })
}

/// Runs `job` on the described penalty, for an x of `len` entries.
fn with_penalty<T: Send>(
    description: &Bound<PyTuple>,
    len: usize,
    job: impl FnOnce(Boxed) -> normsgd::Result<T> + Send,
) -> Result<T> {
    let pending = Pending::default();
    let penalty = build(description, &pending)?;
    penalty.check(len)?;
    let result = description.py().detach(|| job(penalty));
    pending.raise()?;
    Ok(result?)
}

#[pyfunction]
pub fn penalty_value(description: &Bound<PyTuple>, x: PyReadonlyArray1<f64>) -> Result<f64> {
    let x = x.as_slice()?;
    with_penalty(description, x.len(), |penalty| Ok(penalty.value(x)))
}

#[pyfunction]
pub fn penalty_prox<'py>(
    description: &Bound<'py, PyTuple>,
    z: PyReadonlyArray1<f64>,
    prox_step: f64,
) -> Result<Bound<'py, PyArray1<f64>>> {
    if !(prox_step.is_finite() && prox_step >= 0.0) {
        return invalid(format!("prox_step must be a finite number, 0 or more, not {prox_step}"));
    }
    let z = z.as_slice()?;
    let mut x = vec![0.0; z.len()];
    with_penalty(description, z.len(), |mut penalty| penalty.prox(z, prox_step, &mut x))?;
    Ok(x.into_pyarray(description.py()))
}
