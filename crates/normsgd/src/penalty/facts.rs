/// What is known of a penalty and its prox.
///
/// The prox of g + h is that of h after that of g, if h's prox leaves a subgradient of g valid (Yu,
/// *On Decomposing the Proximal Map*). So a penalty lists what its prox `keeps`, and the things of
/// which it `needs` later ones to keep any one.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub(super) keeps: u8,
    pub(super) needs: u8,
    finite: bool,
}

impl Facts {
    /// A penalty that may be a constraint, and that can be part of no sum.
    pub const UNKNOWN: Self = Self::constraint(0, 0);

    /// No entry changes sign or leaves 0.
    pub(super) const SIGNS: u8 = 1;
    /// No two entries change order or part.
    pub(super) const ORDER: u8 = 2;
    /// The prox scales x.
    pub(super) const DIRECTION: u8 = 4;
    /// The prox clamps each entry, which is exact after any separable prox.
    pub(super) const CLAMPS: u8 = 8;
    /// The prox projects on a Euclidean ball, whose multiplier just adds to a ridge term.
    pub(super) const BALL: u8 = 16;

    pub(super) const fn finite(keeps: u8, needs: u8) -> Self {
        Self { keeps, needs, finite: true }
    }

    pub(super) const fn constraint(keeps: u8, needs: u8) -> Self {
        Self { keeps, needs, finite: false }
    }

    /// Those of a penalty that has these on its blocks.
    pub(super) fn side_by_side(parts: impl Iterator<Item = Self>) -> Self {
        // Ridge terms of unequal weights do not scale x as a ball does.
        let needs = !(Self::ORDER | Self::BALL);
        parts.fold(Self::finite(Self::SIGNS | Self::CLAMPS, needs), Self::and)
    }

    pub(super) fn and(self, other: Self) -> Self {
        // Whatever keeps the direction keeps the signs and the order too.
        let needs = |facts: Self| match facts.needs & (Self::SIGNS | Self::ORDER) {
            0 => facts.needs,
            _ => facts.needs | Self::DIRECTION,
        };
        Self {
            keeps: self.keeps & other.keeps,
            needs: needs(self) & needs(other),
            finite: self.finite && other.finite,
        }
    }

    /// Whether φ is finite everywhere, so that it constrains nothing.
    pub fn is_finite(self) -> bool {
        self.finite
    }
}
