//! Fits on rows that Python keeps in parts. The solver's messages cross as MessagePack.

use crate::convert::{Result, carried};
use crate::job::{self, Reporter};
use crate::linear::{self, Coefficients, DenseModel, Targets};
use crate::matrix::Input;
use crate::table::Encoded;
use normsgd::linear::partitions::{Answer, Layout, Partitions, Request, Transform};
use normsgd::linear::{Job, Values};
use normsgd::{Monitor, Progress};
use numpy::ToPyArray;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyTuple};
use pythonize::depythonize;
use serde::{Serialize, de::DeserializeOwned};
use std::sync::{Arc, Mutex, mpsc};
use std::{ops::Range, panic, thread};

fn encode(message: &impl Serialize) -> normsgd::Result<Vec<u8>> {
    rmp_serde::to_vec(message).map_err(|error| normsgd::Error::External(error.into()))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> normsgd::Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| normsgd::Error::External(error.into()))
}

type Call = Box<dyn FnOnce(Python) + Send>;

/// The thread that asked for the fit. It makes every call into Python, so that Dask finds the
/// client and the settings that it would for the user, and Ctrl-C ends any wait.
struct Caller {
    calls: mpsc::Sender<Call>,
    reporter: Arc<Reporter>,
    latest: Mutex<Option<Progress>>,
}

impl Caller {
    fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> normsgd::Result<T> {
        let (reporter, latest) =
            (self.reporter.clone(), self.latest.lock().ok().and_then(|mut latest| latest.take()));
        let (reply, replied) = mpsc::channel();
        let call = move |py: Python| {
            let reported = match (&*reporter, latest) {
                (Some(reporter), Some(Progress { stage, done })) => {
                    reporter.call1(py, (stage, done)).map(drop)
                }
                _ => Ok(()),
            };
            reply.send(reported.and_then(|()| work(py))).expect("the solver waits");
        };
        self.calls.send(Box::new(call)).expect("the caller waits for the solver");
        replied.recv().expect("each call replies").map_err(carried)
    }
}

impl Monitor for Caller {
    fn progress(&self, progress: Progress) {
        if let Ok(mut latest) = self.latest.lock() {
            *latest = Some(progress);
        }
    }
}

/// A `_dask.cluster.Cluster`.
struct Remote {
    cluster: Arc<Py<PyAny>>,
    layout: Layout,
    caller: Arc<Caller>,
}

impl Remote {
    fn new(cluster: Bound<PyAny>, caller: Arc<Caller>) -> PyResult<Self> {
        let layout = depythonize(&cluster.getattr("layout")?)?;
        Ok(Self { cluster: Arc::new(cluster.unbind()), layout, caller })
    }
}

impl Partitions for Remote {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn ask(&self, request: &Request, partitions: Range<usize>) -> normsgd::Result<Answer> {
        let (cluster, arguments) =
            (self.cluster.clone(), (encode(request)?, partitions.start, partitions.end));
        let answer: PyBackedBytes = self
            .caller
            .call(move |py| Ok(cluster.bind(py).call_method1("ask", arguments)?.extract()?))?;
        decode(&answer)
    }

    fn transform(&self, transform: &Transform) -> normsgd::Result<Arc<dyn Partitions>> {
        let (cluster, caller, transform) =
            (self.cluster.clone(), self.caller.clone(), encode(transform)?);
        Ok(Arc::new(self.caller.call(move |py| {
            Self::new(cluster.bind(py).call_method1("transform", (transform,))?, caller)
        })?))
    }
}

#[pyfunction]
pub fn fit_partitions<'py>(
    cluster: Bound<'py, PyAny>,
    keywords: &Bound<PyDict>,
    start: Option<Coefficients>,
    reporter: Reporter,
) -> Result<Bound<'py, PyDict>> {
    let (py, settings, (calls, inbox)) =
        (cluster.py(), linear::settings(keywords)?, mpsc::channel::<Call>());
    let caller = Arc::new(Caller { calls, reporter: Arc::new(reporter), latest: Mutex::default() });
    let parts = Arc::new(Remote::new(cluster, caller.clone())?);
    let start = start.as_ref().map(|start| start.of(parts.layout.columns)).transpose()?;
    let start = start.as_ref().map(DenseModel::model);
    let solve = move || {
        Job { start: start.as_ref(), monitor: &*caller, checkpoints: None }
            .fit_partitions(parts, &settings)
    };
    let solver = thread::Builder::new().spawn(solve).map_err(PyErr::from)?;
    let fit = py.detach(move || {
        // The calls end when the solver has dropped its last `Caller`.
        inbox.into_iter().for_each(Python::attach);
        solver.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })?;
    linear::outcome(py, fit)
}

/// One part's answer, given its number and that of its first row. Its matrix must store no entry twice.
#[pyfunction]
pub fn answer(
    py: Python,
    request: &[u8],
    place: (usize, u64),
    x: Input,
    targets: Targets,
    threads: usize,
) -> Result<Vec<u8>> {
    let (x, (partition, first_row)) = (x.stored()?, place);
    let join = targets.joiner()?;
    py.detach(|| {
        job::passes(x.len(), Some(threads), || {
            let data = join(x.by_rows()?)?;
            let rows = first_row..first_row + data.x().rows() as u64;
            let data = data.numbered(vec![rows])?;
            Ok(encode(&decode::<Request>(request)?.answer(partition, &data)?)?)
        })
    })
}

/// The sum of the answers, taken in their order.
#[pyfunction]
pub fn merge(py: Python, answers: Vec<PyBackedBytes>) -> Result<Vec<u8>> {
    py.detach(|| {
        let mut sum = Answer::default();
        for answer in &answers {
            sum.merge(decode(answer)?);
        }
        Ok(encode(&sum)?)
    })
}

#[pyfunction]
pub fn transform_part(py: Python, transform: &[u8], x: Input, threads: usize) -> Result<Encoded> {
    let x = x.stored()?;
    py.detach(|| {
        job::passes(x.len(), Some(threads), || {
            Ok(Encoded(decode::<Transform>(transform)?.apply(&x.by_rows()?)))
        })
    })
}

/// The number of stored values, the bytes of each, and the bytes of their indices.
#[pyfunction]
pub fn measure(x: Input) -> Result<(usize, usize, usize)> {
    let x = x.stored()?;
    let x = x.by_rows()?;
    let indices = x.pattern().map_or(0, |(starts, all)| size_of_val(starts) + size_of_val(all));
    Ok((x.stored(), if matches!(x.values(), Values::F32(_)) { 4 } else { 8 }, indices))
}

/// A copy of the matrix as the fields of an `_arrays.Matrix`, which can be pickled.
#[pyfunction]
pub fn arrays<'py>(py: Python<'py>, encoded: &Encoded) -> PyResult<Bound<'py, PyTuple>> {
    let x = &encoded.0;
    let values = match x.values() {
        Values::F32(values) => values.to_pyarray(py).into_any(),
        Values::F64(values) => values.to_pyarray(py).into_any(),
    };
    let indices = x.pattern().map(|(starts, indices)| {
        let starts: Vec<i64> = starts.iter().map(|&start| start as i64).collect();
        (starts.to_pyarray(py), bytemuck::cast_slice::<u32, i32>(indices).to_pyarray(py))
    });
    let layout = if indices.is_some() { "csr" } else { "rows" };
    (layout, (x.rows(), x.columns()), values, indices).into_pyobject(py)
}
