use std::path::Path;

use sain_core::{Error, Result, TextView};

use crate::Reader;

/// Reads a table of words and their scores, with or without a header, as the view of a text column.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("lexicon.csv");
/// std::fs::write(&path, "pain,-0.8\ncalm,0.6\n")?;
/// assert_eq!(sain_io::read_lexicon(&path)?, sain_core::TextView::lexicon([("pain", -0.8), ("calm", 0.6)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_lexicon(path: impl AsRef<Path>) -> Result<TextView> {
    let table = Reader { has_row_names: true, is_grid: true, ..Reader::new() }.read(&path)?;
    let fault =
        || Error::data("this is no lexicon", "give two columns: a word, then its score").in_file(&path);
    let [words, scores] = table.columns() else { return Err(fault()) };
    let (words, scores) = (words.to_labels(), scores.numbers().ok_or_else(fault)?);
    let scored = words.iter().zip(scores.iter().copied()).filter(|(_, score)| !score.is_nan());
    Ok(TextView::lexicon(scored.filter_map(|(word, score)| Some((word?, score)))))
}
