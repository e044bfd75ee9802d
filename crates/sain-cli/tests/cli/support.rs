use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const HEART: &str = "cleveland.csv --target disease --categorical cp,restecg,thal";

/// A folder to run the command in, with copies of the small data sets.
pub(crate) struct Desk(TempDir);

pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Desk {
    pub(crate) fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for name in ["cleveland.csv", "hungarian.csv", "patient.csv", "urine.csv", "heart-failure.csv"] {
            let source = format!("{}/../../data/{name}", env!("CARGO_MANIFEST_DIR"));
            fs::copy(source, desk.path(name)).unwrap();
        }
        desk
    }

    /// With `d.csv` and `q.csv`.
    pub(crate) fn with(data: &str, queries: &str) -> Self {
        let desk = Self::new();
        desk.write("d.csv", data);
        desk.write("q.csv", queries);
        desk
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes the header and the given data rows of one file to another.
    pub(crate) fn copy_rows(&self, from: &str, rows: impl IntoIterator<Item = usize>, to: &str) {
        let text = self.read(from);
        let lines: Vec<&str> = text.lines().collect();
        let kept = [0].into_iter().chain(rows.into_iter().map(|row| row + 1));
        self.write(to, kept.map(|line| format!("{}\n", lines[line])).collect::<String>());
    }

    /// Whether the file, or any file in the folder, holds this text.
    pub(crate) fn holds(&self, name: &str, text: &str) -> bool {
        let files = match fs::read_dir(self.path(name)) {
            Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
            Err(_) => vec![self.path(name)],
        };
        files.iter().any(|file| fs::read(file).unwrap().windows(text.len()).any(|it| it == text.as_bytes()))
    }

    #[track_caller]
    pub(crate) fn assert_private(&self, name: &str) {
        let metadata = fs::metadata(self.path(name)).unwrap();
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077, 0, "{name}");
    }

    /// The words of `line` are the arguments.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sain"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn fed(&self, line: &str, input: &str) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Run {
        let run = self.fed(line, "");
        assert_eq!(run.code, Some(0), "sain {line}\n{}", run.err);
        run
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Vec<Value> {
        self.ok(&format!("{line} --format json")).lines()
    }

    /// The command fails with this code, prints no result, and says all of `phrases`.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, code: i32, phrases: &[&str]) {
        let run = self.fed(line, "");
        assert_eq!((run.code, run.out.as_str()), (Some(code), ""), "sain {line}\n{}", run.err);
        phrases.iter().for_each(|phrase| assert_says(&run.err, phrase));
    }
}

impl Run {
    pub(crate) fn lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
pub(crate) fn assert_says(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((number(value) - expected).abs() <= tolerance, "{value} is not {expected}");
}

#[track_caller]
pub(crate) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// One key of each object in a list.
pub(crate) fn each(list: &Value, key: &str) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|item| number(&item[key])).collect()
}

pub(crate) fn ids(answer: &Value) -> Vec<u64> {
    each(&answer["neighbours"], "id").into_iter().map(|id| id as u64).collect()
}

pub(crate) fn distances(answer: &Value) -> Vec<f64> {
    each(&answer["neighbours"], "distance")
}

pub(crate) fn shared_data(name: &str) -> String {
    format!("{}/{name}", std::env::var("SAIN_DATA").expect("SAIN_DATA names the folder of larger data"))
}

/// A seeded number in [0, 1) for each row and column.
pub(crate) fn noise(row: usize, column: usize) -> f64 {
    let mut bits = (row as u64 * 1000 + column as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    (bits >> 44) as f64 / f64::from(1 << 20)
}

/// A table of noise in the columns `x0` onwards, then `y`, which is `a` or `b` in turn.
pub(crate) fn noise_table(rows: usize, columns: usize) -> String {
    let header: String = (0..columns).map(|column| format!("x{column},")).collect();
    let line = |row: usize| {
        let cells: String = (0..columns).map(|column| format!("{:.4},", noise(row, column))).collect();
        format!("{cells}{}\n", ["a", "b"][row % 2])
    };
    format!("{header}y\n{}", (0..rows).map(line).collect::<String>())
}
