//! A stored model is a map of one entry: the tag `name`, or `name/version` from version 2 on, and then its form.

use std::fmt;
use std::marker::PhantomData;

use sain_core::Stored;
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serializer};

use crate::AnyModel;

pub(crate) fn write<M: Stored, S: Serializer>(
    name: &str,
    model: &M,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let tag = if M::VERSION == 1 { name.to_owned() } else { format!("{name}/{}", M::VERSION) };
    serializer.collect_map([(tag, model)])
}

pub(crate) fn read<'de, M: Stored, A: MapAccess<'de>>(version: u32, map: &mut A) -> Result<Box<M>, A::Error> {
    map.next_value_seed(Form { version, model: PhantomData })
}

struct Form<M> {
    version: u32,
    model: PhantomData<M>,
}

impl<'de, M: Stored> DeserializeSeed<'de> for Form<M> {
    type Value = Box<M>;

    fn deserialize<D: Deserializer<'de>>(self, form: D) -> Result<Box<M>, D::Error> {
        if self.version == M::VERSION { M::deserialize(form) } else { M::migrate(self.version, form) }
            .map(Box::new)
    }
}

impl<'de> Deserialize<'de> for AnyModel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Tagged)
    }
}

struct Tagged;

impl<'de> Visitor<'de> for Tagged {
    type Value = AnyModel;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a model under its method's name")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<AnyModel, A::Error> {
        let tag: String = map.next_key()?.ok_or_else(|| Error::invalid_length(0, &self))?;
        let (name, version) = tag.split_once('/').unwrap_or((&tag, "1"));
        AnyModel::read(name, version.parse().map_err(Error::custom)?, &mut map)
    }
}
