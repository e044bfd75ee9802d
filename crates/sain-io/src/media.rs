use sain_core::{Kind, Result, Value};

use crate::Reader;

pub(crate) fn referenced(_: &str, _: &Kind, _: &Reader) -> Result<Value> {
    Err(crate::source::needs_feature("media"))
}
