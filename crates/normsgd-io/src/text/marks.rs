//! The positions of separators, found 64 bytes at a time.
//!
//! With them known in advance, parsing one field need not wait for the one before it.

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
        for (index, block) in blocks.iter().enumerate() {
            let mut bits = bits(block, &wanted);
            let slots = &mut self.0[count..count + 64];
            count += bits.count_ones() as usize;
            // Writing past the last mark is cheaper than a branch after each one.
            for slots in slots.as_chunks_mut::<8>().0 {
                for slot in slots {
                    *slot = 64 * index as u32 + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if bits == 0 {
                    break;
                }
            }
        }
        for at in (text.len() - rest.len()..text.len()).filter(|&at| wanted(text[at])) {
            self.0[count] = at as u32;
            count += 1;
        }
        &mut self.0[..count]
    }
}

/// One bit for each byte of the block.
#[inline(always)]
fn bits(block: &[u8; 64], wanted: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(wanted(byte));
    }
    let mut bits = 0;
    for (index, &flags) in flags.as_chunks::<8>().0.iter().enumerate() {
        // The product gathers the eight flags in its top byte.
        bits |= u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index);
    }
    bits
}
