//! The arrays of a parameter, walked together.

/// Consecutive entries of one tensor. Moments that the rule does not keep are empty.
pub struct Entries<'a> {
    pub x: &'a mut [f32],
    pub grad: &'a [f32],
    pub z: &'a mut [f32],
    pub m: &'a mut [f32],
    pub v: &'a mut [f32],
}

impl<'a> Entries<'a> {
    /// Splits off the first `len` entries, if any are left.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Option<Entries<'a>> {
        #[inline(always)]
        fn front<'a>(values: &mut &'a mut [f32], len: usize) -> &'a mut [f32] {
            values.split_off_mut(..len).unwrap_or_default()
        }
        let len = len.min(self.z.len());
        (len > 0).then(|| Entries {
            x: front(&mut self.x, len),
            grad: self.grad.split_off(..len).unwrap_or_default(),
            z: front(&mut self.z, len),
            m: front(&mut self.m, len),
            v: front(&mut self.v, len),
        })
    }

    /// Calls `step` with the place, x, gradient, z, m and v of each entry.
    #[inline(always)]
    pub fn each(
        &mut self,
        spare: &mut [Vec<f32>; 2],
        mut step: impl FnMut(usize, &mut f32, f32, &mut f32, &mut f32, &mut f32),
    ) {
        let len = self.z.len();
        let [spare_m, spare_v] = spare;
        let (m, v) = (or_zeros(self.m, spare_m, len), or_zeros(self.v, spare_v, len));
        let (x, grad) = (&mut self.x[..len], &self.grad[..len]);
        for i in 0..len {
            step(i, &mut x[i], grad[i], &mut self.z[i], &mut m[i], &mut v[i]);
        }
    }
}

/// A moment, or zeros in its place if the rule does not keep it.
#[inline(always)]
pub fn or_zeros<'a>(values: &'a mut [f32], spare: &'a mut Vec<f32>, len: usize) -> &'a mut [f32] {
    if values.is_empty() {
        spare.clear();
        spare.resize(len, 0.0);
        &mut spare[..len]
    } else {
        &mut values[..len]
    }
}
