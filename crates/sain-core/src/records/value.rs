use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Image, Signal};

/// A gap in a [`record!`](crate::record!).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Missing;

/// One cell. Its column's [`Kind`](crate::Kind) says how it is compared.
///
/// ```
/// use sain_core::Value;
/// assert_eq!(Value::from(63), Value::Number(63.0));
/// assert!(Value::from(None::<f64>).is_missing());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// Not known.
    #[default]
    Missing,
    /// A measurement or count.
    Number(f64),
    /// A category's label, or free text.
    Text(Arc<str>),
    /// A recording.
    Signal(Signal),
    /// A grey image.
    Image(Image),
    /// Codes or keywords, in no order.
    Set(Arc<[String]>),
    /// An embedding, a distribution, or a colour as red, green and blue from 0 to 255.
    Vector(Arc<[f64]>),
    /// A bit string.
    Bits(Arc<[bool]>),
}

impl Value {
    /// A set of codes or keywords. Order and repeats do not count.
    pub fn set<S: Into<String>>(members: impl IntoIterator<Item = S>) -> Self {
        let members: std::collections::BTreeSet<String> = members.into_iter().map(Into::into).collect();
        Self::Set(members.into_iter().collect())
    }

    /// Whether the value is not known.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// The label or text, if this is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("?"),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Signal(signal) => write!(f, "signal of {} x {}", signal.channel_count(), signal.len()),
            Self::Image(image) => write!(f, "image of {} x {}", image.width(), image.height()),
            Self::Set(members) => f.write_str(&members.join("|")),
            Self::Vector(numbers) => write!(f, "vector of {}", numbers.len()),
            Self::Bits(bits) => bits.iter().try_for_each(|&bit| write!(f, "{}", u8::from(bit))),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                ($convert)(source)
            }
        }
    )*};
}

values_from! {
    Missing => |_| Self::Missing;
    f64 => |number: f64| if number.is_nan() { Self::Missing } else { Self::Number(number) };
    f32 => |number| Self::from(f64::from(number));
    bool => |truth| Self::from(if truth { "true" } else { "false" });
    &str => |text: &str| Self::Text(text.into());
    String => |text: String| Self::Text(text.into());
    &String => |text: &String| Self::from(text.as_str());
    char => |letter: char| Self::from(letter.to_string());
    Signal => Self::Signal;
    Image => Self::Image;
    Vec<f64> => |numbers: Vec<f64>| Self::Vector(numbers.into());
    Vec<bool> => |bits: Vec<bool>| Self::Bits(bits.into());
}

macro_rules! values_from_integers {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            /// An integer that `f64` might round becomes its digits, so that a key stays exact.
            fn from(integer: $source) -> Self {
                let number = integer as f64;
                if is_exact(number) { Self::Number(number) } else { integer.to_string().into() }
            }
        }
    )*};
}

values_from_integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

/// Whether no other integer rounds to this number.
pub(super) fn is_exact(number: f64) -> bool {
    number.abs() < (1_u64 << 53) as f64
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(source: Option<T>) -> Self {
        source.map_or(Self::Missing, Into::into)
    }
}
