use std::fs;
use std::time::Instant;

use serde_json::json;

use crate::support::*;

const WARD: &str = "mrn,age,town,surgeon,ill\nA1,40,Aberdeen,SECRET,no\nB2,60,Zennor,SECRET,yes\nC3,80,Aberdeen,SECRET,yes\n";

fn ward() -> Desk {
    let desk = Desk::with(WARD, "age,town\n40,Aberdeen\n");
    desk.ok("index d.csv -o r.sain --key mrn --ignore surgeon --target ill");
    desk
}

fn ranking(desk: &Desk) -> serde_json::Value {
    desk.json("search r.sain --query q.csv --all").remove(0)
}

#[test]
fn records_are_added_replaced_and_erased_under_stable_ids() {
    let desk = ward();
    desk.assert_private("r.sain");
    assert!(desk.holds("r.sain", "Zennor") && !desk.holds("r.sain", "SECRET"));
    desk.ok("remove r.sain --keys B2");
    assert!(!desk.holds("r.sain", "Zennor"));
    desk.ok("remove r.sain --ids 2");
    desk.write("new.csv", "ill,town,age,mrn\nno,Aberdeen,50,D4\n");
    assert_eq!(desk.json("add r.sain new.csv")[0], json!({"added": 1, "first_id": 3, "last_id": 3}));
    assert_eq!(
        ranking(&desk)["neighbours"][1],
        json!({"id": 3, "distance": 0.5, "key": "D4", "outcome": "no"})
    );
    desk.write("new.csv", "ill,town,age,mrn\nyes,Aberdeen,60,D4\n");
    desk.ok("replace r.sain new.csv --ids 3");
    desk.ok("refit r.sain");
    assert_eq!((ids(&ranking(&desk)), distances(&ranking(&desk))), (vec![0, 3], vec![0.0, 0.5]));
    desk.ok("remove r.sain --ids 0,3");
    assert_eq!(ranking(&desk)["neighbours"], json!([]));
}

#[test]
fn a_refused_change_changes_nothing() {
    let desk = ward();
    let before = ranking(&desk);
    desk.write("bad.csv", "mrn,age,town,ill\nD4,50,Ayr,no\nE5,5O,Ayr,no\n");
    desk.fails("add r.sain bad.csv", 1, &["bad.csv", "row 1", "age"]);
    desk.fails("add r.sain q.csv", 1, &["q.csv", "mrn"]);
    desk.fails("add r.sain d.csv --categorical age", 2, &["--categorical age"]);
    desk.fails("remove r.sain --ids 0,9", 1, &["id 9"]);
    desk.fails("remove r.sain --keys A1,Z9", 1, &["Z9"]);
    desk.fails("replace r.sain d.csv --ids 0", 2, &["one id per row"]);
    desk.fails("add r.sain d.csv", 1, &["d.csv", "stored already"]);
    desk.fails("replace r.sain d.csv --ids 1,0,2", 1, &["not that of record 1"]);
    desk.fails("index urine.csv -o r.sain", 1, &["--force"]);
    desk.fails("index urine.csv -o d.csv --force", 1, &["not a repository"]);
    assert_eq!(ranking(&desk), before);
    desk.ok("index urine.csv -o r.sain --force");
    assert_eq!(desk.json("verify r.sain")[0]["records"], 79);
}

#[test]
fn damage_is_an_error_and_never_an_answer() {
    let desk = ward();
    for entry in fs::read_dir(desk.path("r.sain")).unwrap() {
        let path = entry.unwrap().path();
        let sound = fs::read(&path).unwrap();
        for at in (0..sound.len()).step_by(sound.len() / 4 + 1) {
            let mut flipped = sound.clone();
            flipped[at] ^= 1;
            for bytes in [&flipped[..], &sound[..at]] {
                fs::write(&path, bytes).unwrap();
                desk.fails("verify r.sain", 1, &["damaged"]);
                desk.fails("search r.sain --query q.csv --k 1", 1, &["damaged"]);
            }
        }
        fs::write(&path, sound).unwrap();
    }
    desk.ok("verify r.sain");
}

/// Kills writers at moments spread over their run, and on until one has finished.
fn assert_kills_leave_the_old_or_the_new_state(change: &str) {
    const KILLS: u32 = 16;
    let desk = Desk::with(&noise_table(6000, 8), &noise_table(3, 8));
    let state =
        || (desk.ok("verify r.sain").out, desk.ok("search r.sain --query q.csv --k 5 --format json").out);
    let reset = || desk.ok("index d.csv --target y -o r.sain --force");
    reset();
    let (old, start) = (state(), Instant::now());
    desk.ok(change);
    let (duration, new) = (start.elapsed(), state());
    assert_ne!(old, new);
    let (mut interrupted, mut is_done) = (0, true);
    for moment in 0.. {
        if is_done {
            reset();
        }
        let mut writer = desk.command(change).spawn().unwrap();
        std::thread::sleep(duration * moment / KILLS);
        writer.kill().unwrap();
        writer.wait().unwrap();
        let found = state();
        assert!(found == old || found == new, "a kill at moment {moment} left {found:?}");
        is_done = found == new;
        interrupted += u32::from(!is_done);
        if is_done && moment >= KILLS {
            break;
        }
    }
    assert!(interrupted > 0);
}

#[test]
fn a_killed_add_leaves_the_old_or_the_new_state() {
    assert_kills_leave_the_old_or_the_new_state("add r.sain d.csv");
}

#[test]
fn a_killed_removal_leaves_the_old_or_the_new_state() {
    assert_kills_leave_the_old_or_the_new_state("remove r.sain --ids 0,1,4000");
}

#[test]
fn writers_at_once_lose_no_record() {
    let desk = Desk::with("age,town\n40,Ayr\n60,Bath\n80,Ayr\n", "age,town\n40,Ayr\n");
    desk.ok("index d.csv -o r.sain");
    let writers: Vec<_> = (0..6).map(|_| desk.command("add r.sain d.csv").spawn().unwrap()).collect();
    assert!(writers.into_iter().all(|mut writer| writer.wait().unwrap().success()));
    let mut found = ids(&ranking(&desk));
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..21));
}

#[test]
fn added_records_are_checked_as_the_first_were() {
    let desk = ward();
    let header = "mrn,age,town,ill\n";
    desk.write("sums.csv", format!("{header}D4,50,Bath,no\nE5,60,Bath,no\nTotal,110,,\n"));
    desk.fails("add r.sain sums.csv", 1, &["summary"]);
    desk.write("stray.csv", format!("{header}D4,50,Bath,maybe\n"));
    desk.fails("add r.sain stray.csv", 1, &["neither yes nor no"]);
    desk.write("odd.csv", format!("{header}D4,700,Bath,no\n"));
    let run = desk.ok("add r.sain odd.csv");
    assert_says(&run.err, "outside the fitted scales, in: age");
    assert_says(&run.err, "categories are new, in: town");
}

#[test]
fn a_key_that_lost_its_zeros_is_not_left_behind() {
    let desk = Desk::with("mrn,age\n00123,40\n123,41\n456,70\n", "age\n40\n");
    desk.ok("index d.csv -o r.sain --key mrn");
    desk.fails("remove r.sain --keys 00123", 1, &["leading zeros"]);
    desk.ok("remove r.sain --keys 00123,123");
    assert_eq!(ids(&ranking(&desk)), [2]);
}

#[test]
fn an_emptied_and_refitted_repository_is_fitted_on_its_next_records() {
    let desk = Desk::with("x\n10\n30\n90\n", "x\n10\n");
    for line in ["index d.csv -o r.sain", "remove r.sain --ids 0,1,2", "refit r.sain", "add r.sain d.csv"] {
        desk.ok(line);
    }
    assert_eq!(distances(&ranking(&desk)), [0.0, 0.25, 1.0]);
}

#[test]
fn a_key_with_a_comma_is_upserted_and_removed_alone() {
    let desk = Desk::with("mrn,age\nA,40\nB,50\n\"A,B\",70\n", "age\n40\n");
    desk.ok("index d.csv -o r.sain --key mrn");
    desk.write("new.csv", "mrn,age\n\"A,B\",41\nC,70\n");
    assert_eq!(desk.json("add r.sain new.csv --upsert")[0], json!({"upserted": 2}));
    assert_eq!(ids(&ranking(&desk)), [0, 2, 1, 3]);
    desk.fails("remove r.sain --keys A,B", 2, &["--key"]);
    desk.ok("remove r.sain --key A,B");
    assert_eq!(ids(&ranking(&desk)), [0, 1, 3]);
}

#[test]
fn a_repository_gives_its_tables_scores_and_never_shows_its_groups() {
    let rows =
        (0..90).map(|row| format!("SECRET{},{}.5,{}\n", row % 30, row % 30 * 17 % 41, row % 30 * 7 % 11 % 2));
    let desk = Desk::with(&format!("who,x,y\n{}", String::from_iter(rows)), "x\n3\n");
    desk.ok("index d.csv -o r.sain --group who --target y");
    let scores =
        |data| desk.json(&format!("evaluate {data} --method delta --k 3")).remove(0)["metrics"].take();
    assert_eq!(scores("r.sain"), scores("d.csv --group who --target y"));
    assert!(!desk.holds("r.sain", "SECRET") && !ranking(&desk).to_string().contains('#'));
}

#[test]
fn a_column_that_was_empty_takes_the_words_that_are_added() {
    let desk = Desk::with("age,stage\n40,\n60,\n", "age,stage\n50,early\n");
    desk.write("new.csv", "age,stage\n50,late\n50,early\n");
    for line in ["index d.csv -o r.sain", "add r.sain new.csv"] {
        desk.ok(line);
    }
    assert_eq!(distances(&ranking(&desk)), [0.0, 0.5, 0.75, 0.75]);
}
