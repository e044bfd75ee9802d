//! Arrow and Parquet, whose types are believed.

use std::path::Path;
use std::sync::Arc;

use sain_core::{Column, Field, Image, Kind, RecordId, Role, Signal, Table, Target, Value};
use sain_io::arrow_array::builder::{ListBuilder, StringBuilder};
use sain_io::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use sain_io::{Limits, Reader, SchemaFile, Visits, read_table, to_arrow};

use crate::{assert_refused, cells, fixture};

fn batch(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let settings =
        parquet::file::properties::WriterProperties::builder().set_dictionary_page_size_limit(1 << 30);
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(settings.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn save(batch: &RecordBatch, path: &Path) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, parquet(batch)).unwrap();
}

#[test]
fn a_data_frame_keeps_its_types() {
    let table = Reader::new().key("k").read(fixture("pandas.parquet")).unwrap();
    assert_eq!(cells(&table, "code"), "250.10 250.1 02139 NA");
    assert_eq!(*table.column("stage").unwrap().kind(), Kind::ordinal(["low", "mid", "high"]));
    assert_eq!(cells(&table, "stage"), "high low high ?");
    assert_eq!(cells(&table, "until"), "2932896 19766.25 ? ?");
    assert_eq!(
        ["stay", "clock", "dose"].map(|name| table.column(name).unwrap().get(0)),
        [1.5, 0.25, 1.25].map(Value::from)
    );
    assert_eq!(cells(&table, "k"), "7 8 123456789012345678 123456789012345679");
    assert_eq!(table.column("uuid").unwrap().get(3), "00000000-0000-0000-0000-000000000003".into());
    assert_eq!(
        (table.column("e").unwrap().kind(), table.column("e").unwrap().get(1)),
        (&Kind::Embedding, vec![3.0, 4.0].into())
    );
    assert_eq!(cells(&table, "codes"), "a|b  ? c");
    assert!(table.columns().iter().all(|column| !column.name().contains("index")));

    let dated = Reader::new().target(&Target::survival("until", "code")).read(fixture("pandas.parquet"));
    assert_refused(dated, &["\"until\"", "is date"]);
    let rounded = batch([("k", Arc::new(Float64Array::from(vec![1.8e18])) as ArrayRef)]);
    assert_refused(Reader::new().key("k").read_batches([rounded]), &["lost its last digits"]);
}

#[test]
fn every_kind_comes_back_from_arrow() {
    let column = |name, kind, value: Value| {
        Column::from_values(Field::new(name, kind), [value, Value::Missing]).unwrap()
    };
    let table = Table::new([
        column("n", Kind::Numeric, (0.1 + 0.2).into()),
        column("day", Kind::Date, 19_766.into()),
        column("at", Kind::Date, 19_766.25.into()),
        column("b", Kind::Boolean, true.into()),
        column("w", Kind::Nominal, "007".into()),
        column("o", Kind::ordinal(["z", "a"]), "a".into()),
        column("s", Kind::Set, Value::set(["x", "y"])),
        column("e", Kind::Embedding, vec![1.5, 2.0].into()),
        column("f", Kind::Bits, vec![true, false].into()),
        column(
            "g",
            Kind::Signal(Default::default()),
            Signal::from_channels([[1.0, 2.0], [3.0, 4.0]]).unwrap().into(),
        ),
        column("i", Kind::Image(Default::default()), Image::new(2, 1, [3.0, 4.0]).unwrap().into()),
        column("t", Kind::Text(Default::default()), "NA".into()),
    ]);
    let table = table.unwrap();
    let batch = to_arrow(&table).unwrap();
    assert_eq!(Reader::new().read_batches([batch.clone()]).unwrap().columns()[..10], table.columns()[..10]);
    let declared = Reader::from_schema_file(SchemaFile::of(&table));
    assert_eq!(declared.read_bytes(parquet(&batch)).unwrap().columns(), table.columns());
}

#[test]
fn a_partitioned_folder_is_one_table() {
    let folder = tempfile::tempdir().unwrap();
    assert_refused(read_table(folder.path()), &["no Parquet file"]);
    for (part, age) in [("site=New%20York/year=2020", 63), ("site=007/year=__HIVE_DEFAULT_PARTITION__", 41)] {
        save(
            &batch([("age", Arc::new(Int64Array::from(vec![age])) as ArrayRef)]),
            &folder.path().join(part).join("0.parquet"),
        );
    }
    std::fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    let table = read_table(folder.path()).unwrap();
    assert_eq!(["age", "site", "year"].map(|name| cells(&table, name)), ["41 63", "007 New York", "? 2020"]);
    assert_eq!(cells(&Reader::new().ignore(["age", "site"]).read(folder.path()).unwrap(), "year"), "? 2020");
}

#[test]
fn parts_add_up_to_the_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    let patients: ArrayRef = Arc::new(Int64Array::from_iter_values((0..250).map(|row| row % 120)));
    save(&batch([("patient_id", patients), ("w", Arc::new(StringArray::from(vec!["a"; 250])))]), &path);
    let mut parts = Vec::new();
    let keep = |part| {
        parts.push(part);
        Ok(())
    };
    Reader::new().read_in_parts(&path, 100, keep).unwrap();
    assert_eq!(
        (parts.len(), parts[2].ids()[0], parts[2].columns()[0].field().role),
        (3, RecordId(200), Role::Group)
    );
    let whole = parts[0].concat(&parts[1]).unwrap().concat(&parts[2]).unwrap();
    assert_eq!(whole.columns(), read_table(&path).unwrap().columns());
}

#[test]
fn gaps_may_pack_well_but_lists_may_not_swell() {
    let reader = Reader::new().limits(Limits { unpacked_bytes: 200_000, ..Limits::default() });
    let sparse = batch([("x", Arc::new(Float64Array::new_null(1_000_000)) as ArrayRef)]);
    assert_eq!(reader.read_bytes(parquet(&sparse)).unwrap().len(), 1_000_000);

    let mut lists = ListBuilder::new(StringBuilder::new());
    let word = "a".repeat(4000);
    (0..8000).for_each(|_| lists.append_value([Some(&word)]));
    let swollen = parquet(&batch([("codes", Arc::new(lists.finish()) as ArrayRef)]));
    assert_refused(reader.read_bytes(swollen), &["unpacked bytes"]);
}

#[test]
fn streamed_events_give_the_records_of_their_table() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.parquet");
    let rows = || 0..80_000_i64;
    let keys = rows().map(|row| if row < 70_000 { row % 53 } else { i64::MAX - row % 3 });
    let events = batch([
        ("subject_id", Arc::new(Int64Array::from_iter_values(keys)) as ArrayRef),
        ("time", Arc::new(Int64Array::from_iter_values(rows().map(|row| row * 7 % 101)))),
        (
            "code",
            Arc::new(StringArray::from_iter_values(
                rows().map(|row| ["HR", "K", "ICD//I10"][row as usize % 3]),
            )),
        ),
        (
            "numeric_value",
            Arc::new(Float64Array::from_iter(rows().map(|row| (row % 3 < 2).then_some((row % 97) as f64)))),
        ),
    ]);
    save(&events, &path);
    let visits = Visits::new("subject_id", "time", 60).long("code", ["numeric_value"]);
    let streamed = visits.read(&path).unwrap();
    let batches = sain_io::arrow_array::RecordBatchIterator::new([Ok(events.clone())], events.schema());
    assert_eq!(visits.read_arrow(batches).unwrap().columns(), streamed.columns());
    assert_eq!((streamed.len(), streamed.columns().len()), (56, 18));
    assert_eq!(streamed.columns(), visits.summarise(&read_table(&path).unwrap()).unwrap().columns());
}

#[test]
fn a_short_decimal_in_32_bits_is_read_as_that_decimal() {
    let decimals =
        Vec::from_iter((-6..6).flat_map(|power| {
            (1..999_999).step_by(997).map(move |digits| format!("-{digits}e{}", power - 5))
        }));
    let singles =
        sain_io::arrow_array::Float32Array::from_iter_values(decimals.iter().map(|it| it.parse().unwrap()));
    let table = Reader::new().read_batches([batch([("x", Arc::new(singles) as ArrayRef)])]).unwrap();
    let expected = Vec::from_iter(decimals.iter().map(|it| it.parse::<f64>().unwrap()));
    assert!(table.columns()[0].numbers().unwrap() == expected);
}
