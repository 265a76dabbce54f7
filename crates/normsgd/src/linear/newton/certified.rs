//! A point with its certificate and its status.

use crate::Status;
use crate::linear::problem::{Certificate, Point, Problem};

#[derive(Clone)]
pub(crate) struct Certified {
    pub point: Point,
    pub certificate: Certificate,
    pub status: Status,
}

impl Certified {
    pub fn new(problem: &Problem, alpha: f64, point: Point) -> Self {
        Self { certificate: problem.certify(alpha, &point), point, status: Status::Stalled }
    }

    /// Makes the status say what the certificate shows.
    pub fn judged(self, tol: f64) -> Self {
        let status = match self.status {
            Status::Interrupted | Status::Diverged => self.status,
            _ if self.certificate.error() <= tol => Status::Converged,
            Status::Converged => Status::Stalled,
            status => status,
        };
        Self { status, ..self }
    }
}
