//! Loading a number into a field of another kind.

use std::fmt;

use crate::schema::FieldKind;

/// The exact value of an element of any numeric kind.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i128),
    Real(f64),
}

impl FieldKind {
    pub(super) fn is_number(self) -> bool {
        !matches!(self, Self::Entity | Self::Text)
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// How many bits a bool or an integer has.
    fn width(self) -> usize {
        if self == Self::Bool { 1 } else { 8 * self.size().expect("a number has a size") }
    }
}

impl Number {
    /// `bits` has the element in its low bytes, and zeros above.
    pub(super) fn from_bits(kind: FieldKind, bits: u64) -> Self {
        match kind {
            FieldKind::F32 => Self::Real(f32::from_bits(bits as u32).into()),
            FieldKind::F64 => Self::Real(f64::from_bits(bits)),
            _ if kind.is_signed() => {
                let unused = 64 - kind.width();
                Self::Integer(((bits << unused) as i64 >> unused).into())
            }
            _ => Self::Integer(bits.into()),
        }
    }

    /// The element in the low bytes, if `kind` holds exactly this value.
    pub(super) fn to_bits(self, kind: FieldKind) -> Option<u64> {
        match kind {
            FieldKind::F32 => {
                let real = self.real()?;
                let narrow = real as f32;
                (f64::from(narrow) == real || real.is_nan()).then(|| narrow.to_bits().into())
            }
            FieldKind::F64 => self.real().map(f64::to_bits),
            _ => {
                let values = 1i128 << kind.width();
                let lowest = if kind.is_signed() { -values / 2 } else { 0 };
                let integer = self.integer()?;
                (lowest..lowest + values).contains(&integer).then_some(integer as u64)
            }
        }
    }

    fn real(self) -> Option<f64> {
        match self {
            Self::Integer(integer) => Some(integer as f64).filter(|&real| real as i128 == integer),
            Self::Real(real) => Some(real),
        }
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Real(real) => Some(real as i128).filter(|&integer| integer as f64 == real),
        }
    }
}

/// Printing a real would link in more code than the message is worth.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Integer(integer) if integer < 0 => write!(out, "{}", integer as i64),
            Self::Integer(integer) => write!(out, "{}", integer as u64),
            Self::Real(_) => out.write_str("one of its values"),
        }
    }
}
