use sain::prelude::*;

fn main() -> sain::Result<()> {
    let table = read_table("data/cleveland.csv")?.categorical(["cp", "restecg", "thal"])?;
    let model = Sain::new().fit(&table.labelled("disease")?)?;

    let answer = model.predict_one(&record! {
        "age" => 61, "sex" => 1, "cp" => 4, "trestbps" => 138, "chol" => Missing, "fbs" => 0, "restecg" => 2,
        "thalach" => 125, "exang" => 1, "oldpeak" => 1.8, "slope" => 2, "ca" => 1, "thal" => 7,
    })?;
    println!("{answer}");
    for neighbour in answer.neighbours.iter().take(3) {
        println!("record {} at distance {:.3}", neighbour.id, neighbour.distance);
    }
    Ok(())
}
