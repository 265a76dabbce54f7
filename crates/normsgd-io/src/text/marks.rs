//! The positions of separators, found 64 bytes at a time.
//!
//! With them known in advance, parsing one field need not wait for the one before it.

/// For each byte, the places of its set bits.
const PLACES: [[u32; 8]; 256] = {
    let (mut places, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut count) = (byte as u32, 0);
        while bits != 0 {
            (places[byte][count], count) = (bits.trailing_zeros(), count + 1);
            bits &= bits - 1;
        }
        byte += 1;
    }
    places
};

/// Room for the positions, kept from chunk to chunk.
#[derive(Default)]
pub(crate) struct Marks(Vec<u32>);

impl Marks {
    /// The offsets of the `wanted` bytes. Call it inside [`normsgd::simd::vectorized`].
    #[inline(always)]
    pub fn find(&mut self, text: &[u8], wanted: impl Fn(u8) -> bool) -> &mut [u32] {
        if self.0.len() < text.len() + 64 {
            self.0 = vec![0; text.len() * 9 / 8 + 64];
        }
        let (blocks, rest) = text.as_chunks::<64>();
        let mut count = 0;
        for (start, block) in (0..).step_by(64).zip(blocks) {
            let mut flags = [0; 64];
            for (flag, &byte) in flags.iter_mut().zip(block) {
                *flag = u8::from(wanted(byte));
            }
            for (k, &flags) in flags.as_chunks::<8>().0.iter().enumerate() {
                // The product gathers the eight flags in its top byte.
                let bits = u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                // Writing past the last mark is cheaper than a branch after each one.
                for (slot, place) in self.0[count..count + 8].iter_mut().zip(PLACES[bits as usize])
                {
                    *slot = start + 8 * k as u32 + place;
                }
                count += bits.count_ones() as usize;
            }
        }
        for at in (text.len() - rest.len()..text.len()).filter(|&at| wanted(text[at])) {
            self.0[count] = at as u32;
            count += 1;
        }
        &mut self.0[..count]
    }
}
