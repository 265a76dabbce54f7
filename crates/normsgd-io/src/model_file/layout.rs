//! JSON laid out for people: one line for each key, and one for each item of a list.

use serde_json::ser::Formatter;
use std::io::{Result, Write};

/// Whatever lies inside a list's item stays on that item's line.
#[derive(Default)]
pub(super) struct Lines {
    indent: usize,
    lists: usize,
}

impl Lines {
    fn gap<W: ?Sized + Write>(&self, out: &mut W, first: bool, breaks: bool) -> Result<()> {
        let comma = if first { "" } else { "," };
        match breaks {
            true => write!(out, "{comma}\n{:1$}", "", 2 * self.indent),
            false => write!(out, "{comma}{}", if first { "" } else { " " }),
        }
    }
}

impl Formatter for Lines {
    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.indent += 1;
        out.write_all(b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.gap(out, first, self.lists == 0)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.indent -= 1;
        self.gap(out, true, self.lists == 0)?;
        out.write_all(b"}")
    }

    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        (self.indent, self.lists) = (self.indent + 1, self.lists + 1);
        out.write_all(b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.gap(out, first, self.lists == 1)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        (self.indent, self.lists) = (self.indent - 1, self.lists - 1);
        self.gap(out, true, self.lists == 0)?;
        out.write_all(b"]")
    }
}
