//! Finding a column's n-th component.

use super::Column;
use crate::base::PAGE;

/// Where the last search ended, so that one for a nearby position takes constant time. It belongs
/// to the caller, and any bit pattern is safe to use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seek {
    /// The column's `changed_at` for which the rest holds.
    changed_at: u64,
    /// A block, or a place in a packed array that has holes.
    place: usize,
    /// The number of components before that place.
    before: usize,
}

impl Column {
    /// The entity index at a position: in array order for a packed type, else in index order.
    pub(crate) fn index_at(&self, position: usize, seek: &mut Seek) -> Option<usize> {
        let listed = self.packed.entities();
        if self.is_packed() && listed.len() == self.len {
            return Some(listed.get(position)?.index());
        }
        if seek.changed_at != self.changed_at() || position < seek.before / 2 {
            *seek = Seek { changed_at: self.changed_at(), place: 0, before: 0 };
        }
        let count_at = |place: usize| match self.is_packed() {
            true => listed.get(place).map(|&entity| usize::from(self.get(entity).is_some())),
            false => self.page(place).map(|page| page.live().count()),
        };
        let step_back = |place: usize| match self.is_packed() {
            true => place.checked_sub(1),
            false => self.used_pages().last_before(place),
        };
        let step_on = |place: usize| match self.is_packed() {
            true => Some(place + 1),
            false => self.used_pages().next_from(place + 1),
        };
        while position < seek.before {
            seek.place = step_back(seek.place)?;
            seek.before = seek.before.checked_sub(count_at(seek.place)?)?;
        }
        while let Some(count) = count_at(seek.place).filter(|&it| it <= position - seek.before) {
            (seek.place, seek.before) = (step_on(seek.place)?, seek.before + count);
        }
        if self.is_packed() {
            return Some(listed.get(seek.place)?.index());
        }
        Some(seek.place * PAGE + self.page(seek.place)?.live().nth(position - seek.before)?)
    }
}
