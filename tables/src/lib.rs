//! A reader for tables as people and spreadsheets really save them.
