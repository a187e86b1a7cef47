//! The sections that version 2 adds. Each is there only if the world has that state.

use super::format::{DEACTIVATED, END, FIXED_CLOCK, NEXT_GENERATIONS, RESERVED_INDICES};
use super::frames::{Put, Sink, Source};
use super::read::Staged;
use crate::base::{Buf, Error, PAGE, Result, sort_by_key};
use crate::schedule::{FixedClock, Simulation};
use crate::store::Section;

/// The tags of those that the world needs, rising.
pub(super) fn tags(world: &Simulation) -> impl Iterator<Item = u8> {
    let needs = [
        (DEACTIVATED, world.has_inactive()),
        (RESERVED_INDICES, !world.entities().reserved_ranges().is_empty()),
        (NEXT_GENERATIONS, world.entities().next_generations().next().is_some()),
        (FIXED_CLOCK, world.schedule().clock.is_some()),
    ];
    needs.into_iter().filter_map(|(tag, is_needed)| is_needed.then_some(tag))
}

pub(super) fn put(sink: &mut Sink, world: &Simulation) -> Result {
    let put_pairs = |sink: &mut Sink, pairs: &[(u32, u32)]| {
        sink.put_number(pairs.len())?;
        pairs.iter().try_for_each(|&(first, second)| sink.put_numbers(&[first, second]))
    };
    for tag in tags(world) {
        sink.put_byte(tag)?;
        match tag {
            DEACTIVATED => {
                world.save_side_tables(Section::Deactivated, &mut |bytes| sink.put(bytes))
            }
            RESERVED_INDICES => put_pairs(sink, world.entities().reserved_ranges()),
            NEXT_GENERATIONS => {
                let mut pairs = Buf::new(world.heap());
                world.entities().next_generations().try_for_each(|pair| pairs.push(pair))?;
                sort_by_key(&mut pairs, |&pair| pair);
                put_pairs(sink, &pairs)
            }
            _ => {
                let clock = world.fixed_clock();
                sink.put_numbers(&[clock.step.to_bits(), clock.max_steps])?;
                sink.put(&clock.step_count.to_le_bytes())?;
                sink.put(
                    [clock.pending, clock.dropped, clock.last_dropped]
                        .map(f64::to_le_bytes)
                        .as_flattened(),
                )
            }
        }?;
    }
    sink.put_byte(END)
}

pub(super) fn read(source: &mut Source, staged: &mut Staged) -> Result {
    let (store, mut last) = (&mut staged.store, END);
    loop {
        let tag = source.byte()?;
        if tag == END {
            return Ok(());
        }
        source.ensure(
            std::mem::replace(&mut last, tag) < tag && tag <= FIXED_CLOCK,
            "an extension is unknown, or out of order",
        )?;
        if tag == FIXED_CLOCK {
            let (step, max_steps) =
                (f32::from_bits(source.number()? as u32), source.number()? as u32);
            let step_count = source.real()?.to_bits();
            let (pending, dropped, last_dropped) = (source.real()?, source.real()?, source.real()?);
            let clock = FixedClock { step, max_steps, pending, step_count, dropped, last_dropped };
            source.ensure(clock.is_valid(), "the fixed clock has a bad step or time")?;
            staged.clock = Some(clock);
            continue;
        }
        // Each list rises, which keeps the work linear.
        let (mut start, index_count) = (0, store.entities().block_count() * PAGE);
        for _ in 0..source.number()? {
            let index = source.below(index_count, "an extension's index")?;
            source.ensure(
                std::mem::replace(&mut start, index + 1) <= index,
                "an extension's indices are out of order",
            )?;
            let outcome = match tag {
                DEACTIVATED if store.entities().at(index).is_none() => Err(Error::Corrupt),
                DEACTIVATED => store.set_active(index, false),
                RESERVED_INDICES => {
                    match source.below(index_count + 1, "the end of a reserved range")? {
                        end if end <= index => Err(Error::Corrupt),
                        end => {
                            start = end + 1;
                            store.reserve_indices(index, end - index)
                        }
                    }
                }
                _ => store.entities_mut().set_next_generation(index, source.number()? as u32),
            };
            source
                .ensure(outcome != Err(Error::Corrupt), "an extension does not fit the entities")
                .and(outcome)?;
        }
    }
}
