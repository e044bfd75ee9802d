//! A patient among the neighbours.

use std::collections::HashMap;

use maud::html;
use sain_core::{Kind, Neighbour, Observed, Prediction, Record, RecordId, Table, Value, label_key};

use crate::Plot;
use crate::draw::{Axis, Chart, GRID, Key, MUTED, Palette, Style, label, path, turned_label};
use crate::text::{abridge, cell, number, shorten};

const MOST_DRAWN: usize = 60;
const MOST_PROFILE_ROWS: usize = 8;

/// Who is drawn, and in what style.
struct Company<'a> {
    records: &'a Table,
    /// Each neighbour with its row in the records.
    members: Vec<(&'a Neighbour, usize, Style)>,
    legend: Vec<(String, Key)>,
}

/// One criterion as an axis, with the patient's and each neighbour's place on it.
struct Dimension {
    axis: Axis,
    patient: Option<f64>,
    others: Vec<Option<f64>>,
    /// Whether many records share a place, and so must be nudged apart.
    is_discrete: bool,
}

impl Dimension {
    /// Whether the neighbours have more than one place, counting `also`.
    fn varies(&self, also: Option<f64>) -> bool {
        let places = Vec::from_iter(self.others.iter().flatten().chain(&also));
        places.iter().any(|place| *place != places[0])
    }
}

impl<'a> Company<'a> {
    fn new(prediction: &'a Prediction, records: &'a Table) -> Self {
        let drawn = &prediction.neighbours[..prediction.neighbours.len().min(MOST_DRAWN)];
        let rows: HashMap<RecordId, usize> = records.ids().iter().copied().zip(0..).collect();
        let split = prediction.number().map_or(0.0, |number| number.value);
        let group = |neighbour: &Neighbour| match &neighbour.outcome {
            Some(Observed::Class(class)) => class.clone(),
            Some(Observed::Number(value)) if *value > split => format!("over {}", number(split)),
            Some(Observed::Number(_)) => format!("at most {}", number(split)),
            Some(Observed::Survival { cause: Some(cause), .. }) => format!("cause {cause}"),
            Some(Observed::Survival { event, .. }) => {
                if *event { "had the event" } else { "censored" }.into()
            }
            None => "neighbour".into(),
        };
        let found = drawn.iter().filter_map(|near| Some((near, *rows.get(&near.id)?, group(near))));
        let found: Vec<_> = found.collect();
        // With few classes, each keeps its style from one patient to the next.
        let palette =
            match prediction.class().filter(|estimate| estimate.classes.len() <= Style::SERIES.len()) {
                Some(estimate) => Palette::fixed(estimate.classes.to_vec()),
                None => Palette::of(found.iter().map(|(_, _, group)| group.as_str())),
            };
        let members = found.iter().map(|(near, row, group)| (*near, *row, palette.style(group))).collect();
        let legend =
            [("the patient".into(), Key::Mark(Style::PATIENT))].into_iter().chain(palette.legend()).collect();
        Self { records, members, legend }
    }

    fn dimension(&self, name: &str, patient: &Record) -> Option<Dimension> {
        let column = self.records.column(name).ok()?;
        let own = patient.get(column.name()).cloned().unwrap_or_default();
        let values: Vec<Value> = self.members.iter().map(|member| column.get(member.1)).collect();
        let (patient, others): (_, Vec<Option<f64>>) = match column.kind() {
            kind if kind.holds_labels() => return Some(categories(name, kind, &own, &values)),
            Kind::Numeric
                if values.iter().chain([&own]).filter_map(Value::as_number).all(|x| x == 0.0 || x == 1.0) =>
            {
                let named = |value: &Value| Value::from(value.as_number().map(number));
                return Some(categories(
                    name,
                    &Kind::Nominal,
                    &named(&own),
                    &Vec::from_iter(values.iter().map(named)),
                ));
            }
            kind if kind.holds_numbers() => (own.as_number(), values.iter().map(Value::as_number).collect()),
            _ => {
                let gap = |near: &Neighbour| {
                    near.shares.iter().find(|share| &*share.criterion == name).map(|s| s.amount)
                };
                (Some(0.0), self.members.iter().map(|member| gap(member.0)).collect())
            }
        };
        let known = || others.iter().flatten().copied();
        known().next()?;
        let title =
            if column.kind().is_scalar() { name.into() } else { format!("{}, distance", abridge(name, 12)) };
        let mut axis = Axis::spanning(title, known().chain(patient));
        let is_whole = known().chain(patient).all(|value| value.fract() == 0.0);
        axis = if is_whole { axis.whole() } else { axis };
        if *column.kind() == Kind::Date {
            axis.ticks.iter_mut().for_each(|(at, text)| *text = cell(&Value::Number(*at), &Kind::Date));
            // Years and months are all that fits beside an axis.
            if axis.high - axis.low > 200.0 {
                axis.ticks.iter_mut().for_each(|(_, text)| text.truncate(7));
            }
        }
        Some(Dimension { is_discrete: is_whole && axis.high - axis.low <= 6.0, axis, patient, others })
    }
}

fn categories(name: &str, kind: &Kind, own: &Value, values: &[Value]) -> Dimension {
    let mut levels: Vec<&str> =
        values.iter().chain([own]).filter_map(Value::as_text).map(label_key).collect();
    let declared = |level: &str| match kind {
        Kind::Ordinal(order) => order.iter().position(|known| label_key(known) == level),
        _ => None,
    };
    levels.sort_by_key(|&level| (declared(level), level.parse::<i64>().ok(), level));
    levels.dedup();
    let place =
        |value: &Value| levels.iter().position(|&level| Some(level) == value.as_text().map(label_key));
    let others = values.iter().map(|value| place(value).map(|at| at as f64)).collect();
    Dimension {
        axis: Axis::categories(name, &levels),
        patient: place(own).map(|at| at as f64),
        others,
        is_discrete: true,
    }
}

/// A repeatable offset from −1 to 1, different for each record and each `turn`.
fn nudge(at: usize, turn: usize) -> f64 {
    ((at + 1) as f64 * [0.819_173, 0.671_044, 0.549_700][turn % 3]).fract() * 2.0 - 1.0
}

/// The patient among the neighbours in the space of three criteria, as in the SAIN paper's figures.
///
/// It takes the first three of `criteria` that the patient has a value for and that the neighbours
/// vary in, or two if there are no more.
/// `records` holds the neighbours under their ids. A signal, image or text is placed by its
/// distance from the patient's. `None` if that leaves nothing to draw.
pub fn neighbours(
    patient: &Record,
    prediction: &Prediction,
    records: &Table,
    criteria: &[&str],
) -> Option<Plot> {
    let company = Company::new(prediction, records);
    let known = criteria.iter().filter(|name| patient.get(name).is_some_and(|value| !value.is_missing()));
    let dimensions =
        known.filter_map(|name| company.dimension(name, patient)).filter(|each| each.varies(None));
    let dimensions: Vec<Dimension> = dimensions.take(3).collect();
    let place = |at: usize| -> Option<Vec<f64>> {
        let along = |(turn, each): (usize, &Dimension)| {
            let room = if each.is_discrete { 0.05 * (each.axis.high - each.axis.low) } else { 0.0 };
            Some(each.others[at]? + room * nudge(at, turn))
        };
        dimensions.iter().enumerate().map(along).collect()
    };
    let mut marks: Vec<(Style, Vec<f64>)> =
        (0..company.members.len()).filter_map(|at| Some((company.members[at].2, place(at)?))).collect();
    if marks.is_empty() {
        return None;
    }
    let title = format!("The patient among {} neighbours", marks.len());
    marks.push((Style::PATIENT, dimensions.iter().map(|each| each.patient).collect::<Option<_>>()?));
    match &dimensions[..] {
        [x, y, z] => Some(cube(&title, [&x.axis, &y.axis, &z.axis], &marks, &company.legend)),
        [x, y] => {
            let mut chart = Chart::new(title, x.axis.clone(), y.axis.clone()).with_height(220.0);
            marks.iter().for_each(|(style, at)| chart.points([(*style, (at[0], at[1]))]));
            chart.keys(company.legend);
            Some(chart.finish())
        }
        _ => None,
    }
}

/// An oblique view of three axes: across, up, and into the page. Each mark stands on a stem.
fn cube(
    title: &str,
    [across, up, into]: [&Axis; 3],
    marks: &[(Style, Vec<f64>)],
    legend: &[(String, Key)],
) -> Plot {
    let project = |x: f64, y: f64, z: f64| (76.0 + 180.0 * x + 80.0 * z, 248.0 - 165.0 * y - 72.0 * z);
    let ticks = |axis: &Axis, letters: usize| {
        let every = axis.ticks.len().div_ceil(if axis.letters() > 4.0 { 3 } else { 5 }).max(1);
        Vec::from_iter(
            axis.ticks.iter().step_by(every).map(|(at, text)| (axis.unit(*at), shorten(text, letters))),
        )
    };
    let shifted = |(x, y): (f64, f64), right: f64, down: f64| (x + right, y + down);
    let line = |corners: &[(f64, f64, f64)]| path(corners.iter().map(|&(x, y, z)| project(x, y, z)));
    let mut marks: Vec<_> = marks
        .iter()
        .map(|(style, at)| (*style, across.unit(at[0]), up.unit(at[1]), into.unit(at[2])))
        .collect();
    marks.sort_by(|a, b| (a.0 == Style::PATIENT).cmp(&(b.0 == Style::PATIENT)).then(b.3.total_cmp(&a.3)));
    let body = html! {
        path d=(line(&[(0., 0., 0.), (1., 0., 0.), (1., 0., 1.), (0., 0., 1.)])) fill="#f3f5f7" {}
        g fill="none" stroke=(GRID) {
            path d=(line(&[(0., 1., 0.), (0., 1., 1.), (1., 1., 1.), (1., 0., 1.), (0., 0., 1.), (0., 1., 1.)])) {}
            @for (x, _) in ticks(across, 9) { path d=(line(&[(x, 0., 0.), (x, 0., 1.), (x, 1., 1.)])) {} }
            @for (y, _) in ticks(up, 8) { path d=(line(&[(0., y, 0.), (0., y, 1.), (1., y, 1.)])) {} }
            @for (z, _) in ticks(into, 8) { path d=(line(&[(1., 0., z), (0., 0., z), (0., 1., z)])) {} }
        }
        path d=(line(&[(0., 1., 0.), (0., 0., 0.), (1., 0., 0.), (1., 0., 1.)])) fill="none" stroke=(MUTED) {}
        @for (x, text) in ticks(across, 9) { (label(shifted(project(x, 0., 0.), 0., 17.), "middle", &text)) }
        @for (y, text) in ticks(up, 8) { (label(shifted(project(0., y, 0.), -7., 4.), "end", &text)) }
        @for (z, text) in ticks(into, 8) { (label(shifted(project(1., 0., z), 11., 5.), "start", &text)) }
        g font-weight="bold" {
            (label(shifted(project(0.5, 0., 0.), 0., 35.), "middle", &abridge(&across.label, 28)))
            (turned_label((13.0, project(0., 0.5, 0.).1), -90.0, "middle", &abridge(&up.label, 24)))
            (turned_label(shifted(project(1., 0., 0.5), 50., 30.), -42.0, "middle", &abridge(&into.label, 18)))
        }
        @for &(style, x, y, z) in &marks {
            path d=(line(&[(x, y, z), (x, 0., z)])) stroke=(style.colour) stroke-opacity="0.35" {}
        }
        @for &(style, x, y, z) in &marks { (style.mark(project(x, y, z), 1.2)) }
    };
    Plot::framed(title, 292.0, body, legend)
}

/// The patient and the neighbours on a line for each of the first eight `criteria` that the
/// patient has and that not all of them share. The rest is as for [`neighbours`].
pub fn profile(
    patient: &Record,
    prediction: &Prediction,
    records: &Table,
    criteria: &[&str],
) -> Option<Plot> {
    let company = Company::new(prediction, records);
    let rows = criteria.iter().filter_map(|name| company.dimension(name, patient));
    let rows = rows.filter(|row| row.patient.is_some() && row.varies(row.patient));
    let rows: Vec<Dimension> = rows.take(MOST_PROFILE_ROWS).collect();
    if rows.is_empty() || company.members.is_empty() {
        return None;
    }
    let names = Axis::rows("", rows.iter().map(|row| abridge(&row.axis.label, 18)));
    let across = Axis { ticks: Vec::new(), ..Axis::spanning("", [0.0, 1.0]) };
    let across = Axis { low: -0.1, high: 1.1, ..across };
    let mut chart = Chart::new("Criterion by criterion", across, names).with_height(40.0 * rows.len() as f64);
    for (level, row) in rows.iter().enumerate() {
        let level = level as f64;
        chart.rule(GRID, (0.0, level), (1.0, level));
        let every = row.axis.ticks.len().div_ceil(if row.axis.letters() > 5.0 { 3 } else { 6 }).max(1);
        for (at, text) in row.axis.ticks.iter().step_by(every) {
            chart.text((row.axis.unit(*at), level + 0.42), MUTED, &shorten(text, 9));
        }
        let mark = |(at, value): (usize, &Option<f64>)| {
            let aside = if row.is_discrete { 0.06 * nudge(at, 0) } else { 0.0 };
            Some((company.members[at].2, (row.axis.unit((*value)?) + aside, level + 0.15 * nudge(at, 1))))
        };
        chart.points(row.others.iter().enumerate().rev().filter_map(mark));
        chart.points(row.patient.map(|value| (Style::PATIENT, (row.axis.unit(value), level))));
    }
    chart.keys(company.legend);
    Some(chart.finish())
}
