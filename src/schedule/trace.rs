//! The checksum after each system of an update, for finding the one at which two runs part.

use super::{Scheduler, Simulation};
use crate::base::{Boxed, Buf, Error, Result, Why, require};
use crate::edit::State;

/// It needs the world frozen.
pub(crate) type ChecksumFn = fn(&State, &mut Why) -> Result<u64>;

pub(super) struct Trace {
    checksum: ChecksumFn,
    /// Where each entry's name starts, and its checksum.
    entries: Buf<(usize, u64)>,
    /// Each ends in a zero byte.
    names: Buf<u8>,
    /// The update's first failure, which must not stop the update.
    outcome: Result,
    why: Why,
}

impl Simulation {
    /// Those of the last update: each name with all that follows it, and its checksum.
    pub(crate) fn traced_checksums(
        &self,
        why: &mut Why,
    ) -> Result<impl Iterator<Item = (&[u8], u64)>> {
        let trace = self.schedule.trace.as_ref();
        let trace = trace.ok_or_else(|| {
            why.because(Error::Absent, format_args!("checksums are not being recorded"))
        })?;
        trace.outcome.inspect_err(|_| why.clone_from(&trace.why))?;
        Ok(trace.entries.iter().map(|&(start, checksum)| (&trace.names[start..], checksum)))
    }
}

impl Scheduler<'_> {
    /// Starts recording with that function, or else stops.
    pub(crate) fn set_tracing(&mut self, checksum: Option<ChecksumFn>) -> Result {
        require(!self.schedule.updating, Error::Busy)?;
        let heap = self.heap();
        let new = |checksum| Trace {
            checksum,
            entries: Buf::new(heap),
            names: Buf::new(heap),
            outcome: Ok(()),
            why: Why::new(),
        };
        let trace = checksum.map(|it| Boxed::new(heap, new(it))).transpose()?;
        self.schedule.trace = trace;
        self.schedule.forget_dispatches();
        Ok(())
    }

    /// Records the checksum after the system in a slot, or else the first of an update.
    #[cold]
    pub(super) fn trace(&mut self, slot: Option<u32>) {
        let mut trace = self.schedule.trace.take().expect("checksums are being recorded");
        let Trace { checksum, entries, names, outcome, why } = &mut *trace;
        if slot.is_none() {
            entries.clear();
            names.clear();
            (*outcome, *why) = (Ok(()), Why::new());
        }
        *outcome = outcome.and_then(|()| {
            let (start, checksum) = (names.len(), self.read_frozen(|world| checksum(world, why))?);
            names.extend(slot.map_or(b"", |slot| self.schedule.at(slot).name()))?;
            names.push(0).and_then(|()| entries.push((start, checksum)))
        });
        self.schedule.trace = Some(trace);
    }
}
