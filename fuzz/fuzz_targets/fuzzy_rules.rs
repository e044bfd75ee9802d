#![no_main]

use sain_neural::FuzzySet::{Falling, Rising};
use sain_neural::{Fuzzy, Predictive};

libfuzzer_sys::fuzz_target!(|rules: &str| {
    let system = Fuzzy::new()
        .input("age", [("old", Rising(60.0, 80.0))])
        .predicted("risk", [("low", Falling(0.2, 0.6)), ("high", Rising(0.2, 0.6))])
        .output("concern", 0.0..=10.0, [("slight", Falling(0.0, 5.0)), ("grave", Rising(5.0, 10.0))])
        .rules(rules);
    if let Ok(system) = system.build() {
        let risk = Predictive::from_draws([0.4, 0.5, 0.6]).unwrap();
        system.infer(&sain_core::record! { "age" => 70 }, Some(&risk)).unwrap();
    }
});
