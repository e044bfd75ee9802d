//! `sain explain`.

use crate::support::*;

/// The outcome rises by 2 with each unit of `dose`, and `other` says nothing.
fn doses() -> Desk {
    let row = |row| {
        format!(
            "{0},{1},{2}\n",
            10.0 * noise(row, 0),
            noise(row, 1),
            20.0 * noise(row, 0) + noise(row, 2) - 9.0
        )
    };
    Desk::with(&format!("dose,other,y\n{}", (0..200).map(row).collect::<String>()), "")
}

#[test]
fn the_default_model_shows_the_shape_that_it_learned() {
    let desk = doses();
    let learned = desk.json("explain d.csv --target y").remove(0);
    let [dose, other] = [0, 1].map(|at| &learned["criteria"][at]);
    assert!(dose["name"] == "dose" && number(&dose["importance"]) > 20.0 * number(&other["importance"]));
    let shape =
        Vec::from_iter(dose["shape"].as_array().unwrap().iter().filter(|point| !point["value"].is_null()));
    let rise = |key: &str| number(&shape[shape.len() - 2][key]) - number(&shape[1][key]);
    assert!((rise("contribution") / rise("value") - 2.0).abs() < 0.2);
    assert!(shape.iter().all(|point| number(&point["interval"][0]) <= number(&point["contribution"])));

    desk.ok("fit d.csv --target y -o m");
    assert_eq!(desk.json("explain m")[0], learned);
    assert_says(&desk.ok("explain m --report m.html").out, "The effect of dose");
    assert_says(&desk.read("m.html"), "dose");
    assert_says(&desk.ok("explain m --format csv").out, "importance,dose");
}

#[test]
fn a_linear_model_gives_coefficients_in_the_criterias_units() {
    let desk = doses();
    let dose = desk.json("explain d.csv --target y --method ridge")[0]["coefficients"][0].clone();
    assert_near(&dose["coefficient"], 2.0, 0.03);
    assert!(dose["ratio"].is_null() && number(&dose["interval"][0]) < number(&dose["coefficient"]));
    desk.fails("explain d.csv --target y --method knn", 2, &["cannot say what it learned"]);
    desk.fails("explain d.csv --target y --method ridge --at 3", 2, &["--at"]);
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn cox_gives_the_published_hazard_ratios() {
    let (data, ignored) = (shared_data("gbsg2/gbsg2.csv"), "menostat,tsize,tgrade,progrec,estrec");
    let line = format!("explain {data} --time time --event cens --ignore {ignored} --method cox --penalty 0");
    let learned = Desk::new().json(&line).remove(0);
    let nodes = learned["coefficients"].as_array().unwrap().iter().find(|it| it["name"] == "pnodes").unwrap();
    for (found, expected) in
        [(&nodes["ratio"], 1.0594), (&nodes["interval"][0], 1.0457), (&nodes["interval"][1], 1.0733)]
    {
        assert_near(found, expected, 1e-4);
    }
}
