//! Follow-up times in words.

use sain_core::Target;

use crate::text::{measurement, shorten};

/// The times that a clinician asks about, in each unit.
const UNITS: [(&str, &[f64]); 5] = [
    ("hour", &[1.0, 6.0, 12.0, 24.0, 48.0, 72.0, 168.0, 720.0]),
    ("day", &[1.0, 3.0, 7.0, 14.0, 30.0, 90.0, 180.0, 365.0, 730.0, 1095.0, 1825.0, 3650.0]),
    ("week", &[1.0, 4.0, 12.0, 26.0, 52.0, 104.0, 260.0]),
    ("month", &[1.0, 3.0, 6.0, 12.0, 24.0, 36.0, 60.0, 120.0, 240.0]),
    ("year", &[]),
];

/// The unit of follow-up, if it is known.
#[derive(Clone, Debug, Default)]
pub(crate) struct TimeUnit {
    /// In the plural.
    name: Option<String>,
    column: Option<String>,
}

impl TimeUnit {
    /// The unit that was `given`, else the one in the name of the target's column of times, as in `OS_MONTHS`.
    pub(crate) fn new(given: Option<&str>, target: Option<&Target>) -> Self {
        let column = target
            .and_then(|target| if let Target::Survival { time, .. } = target { Some(time) } else { None });
        let lower = column.map_or(String::new(), |name| name.to_lowercase());
        let is_named = |unit: &&str| {
            lower
                .split(|c: char| !c.is_alphabetic())
                .any(|word| word == *unit || word.ends_with(&format!("{unit}s")))
        };
        let named = UNITS.iter().map(|unit| unit.0).find(is_named);
        let name = given.or(named).map(|name| match UNITS.iter().any(|unit| unit.0 == name) {
            true => format!("{name}s"),
            false => shorten(name, 20),
        });
        Self { name, column: column.map(|name| shorten(name, 30)) }
    }

    /// "30 days", or without a unit "time 30".
    pub(crate) fn at(&self, time: f64) -> String {
        match self.name {
            Some(_) => self.length(time),
            None => format!("time {}", measurement(time)),
        }
    }

    /// "30 days", or without a unit "30".
    pub(crate) fn length(&self, time: f64) -> String {
        match &self.name {
            Some(name) if time == 1.0 => format!("1 {}", name.strip_suffix('s').unwrap_or(name)),
            Some(name) => format!("{} {name}", measurement(time)),
            None => measurement(time),
        }
    }

    pub(crate) fn axis_label(&self) -> String {
        match (&self.name, &self.column) {
            (Some(name), _) => format!("Time, in {name}"),
            (None, Some(column)) if !column.eq_ignore_ascii_case("time") => format!("Time, as in {column}"),
            _ => "Time".into(),
        }
    }

    /// Says where the times come from, if their unit is not known.
    pub(crate) fn remark(&self) -> Option<String> {
        let column = self.column.as_ref().filter(|_| self.name.is_none())?;
        Some(format!("Times are in the unit of the column “{column}”."))
    }

    /// Up to three round times, early to late. The last leaves a fifth of `end`, where few are still followed.
    pub(crate) fn round_times(&self, end: f64) -> Vec<f64> {
        let usual = UNITS
            .iter()
            .find(|unit| self.name.as_ref().is_some_and(|name| name.strip_suffix('s') == Some(unit.0)));
        let round_down = |limit: f64| {
            let power = 10f64.powf(limit.log10().floor());
            let plain = [5.0, 2.0, 1.0].into_iter().map(|times| times * power).find(|&time| time <= limit);
            usual
                .and_then(|unit| unit.1.iter().copied().rfind(|&time| time <= limit))
                .or(plain)
                .filter(|&time| time > 0.0)
        };
        let late = round_down(0.8 * end);
        let middle = late.and_then(|late| round_down(late / 2.0));
        [middle.and_then(|middle| round_down(middle / 4.0)), middle, late].into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_comes_from_the_columns_name_unless_it_is_given() {
        let unit = |given, column: &str| TimeUnit::new(given, Some(&Target::survival(column, "event")));
        let times =
            ["OS_MONTHS", "survdays", "day", "futime", "birthday"].map(|column| unit(None, column).at(6.0));
        assert_eq!(times, ["6 months", "6 days", "6 days", "time 6", "time 6"]);
        assert_eq!(unit(Some("year"), "days").at(1.0), "1 year");
        assert_eq!(unit(Some("days"), "t").round_times(2029.0), [90.0, 365.0, 1095.0]);
        assert_eq!(
            (unit(None, "t").round_times(285.0), unit(None, "t").round_times(0.0)),
            (vec![20.0, 100.0, 200.0], vec![])
        );
    }
}
