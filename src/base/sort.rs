//! Two sorts that never allocate.

use super::Result;

/// Sorts by `key`, in no particular order among equals. It is a heapsort, which unlike the standard
/// sorts adds next to nothing to the library for each type that it is used on.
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

/// The first position at which `before` is false, if it is true up to some point and false after.
fn boundary(items: &[u32], mut before: impl FnMut(u32) -> Result<bool>) -> Result<usize> {
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.midpoint(high);
        if before(items[middle])? { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

/// A stable merge sort that leaves alone what is in order, and so is near-linear on nearly sorted
/// input. Unlike the standard one it never allocates, and accepts any comparator.
pub(crate) fn merge_sort(
    items: &mut [u32],
    scratch: &mut [u32],
    less: &mut impl FnMut(u32, u32) -> Result<bool>,
) -> Result {
    let middle = items.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut items[..middle], scratch, less)?;
    merge_sort(&mut items[middle..], scratch, less)?;
    let lowest_right = items[middle];
    if !less(lowest_right, items[middle - 1])? {
        return Ok(());
    }
    let mut out = boundary(&items[..middle - 1], |item| Ok(!less(lowest_right, item)?))?;
    let mut left = &mut scratch[..middle - out];
    left.copy_from_slice(&items[out..middle]);
    let mut right = middle;
    while let Some(&next) = left.first() {
        if right < items.len() && less(items[right], next)? {
            items[out] = items[right];
            right += 1;
        } else {
            items[out] = next;
            left = &mut left[1..];
        }
        out += 1;
    }
    Ok(())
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

    fn sort_counting(keys: &[u32]) -> (Vec<u32>, usize) {
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        let mut comparisons = 0;
        let mut less = |left: u32, right: u32| {
            comparisons += 1;
            Ok(keys[left as usize] < keys[right as usize])
        };
        merge_sort(&mut order, &mut vec![0; keys.len() / 2], &mut less).unwrap();
        (order, comparisons)
    }

    #[test]
    fn equal_keys_keep_their_order() {
        let keys: Vec<u32> = (0..1000u32).map(|it| it.wrapping_mul(2_654_435_761) % 17).collect();
        let mut expected: Vec<u32> = (0..1000).collect();
        expected.sort_by_key(|&position| keys[position as usize]);
        assert_eq!(sort_counting(&keys).0, expected);
    }

    #[test]
    fn nearly_sorted_input_takes_few_comparisons() {
        let mut keys: Vec<u32> = (0..100_000).collect();
        (0..99_990).step_by(100).for_each(|position| keys.swap(position, position + 7));
        assert!(sort_counting(&keys).1 < 2 * keys.len());
    }
}
