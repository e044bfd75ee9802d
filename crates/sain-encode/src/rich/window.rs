//! Windows over long recordings, for wearable and sensor streams.

use sain_core::{Column, Error, Result, Role, Signal, Table, Value};
use serde::{Deserialize, Serialize};

use super::channels::signal_of;

/// The most samples that the windows of one call may hold, over all channels: 8 GiB.
const MAX_SAMPLES: u64 = 1 << 30;

/// Cuts recordings into windows of equal length. Samples after the last whole window are left out, and
/// a recording shorter than a window is one window.
///
/// ```
/// use sain_core::Signal;
/// use sain_encode::Windows;
///
/// let windows = Windows::new(4).step(2).cut(&Signal::new([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?)?;
/// assert_eq!(windows, [Signal::new([0.0, 1.0, 2.0, 3.0])?, Signal::new([2.0, 3.0, 4.0, 5.0])?]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Windows {
    length: usize,
    step: usize,
}

impl Windows {
    /// Windows of `length` time points that do not overlap.
    pub fn new(length: usize) -> Self {
        Self { length, step: length }
    }

    /// Sets the time points from the start of one window to the start of the next.
    pub fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// The windows of one recording, in order.
    pub fn cut(&self, signal: &Signal) -> Result<Vec<Signal>> {
        self.check([signal])?;
        let length = self.length.min(signal.len());
        let window = |start: usize| {
            let window =
                Signal::from_channels(signal.channels().map(|channel| &channel[start..start + length]))?;
            Ok(window.with_rate(signal.rate().unwrap_or(f64::NAN)))
        };
        (0..self.count(signal)).map(|index| window(index * self.step)).collect()
    }

    /// A row for each window of the signal column `name`, which repeats its recording's other cells. A
    /// missing recording stays one row.
    ///
    /// Two columns are added: `<name>_recording`, the id of the row that a window came from, and
    /// `<name>_start`, its first time point. Neither is a criterion. The first is the table's
    /// [group](Role::Group) unless it has one, so that no model is tested on a recording that it
    /// learned from. A [key](Role::Key) no longer names one row, so it becomes ignored.
    pub fn table(&self, table: &Table, name: &str) -> Result<Table> {
        let column = table.column(name)?;
        let cells: Vec<Value> = column.values().collect();
        self.check(cells.iter().filter_map(|cell| signal_of(cell).ok())).map_err(|e| e.in_column(name))?;
        let (mut rows, mut starts, mut windows) = (Vec::new(), Vec::new(), Vec::new());
        for (row, cell) in cells.iter().enumerate() {
            let cut = match cell {
                Value::Missing => vec![Value::Missing],
                _ => {
                    let signal = signal_of(cell).map_err(|error| error.in_row(row).in_column(name))?;
                    self.cut(signal)?.into_iter().map(Value::from).collect()
                }
            };
            starts.extend((0..cut.len()).map(|index| (index * self.step) as f64));
            windows.extend(cut);
            rows.resize(windows.len(), row);
        }
        let windows = Column::from_values(column.field().clone(), windows)?;
        let repeat = |other: &Column| match other.field().role {
            _ if other.name() == name => Ok(windows.clone()),
            Role::Key => with_role(other.select(&rows), Role::Ignored),
            _ => Ok(other.select(&rows)),
        };
        let sources = rows.iter().map(|&row| table.ids()[row].to_string());
        let source_role =
            if table.column_with_role(Role::Group).is_some() { Role::Ignored } else { Role::Group };
        let added = [
            with_role(Column::nominal(format!("{name}_recording"), sources), source_role),
            with_role(Column::numeric(format!("{name}_start"), starts), Role::Ignored),
        ];
        Table::new(table.columns().iter().map(repeat).chain(added).collect::<Result<Vec<_>>>()?)
    }

    fn count(&self, signal: &Signal) -> usize {
        signal.len().saturating_sub(self.length) / self.step + 1
    }

    fn check<'a>(&self, signals: impl IntoIterator<Item = &'a Signal>) -> Result<()> {
        if self.length == 0 || self.step == 0 {
            return Err(Error::parameter(if self.length == 0 { "length" } else { "step" }, 0, "at least 1"));
        }
        let samples = |signal: &Signal| {
            self.count(signal) as f64 * (self.length.min(signal.len()) * signal.channel_count()) as f64
        };
        match signals.into_iter().map(samples).sum::<f64>() > MAX_SAMPLES as f64 {
            true => Err(Error::limit(MAX_SAMPLES, "samples in windows")),
            false => Ok(()),
        }
    }
}

fn with_role(column: Column, role: Role) -> Result<Column> {
    column.with_field(column.field().clone().role(role))
}
