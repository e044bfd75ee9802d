//! What a column's name says of it.

use crate::{Field, Kind};

/// Words for the one whom a row is about.
const PERSONS: &str = "patient patients pat pt p subject subj usubj sub participant person people individual \
    respondent member client donor volunteer child baby infant mother animal mouse user beneficiary bene record \
    case chart nhs rand paciente patienten paziente proband";
/// Of those, the ones whose number may be a count or a birth order.
const COUNTED_PERSONS: &str = "patients people child baby infant";
/// Names of a person's identifier as they stand.
const PERSON_IDS: &str = "id nhs seqn eid rid iid uid uniquepid";
/// Names that are a person's identifier unless they hold a few categories, such as patient and control.
const BARE_PERSONS: &str = "patient subject subj participant person individual animal paciente";
/// Words for other things that are numbered one by one.
const THINGS: &str = "sample specimen encounter enc visit stay icustay unitstay hadm admission episode study \
    family household hh row image scan order";
/// Names that are an identifier's if most values are distinct.
const BARE_THINGS: &str = "record case sample encounter study index row rownames rowname obs observation pat";
const ID_ENDINGS: &str = "id ids identifier nbr key mrn ssn uuid guid accession barcode";
/// These count only beside another word: `no` alone is nitric oxide.
const COUNTERS: &str = "no nr num number";
/// Words that make a name a code's or a count's, however it ends.
const CODES: &str = "type source disposition category class status concept item itemid diagnosis diag dx icd \
    procedure drug medication treatment arm group race ethnicity gender sex stage grade site centre center ward \
    unit region country state county payer provider doctor physician surgeon clinic department gene test lab \
    event variable disease condition copy cell count";
const PERSONAL: &str = "surname lastname firstname forename givenname familyname maidenname middlename \
    nachname vorname address addr street";
const CONTACTS: &str = "name fullname patientname email mail phone telephone tel mobile fax";
const NAME_PARTS: &str = "first last given family middle maiden";
const BIRTH_DATES: &str = "dob birthdate birthday dateofbirth brthdtc brthdt geburtsdatum";
/// Names that programs give to row numbers. `X`, which R gives, counts only as a capital.
const ROW_NUMBERS: &str = "no nr n num number seq sno slno serial";
/// Measurements that may well rise by one from row to row.
const LADDERS: &str =
    "age dose day days week weeks month months year years hour hours minute minutes time rank";

/// What a name suggests, from the weakest sign of an identifier to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Naming {
    Nothing,
    BirthDate,
    /// A surname or an address, which several people may share.
    Personal,
    /// A full name, an email address or a phone number.
    Contact,
    /// Such as `sample_no` or `hadm_id`. Only the values tell it from a code.
    Numbered,
    /// Such as `patient`.
    Person,
    /// Such as `patient_id` or `mrn`.
    PersonId,
}

fn is_in(list: &str, word: &str) -> bool {
    // The plain search is far quicker, and a wide table has many names.
    list.contains(word) && list.split(' ').any(|known| known == word)
}

/// The words of a name, in lower case. `PatientID2` gives `patient` and `id`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().flat_map(unjoined).map(str::to_owned).collect()
}

/// Parts `randid` and `patientno`, but not `lipid`.
fn unjoined(word: &str) -> Vec<&str> {
    for ending in ["id", "no", "nr", "nbr", "num", "number", "code", "key"] {
        if let Some(owner) = word.strip_suffix(ending)
            && (owner.len() > 2 || ending == "id")
            && (is_in(PERSONS, owner)
                || is_in(THINGS, owner)
                || ending == "id" && owner.starts_with("patient"))
        {
            return vec![owner, ending];
        }
    }
    vec![word]
}

impl Naming {
    pub(super) fn of(field: &Field) -> Self {
        // Wide tables have tens of thousands of names such as `V17`.
        if field.name.bytes().filter(u8::is_ascii_alphabetic).count() < 2 {
            return if field.name.starts_with("...") { Self::Numbered } else { Self::Nothing };
        }
        let words = words(&field.name);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let has = |list: &str| words.iter().any(|word| is_in(list, word));
        let (Some(&first), Some(&last)) = (words.first(), words.last()) else { return Self::Nothing };
        let before = words[words.len().saturating_sub(2)];
        let is_alone = words.len() == 1;
        // Genes have names such as `ID1`.
        if is_alone && field.name.contains(|c: char| c.is_ascii_digit()) && !has(PERSONAL) && !has(CONTACTS) {
            return Self::Nothing;
        }

        let is_dated = field.kind == Kind::Date || has("date dt datetime");
        if is_in(BIRTH_DATES, last) && !has("since from")
            || is_dated && has("birth born dob naissance nacimiento")
        {
            return Self::BirthDate;
        }
        let is_counted = !is_alone && is_in(COUNTERS, last);
        let is_ended = is_in(ID_ENDINGS, last) || is_counted;
        let is_person = !is_alone && is_in(PERSONS, before) && before != "p";
        if is_person && (is_ended || last == "code") && !(is_counted && is_in(COUNTED_PERSONS, before)) {
            return Self::PersonId;
        }
        if has(CODES) && !matches!(words[..], ["unit", "no" | "number"]) || words == ["hospital", "id"] {
            return Self::Nothing;
        }
        let is_person_id = words.windows(2).any(|pair| match *pair {
            ["id", owner] | [owner, "id"] => is_in(PERSONS, owner) && owner != "p",
            _ => false,
        });
        if is_person_id || has("mrn ssn") {
            Self::PersonId
        } else if is_alone && (is_in(PERSON_IDS, last) || is_in(BARE_PERSONS, last)) || words == ["p", "id"] {
            Self::Person
        } else if is_in(CONTACTS, before) && (is_counted || last == "address") {
            Self::Contact
        } else if has(PERSONAL) || last == "name" && has(NAME_PARTS) {
            Self::Personal
        } else if is_in(CONTACTS, last) && (last != "name" || is_alone || is_person || before == "full") {
            Self::Contact
        } else if is_ended
            || first == "id"
            || is_alone && is_in(BARE_THINGS, last)
            || is_in(THINGS, before) && last == "code"
        {
            Self::Numbered
        } else {
            Self::Nothing
        }
    }
}

impl Field {
    pub(super) fn is_named_like_code(&self) -> bool {
        words(&self.name).iter().any(|word| is_in(CODES, word))
    }

    /// Whether the name is like `id`, `patient_nbr`, `RecordID`, `surname` or `dob`.
    pub fn is_named_like_id(&self) -> bool {
        Naming::of(self) != Naming::Nothing
    }

    /// Whether the name is that of a patient's identifier, such as `patient_id`, `subject` or `mrn`.
    pub fn is_named_like_patient(&self) -> bool {
        Naming::of(self) >= Naming::Person
    }

    pub(super) fn is_named_like_row_number(&self) -> bool {
        self.name == "X" || is_in(ROW_NUMBERS, &words(&self.name).concat())
    }

    pub(super) fn is_named_like_ladder(&self) -> bool {
        words(&self.name).iter().any(|word| is_in(LADDERS, word))
    }

    /// Whether it counts each patient's visits, samples or the like from 1.
    pub(super) fn may_count_within_patients(&self) -> bool {
        words(&self.name).iter().any(|word| is_in("visit session cycle round wave trial day week", word))
    }
}
