//! Numbers in the fewest bytes that hold them exactly.

use bytemuck::Pod;
use normsgd::simd;

/// A number that may fit one byte, or else half its own.
///
/// What is written as `f32` can be read as `f64`, and the reverse if it fitted.
pub(crate) trait Item: Pod + PartialEq + Send + Sync {
    type Tiny: Narrower<Self>;
    type Narrow: Narrower<Self>;
}

pub(crate) trait Narrower<T>: Pod {
    /// Any value will do for one that does not fit.
    fn of(wide: T) -> Self;

    fn widen(self) -> T;
}

macro_rules! item {
    ($wide:ty, $tiny:ty, $narrow:ty, $to_tiny:expr) => {
        impl Item for $wide {
            type Tiny = $tiny;
            type Narrow = $narrow;
        }
        item!($wide, $tiny, $to_tiny);
        item!($wide, $narrow, |wide| wide as $narrow);
    };
    ($wide:ty, $narrow:ty, $convert:expr) => {
        impl Narrower<$wide> for $narrow {
            #[inline(always)]
            fn of(wide: $wide) -> Self {
                let convert: fn($wide) -> Self = $convert;
                convert(wide)
            }

            #[inline(always)]
            fn widen(self) -> $wide {
                self.into()
            }
        }
    };
}
item!(u32, u8, u16, |wide| wide as u8);
item!(u64, u8, u32, |wide| wide as u8);
// These sums leave a small whole number in the lowest bits. Unlike a cast, they vectorise.
item!(f32, i8, f32, |wide| (wide + (3 << 22) as f32).to_bits() as i8);
item!(f64, i8, f32, |wide| (wide + (3_u64 << 51) as f64).to_bits() as i8);

/// The items as `N`, if that is smaller and loses nothing.
pub(super) fn narrowed<T: Item, N: Narrower<T>>(items: &[T]) -> Option<Vec<N>> {
    const PIECE: usize = 1024;
    if size_of::<N>() == size_of::<T>() {
        return None;
    }
    simd::vectorized(
        #[inline(always)]
        || {
            let mut narrow = Vec::with_capacity(items.len());
            for items in items.chunks(PIECE) {
                if !items.iter().fold(true, |all, &item| all & (N::of(item).widen() == item)) {
                    return None;
                }
                narrow.extend(items.iter().map(|&item| N::of(item)));
            }
            Some(narrow)
        },
    )
}
