//! The store in one JSON file. It has a journal, and no budgets.

pub(super) mod journal;
