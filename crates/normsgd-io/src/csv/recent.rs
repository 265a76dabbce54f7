//! The cells of fields that were seen lately, which a column of categories repeats again and again.

use crate::table::{Table, Use};
use crate::text::number::last_words;
use std::ops::Range;

const SLOT_BITS: u32 = 12;

/// A cache with one slot for each field, so that a search takes no loop and one branch.
///
/// A slot has a field as it stands in the text, its column and length, and then its cell. Cells
/// refer to the words of one table, and last as long as those.
pub(super) struct Recent(Box<[[u64; 5]; 1 << SLOT_BITS]>);

impl Default for Recent {
    fn default() -> Self {
        Self(bytemuck::zeroed_box())
    }
}

impl Recent {
    /// One more cell of `table` for `text[field]`, unless that is not UTF-8.
    #[inline(always)]
    pub fn cell(
        &mut self,
        table: &mut Table,
        (column, wanted): (usize, Use),
        text: &[u8],
        field: Range<usize>,
    ) -> Option<f64> {
        let Some([a, b, c]) = last_words(&text[..field.end], field.len(), 0) else {
            return parse(table, column, wanted, &text[field]);
        };
        let d = (column as u64 + 1) << 8 | field.len() as u64;
        let mix = |word: u64| word.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = mix(mix(a ^ b.rotate_left(23) ^ d).rotate_left(32) ^ c ^ c >> 32);
        let slot = &mut self.0[(hash >> (64 - SLOT_BITS)) as usize];
        if (slot[0] ^ a) | (slot[1] ^ b) | (slot[2] ^ c) | (slot[3] ^ d) == 0 {
            return Some(table.again(f64::from_bits(slot[4])));
        }
        let cell = parse(table, column, wanted, &text[field])?;
        *slot = [a, b, c, d, cell.to_bits()];
        Some(cell)
    }
}

#[inline(never)]
fn parse(table: &mut Table, column: usize, wanted: Use, field: &[u8]) -> Option<f64> {
    table.cell(column, &super::records::value(field), wanted)
}
