//! Numbers of any kind: converting them, and their text.

use std::fmt;

use super::FieldKind;
use crate::store::Entity;

/// The exact value of an element of any numeric kind.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Real(f64),
}

impl FieldKind {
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
    pub(crate) fn from_bits(kind: FieldKind, bits: u64) -> Self {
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
    pub(crate) fn to_bits(self, kind: FieldKind) -> Option<u64> {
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

    /// As `to_bits`, but a real kind takes the nearest value, if that is finite.
    pub(crate) fn to_nearest_bits(self, kind: FieldKind) -> Option<u64> {
        let real = match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        };
        match kind {
            FieldKind::F32 => ((real as f32).is_finite() || !real.is_finite())
                .then(|| (real as f32).to_bits().into()),
            FieldKind::F64 => Some(real.to_bits()),
            _ => self.to_bits(kind),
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

/// A number or a handle, whose text tells it from every other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scalar {
    pub(crate) kind: FieldKind,
    /// In the low bytes, with zeros above.
    pub(crate) bits: u64,
}

/// The NaN that needs no bits in its text. Rust does not promise those of its own constant.
fn plain_nan(kind: FieldKind) -> u64 {
    if kind == FieldKind::F32 { 0x7fc0_0000 } else { 0x7ff8 << 48 }
}

impl Scalar {
    pub(crate) fn of_entity(entity: Entity) -> Self {
        Self { kind: FieldKind::Entity, bits: entity.0 }
    }

    /// # Safety
    /// `address` has a value of that kind, which need not be aligned.
    #[allow(unsafe_code)]
    #[inline]
    pub(crate) unsafe fn read(kind: FieldKind, address: *const u8) -> Self {
        // SAFETY: the caller's promise.
        let bits = unsafe {
            match kind.size().expect("it is a scalar") {
                1 => address.read().into(),
                2 => address.cast::<u16>().read_unaligned().into(),
                4 => address.cast::<u32>().read_unaligned().into(),
                _ => address.cast::<u64>().read_unaligned(),
            }
        };
        Self { kind, bits }
    }

    /// # Safety
    /// `address` is room for a value of its kind, which need not be aligned.
    #[allow(unsafe_code)]
    #[inline]
    pub(crate) unsafe fn write(self, address: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.kind.size().expect("it is a scalar") {
                1 => address.write(self.bits as u8),
                2 => address.cast::<u16>().write_unaligned(self.bits as u16),
                4 => address.cast::<u32>().write_unaligned(self.bits as u32),
                _ => address.cast::<u64>().write_unaligned(self.bits),
            }
        }
    }

    pub(crate) fn number(self) -> Number {
        Number::from_bits(self.kind, self.bits)
    }

    /// Nothing if the text is no value of that kind, or is out of its range.
    pub(crate) fn parse(kind: FieldKind, text: &str) -> Option<Self> {
        let bits = match (kind, text) {
            (FieldKind::Bool, "true") => 1,
            (FieldKind::Bool, "false") | (FieldKind::Entity, "null") => 0,
            (FieldKind::Entity, _) => {
                let (index, generation) = text.split_once('v')?;
                Entity::new(index.parse::<u32>().ok()? as usize, generation.parse().ok()?).0
            }
            (FieldKind::F32 | FieldKind::F64, _) => parse_real(kind, text)?,
            _ => parse_integer(text)?.to_bits(kind)?,
        };
        Some(Self { kind, bits })
    }

    /// Bits that order as the values do. Reals are in their total order.
    pub(super) fn rank(self) -> u64 {
        let sign = 1 << (8 * self.kind.size().expect("a scalar has a size") - 1);
        match self.kind {
            FieldKind::Entity => self.bits.rotate_left(32),
            FieldKind::F32 | FieldKind::F64 if self.bits & sign != 0 => !self.bits & (sign - 1),
            FieldKind::F32 | FieldKind::F64 => self.bits | sign,
            kind if kind.is_signed() => self.bits ^ sign,
            _ => self.bits,
        }
    }
}

/// It takes `2.0` and `1e3` too, below the size at which a real would have rounded them.
fn parse_integer(text: &str) -> Option<Number> {
    let whole = || text.parse::<f64>().ok().filter(|real| real.abs() < 2f64.powi(53));
    let exact =
        text.parse::<i64>().map(i128::from).or_else(|_| text.parse::<u64>().map(i128::from));
    exact.ok().map(Number::Integer).or_else(|| whole().map(Number::Real))
}

fn parse_real(kind: FieldKind, text: &str) -> Option<u64> {
    if let Some(rest) = text.strip_prefix("NaN") {
        let given = || u64::from_str_radix(rest.strip_prefix("(0x")?.strip_suffix(')')?, 16).ok();
        let bits = if rest.is_empty() { plain_nan(kind) } else { given()? };
        let is_nan = matches!(Number::from_bits(kind, bits), Number::Real(real) if real.is_nan());
        return (is_nan && (kind == FieldKind::F64 || bits >> 32 == 0)).then_some(bits);
    }
    // A float is read as one, since going through a double would round twice.
    let (bits, is_finite) = match kind {
        FieldKind::F32 => text.parse::<f32>().map(|it| (it.to_bits().into(), it.is_finite())),
        _ => text.parse::<f64>().map(|it| (it.to_bits(), it.is_finite())),
    }
    .ok()?;
    (is_finite || matches!(text, "Infinity" | "-Infinity")).then_some(bits)
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self { kind, bits }, entity) = (*self, Entity(self.bits));
        match (kind, self.number()) {
            (FieldKind::Entity, _) if bits == 0 => out.write_str("null"),
            (FieldKind::Entity, _) => write!(out, "{}v{}", entity.index(), entity.generation()),
            (FieldKind::Bool, _) if bits <= 1 => write!(out, "{}", bits == 1),
            (_, number @ Number::Integer(_)) => number.fmt(out),
            _ if bits == plain_nan(kind) => out.write_str("NaN"),
            (_, Number::Real(real)) if real.is_nan() => write!(out, "NaN({bits:#x})"),
            (_, Number::Real(f64::INFINITY)) => out.write_str("Infinity"),
            (_, Number::Real(f64::NEG_INFINITY)) => out.write_str("-Infinity"),
            (FieldKind::F32, _) => write!(out, "{:?}", f32::from_bits(bits as u32)),
            (_, Number::Real(real)) => write!(out, "{real:?}"),
        }
    }
}
