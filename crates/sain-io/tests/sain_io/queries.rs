use sain_core::{Image, Signal, Target, Value};
use sain_io::Reader;

use crate::{assert_noted, assert_refused, cells, read, small_data};

fn signal(samples: &[f64]) -> Value {
    Signal::new(samples).unwrap().into()
}

#[test]
fn queries_match_by_name_and_other_columns_are_never_parsed() {
    let reader = Reader::new().categorical(["cp"]).key("mrn").target(&Target::classes("y"));
    let schema = reader.read_bytes("mrn,age,cp,y\n1,63,1,a\n").unwrap().schema();
    let reader = reader.ignore(["absent"]).queries(&schema);
    let queries = reader.read_bytes("CP,junk,age,junk\n4,inf,58,1\nnew,2,,x\n").unwrap();
    assert_eq!(
        (queries.columns().len(), cells(&queries, "cp"), cells(&queries, "age")),
        (2, "4 new".into(), "58 ?".into())
    );
    assert_refused(reader.read_bytes("cp,y\n4,a\n"), &["no column \"age\""]);
    assert_refused(reader.read_bytes("age,cp\nold,4\n"), &["line 2", "\"age\"", "not a number"]);
    assert_refused(Reader::new().records(&schema).read_bytes("mrn,age,cp\n2,58,4\n"), &["no column \"y\""]);
}

#[test]
fn a_blank_query_keeps_its_place() {
    let queries =
        Reader::new().queries(&read("a,b\n1,2\n").schema()).read_bytes("a,b\n,\n\n1,2\n,\n\n").unwrap();
    assert_eq!(cells(&queries, "a"), "? 1 ?");
    let queries = Reader::new().queries(&read("a\n1\n").schema()).read_bytes("a\n1\n\n\n2\n\n").unwrap();
    assert_eq!(cells(&queries, "a"), "1 ? ? 2");
}

#[test]
fn hungarian_codes_are_clevelands() {
    let cleveland = Reader::new()
        .categorical(["cp", "thal"])
        .ignore(["disease"])
        .read(small_data("cleveland.csv"))
        .unwrap();
    let hungarian = Reader::new().queries(&cleveland.schema()).read(small_data("hungarian.csv")).unwrap();
    let both = cleveland.concat(&hungarian).unwrap();
    assert_eq!((both.len(), both.column("cp").unwrap().labels().unwrap().levels().len()), (597, 4));
}

#[test]
fn a_prefix_takes_only_free_columns() {
    let reader = Reader::new()
        .series("t")
        .series("temp_")
        .group("team")
        .ignore(["tag"])
        .target(&Target::classes("type"));
    let table = reader
        .read_bytes("type,t0,team,t1,t2,tag,temp_0\na,1,x,2,3,q,37\nb,4,x,,,q,\nb,1,y,,5,q,38\n")
        .unwrap();
    let values = |name| table.column(name).unwrap().values().collect::<Vec<_>>();
    assert_eq!(values("t"), [signal(&[1.0, 2.0, 3.0]), signal(&[4.0]), signal(&[1.0, 3.0, 5.0])]);
    assert_eq!(values("temp_"), [signal(&[37.0]), Value::Missing, signal(&[38.0])]);
    assert_noted(&table, "1 signals of \"t\" have gaps");
    assert_refused(Reader::new().series("z").read_bytes("a\n1\n"), &["starts with \"z\""]);
}

#[test]
fn a_signal_is_found_again_from_the_schema_alone() {
    let schema =
        Reader::new().series("t").ignore(["time"]).read_bytes("time,t0,t1,t2\n9,1,2,3\n").unwrap().schema();
    let first = |text| Reader::new().queries(&schema).read_bytes(text).map(|table| table.columns()[0].get(0));
    assert_eq!(first("t2,type,t0,time,t1\n3,a,1,9,2\n").unwrap(), signal(&[1.0, 2.0, 3.0]));
    assert_eq!(first("t0,t1\n1,2\n").unwrap(), signal(&[1.0, 2.0]));
    assert_eq!(first("t0,t1,t2,t3\n1,2,3,4\n").unwrap(), signal(&[1.0, 2.0, 3.0, 4.0]));
    assert_eq!(first("t,x\n5 6,1\n").unwrap(), signal(&[5.0, 6.0]));
    assert_refused(first("t0,t2\n1,3\n"), &["no column \"t1\""]);
    assert_refused(first("time\n1\n"), &["starts with \"t\""]);
}

#[test]
fn an_image_keeps_its_size() {
    let text = "p0,p1,p2,p3,p4,p5\n1,2,3,4,5,6\n";
    let reader = Reader::new().queries(&Reader::new().image("p", 3, 2).read_bytes(text).unwrap().schema());
    let expected = Image::new(3, 2, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap().into();
    assert_eq!(
        reader.read_bytes("p5,pulse,p0,p1,p2,p3,p4\n6,70,1,2,3,4,5\n").unwrap().columns()[0].get(0),
        expected
    );
    assert_refused(reader.read_bytes("p0,p1,p2,p3\n1,2,3,4\n"), &["4 columns", "6 pixels"]);
    assert_refused(reader.read_bytes("p0,p1,p2,p3,p4,p5,p6\n1,2,3,4,5,6,7\n"), &["7 columns", "6 pixels"]);
    assert_refused(reader.read_bytes(text.replace(",4,", ",,")), &["line 2", "value 3"]);
    assert_refused(Reader::new().image("p", 2, 2).read_bytes(text), &["6 columns", "4 pixels"]);
}
