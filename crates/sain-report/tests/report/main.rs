//! What the pages say, and what they must never hold. `.ci/pages` checks how they look in a browser.

mod fixtures;
mod patient;
mod plots;
mod validation;
