use sain_core::{Field, Kind, Role, Scale, SignalView, Target, TextView, Value};
use sain_io::{Reader, SchemaFile, Summary, write_csv};

use crate::{assert_refused, cells, read};

const SCHEMA: &str = r#"
[format]
decimal = "comma"
missing = ["-"]

[target]
time = "days"
event = "died"

[columns]
mrn = { role = "key" }
junk = { role = "ignored" }
"age (years)" = { weight = 2, range = [0, 120], lattice = true }
chol = { scale = "rank" }
grade = { order = [1, 2, 3] }
blood = { kind = "expert", labels = ["A", "B"], distances = [[0, 0.5], [0.5, 0]] }
t = { kind = "signal", prefix = true, view = "warping" }
p = { kind = "image", prefix = true, size = [2, 1], view = { binary = { threshold = 9 } } }
e = { kind = "embedding", prefix = true }
note = { kind = "text" }
codes = { kind = "set" }
flags = { kind = "bits" }
skin = { kind = "colour" }
cells = { kind = "distribution" }
"#;
const TABLE: &str =
    "mrn;junk;age (years);chol;grade;blood;t0;t1;p0;p1;e0;e1;note;codes;flags;skin;cells;seen;days;died
007;x;63;6,5;3;A;1;2;0;255;0,5;1;short of breath;I10|E11;0110;#ff8000;0.2 0.8;2024-02-13 06:00;40;1
008;y;-;5;1,0;B;3;;9;9;1;0;;[];1000;rgb(1, 2, 3);[1, 3];;50;0
";

#[test]
fn a_schema_file_declares_everything() {
    let reader = Reader::from_schema_file(SCHEMA.parse().unwrap());
    assert_eq!(reader.declared_target(), Some(&Target::survival("days", "died")));
    let table = reader.read_bytes(TABLE).unwrap();
    let column = |name| table.column(name).unwrap();
    let age =
        Field::new("age (years)", Kind::Numeric).weight(2.0).scale(Scale::Declared { low: 0.0, high: 120.0 });
    assert_eq!(*column("age (years)").field(), age.lattice().missing(["-"]));
    assert_eq!(column("chol").field().scale, Some(Scale::Rank));
    assert_eq!(column("grade").numbers().unwrap()[..], [2.0, 0.0]);
    assert_eq!(*column("t").kind(), Kind::Signal(SignalView::warping()));
    assert_eq!(column("e").get(0), vec![0.5, 1.0].into());
    assert_eq!(
        column("codes").values().collect::<Vec<_>>(),
        [Value::set(["E11", "I10"]), Value::set([""; 0])]
    );
    assert_eq!(cells(&table, "flags"), "0110 1000");
    assert_eq!(
        column("skin").values().collect::<Vec<_>>(),
        [vec![255.0, 128.0, 0.0].into(), vec![1.0, 2.0, 3.0].into()]
    );
    assert_eq!(column("cells").get(0), vec![0.2, 0.8].into());
    assert_eq!([column("mrn").field().role, column("died").field().role], [Role::Key, Role::Outcome]);
    assert!(table.column("junk").is_err());

    let described = reader.describe(&table).to_string();
    assert_eq!(
        Reader::from_schema_file(described.parse().unwrap()).read_bytes(TABLE).unwrap().columns(),
        table.columns()
    );

    let mut saved = Vec::new();
    write_csv(&table, &mut saved).unwrap();
    let back = Reader::from_schema_file(SchemaFile::of(&table).to_string().parse().unwrap())
        .read_bytes(saved)
        .unwrap();
    assert!(back.columns().iter().map(|c| c.cells()).eq(table.columns().iter().map(|c| c.cells())));
}

#[test]
fn flags_override_the_file_and_a_group_can_be_the_target() {
    let schema: SchemaFile =
        "[columns]\ngene = { role = \"group\" }\ncp = { kind = \"numeric\", weight = 3 }".parse().unwrap();
    let reader = Reader::from_schema_file(schema).categorical(["cp"]).target(&Target::inferred("gene"));
    let cohort = reader.read_bytes("gene,cp\nGBA,1\nSNCA,4\n").unwrap().labelled("gene").unwrap();
    assert_eq!(cohort.groups(), None);
    assert_eq!(cohort.table().schema().fields(), [Field::new("cp", Kind::Nominal).weight(3.0)]);
}

#[test]
fn a_schemas_outcome_stays_out_under_another_target() {
    let reader = Reader::from_schema_file("[target]\ntime = \"days\"\nevent = \"died\"".parse().unwrap());
    let table = reader.target(&Target::classes("died")).read_bytes("age,days,died\n63,40,1\n").unwrap();
    assert_eq!(table.criteria().columns().len(), 1);
}

#[test]
fn faults_in_a_schema_name_their_line() {
    for (entry, problem) in [
        ("{ wieght = 2 }", "wieght"),
        ("{ kind = \"number\" }", "no kind \"number\""),
        ("{ weight = -1 }", "weight is -1"),
        ("{ weight = nan }", "weight is NaN"),
        ("{ range = [5, 1] }", "range"),
        ("{ kind = \"ordinal\" }", "`order`"),
        ("{ kind = \"nominal\", order = [1] }", "`order`"),
        ("{ kind = \"image\", prefix = true }", "`size`"),
        ("{ kind = \"signal\", view = \"grey\" }", "grey"),
        ("{ kind = \"text\", lexicon = \"words.csv\" }", "`lexicon`"),
        ("{ kind = \"expert\", labels = [1, 2], distances = [[0, 1], [0.5, 0]] }", "symmetric"),
    ] {
        assert_refused(
            format!("[columns]\na = {{}}\nb = {entry}\n").parse::<SchemaFile>(),
            &["line 3", problem],
        );
    }
}

#[test]
fn cells_that_do_not_suit_their_kind_name_their_line() {
    for (kind, good, bad) in [
        (Kind::ordinal(["I", "II"]), "I", "III"),
        (Kind::Boolean, "yes", "maybe"),
        (Kind::Bits, "01", "02"),
        (Kind::Bits, "01", "011"),
        (Kind::Colour, "#fff", "300 0 0"),
        (Kind::Distribution, "1 2", "-1 2"),
        (Kind::Embedding, "1 2", "0,5 0,3"),
        (Kind::Embedding, "1 2", "1 nan"),
    ] {
        let result = Reader::new().kind("x", kind).read_bytes(format!("w,x\na,{good}\na,\"{bad}\"\n"));
        assert_refused(result, &["line 3, row 1, column \"x\""]);
    }
}

#[test]
fn a_lexicon_lies_beside_its_schema() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("schema.toml");
    std::fs::write(folder.path().join("words.tsv"), "word\tscore\npain\t-0.8\n").unwrap();
    std::fs::write(&path, "\u{feff}[columns]\r\nnote = { kind = \"text\", lexicon = \"words.tsv\" }\r\n")
        .unwrap();
    let schema = SchemaFile::read(&path).unwrap();
    let table =
        Reader::from_schema_file(schema.to_string().parse().unwrap()).read_bytes("note\nin pain\n").unwrap();
    assert_eq!(*table.columns()[0].kind(), Kind::Text(TextView::lexicon([("pain", -0.8)])));
}

#[test]
fn a_summary_shows_no_identifier() {
    let summary = Summary::of(&read("mrn,seen\n4711,2024-02-13\n4712,2024-03-01\n"));
    assert!(!format!("{summary:?}").contains("4711"));
    assert_eq!(summary.columns[1].values, "2024-02-13 to 2024-03-01");
}
