//! Filling a mirror of a world's contents with copies of its values.

use crate::entity::TypeId;
use crate::error::{Error, Result, require};
use crate::memory::{Buf, Heap};
use crate::storage::{Contents, Layout, ValueCursor};
use crate::value::{Move, ValueOps};

/// The copies that need foreign code, listed so that it can run with nothing borrowed.
pub(crate) struct CopyPlan(Buf<(ValueOps, Move)>);

impl CopyPlan {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self(Buf::new(heap))
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds a run of values: a bytewise one is copied at once, any other by `carry_out`.
    ///
    /// # Safety
    /// `run.from` holds built values of the type, `run.to` is separate room for as many, and both
    /// stay so until the plan is carried out.
    pub(crate) unsafe fn add(&mut self, ops: ValueOps, run: Move) -> Result {
        require(ops.is_copyable(), Error::NotCopyable)?;
        if ops.copy.is_some() {
            return self.0.push((ops, run));
        }
        // SAFETY: the caller's promise; without a callback no foreign code runs.
        unsafe { ops.copy(run.to, run.from, run.count) }
    }

    /// Adds all the values of one type.
    ///
    /// # Safety
    /// `mirror` has just mirrored `source`, `ops` is that type's, and neither changes until the
    /// plan is carried out.
    pub(crate) unsafe fn add_type(
        &mut self,
        mirror: &Contents,
        source: &Contents,
        id: TypeId,
        ops: ValueOps,
    ) -> Result {
        let (mirror, source) = (mirror.storage(id), source.storage(id));
        if source.layout == Layout::Tag {
            return Ok(());
        }
        if ops.is_bytewise() && !self.0.heap().has_sanitizer() {
            // SAFETY: the caller's promise, and no slot is poisoned.
            unsafe { mirror.copy_bytes_of(source) };
            return Ok(());
        }
        let (mut reading, mut writing) = (ValueCursor::default(), ValueCursor::default());
        while let Some((from, count)) = source.next_value_run(&mut reading) {
            let (to, _) = mirror.next_value_run(&mut writing).expect("a mirror has the same runs");
            // SAFETY: a run of live values, and the same run of the mirror.
            unsafe { self.add(ops, Move { from, to, count }) }?;
        }
        Ok(())
    }

    /// Runs the copy callbacks. If one fails, the copies made so far are destroyed.
    pub(crate) fn carry_out(&self) -> Result {
        for (done, &(ops, run)) in self.0.iter().enumerate() {
            // SAFETY: the promise made to `add`.
            if let Err(error) = unsafe { ops.copy(run.to, run.from, run.count) } {
                for &(ops, run) in &self.0[..done] {
                    // SAFETY: these copies were built above, and nobody has seen them.
                    unsafe { ops.destroy(run.to, run.count) };
                }
                return Err(error);
            }
        }
        Ok(())
    }
}
