//! Reads TOML so that every mistake can be named with its line, and with the nearest word that is valid.

use crate::Error;
use accscope_analysis::{hint, printable};
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const LARGEST_FILE: u64 = 16 << 20;

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    let cause = match read {
        Ok(length) if length as u64 <= LARGEST_FILE => return Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Ok(_) => std::io::Error::other("it is over 16 MiB, which no scenario needs"),
        Err(cause) => cause,
    };
    Err(Error::Read { path: path.into(), cause })
}

pub(crate) struct Document<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> Document<'a> {
    pub fn new(path: &'a Path, text: &str) -> Document<'a> {
        Document { path, text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }

    fn line_at(&self, offset: usize) -> u32 {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u32 + 1
    }

    fn error_at(&self, offset: usize, message: &str) -> Error {
        let line = self.line_at(offset);
        let text = printable(self.text.lines().nth(line as usize - 1).unwrap_or("").trim()).into_owned();
        Error::Invalid { path: self.path.into(), line, text, message: printable(message).into_owned() }
    }

    pub fn read<T>(&self, read: impl FnOnce(Item) -> Result<T, Error>) -> Result<T, Error> {
        let invalid =
            |error: toml::de::Error| self.error_at(error.span().map_or(0, |span| span.start), error.message());
        let root = DeValue::Table(DeTable::parse(&self.text).map_err(invalid)?.into_inner());
        read(Item { document: self, key: "", offset: 0, value: &root })
    }
}

/// A value, with its key and its place.
#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    document: &'a Document<'a>,
    pub key: &'a str,
    offset: usize,
    value: &'a DeValue<'a>,
}

impl<'a> Item<'a> {
    pub fn line(self) -> u32 {
        self.document.line_at(self.offset)
    }

    pub fn error(self, message: impl AsRef<str>) -> Error {
        self.document.error_at(self.offset, message.as_ref())
    }

    fn wrong_type(self, wanted: &str) -> Error {
        self.error(format!("`{}` must be {wanted}, not this {}", self.key, self.value.type_str()))
    }

    /// A table's items, in the order written.
    pub fn entries(self) -> Result<Vec<Item<'a>>, Error> {
        let table = self.value.as_table().ok_or_else(|| self.wrong_type("a table"))?;
        let mut entries = Vec::new();
        for (key, value) in table.iter() {
            entries.push(Item { key: key.get_ref(), offset: key.span().start, value: value.get_ref(), ..self });
        }
        entries.sort_by_key(|entry| entry.offset);
        Ok(entries)
    }

    /// A table that may have only these keys.
    pub fn fields(self, valid: &[&str]) -> Result<Fields<'a>, Error> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !valid.contains(&entry.key)) {
            Some(stray) => Err(stray.error(format!("unknown key `{}`; {}", stray.key, hint(stray.key, valid)))),
            None => Ok(Fields { table: self, entries }),
        }
    }

    pub fn is_list(self) -> bool {
        self.value.as_array().is_some()
    }

    /// An array's elements. One value stands for a list of one.
    pub fn list(self) -> Vec<Item<'a>> {
        let element =
            |value: &'a Spanned<DeValue<'a>>| Item { offset: value.span().start, value: value.get_ref(), ..self };
        self.value.as_array().map_or_else(|| vec![self], |array| array.iter().map(element).collect())
    }

    /// A string, or a number as it would be typed.
    pub fn text(self) -> Result<String, Error> {
        match self.value {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => {
                let value = i128::from_str_radix(number.as_str(), number.radix());
                value.map(|value| value.to_string()).map_err(|_| self.error("this number is too large"))
            }
            DeValue::Float(number) => Ok(number.as_str().into()),
            _ => Err(self.wrong_type("a string or a number")),
        }
    }

    pub fn flag(self) -> Result<bool, Error> {
        self.value.as_bool().ok_or_else(|| self.wrong_type("true or false"))
    }

    /// `parse` fails with a hint at the valid forms.
    pub fn parsed<T>(self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Error> {
        let text = self.text()?;
        parse(&text).map_err(|hint| self.error(format!("`{text}` is not a value of `{}`; {hint}", self.key)))
    }
}

pub(crate) struct Fields<'a> {
    table: Item<'a>,
    pub entries: Vec<Item<'a>>,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.entries.iter().copied().find(|entry| entry.key == key)
    }

    pub fn require(&self, key: &str) -> Result<Item<'a>, Error> {
        self.get(key).ok_or_else(|| self.table.error(format!("`{key}` is missing")))
    }

    pub fn list(&self, key: &str) -> Vec<Item<'a>> {
        self.get(key).map(Item::list).unwrap_or_default()
    }

    pub fn texts(&self, key: &str) -> Result<Vec<String>, Error> {
        self.list(key).into_iter().map(Item::text).collect()
    }
}
