//! The penalty's strength, or the rule that finds it.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The penalty's strength. As text it is a number, `auto`, `cv`, `cv-1se` or one like `max/100`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Spelling", into = "Spelling")]
pub enum Alpha {
    /// Chosen on held-out rows, as cheaply as is reliable. Where that cannot be done, it is
    /// [`Self::UNVALIDATED`].
    Auto,
    /// The alpha with the best cross-validated score.
    Cv,
    /// The largest alpha within one standard error of that score.
    Cv1se,
    /// `alpha_max` divided by this, where `alpha_max` is the smallest alpha with no penalised weight.
    MaxOver(f64),
    /// This value.
    Value(f64),
}

impl Alpha {
    /// What `auto` means with too few rows, with no exact finish, and on batches.
    pub const UNVALIDATED: Self = Self::MaxOver(100.0);

    /// Whether it asks for a full cross-validation.
    pub fn cross_validates(self) -> bool {
        matches!(self, Self::Cv | Self::Cv1se)
    }

    /// Its value where no rows are held out.
    pub(super) fn without_validation(self, alpha_max: f64) -> f64 {
        match self {
            Self::Value(alpha) => alpha,
            Self::MaxOver(divisor) => alpha_max / divisor,
            Self::Auto | Self::Cv | Self::Cv1se => Self::UNVALIDATED.without_validation(alpha_max),
        }
    }
}

impl FromStr for Alpha {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let named = [Self::Auto, Self::Cv, Self::Cv1se]
            .into_iter()
            .find(|alpha| alpha.to_string() == lower);
        let numbered = match lower.strip_prefix("max/") {
            Some(divisor) => divisor.parse().map(Self::MaxOver),
            None => lower.parse().map(Self::Value),
        };
        named.or(numbered.ok()).ok_or_else(|| {
            Error::Invalid(format!(
                "alpha must be a number, auto, cv, cv-1se or a share such as max/100, not {text:?}"
            ))
        })
    }
}

impl fmt::Display for Alpha {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => "auto".fmt(f),
            Self::Cv => "cv".fmt(f),
            Self::Cv1se => "cv-1se".fmt(f),
            Self::MaxOver(divisor) => write!(f, "max/{divisor}"),
            Self::Value(alpha) => alpha.fmt(f),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "alpha must be a number, auto, cv, cv-1se or a share such as max/100"
)]
enum Spelling {
    Number(f64),
    Text(String),
}

impl TryFrom<Spelling> for Alpha {
    type Error = Error;

    fn try_from(spelling: Spelling) -> Result<Self> {
        match spelling {
            Spelling::Number(alpha) => Ok(Self::Value(alpha)),
            Spelling::Text(text) => text.parse(),
        }
    }
}

impl From<Alpha> for Spelling {
    fn from(alpha: Alpha) -> Self {
        if let Alpha::Value(alpha) = alpha {
            Self::Number(alpha)
        } else {
            Self::Text(alpha.to_string())
        }
    }
}
