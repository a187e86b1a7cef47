//! What a run did, as lines of text, and how two runs differ.

use std::collections::BTreeSet;
use std::fmt::Write;

use tessera::ffi::tsr_status;

const LINES_SHOWN: usize = 60;

pub struct Line {
    pub step: usize,
    pub depth: usize,
    pub text: String,
    /// Part of a disturbance: shown with a `~`, and not compared.
    pub aside: bool,
}

#[derive(Default)]
pub struct Trace {
    pub lines: Vec<Line>,
    /// Each kind of call with the statuses that it gave, and the rarer situations that arose.
    pub reached: BTreeSet<(&'static str, tsr_status)>,
}

impl Trace {
    pub fn set_aside(&mut self, start: usize) {
        self.lines[start..].iter_mut().for_each(|line| line.aside = true);
    }

    /// The lines before `end`. `TESSERA_LINES` asks for more of them.
    pub fn before(&self, end: usize) -> String {
        let wanted = std::env::var("TESSERA_LINES").map_or(LINES_SHOWN, |it| it.parse().unwrap());
        let mut shown = String::new();
        for Line { step, depth, text, aside } in &self.lines[end.saturating_sub(wanted)..end] {
            let (mark, indent) = (if *aside { '~' } else { ' ' }, "  ".repeat(*depth));
            writeln!(shown, "{step:5}{mark} {indent}{text}").unwrap();
        }
        shown
    }

    fn compared(&self) -> impl Iterator<Item = (usize, &Line)> {
        self.lines.iter().enumerate().filter(|(_, line)| !line.aside)
    }

    /// Both traces end in a line that says so, so the shorter one cannot pass for the longer.
    pub fn assert_same_as(&self, expected: &Self, run: &str) {
        for ((at, line), (_, wanted)) in self.compared().zip(expected.compared()) {
            assert!(
                (line.depth, &line.text) == (wanted.depth, &wanted.text),
                "{run} differs in step {}:\n{}expected: {}\n   found: {}",
                line.step,
                self.before(at),
                wanted.text,
                line.text,
            );
        }
    }
}
