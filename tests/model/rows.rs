//! Reading a loop's runs and spans. `valued` has the catalog's number for each term with a value.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null;

use tessera::ffi::*;

use crate::catalog::kind;

/// An entity, and a pointer for each term that has a value.
pub type Row = (tsr_entity, Vec<*mut c_void>);

fn element(array: *mut c_void, id: tsr_type, position: usize) -> *mut c_void {
    if array.is_null() { array } else { array.wrapping_byte_add(position * kind(id).size) }
}

pub fn next_run(cursor: &mut tsr_cursor, valued: &[tsr_type]) -> Option<Vec<Row>> {
    let mut room = MaybeUninit::<tsr_run>::uninit();
    let run = room.as_mut_ptr();
    let status = c!(tsr_cursor_next_run(cursor, run));
    if status == TSR_DONE {
        return None;
    }
    assert_eq!(status, TSR_OK);
    let row = |position| {
        let value = |(term, &id): (usize, _)| element(c!((*run).values[term]), id, position);
        (c!((*run).entities[position]), valued.iter().enumerate().map(value).collect())
    };
    Some((0..c!((*run).count)).map(row).collect())
}

fn span_row(span: &tsr_span, valued: &[tsr_type], position: usize) -> Row {
    let cell = |number: usize| c!(*span.cells.add(number));
    let indexed = |offset: usize| {
        let generation = u64::from(c!(*span.generations.add(offset)));
        (generation << 32 | (u64::from(span.first) + offset as u64), offset)
    };
    let (entity, offset) = match span.shape {
        TSR_SPAN_RUN => indexed(position),
        TSR_SPAN_LIST => indexed(c!(*span.offsets.add(position)).into()),
        TSR_SPAN_DENSE => (c!(*span.entities.add(position)), position),
        shape => {
            assert_eq!(shape, TSR_SPAN_ROWS);
            let start = position * (1 + valued.len());
            let values = (1..=valued.len()).map(|term| c!(cell(start + term).value));
            return (c!(cell(start).entity), values.collect());
        }
    };
    let value = |(term, &id)| element(c!(cell(term).value), id, offset);
    (entity, valued.iter().enumerate().map(value).collect())
}

pub fn span_rows(spans: &[tsr_span], valued: &[tsr_type]) -> Vec<Row> {
    assert!(spans.iter().all(|span| span.count != 0));
    spans.iter().flat_map(|it| (0..it.count).map(move |at| span_row(it, valued, at))).collect()
}

/// `inspect` is shown the spans, and whether they are a query's own rather than in the batch.
pub fn next_batch(
    cursor: &mut tsr_cursor,
    valued: &[tsr_type],
    inspect: impl FnOnce(&[tsr_span], bool),
) -> Option<Vec<Row>> {
    let mut room = MaybeUninit::<tsr_batch>::uninit();
    let batch = room.as_mut_ptr();
    let status = c!(tsr_cursor_next_batch(cursor, batch));
    if status == TSR_DONE {
        return None;
    }
    assert_eq!(status, TSR_OK);
    let spans = c!(std::slice::from_raw_parts((*batch).spans, (*batch).span_count));
    let inside = batch.addr()..batch.addr() + size_of::<tsr_batch>();
    inspect(spans, !inside.contains(&spans.as_ptr().addr()));
    Some(span_rows(spans, valued))
}

pub fn matches(world: *mut tsr_world, terms: &[tsr_term]) -> Vec<tsr_entity> {
    let mut cursor = c!(std::mem::zeroed());
    let start = if terms.is_empty() { null() } else { terms.as_ptr() };
    ok!(tsr_cursor_begin(&mut cursor, world, start, terms.len()));
    std::iter::from_fn(|| next_run(&mut cursor, &[])).flatten().map(|row| row.0).collect()
}

/// All that one of the calls which take an array, its capacity and a count has to list.
pub fn listed<T: Clone + Default>(list: impl Fn(*mut T, usize, &mut usize) -> i32) -> Vec<T> {
    let (mut items, mut count) = (vec![T::default(); 16], 0);
    while list(items.as_mut_ptr(), items.len(), &mut count) == TSR_OK && count > items.len() {
        items.resize(count, T::default());
    }
    items.truncate(count);
    items
}
