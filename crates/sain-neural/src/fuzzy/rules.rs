//! The rule language, one rule to a line:
//!
//! ```text
//! rule   = "if" any "then" NAME "is" NAME [ "with" NUMBER ]
//! any    = all { "or" all }
//! all    = single { "and" single }
//! single = "not" single | "(" any ")" | NAME "is" [ "not" ] NAME
//! ```

use sain_core::{Error, Result};

use super::Variable;

const MOST_BYTES: usize = 1 << 20;
const MOST_NESTING: usize = 64;
const KEYWORDS: [&str; 7] = ["if", "then", "is", "not", "and", "or", "with"];

#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub(super) line: u64,
    pub(super) text: String,
    pub(super) condition: Condition,
    /// The position of the output set that it concludes.
    pub(super) conclusion: usize,
    pub(super) weight: f64,
}

#[derive(Clone, Debug)]
pub(super) enum Condition {
    Is { input: usize, term: usize },
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    /// The truth of the condition, given each input's memberships. A missing input has none, and
    /// takes the value `unknown`, which flips under `not`: with 0 the result is what holds for sure.
    pub(super) fn truth(&self, memberships: &[Option<Vec<f64>>], unknown: f64) -> f64 {
        let truth = |part: &Self| part.truth(memberships, unknown);
        match self {
            Self::Is { input, term } => memberships[*input].as_ref().map_or(unknown, |terms| terms[*term]),
            Self::Not(part) => 1.0 - part.truth(memberships, 1.0 - unknown),
            Self::All(parts) => parts.iter().map(truth).fold(1.0, f64::min),
            Self::Any(parts) => parts.iter().map(truth).fold(0.0, f64::max),
        }
    }
}

pub(super) fn parse(text: &str, inputs: &[Variable], output: &Variable) -> Result<Vec<Rule>> {
    if text.len() > MOST_BYTES {
        return Err(Error::limit(MOST_BYTES as u64, "bytes of rules"));
    }
    let mut rules = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        let tokens = tokens(text).map_err(|error| error.in_line(line))?;
        if let (Some(first), Some(last)) = (tokens.first(), tokens.last()) {
            let mut parser = Parser { text, tokens: &tokens, end: last.end, inputs };
            let (condition, conclusion, weight) = parser.rule(output).map_err(|error| error.in_line(line))?;
            rules.push(Rule {
                line,
                text: text[first.start..last.end].to_owned(),
                condition,
                conclusion,
                weight,
            });
        }
    }
    match rules.is_empty() {
        true => {
            Err(Error::data("there is no rule", "write one per line: if INPUT is SET then OUTPUT is SET"))
        }
        false => Ok(rules),
    }
}

struct Token<'a> {
    word: &'a str,
    is_quoted: bool,
    start: usize,
    end: usize,
}

impl Token<'_> {
    fn is(&self, keyword: &str) -> bool {
        !self.is_quoted && self.word.eq_ignore_ascii_case(keyword)
    }
}

fn fault(line: &str, byte: usize, problem: &str, remedy: impl Into<String>) -> Error {
    Error::data(format!("at character {}, {problem}", line[..byte].chars().count() + 1), remedy)
}

fn tokens(line: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while !(rest.is_empty() || rest.starts_with('#')) {
        let start = line.len() - rest.len();
        let is_quoted = rest.starts_with('"');
        let (word, after) = if is_quoted {
            rest[1..]
                .split_once('"')
                .ok_or_else(|| fault(line, start, "a quote is not closed", "close it"))?
        } else {
            let boundary = rest.find(|c: char| c.is_whitespace() || "()\"#".contains(c));
            rest.split_at(boundary.unwrap_or(rest.len()).max(1))
        };
        tokens.push(Token { word, is_quoted, start, end: line.len() - after.len() });
        rest = after.trim_start();
    }
    Ok(tokens)
}

struct Parser<'a> {
    text: &'a str,
    /// Those not yet read.
    tokens: &'a [Token<'a>],
    end: usize,
    inputs: &'a [Variable],
}

impl Parser<'_> {
    fn rule(&mut self, output: &Variable) -> Result<(Condition, usize, f64)> {
        self.expect("if")?;
        let condition = self.any(0)?;
        self.expect("then")?;
        self.name("the output", std::iter::once(output.name.as_str()))?;
        self.expect("is")?;
        let conclusion = self.term(output)?;
        let weight = if self.accept("with") { self.weight()? } else { 1.0 };
        match self.tokens.is_empty() {
            true => Ok((condition, conclusion, weight)),
            false => Err(self.unexpected("the end of the rule", "write one rule per line")),
        }
    }

    fn any(&mut self, depth: usize) -> Result<Condition> {
        self.joined("or", |parser| parser.all(depth)).map(Condition::Any)
    }

    fn all(&mut self, depth: usize) -> Result<Condition> {
        self.joined("and", |parser| parser.single(depth)).map(Condition::All)
    }

    fn joined(&mut self, by: &str, part: impl Fn(&mut Self) -> Result<Condition>) -> Result<Vec<Condition>> {
        let mut parts = vec![part(self)?];
        while self.accept(by) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn single(&mut self, depth: usize) -> Result<Condition> {
        if depth > MOST_NESTING {
            let problem = format!("the rule is nested more than {MOST_NESTING} deep");
            return Err(fault(self.text, self.position(), &problem, "split it into several rules"));
        }
        if self.accept("not") {
            return Ok(Condition::Not(Box::new(self.single(depth + 1)?)));
        }
        if self.accept("(") {
            let inner = self.any(depth + 1)?;
            return self.expect(")").map(|()| inner);
        }
        let inputs = self.inputs;
        let input = self.name("an input", inputs.iter().map(|input| input.name.as_str()))?;
        self.expect("is")?;
        let is_negated = self.accept("not");
        let test = Condition::Is { input, term: self.term(&inputs[input])? };
        Ok(if is_negated { Condition::Not(Box::new(test)) } else { test })
    }

    fn term(&mut self, variable: &Variable) -> Result<usize> {
        self.name("a set or category", variable.term_names().into_iter())
    }

    fn name<'n>(&mut self, what: &str, known: impl Iterator<Item = &'n str> + Clone) -> Result<usize> {
        let token = self.tokens.first().filter(|token| !KEYWORDS.iter().any(|keyword| token.is(keyword)));
        let position = token.and_then(|token| known.clone().position(|name| name == token.word));
        let position = position.ok_or_else(|| {
            let names: Vec<String> = known.map(|name| format!("{name:?}")).collect();
            self.unexpected(what, format!("write one of {}", names.join(", ")))
        })?;
        self.tokens = &self.tokens[1..];
        Ok(position)
    }

    fn weight(&mut self) -> Result<f64> {
        let weight = self.tokens.first().and_then(|token| token.word.parse().ok());
        let weight = weight.filter(|weight| (0.0..=1.0).contains(weight));
        let weight = weight.ok_or_else(|| self.unexpected("a weight", "write a number from 0 to 1"))?;
        self.tokens = &self.tokens[1..];
        Ok(weight)
    }

    fn accept(&mut self, keyword: &str) -> bool {
        let is_next = self.tokens.first().is_some_and(|token| token.is(keyword));
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, keyword: &str) -> Result<()> {
        const FORM: &str = "a rule reads: if INPUT is SET and (INPUT is not SET or ...) then OUTPUT is SET";
        if self.accept(keyword) { Ok(()) } else { Err(self.unexpected(&format!("{keyword:?}"), FORM)) }
    }

    fn position(&self) -> usize {
        self.tokens.first().map_or(self.end, |token| token.start)
    }

    fn unexpected(&self, wanted: &str, remedy: impl Into<String>) -> Error {
        let found = self.tokens.first().map_or("the end of the line".to_owned(), |t| {
            format!("\"{:.60}\"", t.word.escape_debug().to_string())
        });
        fault(self.text, self.position(), &format!("expected {wanted} but found {found}"), remedy)
    }
}
