//! Where two values of a type differ: in which fields, or else in which bytes.

use std::cmp::Ordering;

use super::{Differ, Typed};
use crate::base::{Buf, Result};
use crate::schema::{FieldKind, Parts, Value, put_step};

/// About the most of a value's text that is shown.
const SHOWN: usize = 200;

/// The most bytes in one difference.
const SHOWN_BYTES: usize = 16;

impl Typed<'_> {
    /// Nothing if it is not there, or if the checksum does not go by its fields.
    #[allow(unsafe_code)]
    fn fields(&self, index: Option<usize>) -> Option<Value<'_>> {
        let description =
            Some(self.side.0.description(self.id)).filter(|it| it.is_saved_by_fields())?;
        // SAFETY: a live value of the type, in a world that is frozen or a snapshot that is borrowed.
        unsafe { description.value(self.value(index)?) }
    }
}

impl Differ<'_> {
    /// Compares the components at an index, or else the singletons.
    pub(super) fn value(
        &mut self,
        types: &mut [Option<&mut Typed>; 2],
        index: Option<usize>,
    ) -> Result {
        let present =
            types.each_mut().map(|it| it.as_deref_mut().filter(|it| it.value(index).is_some()));
        self.next.field.clear();
        let mut pair = match present {
            [None, None] => return Ok(()),
            [Some(old), Some(new)] => [old, new],
            _ => {
                self.point_at(index);
                for (side, text) in
                    present.iter().zip([&mut self.next.before, &mut self.next.after])
                {
                    text.extend(if side.is_some() { b"present" } else { b"absent" })?;
                }
                return self.tell();
            }
        };
        if self.encode(&mut pair, |encoder, out, why| encoder.put_one(out, index, why))? {
            return Ok(());
        }
        self.point_at(index);
        let told = self.told;
        if let [Some(old), Some(new)] = pair.each_ref().map(|it| it.fields(index)) {
            self.walk([old, new])?;
        }
        // The fields may also differ in nothing but their kinds or their order.
        if self.told == told { self.offsets(&pair) } else { Ok(()) }
    }

    fn offsets(&mut self, pair: &[&mut Typed; 2]) -> Result {
        let bytes = self.bytes.each_mut().map(Buf::take);
        let [mut old, mut new] = [0, 1].map(|side| pair[side].encoder.payload(&bytes[side]));
        if old == new {
            [old, new] = [&bytes[0], &bytes[1]];
        }
        let (differs, mut start) = (|&offset: &usize| old.get(offset) != new.get(offset), 0);
        while let Some(first) = (start..old.len().max(new.len())).find(differs) {
            start = first + (first..first + SHOWN_BYTES).take_while(differs).count();
            self.next.field.clear();
            self.next.field.print(format_args!("byte {first}"))?;
            for (bytes, text) in [(old, &mut self.next.before), (new, &mut self.next.after)] {
                bytes
                    .iter()
                    .take(start)
                    .skip(first)
                    .try_for_each(|byte| text.print(format_args!("{byte:02x}")))?;
                text.extend(if text.is_empty() { b"absent" } else { b"" })?;
            }
            self.tell()?;
            // After a change of length, all that follows would seem to differ.
            if old.len() != new.len() {
                break;
            }
        }
        Ok(())
    }

    fn tell_values(&mut self, values: [Option<Value>; 2], room: usize) -> Result {
        for (value, text) in values.into_iter().zip([&mut self.next.before, &mut self.next.after]) {
            match value {
                Some(value) => value.put_text(room, text),
                None => text.extend(b"absent"),
            }?;
        }
        self.tell()
    }

    fn walk(&mut self, values @ [old, new]: [Value; 2]) -> Result {
        let has_parts = values.map(|it| it.kind().has_parts() && !it.is_text());
        if has_parts == [true; 2]
            && old.kind() == new.kind()
            && old.choice_name() == new.choice_name()
        {
            return self.walk_parts(values, [&old.parts()?, &new.parts()?]);
        }
        let is_same = match values.map(Value::is_text) {
            [true, true] => old.text()? == new.text()?,
            [false, false] => has_parts == [false; 2] && old.scalar() == new.scalar(),
            _ => false,
        };
        // Two strings are shown whole, since they may differ only at their ends.
        if is_same {
            Ok(())
        } else {
            self.tell_values(values.map(Some), if old.is_text() { usize::MAX } else { SHOWN })
        }
    }

    /// Pairs fields by name, entries by key, and elements by position.
    fn walk_parts(&mut self, wholes: [Value; 2], parts: [&Parts; 2]) -> Result {
        if wholes[0].kind() == FieldKind::Struct {
            let find = |side: usize, at| {
                wholes[side].tree().position_of(wholes[side].node(), parts[1 - side].name(at)?)
            };
            (0..parts[0].len())
                .try_for_each(|at| self.walk_pair(wholes, parts, [Some(at), find(1, at)]))?;
            let mut added = (0..parts[1].len()).filter(|&at| find(0, at).is_none());
            return added.try_for_each(|at| self.walk_pair(wholes, parts, [None, Some(at)]));
        }
        let (mut next, mut ranks) = ([0, 0], [0, 1].map(|_| Buf::new(self.next.field.heap())));
        loop {
            let mut pair = [0, 1].map(|side| Some(next[side]).filter(|&at| at < parts[side].len()));
            match pair {
                [None, None] => return Ok(()),
                [Some(_), Some(_)] if wholes[0].kind().has_keys() => {
                    for side in [0, 1] {
                        ranks[side].clear();
                        parts[side].key(next[side]).put_rank(&mut ranks[side])?;
                    }
                    match ranks[0][..].cmp(&ranks[1]) {
                        Ordering::Less => pair[1] = None,
                        Ordering::Greater => pair[0] = None,
                        Ordering::Equal => {}
                    }
                }
                _ => {}
            }
            self.walk_pair(wholes, parts, pair)?;
            next = [0, 1].map(|side| next[side] + usize::from(pair[side].is_some()));
        }
    }

    fn walk_pair(
        &mut self,
        wholes: [Value; 2],
        parts: [&Parts; 2],
        pair: [Option<usize>; 2],
    ) -> Result {
        let values = [0, 1].map(|side| pair[side].map(|at| parts[side].get(at)));
        let dense = values.map(|it| it.and_then(Value::dense_bytes));
        if dense[0].is_some() && dense[0] == dense[1] {
            return Ok(());
        }
        let (stem, side) = (self.next.field.len(), usize::from(pair[0].is_none()));
        put_step(
            wholes[side],
            parts[side],
            pair[side].expect("one side has it"),
            &mut self.next.field,
        )?;
        match values {
            [Some(old), Some(new)] => self.walk([old, new]),
            _ => self.tell_values(values, SHOWN),
        }?;
        self.next.field.truncate(stem);
        Ok(())
    }
}
