//! A heapsort. It never allocates, and unlike the standard sorts it adds next to nothing to the
//! library for each type that it is used on.

/// Sorts by `key`, in no particular order among equals.
pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    if items.is_sorted_by_key(&key) {
        return;
    }
    let len = items.len();
    // The steps from `len` up build the heap, and those below take it apart.
    for step in (0..len + len / 2).rev() {
        let (mut parent, end) = if step >= len { (step - len, len) } else { (0, step) };
        if step < len {
            items.swap(0, step);
        }
        while 2 * parent + 1 < end {
            let child = 2 * parent + 1;
            let right_is_larger = child + 1 < end && key(&items[child]) < key(&items[child + 1]);
            let larger = child + usize::from(right_is_larger);
            if key(&items[parent]) >= key(&items[larger]) {
                break;
            }
            items.swap(parent, larger);
            parent = larger;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_sort_at_every_small_length() {
        for len in 0..70u32 {
            let mut items: Vec<u32> =
                (0..len).map(|it| it.wrapping_mul(2_654_435_761) % 23).collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            sort_by_key(&mut items, |&item| item);
            assert_eq!(items, expected);
        }
    }
}
