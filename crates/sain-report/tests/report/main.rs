//! What the pages say, and what they must never hold. `.ci/pages` checks how they look in a browser.

mod clinical;
mod fixtures;
mod patient;
mod plots;
mod study;
mod validation;
