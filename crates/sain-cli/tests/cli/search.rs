use serde_json::json;

use crate::support::*;

const SEARCH: &str = "search d.csv --query q.csv";

#[test]
fn cleveland_has_the_reference_neighbours() {
    let desk = Desk::new();
    desk.copy_rows("cleveland.csv", [0, 87], "q.csv");
    let answers = desk.json(&format!("search {HEART} --query q.csv --k 4"));
    assert_eq!((ids(&answers[0]), &ids(&answers[1])[..3]), (vec![0, 124, 196, 49], &[87, 89, 253][..]));
    assert_near(&answers[0]["neighbours"][1]["distance"], 0.18317518, 5e-9);
    assert_near(&answers[1]["neighbours"][2]["distance"], 0.13191450, 5e-9);
    let count = |goal| ids(&desk.json(&format!("search {HEART} --query q.csv {goal}"))[0]).len();
    assert_eq!(["--delta 0.25", "--beyond 0.25", "--all"].map(count), [10, 293, 303]);
}

#[test]
fn the_json_line_is_as_documented() {
    let run = Desk::with("x\n0\n10\n", "x\n2.5\n").ok(&format!("{SEARCH} --k 1 --format json"));
    assert_eq!(run.out, "{\"query\":0,\"neighbours\":[{\"id\":0,\"distance\":0.25}]}\n");
}

#[test]
fn batches_threads_and_storing_change_no_byte() {
    let desk = Desk::new();
    desk.ok(&format!("index {HEART} -o r.sain"));
    let output = |data: &str, flags: &str| {
        desk.ok(&format!("search {data} --query hungarian.csv --k 7 --explain --format json {flags}")).out
    };
    for rule in ["worst", "skip", "expected"] {
        let expected = output(HEART, &format!("--missing {rule}"));
        assert_eq!(expected.lines().count(), 294);
        for flags in ["--batch 1 --threads 1", "--batch 13 --threads 5"] {
            assert!(output("r.sain", &format!("--missing {rule} {flags}")) == expected, "{rule} {flags}");
        }
    }
}

#[test]
fn shares_add_up_and_name_the_gaps() {
    let answer = &Desk::new().json(&format!("search {HEART} --query patient.csv --k 1 --explain"))[0];
    let nearest = &answer["neighbours"][0];
    assert_near(&nearest["distance"], each(&nearest["shares"], "share").iter().sum(), 1e-11);
    assert_eq!(
        (&nearest["shares"][4]["name"], &nearest["shares"][4]["missing"]),
        (&json!("chol"), &json!(true))
    );
}

#[test]
fn shifts_and_units_change_nothing() {
    for column in ["x\n-20\n-10\n-5\n", "x\n0\n1000\n1500\n"] {
        let answers = Desk::with(column, column).json(&format!("{SEARCH} --all"));
        assert_eq!(distances(&answers[0]), [0.0, 0.666666666667, 1.0]);
        assert_eq!(distances(&answers[2]), [0.0, 0.333333333333, 1.0]);
    }
}

#[test]
fn constant_and_empty_columns_get_a_note() {
    let run = Desk::with("x,flat,void\n1,5,\n3,5,\n", "x,flat,void\n1,5,\n")
        .ok(&format!("{SEARCH} --all --format json"));
    assert_eq!(distances(&run.lines()[0]), [0.0, 0.333333333333]);
    ["flat", "void"].iter().for_each(|name| assert_says(&run.err, name));
}

#[test]
fn a_schema_file_orders_stages() {
    let desk = Desk::with("stage\nIV\nII\nI\n", "stage\nI\n");
    desk.write("s.toml", "[columns]\nstage = { kind = \"ordinal\", order = [\"I\", \"II\", \"IV\"] }\n");
    assert_eq!(distances(&desk.json(&format!("{SEARCH} --all --schema s.toml"))[0]), [0.0, 0.5, 1.0]);
    assert_eq!(ids(&desk.json(&format!("{SEARCH} --all --schema s.toml --where stage>I"))[0]), [1, 0]);
}

#[test]
fn queries_match_by_name_and_label() {
    let desk = Desk::with("cp,age,note\n1.0,40,a\n4.0,60,b\n", "extra,AGE,cp\nx,60,4\nx,900,7\nx,,1\n");
    let answers = desk.json(&format!("{SEARCH} --k 1 --categorical cp --ignore note"));
    assert_eq!(answers.iter().map(distances).collect::<Vec<_>>(), [[0.0], [1.0], [0.5]]);
    assert_eq!(answers[1]["flags"], json!([{"unseen-category": "cp"}, {"out-of-range": "age"}]));
    desk.fails(&format!("{SEARCH} --k 1"), 1, &["q.csv", "note"]);
}

#[test]
fn the_boundary_is_inside_and_ties_go_to_the_lower_id() {
    let header = "a,b,c,d,e,f,g,h,i,j\n";
    let rows = "y,y,y,y,n,n,n,n,n,n\nn,n,n,n,n,n,n,y,y,y\ny,y,y,n,n,n,n,n,n,n\n";
    let desk = Desk::with(&format!("{header}{rows}"), &format!("{header}n,n,n,n,n,n,n,n,n,n\n"));
    let found = |goal| ids(&desk.json(&format!("{SEARCH} {goal}"))[0]);
    assert_eq!(found("--delta 0.3"), [1, 2]);
    assert_eq!((found("--k 1"), found("--k 1 --ties")), (vec![1], vec![1, 2]));
    assert_eq!((found("--k 99 --threads 16"), found("--delta 0.1")), (vec![1, 2, 0], vec![]));
}

#[test]
fn weights_and_conditions_narrow_a_search() {
    let desk = Desk::with(
        "age,sex,seen\n40,f,2024-01-05\n50,m,2024-03-01\n80,f,2024-06-30\n,m,\n",
        "age,sex,seen\n40,m,2024-01-05\n",
    );
    let found = |flags| ids(&desk.json(&format!("{SEARCH} --all {flags}"))[0]);
    assert_eq!((found("")[0], found("--weights sex=0")[0]), (1, 0));
    assert_eq!(found("--where age>=50"), [1, 2]);
    assert_eq!(found("--where age>=50 --where AGE<80"), [1]);
    assert_eq!(found("--where age!=50,80"), [0]);
    assert_eq!(found("--where sex=f --where seen>2024-02-01"), [2]);
    desk.fails(&format!("{SEARCH} --all --where age>old"), 2, &["age", "old"]);
    desk.fails(&format!("{SEARCH} --all --where sex<f"), 1, &["sex"]);
}

#[test]
fn bad_cells_are_named() {
    let rows: String = (0..30).map(|row| format!("{row},{row}\n")).collect();
    for cell in ["<0.1", "12O", "inf"] {
        let desk = Desk::with(&format!("age,crp\n{rows}50,{cell}\n"), "age,crp\n1,1\n");
        desk.fails(&format!("{SEARCH} --k 1"), 1, &["d.csv", "row 30", "crp"]);
    }
}

#[test]
fn an_identifier_is_left_out_with_a_note() {
    let run = Desk::with("patient_nbr,age\n901,40\n17,60\n455,80\n", "age\n60\n")
        .ok(&format!("{SEARCH} --k 1 --format json"));
    assert_eq!(distances(&run.lines()[0]), [0.0]);
    assert_says(&run.err, "patient_nbr");
}

#[test]
fn text_stays_text_in_csv_and_on_a_terminal() {
    let desk = Desk::with("mrn,age,y\n=cmd(),40,@sum\n\u{1b}[2Jx,60,b\n", "age\n40\n");
    let output = |format| desk.ok(&format!("{SEARCH} --all --key mrn --target y --format {format}")).out;
    assert_says(&output("csv"), "0,,1,0,'=cmd(),0,'@sum,");
    assert!(output("table").contains("[2Jx") && !output("table").contains('\u{1b}'));
}

#[test]
fn either_table_can_come_from_standard_input() {
    let desk = Desk::with("1,a\n5,b\n", "4,b\n");
    for (line, input) in [("search - --query q.csv", "1,a\n5,b\n"), ("search d.csv --query -", "4,b\n")] {
        assert_eq!(
            distances(&desk.fed(&format!("{line} --no-header --k 1 --format json"), input).lines()[0]),
            [0.125]
        );
    }
    desk.fails("search - --query - --k 1", 2, &["standard input"]);
}

#[test]
fn signals_images_and_text_are_criteria() {
    let header = "t0,t1,t2,t3,p0,p1,p2,p3,note\n";
    let rows = ["0,1,2,3,0,0,9,9,chest pain at rest\n", "3,0,3,0,9,0,9,0,routine visit\n"];
    let desk = Desk::with(&format!("{header}{}", rows.concat()), &format!("{header}{}", rows[1]));
    let answer = &desk.json(&format!("{SEARCH} --all --series t --image p:2x2 --text note --explain"))[0];
    assert_eq!((ids(answer), each(&answer["neighbours"][1]["shares"], "share").len()), (vec![1, 0], 3));
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn every_sampled_diabetes_encounter_finds_itself() {
    let (desk, data) = (Desk::new(), shared_data("diabetes-130/diabetic_data.csv.gz"));
    let table = sain::io::Reader::new().categorical(["diag_1", "diag_2", "diag_3"]).read(&data).unwrap();
    let rows: Vec<usize> = (0..table.len()).step_by(500).collect();
    let mut queries = Vec::new();
    sain::io::write_csv(&table.select(&rows), &mut queries).unwrap();
    desk.write("q.csv", queries);
    let kinds = "diag_1,diag_2,diag_3,admission_type_id,discharge_disposition_id,admission_source_id";
    let answers =
        desk.json(&format!("search {data} --query q.csv --k 10 --target readmitted --categorical {kinds}"));
    assert_eq!((table.len(), answers.len()), (101_766, rows.len()));
    for (answer, &row) in answers.iter().zip(&rows) {
        assert_eq!((ids(answer)[0], distances(answer)[0], ids(answer).len()), (row as u64, 0.0, 10));
    }
}
