use serde_json::json;

use crate::support::*;

#[test]
fn the_schema_that_inspect_writes_says_what_the_flags_did() {
    let desk = Desk::new();
    let summary = &desk.json(&format!("inspect {HEART} --ignore fbs -o s.toml"))[0];
    assert_eq!((&summary["rows"], &summary["columns"][2]["kind"]), (&json!(303), &json!("nominal")));
    let output = |data: &str| desk.ok(&format!("predict {data} --query patient.csv --method delta")).out;
    assert_eq!(output("cleveland.csv --schema s.toml"), output(&format!("{HEART} --ignore fbs")));
    desk.fails("inspect cleveland.csv -o s.toml", 1, &["--force"]);
}

#[test]
fn layout_flags_reach_the_reader() {
    let desk = Desk::with("Export of Monday\nx|seen\n1,5|01/02/2024\n-999|03/02/2024\n", "");
    let line = "inspect d.csv --skip-rows 1 --delimiter | --decimal comma --dates day-first --na -999";
    let columns = &desk.json(line)[0]["columns"];
    assert_eq!((&columns[0]["range"], &columns[0]["missing"]), (&json!([1.5, 1.5]), &json!(1)));
    assert_eq!(columns[1]["values"], "2024-02-01 to 2024-02-03");
}

#[test]
fn markers_total_the_distance_from_the_exemplar() {
    let desk = Desk::with("bp,fit,y\n0,0,a\n9,10,b\n10,9,b\n1,10,a\n10,9,b\n", "bp,fit\n0,\n");
    let result = &desk.json("markers d.csv --low bp --high fit --target y")[0];
    assert_eq!((&result["markers"], &result["supervised"][0]["criterion"]), (&json!(["bp"]), &json!("bp")));
    assert_near(&result["exemplar"]["ranking"][0]["score"], 3.0, 1e-9);
    assert_near(&result["exemplar"]["ranking"][1]["weight"], 1.2 / 4.2, 1e-9);
    let own = &desk.json("markers d.csv --exemplar q.csv --high fit --ignore y")[0];
    assert_eq!(own["exemplar"]["ranking"], result["exemplar"]["ranking"]);
    assert_says(&desk.ok("markers d.csv --low bp --target y").out, "outcomes play no part");
}

#[test]
fn both_clusterings_find_two_clouds() {
    let rows: String =
        (0..40).map(|row| format!("P{row},{}\n", noise(row, 0) + (row / 25 * 20) as f64)).collect();
    let desk = Desk::with(&format!("mrn,x\n{rows}"), "");
    let expected: Vec<usize> = (0..40).map(|row| row / 25).collect();
    for flags in ["", "--delta 0.1"] {
        assert_eq!(desk.json(&format!("cluster d.csv --key mrn {flags}"))[0]["assignments"], json!(expected));
    }
    assert_says(&desk.ok("cluster d.csv --key mrn --format csv").out, "\n39,P39,1,0.9");
    assert_says(&desk.ok("cluster d.csv --key mrn").out, "2 clusters of 40 records");
}

#[test]
fn match_writes_the_pairs_and_replaces_no_other_table() {
    let rows = "mrn,age,sex,ward,statin,died\nA,60,f,1,yes,0\nB,70,m,2,yes,1\nC,61,m,1,no,1\nD,64,f,2,no,0\nE,30,f,1,no,0\n";
    let desk = Desk::with(rows, "x\n1\n");
    let line = "match d.csv --treated statin=yes --exact sex --key mrn --ignore ward --target died";
    let result = &desk.json(&format!("{line} -o m.csv"))[0];
    assert_eq!(
        (&result["treated"], &result["sets"][0]["controls"][0]),
        (&json!(2), &json!({"id": 3, "distance": 0.1}))
    );
    assert_near(&result["balance"][0]["after"]["control"], 62.5, 1e-9);
    let expected =
        "pair,mrn,age,sex,statin,died\n1,A,60,f,yes,0\n1,D,64,f,no,0\n2,B,70,m,yes,1\n2,C,61,m,no,1\n";
    assert_eq!(desk.read("m.csv"), expected);
    desk.fails(&format!("{line} -o m.csv"), 1, &["--force"]);
    assert_says(
        &desk.ok(&format!("{line} --caliper 0.2 -o m.csv --force")).out,
        "Matched 1 of 2 treated patients",
    );
    desk.fails(&format!("{line} -o q.csv --force"), 1, &["matched rows"]);
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn clinvar_joins_to_an_expression_matrix() {
    let variants = shared_data("clinvar/clinvar_result_parkinson.txt");
    let matrix = shared_data("gse781-expression/expression_by_gene.tsv");
    let desk = Desk::new();
    let report =
        &desk.json(&format!("join {variants} {matrix} --on Gene(s)=gene --expression genes -o j.csv"))[0];
    assert_eq!([&report["rows"], &report["keys"]], [952, 104]);
    let columns = &desk.json("inspect j.csv")[0]["columns"];
    assert!(columns.as_array().unwrap().iter().any(|it| it["name"] == "Gene(s)" && it["role"] == "group"));
}
