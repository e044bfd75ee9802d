//! Records as plain maps, and users' own types in and out through serde.

use std::fmt;

use rmp_serde::decode::Error as Fault;
use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, forward_to_deserialize_any};

use super::value::is_exact;
use crate::{Error, Image, Kind, Record, Result, Signal, Table, Value, label_key, truth_of};

impl Record {
    /// The fields of a struct or map. `None` is missing, a unit variant is its name, a list of numbers is
    /// a vector, and a list of words is a set.
    pub fn from_struct(value: &impl Serialize) -> Result<Self> {
        let unfit = |reason: String| Error::data(reason, "give a struct of numbers, words and lists of them");
        let mut bytes = Vec::new();
        let mut serializer = rmp_serde::Serializer::new(&mut bytes).with_struct_map().with_human_readable();
        value.serialize(&mut serializer).map_err(|error| unfit(error.to_string()))?;
        rmp_serde::from_slice(&bytes).map_err(|error| unfit(error.to_string()))
    }

    /// The record as a struct whose fields have its names. A field that may be missing is an `Option`.
    pub fn to_struct<T: DeserializeOwned>(&self) -> Result<T> {
        to_struct(self.iter().map(|(name, value)| Cell { name, value: value.clone(), kind: &Kind::Nominal }))
    }
}

impl Table {
    /// A table with a row for each struct, as [`Record::from_struct`] reads it.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize, Debug, PartialEq)]
    /// struct Patient { mrn: u64, age: u8, chol: Option<f64>, smoker: bool }
    ///
    /// let patients = [Patient { mrn: u64::MAX, age: 61, chol: None, smoker: true }];
    /// let table = sain_core::Table::from_structs(&patients)?;
    /// assert_eq!(table.to_structs::<Patient>()?, patients);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn from_structs<T: Serialize>(rows: &[T]) -> Result<Self> {
        let record = |(row, value)| Record::from_struct(value).map_err(|error| error.in_row(row));
        Self::from_records(&rows.iter().enumerate().map(record).collect::<Result<Vec<_>>>()?)
    }

    /// Each row as a struct. A date fills a number with its days since 1970, and anything else with its text.
    pub fn to_structs<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let row = |row| {
            let columns = self.columns().iter();
            to_struct(columns.map(|it| Cell { name: it.name(), value: it.get(row), kind: it.kind() }))
                .map_err(|error| error.in_row(row))
        };
        (0..self.len()).map(row).collect()
    }
}

fn to_struct<'a, T: DeserializeOwned>(cells: impl Iterator<Item = Cell<'a>>) -> Result<T> {
    let mut current = "";
    let read = T::deserialize(MapDeserializer::new(
        cells.map(|cell| (cell.name, cell)).inspect(|it| current = it.0),
    ));
    read.map_err(|fault: Fault| {
        let error = Error::data(fault.to_string(), "give the struct a field that suits each column it names");
        // That fault arises after the last column, and names its own.
        if fault.to_string().starts_with("missing field") { error } else { error.in_column(current) }
    })
}

/// A value without the name of its variant.
struct Plain<'a>(&'a Value);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Missing => serializer.serialize_none(),
            Value::Number(x) if x.fract() == 0.0 && is_exact(*x) => serializer.serialize_i64(*x as i64),
            Value::Number(number) => number.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Signal(signal) => signal.serialize(serializer),
            Value::Image(image) => image.serialize(serializer),
            Value::Set(members) => members.serialize(serializer),
            Value::Vector(numbers) => numbers.serialize(serializer),
            Value::Bits(bits) => bits.serialize(serializer),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, a word, a list of either, a signal or an image")]
enum Written {
    Signed(i64),
    Unsigned(u64),
    Number(f64),
    Truth(bool),
    Wide(#[serde(deserialize_with = "wide_integer")] Value),
    Text(Option<String>),
    Set(Vec<String>),
    Vector(Vec<f64>),
    Bits(Vec<bool>),
    Channels(Vec<Vec<f64>>),
    Signal(Signal),
    Image(Image),
}

/// MessagePack holds an integer of 128 bits as its bytes, signed or not.
fn wide_integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    struct Bytes;
    impl Visitor<'_> for Bytes {
        type Value = Value;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("16 bytes")
        }

        fn visit_bytes<E: serde::de::Error>(self, bytes: &[u8]) -> Result<Value, E> {
            Ok(match <[u8; 16]>::try_from(bytes).map_err(E::custom)? {
                bytes @ [0xff, 0xff, 0xff, 0xff, ..] => i128::from_be_bytes(bytes).into(),
                bytes => u128::from_be_bytes(bytes).into(),
            })
        }
    }
    deserializer.deserialize_any(Bytes)
}

impl Written {
    fn value(self) -> Result<Value> {
        Ok(match self {
            Self::Signed(integer) => integer.into(),
            Self::Unsigned(integer) => integer.into(),
            Self::Number(number) => number.into(),
            Self::Truth(truth) => truth.into(),
            Self::Wide(value) => value,
            Self::Text(text) => text.into(),
            Self::Set(members) => Value::set(members),
            Self::Vector(numbers) => numbers.into(),
            Self::Bits(bits) => bits.into(),
            Self::Channels(channels) => Signal::from_channels(channels)?.into(),
            Self::Signal(signal) => signal.into(),
            Self::Image(image) => image.into(),
        })
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name, Plain(value))))
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Cells;
        impl<'de> Visitor<'de> for Cells {
            type Value = Record;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of names and values")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Record, A::Error> {
                let mut cells = Vec::new();
                while let Some(name) = map.next_key::<String>()? {
                    let fault = |reason: &dyn fmt::Display| A::Error::custom(format!("{name:?}: {reason}"));
                    let written: Written = map.next_value().map_err(|error| fault(&error))?;
                    let value = written.value().map_err(|error| fault(&error))?;
                    cells.push((name, value));
                }
                Ok(cells.into_iter().collect())
            }
        }
        deserializer.deserialize_map(Cells)
    }
}

/// A cell that gives itself as the type that is asked for, as the category `4` fills an integer.
struct Cell<'a> {
    name: &'a str,
    value: Value,
    kind: &'a Kind,
}

impl<'de> IntoDeserializer<'de, Fault> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Cell<'_> {
    fn text(&self) -> String {
        let text = self.kind.print(&self.value);
        // RFC 3339 parts date and time with a T, and the types of dates expect it.
        if *self.kind == Kind::Date { text.replace(' ', "T") } else { text }
    }

    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let text = self.value.to_string();
        match (label_key(&text).parse(), label_key(&text).parse(), truth_of(&text)) {
            (Ok(integer), ..) => visitor.visit_i64(integer),
            (_, Ok(integer), _) => match u64::try_from(integer) {
                Ok(integer) => visitor.visit_u64(integer),
                Err(_) => visitor.visit_u128(integer),
            },
            (.., Some(truth)) => visitor.visit_i64(truth.into()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn float<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let number = match &self.value {
            Value::Missing => Some(f64::NAN),
            Value::Text(text) => text.parse().ok(),
            value => value.as_number(),
        };
        match number {
            Some(number) => visitor.visit_f64(number),
            None => self.deserialize_any(visitor),
        }
    }

    fn string<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.value {
            Value::Number(_) => visitor.visit_string(self.text()),
            _ => self.deserialize_any(visitor),
        }
    }
}

macro_rules! deserialize_by {
    ($way:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            self.$way(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let value = match (&self.value, self.kind) {
            (Value::Number(_), Kind::Date) => &self.text().into(),
            (value, _) => value,
        };
        let bytes = rmp_serde::to_vec_named(&Plain(value)).map_err(Fault::custom)?;
        rmp_serde::Deserializer::new(&bytes[..]).deserialize_any(visitor)
    }

    deserialize_by!(integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128);
    deserialize_by!(integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    deserialize_by!(float: deserialize_f32 deserialize_f64);
    deserialize_by!(string: deserialize_str deserialize_string deserialize_char);

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match truth_of(&self.text()) {
            Some(truth) => visitor.visit_bool(truth),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.value.is_missing() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_enum(self.text().into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any!(bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier);
}
