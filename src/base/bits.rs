//! Sets of small integers, one bit each.

use std::array;
use std::hint::select_unpredictable;
use std::ops::{BitAnd, BitOr, Not};

use super::Result;
use super::{Buf, Heap};

/// The number of entity indices that a page or a block covers.
pub(crate) const PAGE: usize = 256;

/// The positions of a word's set bits, lowest first.
#[inline(always)]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// The same bit of four words, side by side. Compilers do not vectorise this by themselves.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
pub(crate) fn bit_of_each(words: [u32; 4], bit: usize) -> u32 {
    use std::arch::x86_64::*;
    let [a, b, c, d] = words.map(u32::cast_signed);
    // SAFETY: the target has these instructions.
    unsafe {
        let signs = _mm_sll_epi32(_mm_setr_epi32(a, b, c, d), _mm_cvtsi32_si128(31 - bit as i32));
        _mm_movemask_ps(_mm_castsi128_ps(signs)) as u32
    }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline(always)]
pub(crate) fn bit_of_each(words: [u32; 4], bit: usize) -> u32 {
    words.iter().rev().fold(0, |bits, word| bits << 1 | word >> bit & 1)
}

/// Where a byte first occurs, or 32.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
pub(crate) fn position_of_byte(bytes: &[u8; 32], wanted: u8) -> usize {
    use std::arch::x86_64::*;
    // SAFETY: the target has these instructions, and any bits are a vector.
    unsafe {
        let matches = |half| _mm_cmpeq_epi8(half, _mm_set1_epi8(wanted.cast_signed()));
        let [low, high] = std::mem::transmute::<[u8; 32], [__m128i; 2]>(*bytes)
            .map(|half| _mm_movemask_epi8(matches(half)));
        (high << 16 | low).trailing_zeros() as usize
    }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline(always)]
pub(crate) fn position_of_byte(bytes: &[u8; 32], wanted: u8) -> usize {
    bytes.iter().position(|&byte| byte == wanted).unwrap_or(bytes.len())
}

/// One bit for each index of a page. Methods take any index, and use its offset in the page.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Mask(pub(crate) [u64; 4]);

impl Mask {
    pub(crate) const EMPTY: Self = Self([0; 4]);
    pub(crate) const FULL: Self = Self([u64::MAX; 4]);

    /// Only that of one index.
    pub(crate) fn of(index: usize) -> Self {
        let mut mask = Self::EMPTY;
        mask.set(index);
        mask
    }

    /// The offsets from `start` up, where `start` may lie past the page.
    #[inline]
    pub(crate) fn starting_at(start: usize) -> Self {
        Self(array::from_fn(|word| match start.saturating_sub(word * 64) {
            skipped @ 0..64 => u64::MAX << skipped,
            _ => 0,
        }))
    }

    /// `has`, for the plain arrays of the published view; so are `set_in` and `unset_in`.
    #[inline(always)]
    pub(crate) fn is_set(words: &[u64; 4], index: usize) -> bool {
        words[index / 64 % 4] >> (index % 64) & 1 != 0
    }

    #[inline(always)]
    pub(crate) fn set_in(words: &mut [u64; 4], index: usize) {
        words[index / 64 % 4] |= 1 << (index % 64);
    }

    #[inline(always)]
    pub(crate) fn unset_in(words: &mut [u64; 4], index: usize) {
        words[index / 64 % 4] &= !(1 << (index % 64));
    }

    #[inline(always)]
    pub(crate) fn has(&self, index: usize) -> bool {
        Self::is_set(&self.0, index)
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, index: usize) {
        Self::set_in(&mut self.0, index);
    }

    #[inline(always)]
    pub(crate) fn unset(&mut self, index: usize) {
        Self::unset_in(&mut self.0, index);
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] == 0
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word * 64 + self.0[word].trailing_zeros() as usize)
    }

    /// The set bit that has `before` others below it.
    pub(crate) fn nth(&self, mut before: usize) -> Option<usize> {
        let (mut start, mut width) = (0, 64);
        while width != 0 {
            let part = self.0.get(start / 64)? >> (start % 64) & u64::MAX >> (64 - width);
            match before.checked_sub(part.count_ones() as usize) {
                Some(rest) => (before, start) = (rest, start + width),
                None => width /= 2,
            }
        }
        Some(start)
    }

    /// The lowest clear bit, found without a branch. Of a full mask it gives some set bit.
    #[inline(always)]
    pub(crate) fn first_unset(&self) -> usize {
        let [a, b, c, _] = self.0;
        let later = select_unpredictable(b == !0, select_unpredictable(c == !0, 3, 2), 1);
        let word = select_unpredictable(a == !0, later, 0);
        word * 64 + (!self.0[word] | 1 << 63).trailing_zeros() as usize
    }

    /// The entity indices that it stands for in a block.
    #[inline(always)]
    pub(crate) fn indices(self, block: usize) -> impl Iterator<Item = usize> {
        self.offsets().map(move |offset| block * PAGE + offset)
    }

    /// Where the run of set bits that begins at `start` ends.
    #[inline(always)]
    pub(crate) fn run_end(&self, start: usize) -> usize {
        (!*self & Self::starting_at(start)).first().unwrap_or(PAGE)
    }

    /// The bits that differ from the bit before: the starts and ends of runs, in turn.
    #[inline(always)]
    pub(crate) fn edges(&self) -> Self {
        Self(array::from_fn(|word| {
            let carry = if word == 0 { 0 } else { self.0[word - 1] >> 63 };
            self.0[word] ^ (self.0[word] << 1 | carry)
        }))
    }

    #[inline(always)]
    pub(crate) fn offsets(self) -> impl Iterator<Item = usize> {
        // A `flat_map` would compile each caller's loop body three times.
        let (mut word, mut bits) = (0, ones(self.0[0]));
        std::iter::from_fn(move || {
            loop {
                if let Some(bit) = bits.next() {
                    return Some(word * 64 + bit);
                }
                word += 1;
                bits = ones(*self.0.get(word)?);
            }
        })
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

/// A set that knows its lowest member. Only `cover` allocates.
pub(crate) struct BitSet {
    /// Most sets need no more, and so no allocation.
    first_word: u64,
    later_words: Buf<u64>,
    lowest: usize,
    /// What `lowest` will be once that is removed, or `UNKNOWN`. It spares a search to a member that
    /// comes and goes, as a full block does when one of its entities is replaced.
    second: usize,
    len: usize,
}

impl BitSet {
    const NONE: usize = usize::MAX;
    /// No second member is so low.
    const UNKNOWN: usize = 0;

    pub(crate) fn new(heap: &Heap) -> Self {
        let later_words = Buf::new(heap);
        Self { first_word: 0, later_words, lowest: Self::NONE, second: Self::UNKNOWN, len: 0 }
    }

    pub(crate) fn heap(&self) -> &Heap {
        self.later_words.heap()
    }

    #[inline(always)]
    fn word_count(&self) -> usize {
        1 + self.later_words.len()
    }

    /// Makes room for every member below `limit`.
    #[inline]
    pub(crate) fn cover(&mut self, limit: usize) -> Result {
        if limit <= self.word_count() * 64 {
            Ok(())
        } else {
            self.later_words.grow_to(limit.div_ceil(64) - 1, || 0)
        }
    }

    /// The 64 members from `word * 64`.
    #[inline(always)]
    pub(crate) fn word(&self, word: usize) -> u64 {
        let Some(later) = word.checked_sub(1) else { return self.first_word };
        self.later_words.get(later).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn word_mut(&mut self, word: usize) -> Option<&mut u64> {
        let Some(later) = word.checked_sub(1) else { return Some(&mut self.first_word) };
        self.later_words.get_mut(later)
    }

    #[inline]
    pub(crate) fn has(&self, member: usize) -> bool {
        self.word(member / 64) >> (member % 64) & 1 != 0
    }

    #[inline]
    pub(crate) fn insert(&mut self, member: usize) {
        let word = self.word_mut(member / 64).expect("the set covers it");
        let before = std::mem::replace(word, *word | 1 << (member % 64));
        self.len += usize::from(before >> (member % 64) & 1 == 0);
        self.second = select_unpredictable(member < self.lowest, self.lowest, Self::UNKNOWN);
        self.lowest = self.lowest.min(member);
    }

    #[inline]
    pub(crate) fn remove(&mut self, member: usize) {
        let bit = 1 << (member % 64);
        if let Some(word) = self.word_mut(member / 64).filter(|word| **word & bit != 0) {
            *word &= !bit;
            self.len -= 1;
            let second = std::mem::replace(&mut self.second, Self::UNKNOWN);
            if member == self.lowest {
                self.lowest = match second {
                    Self::UNKNOWN if self.len == 0 => Self::NONE,
                    Self::UNKNOWN => self.next_from(member).unwrap_or(Self::NONE),
                    known => known,
                };
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<usize> {
        (self.lowest != Self::NONE).then_some(self.lowest)
    }

    /// The lowest member that is at least `start`.
    #[inline]
    pub(crate) fn next_from(&self, start: usize) -> Option<usize> {
        let mut word = start / 64;
        let mut bits = self.word(word) & (u64::MAX << (start % 64));
        while bits == 0 {
            bits = *self.later_words.get(word)?;
            word += 1;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first(), |&member| self.next_from(member + 1))
    }

    /// The highest member that is below `end`.
    pub(crate) fn last_before(&self, end: usize) -> Option<usize> {
        (0..end.div_ceil(64).min(self.word_count())).rev().find_map(|word| {
            let below = u64::MAX >> ((word + 1) * 64).saturating_sub(end);
            (self.word(word) & below).checked_ilog2().map(|bit| word * 64 + bit as usize)
        })
    }

    /// Also takes back the room that `cover` made, though it keeps the memory.
    pub(crate) fn clear(&mut self) {
        self.later_words.clear();
        (self.first_word, self.lowest, self.len) = (0, Self::NONE, 0);
        self.second = Self::UNKNOWN;
    }

    /// Gives back the room for members from `limit` up, of which there are none.
    pub(crate) fn shrink_to(&mut self, limit: usize) {
        self.later_words.truncate(limit.div_ceil(64).saturating_sub(1));
        self.later_words.shrink();
    }

    pub(crate) fn assign(&mut self, other: &Self) -> Result {
        self.later_words.assign(&other.later_words)?;
        (self.first_word, self.lowest, self.len) = (other.first_word, other.lowest, other.len);
        self.second = other.second;
        Ok(())
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.later_words.allocated_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cross_words() {
        let mask = Mask::starting_at(60) & !Mask::starting_at(130);
        assert_eq!((mask.first(), mask.run_end(60), mask.count()), (Some(60), 130, 70));
        assert_eq!(mask.edges().offsets().collect::<Vec<_>>(), [60, 130]);
        assert!(Mask::starting_at(PAGE).is_empty());
        assert_eq!([0, 5, 69, 70].map(|n| mask.nth(n)), [Some(60), Some(65), Some(129), None]);
    }

    #[test]
    fn a_bit_is_taken_from_each_word() {
        for bit in 0..32 {
            for expected in 0..16 {
                let word = |at: u32| if expected >> at & 1 == 1 { 1 << bit } else { !(1 << bit) };
                assert_eq!(bit_of_each([0, 1, 2, 3].map(word), bit), expected);
            }
        }
    }

    #[test]
    fn a_byte_is_found_where_it_first_occurs() {
        for wanted in [0, 127, 128, 255] {
            for first in 0..=32 {
                let bytes = array::from_fn(|at| if at < first { !wanted } else { wanted });
                assert_eq!(position_of_byte(&bytes, wanted), first);
            }
        }
    }

    #[test]
    fn the_lowest_member_is_right_after_any_few_steps() {
        let members = [0, 1, 64, 200];
        for steps in 0..1 << 15 {
            let mut set = BitSet::new(&Heap::default());
            set.cover(256).unwrap();
            for step in (0..5).map(|at| steps >> (3 * at)) {
                let member = members[step % 4];
                if step & 4 == 0 {
                    set.insert(member)
                } else {
                    set.remove(member)
                }
                assert_eq!(set.first(), members.into_iter().find(|&it| set.has(it)));
            }
        }
    }

    #[test]
    fn the_lowest_member_follows_removals() {
        let mut set = BitSet::new(&Heap::default());
        set.cover(1000).unwrap();
        for member in [700, 3, 64] {
            set.insert(member);
        }
        assert_eq!(
            [3, 64, 65, 5000].map(|end| set.last_before(end)),
            [None, Some(3), Some(64), Some(700)]
        );
        set.remove(3);
        assert_eq!(set.members().collect::<Vec<_>>(), [64, 700]);
        set.remove(64);
        set.remove(700);
        assert_eq!(set.first(), None);
    }
}
