//! Text for the user, whose options each front end spells in its own way.

use std::fmt::{self, Display};
use std::ops::Deref;

/// Text that may name options. As it stands, they are spelled as the command's flags.
///
/// It is made from text that marks them as `⟨name⟩` or `⟨name value⟩`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    text: String,
    /// The same with its marks, for use within another message.
    pub(crate) marked: String,
}

impl Message {
    pub(crate) fn new(marked: impl ToString) -> Self {
        let marked = Self { text: String::new(), marked: marked.to_string() };
        Self { text: marked.spelled(|_, _| None), ..marked }
    }

    /// The text, with each option as `spell` writes it from its name and its value, which may be
    /// empty. With `None` it stays a flag.
    pub fn spelled(&self, spell: impl Fn(&str, &str) -> Option<String>) -> String {
        let (mut text, mut rest) = (String::new(), &self.marked[..]);
        while let Some((before, marked)) = rest.split_once('⟨')
            && let Some((option, after)) = marked.split_once('⟩')
        {
            let (name, value) = option.split_once(' ').unwrap_or((option, ""));
            text.extend([before, &spell(name, value).unwrap_or_else(|| format!("--{option}"))]);
            rest = after;
        }
        text + rest
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

/// For a refusal that concerns no one file.
impl From<Message> for normsgd::Error {
    fn from(message: Message) -> Self {
        Self::Invalid(message.text)
    }
}

#[test]
fn only_marked_options_are_spelled() {
    let message = Message::new("\"--drop\" is odd; give ⟨drop⟩, ⟨missing WORD⟩ or ⟨sheet⟩");
    assert_eq!(&*message, "\"--drop\" is odd; give --drop, --missing WORD or --sheet");
    let keyword = |name: &str, value: &str| (name != "sheet").then(|| format!("{name}={value}"));
    assert_eq!(message.spelled(keyword), "\"--drop\" is odd; give drop=, missing=WORD or --sheet");
}
