//! The cells of Arrow's types.

use std::borrow::Cow;
use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, PrimitiveArray, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use sain_core::{Error, Kind, Result, Signal, Value};

use crate::Limits;
use crate::build::Typed;

/// Whole numbers below this size are exact as `f64`.
const EXACT_WHOLE: f64 = (1_u64 << 53) as f64;
const SECONDS_A_DAY: f64 = 86_400.0;

/// Gives the word of a row that is not null.
type Speller<'a> = Box<dyn Fn(usize) -> Cow<'a, str> + 'a>;

/// Adds an array to a column that has `earlier` rows.
pub(super) fn extend(
    typed: &mut Typed,
    earlier: usize,
    array: &dyn Array,
    is_ordered: bool,
    limits: &Limits,
) -> Result<()> {
    if *array.data_type() == DataType::Null {
        return Ok(());
    }
    if let Some((kind, numbers)) = numbers(array) {
        let numbers = if typed.is_embedded { as_given(array, numbers) } else { numbers };
        // A long integer is a key, and from then on the column is held as its digits.
        let is_long = is_integer(array.data_type())
            && numbers.iter().fold(false, |any, x| any | (x.abs() >= EXACT_WHOLE));
        if !is_long && typed.kind != Some(Kind::Nominal) {
            settle(typed, kind)?;
            typed.numbers.resize(earlier, f64::NAN);
            if earlier == 0 {
                typed.numbers = numbers;
            } else {
                typed.numbers.extend(numbers);
            }
            return Ok(());
        }
        for number in std::mem::take(&mut typed.numbers) {
            typed.words.push(&if number.is_nan() { String::new() } else { number.to_string() }, limits)?;
        }
        typed.kind = Some(Kind::Nominal);
    } else if let Some(members) = lists(array) {
        settle(typed, kind_of_list(array.data_type()).ok_or_else(|| unread(array))?)?;
        typed.values.resize(earlier, Value::Missing);
        for row in 0..array.len() {
            let value = if array.is_null(row) { Ok(Value::Missing) } else { list(&members(row)) };
            typed.values.push(value.map_err(|error| error.in_row(earlier + row))?);
        }
        return Ok(());
    }

    let dictionary = array.as_any_dictionary_opt();
    let values = dictionary.map_or(array, |dictionary| dictionary.values());
    let spell = speller(values, typed.wants_labels).ok_or_else(|| unread(array))?;
    match values.data_type() {
        _ if is_ordered => order(typed, values, &spell)?,
        DataType::Boolean => settle(typed, Kind::Boolean)?,
        _ => settle(typed, Kind::Nominal)?,
    }
    let (words, nulls) = (&mut typed.words, array.logical_nulls());
    let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    words.pad(earlier, limits)?;
    let Some(dictionary) = dictionary.filter(|_| !values.is_empty()) else {
        return (0..array.len())
            .try_for_each(|row| words.push(&if is_null(row) { "".into() } else { spell(row) }, limits));
    };
    // Only the words that some row holds are spelled, and in the order of their first rows.
    const UNSPELLED: u32 = u32::MAX;
    let mut codes = vec![UNSPELLED; values.len()];
    let mut keys = dictionary.normalized_keys();
    if let Some(nulls) = nulls.as_ref().filter(|nulls| nulls.null_count() > 0) {
        keys.iter_mut()
            .zip(nulls)
            .for_each(|(key, is_valid)| *key = if is_valid { *key } else { values.len() });
        codes.push(words.code("", limits)?);
    }
    for &key in &keys {
        if codes[key] == UNSPELLED {
            codes[key] = words.code(&spell(key), limits)?;
        }
    }
    words.codes.extend(keys.into_iter().map(|key| codes[key]));
    Ok(())
}

fn unread(array: &dyn Array) -> Error {
    Error::data(format!("{} is not read", array.data_type()), "convert the column, or ignore it")
}

fn settle(typed: &mut Typed, kind: Kind) -> Result<()> {
    match typed.kind.get_or_insert_with(|| kind.clone()) {
        earlier if *earlier == kind => Ok(()),
        earlier => {
            Err(Error::data(format!("some batches are {earlier} and others {kind}"), "give them one type"))
        }
    }
}

/// Takes the order of a dictionary, where it agrees with that of the earlier batches.
fn order(typed: &mut Typed, values: &dyn Array, spell: &Speller) -> Result<()> {
    let mut own: Vec<String> =
        (0..values.len()).filter(|&at| values.is_valid(at)).map(|at| spell(at).into()).collect();
    let earlier = if let Some(Kind::Ordinal(earlier)) = &typed.kind { &earlier[..] } else { &[] };
    if values.data_type().is_numeric() {
        // Parquet keeps the order of words alone.
        own.extend_from_slice(earlier);
        own.sort_by(|a, b| a.parse().unwrap_or(0.0_f64).total_cmp(&b.parse().unwrap_or(0.0)));
        own.dedup();
    }
    let (short, long) = if own.len() < earlier.len() { (&own[..], earlier) } else { (earlier, &own[..]) };
    let listed: HashSet<&String> = short.iter().collect();
    if !long.iter().filter(|word| listed.contains(word)).eq(short) {
        return Err(Error::data(
            "the batches order their categories differently",
            "declare the order in a schema file",
        ));
    }
    if !long.is_empty() {
        typed.kind = Some(Kind::Ordinal(long.to_vec()));
    }
    Ok(())
}

fn is_integer(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_integer()
        || matches!(data_type, Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0))
}

/// For each exponent of a 32-bit number, the power of ten that brings it to six or seven digits.
static SCALES: [f64; 256] = {
    let (mut scales, mut exponent) = ([1.0; 256], 0);
    while exponent < 256 {
        let least = f32::from_bits((exponent as u32) << 23) as f64;
        while least * scales[exponent] < 4e5 && scales[exponent] < 1e22 {
            scales[exponent] *= 10.0;
        }
        exponent += 1;
    }
    scales
};

/// The short decimal that a 32-bit number stands for, if any, so that 2.3 is not 2.299999952.
#[inline]
fn widened(number: f32) -> f64 {
    // Adding this leaves no room for a fraction, and is quicker than `round`.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    let (wide, scale) = (f64::from(number), SCALES[usize::from((number.to_bits() >> 23) as u8)]);
    let decimal = ((wide * scale + ROUNDER) - ROUNDER) / scale;
    if decimal as f32 == number { decimal } else { wide }
}

/// Undoes [`widened`]. An embedding was never written in decimals, and 32-bit numbers take half the space to store.
fn as_given(array: &dyn Array, mut numbers: Vec<f64>) -> Vec<f64> {
    if *array.data_type() == DataType::Float32 {
        numbers.iter_mut().for_each(|number| *number = f64::from(*number as f32));
    }
    numbers
}

/// Numbers as they are, and instants, times and durations in days. NaN is missing.
fn numbers(array: &dyn Array) -> Option<(Kind, Vec<f64>)> {
    fn each<T: ArrowPrimitiveType>(
        array: &PrimitiveArray<T>,
        convert: impl Fn(T::Native) -> f64,
    ) -> Vec<f64> {
        array.values().iter().map(|&value| convert(value)).collect()
    }
    // Every temporal type is a count in 32 or 64 bits.
    let days = |per_day: f64| {
        let data = array.to_data();
        match array.data_type().primitive_width() {
            Some(4) => {
                data.buffer::<i32>(0)[..array.len()].iter().map(|&it| f64::from(it) / per_day).collect()
            }
            _ => data.buffer::<i64>(0)[..array.len()].iter().map(|&it| it as f64 / per_day).collect(),
        }
    };
    let per_day = |unit: &TimeUnit| match unit {
        TimeUnit::Second => SECONDS_A_DAY,
        TimeUnit::Millisecond => SECONDS_A_DAY * 1e3,
        TimeUnit::Microsecond => SECONDS_A_DAY * 1e6,
        TimeUnit::Nanosecond => SECONDS_A_DAY * 1e9,
    };
    let (kind, mut numbers): (_, Vec<f64>) = match array.data_type() {
        DataType::Float64 => (Kind::Numeric, each(array.as_primitive::<Float64Type>(), |x| x)),
        DataType::Float32 => (Kind::Numeric, each(array.as_primitive::<Float32Type>(), widened)),
        DataType::Float16 => (Kind::Numeric, each(array.as_primitive::<Float16Type>(), f64::from)),
        DataType::Date32 => (Kind::Date, days(1.0)),
        DataType::Date64 => (Kind::Date, days(per_day(&TimeUnit::Millisecond))),
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) => {
            (Kind::Date, days(per_day(unit)))
        }
        DataType::Duration(unit) => (Kind::Numeric, days(per_day(unit))),
        DataType::Dictionary(_, values) if values.is_temporal() => {
            let dictionary = array.as_any_dictionary();
            let (kind, values) = numbers(dictionary.values())?;
            let keys = if values.is_empty() { vec![0; array.len()] } else { dictionary.normalized_keys() };
            (kind, keys.into_iter().map(|key| values.get(key).copied().unwrap_or(f64::NAN)).collect())
        }
        decimal if decimal.is_decimal() => {
            let spell = speller(array, false)?;
            (Kind::Numeric, (0..array.len()).map(|row| spell(row).parse().unwrap_or(f64::NAN)).collect())
        }
        _ => downcast_integer_array!(array => (Kind::Numeric, each(array, |x| x as f64)), _ => return None),
    };
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        numbers.iter_mut().zip(nulls).for_each(|(x, is_valid)| *x = if is_valid { *x } else { f64::NAN });
    }
    Some((kind, numbers))
}

fn speller<'a>(array: &'a dyn Array, takes_bytes: bool) -> Option<Speller<'a>> {
    fn each<'a, A, S: Into<Cow<'a, str>>>(
        array: &'a A,
        word: impl Fn(&'a A, usize) -> S + 'a,
    ) -> Speller<'a> {
        Box::new(move |row| word(array, row).into())
    }
    Some(match array.data_type() {
        DataType::Utf8 => each(array.as_string::<i32>(), |array, row| array.value(row)),
        DataType::LargeUtf8 => each(array.as_string::<i64>(), |array, row| array.value(row)),
        DataType::Utf8View => each(array.as_string_view(), |array, row| array.value(row)),
        DataType::Null => Box::new(|_| "".into()),
        DataType::Boolean => {
            each(array.as_boolean(), |array, row| if array.value(row) { "true" } else { "false" })
        }
        DataType::Decimal32(..) => {
            each(array.as_primitive::<Decimal32Type>(), |array, row| array.value_as_string(row))
        }
        DataType::Decimal64(..) => {
            each(array.as_primitive::<Decimal64Type>(), |array, row| array.value_as_string(row))
        }
        DataType::Decimal128(..) => {
            each(array.as_primitive::<Decimal128Type>(), |array, row| array.value_as_string(row))
        }
        DataType::Decimal256(..) => {
            each(array.as_primitive::<Decimal256Type>(), |array, row| array.value_as_string(row))
        }
        DataType::FixedSizeBinary(size) if takes_bytes || *size == 16 => {
            each(array.as_fixed_size_binary(), |array, row| hexadecimal(array.value(row)))
        }
        DataType::Binary if takes_bytes => {
            each(array.as_binary::<i32>(), |array, row| spelled(array.value(row)))
        }
        DataType::LargeBinary if takes_bytes => {
            each(array.as_binary::<i64>(), |array, row| spelled(array.value(row)))
        }
        DataType::BinaryView if takes_bytes => {
            each(array.as_binary_view(), |array, row| spelled(array.value(row)))
        }
        floating if floating.is_floating() => {
            let (_, numbers) = numbers(array)?;
            Box::new(
                move |row| if numbers[row].is_nan() { "".into() } else { numbers[row].to_string().into() },
            )
        }
        _ => {
            downcast_integer_array!(array => each(array, |array, row| array.value(row).to_string()), _ => return None)
        }
    })
}

/// Some programs write text without saying that it is.
fn spelled(bytes: &[u8]) -> Cow<'_, str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control));
    text.map_or_else(|| hexadecimal(bytes).into(), Cow::Borrowed)
}

/// Sixteen bytes are written as a UUID.
fn hexadecimal(bytes: &[u8]) -> String {
    let dash = |at| if bytes.len() == 16 && [4, 6, 8, 10].contains(&at) { "-" } else { "" };
    bytes.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at))).collect()
}

/// Gives the members of each row, if the array holds lists.
fn lists<'a>(array: &'a dyn Array) -> Option<Box<dyn Fn(usize) -> ArrayRef + 'a>> {
    Some(match array.data_type() {
        DataType::List(_) => Box::new(|row| array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => Box::new(|row| array.as_list::<i64>().value(row)),
        DataType::FixedSizeList(..) => Box::new(|row| array.as_fixed_size_list().value(row)),
        _ => return None,
    })
}

fn member_type(list: &DataType) -> Option<&DataType> {
    match list {
        DataType::List(member) | DataType::LargeList(member) | DataType::FixedSizeList(member, _) => {
            Some(member.data_type())
        }
        _ => None,
    }
}

fn kind_of_list(list: &DataType) -> Option<Kind> {
    match member_type(list)? {
        DataType::Boolean => Some(Kind::Bits),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null => Some(Kind::Set),
        member if member.is_numeric() => Some(Kind::Embedding),
        member => member_type(member)?.is_numeric().then(|| Kind::Signal(Default::default())),
    }
}

fn list(members: &dyn Array) -> Result<Value> {
    let complete = |members: &dyn Array| match numbers(members) {
        Some((_, numbers)) if !numbers.iter().any(|x| x.is_nan()) => Ok(numbers),
        _ => Err(Error::data("a list of numbers has a gap", "fill it in, or leave the whole cell empty")),
    };
    if let Some(channel) = lists(members) {
        let channels: Vec<Vec<f64>> =
            (0..members.len()).map(|at| complete(&channel(at))).collect::<Result<_>>()?;
        return if channels.is_empty() {
            Ok(Value::Missing)
        } else {
            Signal::from_channels(channels).map(Value::from)
        };
    }
    if members.data_type().is_numeric() {
        return complete(members).map(|numbers| as_given(members, numbers).into());
    }
    if let Some(bits) = members.as_boolean_opt() {
        let bits: Option<Vec<bool>> = bits.iter().collect();
        return bits.map(Value::from).ok_or_else(|| Error::data("a list of bits has a gap", "fill it in"));
    }
    let spell = speller(members, false).ok_or_else(|| unread(members))?;
    Ok(Value::set(
        (0..members.len()).filter(|&at| members.is_valid(at)).map(spell).filter(|word| !word.is_empty()),
    ))
}
