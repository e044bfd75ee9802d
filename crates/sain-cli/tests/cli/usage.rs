use std::io::{BufRead, BufReader};

use crate::support::*;

#[test]
fn a_flag_that_does_not_apply_is_a_usage_error() {
    let desk = Desk::new();
    desk.ok(&format!("index {HEART} -o r.sain"));
    let (search, predict) = ("search r.sain --query patient.csv", "predict r.sain --query patient.csv");
    for (command, flags, phrase) in [
        (search, "", "--k"),
        (search, "--k 3 --delta 0.1", "--delta"),
        (search, "--k 0", "1 or more"),
        (search, "--delta -0.1", "0 or more"),
        (search, "--delta NaN", "0 or more"),
        (search, "--delta 0.1 --ties", "--ties"),
        (search, "--k 3 --weights age=-1", "0 or more"),
        (search, "--k 3 --scale rank", "frozen"),
        (search, "--k 3 --ignore age", "--ignore age"),
        (search, "--k 3 --categorical age", "--categorical age"),
        (search, "--k 3 --threads 0", "--threads"),
        (predict, "--method forest", "bagged-trees"),
        (predict, "--method svm --k 3", "--k does not apply to svm"),
        (predict, "--method sain --delta 0.2", "--delta does not apply to sain"),
        (predict, "--method tree --missing skip", "--missing does not apply to tree"),
        (predict, "--method tree --level 0.9", "--level does not apply"),
        (predict, "--method logistic --centres 5", "--centres does not apply"),
        (predict, "--method delta --scale rank", "frozen"),
        (predict, "--method cox", "does not do classification"),
        (predict, "--method svm --cost -1", "cost"),
        (predict, "--components 2", "--components does not apply"),
        (predict, "--generations 2", "it is for genetic selection"),
        (predict, "--level 95", "above 0 and below 1"),
        (predict, "--at 60", "survival"),
        (predict, "--target disease --event sex", "--event"),
        ("predict cleveland.csv --query patient.csv", "", "--target"),
        ("evaluate r.sain", "--folds 1", "loo"),
        ("evaluate r.sain", "--folds loo --repeats 2", "--repeats"),
        ("evaluate r.sain", "--test cleveland.csv --folds 3", "--folds"),
        ("evaluate urine.csv", "--target calc --smote", "--smote"),
        ("evaluate urine.csv", "--target calc --positive 1", "--positive"),
        ("compare r.sain", "--methods svm,tree --k 3", "--k does not apply to svm, tree"),
        ("markers urine.csv", "", "--low"),
        ("cluster urine.csv", "--method k-medoids --delta 0.1", "--delta"),
        ("remove r.sain", "", "--ids"),
    ] {
        desk.fails(&format!("{command} {flags}"), 2, &[phrase]);
    }
}

#[test]
fn bad_data_exits_with_1_and_names_the_file() {
    let desk = Desk::with("", "");
    desk.fails("inspect absent.csv", 1, &["absent.csv"]);
    desk.fails("inspect d.csv", 1, &["d.csv"]);
    desk.fails("search urine.csv --query absent.csv --k 1", 1, &["absent.csv"]);
    desk.fails("evaluate urine.csv --target calcium", 1, &["urine.csv", "calcium"]);
    desk.fails("verify urine.csv", 1, &["not a repository"]);
    desk.fails("add absent.sain urine.csv", 1, &["absent.sain"]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let desk = Desk::new();
    for format in ["table", "csv", "json"] {
        let line = format!("search cleveland.csv --query cleveland.csv --all --format {format}");
        let mut child = desk.command(&line).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]), "{format}");
    }
}

#[test]
fn the_reference_names_every_command_and_flag() {
    let desk = Desk::new();
    let page = |name| {
        std::fs::read_to_string(format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let reference = page("command") + &page("parameters");
    let help = desk.ok("--help").out;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help").collect();
    assert!(commands.len() > 10);
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '-';
    for command in commands {
        assert!(reference.contains(&format!("sain {command} ")), "{command}");
        for flag in
            desk.ok(&format!("{command} -h")).out.split(|c| !is_word(c)).filter(|it| it.starts_with("--"))
        {
            assert!(reference.split(|c| !is_word(c)).any(|word| word == flag), "{command} {flag}");
        }
    }
}
