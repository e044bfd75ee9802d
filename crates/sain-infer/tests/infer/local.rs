use sain_core::{
    ClassEstimate, Column, Field, Kind, Learner, Missing, Model, Prediction, Result, Value, record,
};
use sain_infer::{Delta, LabelTransfer, Local, LocalMethod, Neighbourhood, Refit};

use crate::fixtures::{cleveland, ids, labelled, probability, unit};

#[derive(Clone)]
struct Always(&'static str);

impl LocalMethod for Always {
    fn infer(&self, near: &Neighbourhood) -> Result<Prediction> {
        assert_eq!((near.query.len(), &near.distances[..]), (1, &[0.1, 0.3][..]));
        assert_eq!(near.cohort.table().record(0), record! { "x" => 0.9 });
        Ok(ClassEstimate::new([self.0.to_owned()], vec![1.0]).into())
    }
}

#[test]
fn a_users_method_sees_the_neighbours_and_its_classes_are_aligned() {
    let cohort = labelled([unit("x", [0.1, 0.7, 0.9])], "abc");
    let ask = |class| Local::new(Always(class)).k(2).fit(&cohort).unwrap().predict_one(&record! { "x" => 1 });
    let answer = ask("c").unwrap();
    assert_eq!(
        (&answer.class().unwrap().probabilities[..], ids(&answer)),
        (&[0.0, 0.0, 1.0][..], vec![2, 1])
    );
    assert!(ask("z").unwrap_err().to_string().contains("not one per known class"));
}

#[test]
fn a_vote_of_the_whole_neighbourhood_is_the_plain_vote() {
    let shares =
        |answers: Vec<Prediction>| Vec::from_iter(answers.iter().map(|answer| probability(answer, "yes")));
    let local =
        Local::new(Refit(Delta::new().delta(1.0))).k(11).leave_one_out(&cleveland()).unwrap().unwrap();
    assert_eq!(shares(local), shares(Delta::new().k(11).leave_one_out(&cleveland()).unwrap().unwrap()));
}

#[test]
fn each_kind_of_data_has_one_say_however_many_criteria_it_has() {
    let bits = Column::from_values(
        Field::new("bits", Kind::Bits),
        [Some(vec![false; 4]), Some(vec![true; 4]), None],
    );
    let codes = [Value::set(["x"]), Value::set(["y"]), Value::Missing];
    let codes = Column::from_values(Field::new("codes", Kind::Set), codes);
    let scalars = ["p", "q", "r", "s"].map(|name| unit(name, [0.0, 1.0, 0.5]));
    let cohort = labelled(scalars.into_iter().chain([bits.unwrap(), codes.unwrap()]), "abc");
    let query = record! { "p" => 0, "q" => 0, "r" => 0, "s" => 0, "bits" => vec![true; 4], "codes" => Value::set(["y"]) };
    let ask = |k, query| LabelTransfer::new().k(k).fit(&cohort).unwrap().predict_one(query).unwrap();
    assert_eq!(ask(1, &query).class().unwrap().counts.as_deref(), Some(&[1.0, 2.0, 0.0][..]));
    assert_eq!(ask(3, &query).class().unwrap().counts.as_deref(), Some(&[3.0, 3.0, 1.0][..]));
    let without_bits = query.clone().with("bits", Missing);
    assert_eq!(probability(&ask(1, &without_bits), "b"), 0.5);
    let twice = LabelTransfer::new().kind(["p"]).kind(["p"]).fit(&cohort);
    assert!(twice.unwrap_err().to_string().contains("in two kinds"));
}
