use crate::support::Desk;

const RECIPE: &str = "--key id --when day --variable test --value result --as-of 10";

/// Patients whose potassium rises die, and every third has had an ECG.
fn events() -> String {
    let mut text = "id,day,test,result,died\n".to_owned();
    for patient in 0..60 {
        let died = patient % 2;
        for day in [0, 5, 10, 15] {
            let potassium = 40 + patient % 7 + day * died;
            text += &format!("{patient},{day},K,{potassium},{died}\n");
        }
        if patient % 3 == 0 {
            text += &format!("{patient},2,QT,{},{died}\n", 400 + patient);
        }
    }
    text
}

#[test]
fn events_become_a_model_that_answers_a_new_patient() {
    let desk = Desk::with(&events(), "id,day,test,result\nnew,1,K,43\nnew,9,K,51\nnew,11,K,30\n");
    desk.ok(&format!("visits d.csv {RECIPE} --target died -o records.csv"));
    desk.assert_private("records.csv");
    desk.ok("fit records.csv -o m.model");
    desk.ok(&format!("visits q.csv {RECIPE} -o new.csv"));
    assert!(desk.read("new.csv").ends_with("\nnew,43,51,47,43,51,1,2,1\n"));
    assert_eq!(desk.json("predict m.model --query new.csv")[0]["label"], "1");
}

#[test]
fn a_table_or_schema_replaces_only_its_own_kind_and_no_input() {
    let desk = Desk::with(&events(), "");
    desk.write("page.html", "<!doctype html>");
    for line in [
        format!("visits d.csv {RECIPE} -o d.csv"),
        format!("visits d.csv {RECIPE} -o page.html"),
        "join d.csv cleveland.csv --on day=age -o ./d.csv".into(),
        "inspect d.csv -o d.csv".into(),
    ] {
        desk.fails(&format!("{line} --force"), 1, &["choose another name"]);
    }
    assert_eq!((desk.read("d.csv"), desk.read("page.html")), (events(), "<!doctype html>".into()));
}
