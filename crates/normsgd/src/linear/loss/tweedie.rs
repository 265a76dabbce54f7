use super::facts::{Convexity, Domain, Facts, Link, Parameter, Pointwise, Terms};
use super::math::{exp, exp_excess, ln, max};

/// e^((2−p)u)/(2 − p) + y e^((1−p)u)/(p − 1), less its least value: half the Tweedie deviance of
/// a power p between 1 and 2, for amounts that are often exactly 0.
pub struct Tweedie {
    power: f64,
}

impl Pointwise for Tweedie {
    const FACTS: Facts = Facts {
        domain: Domain::NonNegative,
        link: Link::Log,
        convexity: Convexity::Convex,
        parameter: Some(Parameter::Power),
        constant_is_exact: true,
    };

    /// The formula below keeps its digits up to the ends, where it is Poisson's and Gamma's.
    fn new(power: f64) -> Self {
        Self { power: power.clamp(1.0 + 1e-12, 2.0 - 1e-12) }
    }

    #[inline(always)]
    fn at(&self, u: f64, y: f64) -> Terms {
        let (a, b, log_y) = (2.0 - self.power, self.power - 1.0, ln(max(y, f64::MIN_POSITIVE)));
        // The same in the logarithm d of mean/y, where no terms cancel.
        let (d, scale, own) = (u - log_y, exp(a * log_y), exp(a * u));
        let (rising, falling) = (exp(a * d), exp(-b * d));
        let (above, below) = (exp_excess(a * d, rising), exp_excess(-b * d, falling));
        let (value, slope, curvature) = match y > 0.0 {
            true => (
                scale * (above / a + below / b),
                scale * (above - below + d),
                scale * (a * rising + b * falling),
            ),
            false => (own / a, own, a * own),
        };
        Terms { value, slope, curvature, damped: max(curvature, if y > 0.0 { scale } else { own }) }
    }

    fn best_constant(&self, mean: f64) -> f64 {
        mean.ln()
    }

    fn max_slope(&self) -> Option<f64> {
        None
    }

    fn gap_share(&self, s: f64, _: f64) -> f64 {
        1.0 - s
    }
}
