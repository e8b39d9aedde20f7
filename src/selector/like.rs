//! `LIKE` patterns. Matching never backtracks: each part between two `%` takes its leftmost match.

#[derive(Debug)]
pub struct Pattern {
    /// The part before the first `%`.
    head: Part,
    /// The part after each `%`.
    tail: Vec<Part>,
}

/// A sequence of literals, separated by `_` wildcards that each match one character.
#[derive(Debug, Default)]
struct Part {
    first: String,
    others: Vec<String>,
}

impl Pattern {
    /// Compiles `pattern`. `escape` makes a following `%`, `_` or `escape` literal; before any
    /// other character it is itself a literal.
    pub fn new(pattern: &str, escape: Option<char>) -> Self {
        let (mut head, mut tail) = (Part::default(), Vec::new());
        let mut characters = pattern.chars().peekable();
        while let Some(character) = characters.next() {
            let part = tail.last_mut().unwrap_or(&mut head);
            if Some(character) == escape {
                let escaped = characters.next_if(|next| ['%', '_', character].contains(next));
                part.push(escaped.unwrap_or(character));
            } else if character == '%' {
                tail.push(Part::default());
            } else if character == '_' {
                part.others.push(String::new());
            } else {
                part.push(character);
            }
        }
        Self { head, tail }
    }

    /// Returns how many times a match may inspect one byte of the input. Only a part that contains
    /// `_` and lies between two `%` is retried at each position.
    pub fn get_max_scan_count(&self) -> u64 {
        let middle = self.tail.split_last().map_or(&[][..], |(_, middle)| middle);
        let retried = middle.iter().filter(|part| !part.others.is_empty());
        let get_size = |part: &Part| {
            part.first.len() + part.others.iter().map(|literal| 1 + literal.len()).sum::<usize>()
        };
        (self.tail.len() + retried.map(get_size).max().unwrap_or(0)) as u64
    }

    pub fn matches(&self, text: &str) -> bool {
        let Some(rest) = self.head.strip_prefix_match(text) else {
            return false;
        };
        let Some((last, middle)) = self.tail.split_last() else {
            return rest.is_empty();
        };
        let rest = middle.iter().try_fold(rest, |rest, part| part.skip_past_match(rest));
        rest.is_some_and(|rest| last.matches_suffix(rest))
    }
}

impl Part {
    fn push(&mut self, character: char) {
        self.others.last_mut().unwrap_or(&mut self.first).push(character);
    }

    fn strip_prefix_match<'a>(&self, text: &'a str) -> Option<&'a str> {
        let rest = text.strip_prefix(&self.first)?;
        self.others
            .iter()
            .try_fold(rest, |rest, literal| rest.strip_prefix(|_| true)?.strip_prefix(literal))
    }

    fn matches_suffix(&self, text: &str) -> bool {
        let rest = self
            .others
            .iter()
            .try_rfold(text, |rest, literal| rest.strip_suffix(literal)?.strip_suffix(|_| true));
        rest.is_some_and(|rest| rest.ends_with(&self.first))
    }

    /// Returns the remainder of `text` after the leftmost match of this part.
    fn skip_past_match<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = &text[text.find(&self.first)?..];
            if let Some(rest) = self.strip_prefix_match(text) {
                return Some(rest);
            }
            text = text.strip_prefix(|_| true)?;
        }
    }
}
