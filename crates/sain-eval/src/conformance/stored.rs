//! The check that opening a changed model file is safe.

use std::collections::HashSet;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rmpv::Value;
use sain_core::{Model, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Verdict, ensure};

/// A model of a few dozen records that takes this long to open and ask is taken to hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Changes each field in turn. Of the like parts of a list, such as trees, the first stands for all.
pub(super) fn changed_fields<M: Model + Serialize + DeserializeOwned>(model: &M, queries: &Table) -> Verdict {
    let mut form = rmpv::decode::read_value(&mut &rmp_serde::to_vec_named(model)?[..])?;
    let mut fields = Vec::new();
    list_fields(&form, Vec::new(), String::new(), &mut HashSet::new(), &mut fields);
    let (queries, mut panics) = (queries.select(&[0, 1, 5]), Vec::new());
    for (path, name) in fields {
        let original = field(&mut form, &path).clone();
        for (change, changed) in changes(&original) {
            *field(&mut form, &path) = changed;
            let mut bytes = Vec::new();
            rmpv::encode::write_value(&mut bytes, &form)?;
            match on_own_thread(open_and_ask::<M>, bytes, queries.clone()) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => panics.push(format!("{name} {change}")),
                Err(RecvTimeoutError::Timeout) => return Err(format!("it hangs with {name} {change}").into()),
            }
        }
        *field(&mut form, &path) = original;
    }
    ensure(panics.is_empty(), format!("it panics with {}", panics.join("; ")))
}

fn open_and_ask<M: Model + DeserializeOwned>(bytes: &[u8], queries: &Table) {
    if let Ok(model) = rmp_serde::from_slice::<M>(bytes) {
        // Errors are fine here.
        let answers = model.predict(queries).unwrap_or_default();
        _ = (
            Vec::from_iter(answers.iter().map(ToString::to_string)),
            model.notes(),
            model.choices(),
            model.overview(None),
        );
    }
}

fn on_own_thread(work: fn(&[u8], &Table), bytes: Vec<u8>, queries: Table) -> Result<(), RecvTimeoutError> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        work(&bytes, &queries);
        sender.send(())
    });
    receiver.recv_timeout(PATIENCE)
}

/// Gathers the positions that lead to each field, with its name. A name is taken once for each type that it has.
fn list_fields(
    value: &Value,
    path: Vec<usize>,
    name: String,
    seen: &mut HashSet<(String, std::mem::Discriminant<Value>)>,
    fields: &mut Vec<(Vec<usize>, String)>,
) {
    let parts: Vec<(&Value, String)> = match value {
        // A short list may be a tuple or a shape, whose parts differ in meaning.
        Value::Array(items) if items.len() == 2 && items[1].is_number() => {
            items.iter().enumerate().map(|(at, item)| (item, format!("{name}[{at}]"))).collect()
        }
        Value::Array(items) => items.iter().map(|item| (item, format!("{name}[]"))).collect(),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, item)| (item, format!("{name}.{}", key.as_str().unwrap_or("*"))))
            .collect(),
        _ => Vec::new(),
    };
    for (at, (part, name)) in parts.into_iter().enumerate() {
        list_fields(part, [&path[..], &[at]].concat(), name, seen, fields);
    }
    if seen.insert((name.clone(), std::mem::discriminant(value))) {
        fields.push((path, name));
    }
}

fn field<'a>(value: &'a mut Value, path: &[usize]) -> &'a mut Value {
    match (value, path.split_first()) {
        (Value::Array(items), Some((&at, rest))) => field(&mut items[at], rest),
        (Value::Map(entries), Some((&at, rest))) => field(&mut entries[at].1, rest),
        (value, _) => value,
    }
}

/// The values to try in place of `value`, each with its description.
fn changes(value: &Value) -> Vec<(&'static str, Value)> {
    match value {
        Value::Boolean(is_on) => vec![("reversed", Value::Boolean(!is_on))],
        Value::Integer(_) => vec![("= 0", 0.into()), ("= 201", 201.into()), ("= 2^64 - 1", u64::MAX.into())],
        Value::F32(_) | Value::F64(_) => {
            vec![("= NaN", f64::NAN.into()), ("= -1", (-1.0).into()), ("= 1e300", 1e300.into())]
        }
        Value::String(_) => vec![("renamed", "?".into())],
        Value::Binary(bytes) if !bytes.is_empty() => vec![("shortened", Value::Binary(bytes[1..].to_vec()))],
        Value::Array(items) if !items.is_empty() => vec![
            ("emptied", Value::Array(Vec::new())),
            ("shortened", Value::Array(items[1..].to_vec())),
            ("lengthened", Value::Array([items, &items[..1]].concat())),
        ],
        Value::Map(_) => vec![("left out", Value::Nil)],
        _ => Vec::new(),
    }
}
