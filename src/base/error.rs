//! Results, and the words that explain a failure.

use std::fmt;

use super::Error;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

#[inline(always)]
pub(crate) fn require(condition: bool, error: Error) -> Result {
    if condition {
        Ok(())
    } else {
        std::hint::cold_path();
        Err(error)
    }
}

/// Reads the status that a callback returned.
pub(crate) fn callback_result(status: i32) -> Result {
    require(status == 0, Error::Callback)
}

/// An explanation of a failure, written without allocating and cut short where it does not fit.
#[derive(Clone)]
pub(crate) struct Why {
    text: [u8; Self::CAPACITY],
    len: usize,
}

impl Why {
    pub(crate) const CAPACITY: usize = 511;

    pub(crate) fn new() -> Self {
        Self { text: [0; Self::CAPACITY], len: 0 }
    }

    /// Records the explanation and hands `error` back.
    #[cold]
    #[inline(never)]
    pub(crate) fn because(&mut self, error: Error, explanation: fmt::Arguments) -> Error {
        self.len = 0;
        // Running out of room is the only way to fail, and leaves the start of the text.
        let _ = fmt::Write::write_fmt(self, explanation);
        error
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.text[..self.len]
    }
}

impl fmt::Write for Why {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = text.floor_char_boundary(Self::CAPACITY - self.len);
        self.text[self.len..][..fitting].copy_from_slice(&text.as_bytes()[..fitting]);
        self.len += fitting;
        if fitting == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// A user's name inside a message: quoted, shortened, and with nothing that a terminal would obey.
pub(crate) struct Quoted<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 160;
        out.write_str("\"")?;
        for chunk in self.0[..self.0.len().min(SHOWN)].utf8_chunks() {
            for letter in chunk.valid().chars() {
                if letter.is_control() {
                    write!(out, "{}", letter.escape_default())?;
                } else {
                    write!(out, "{letter}")?;
                }
            }
            write!(out, "{}", chunk.invalid().escape_ascii())?;
        }
        out.write_str(if self.0.len() > SHOWN { "...\"" } else { "\"" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_explanation_is_cut_between_letters() {
        let mut why = Why::new();
        why.because(Error::Limit, format_args!("{}", "é".repeat(400)));
        assert_eq!(why.text(), "é".repeat(255).as_bytes());
    }

    #[test]
    fn a_quoted_name_stays_text() {
        assert_eq!(Quoted(b"a\x1b[2J\n\xff").to_string(), r#""a\u{1b}[2J\n\xff""#);
    }
}
