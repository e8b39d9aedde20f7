//! ActiveMQ's topic wildcards. Dots separate a name into levels. The level `*` matches any one
//! level, and a final level `>` matches zero or more. In any other position both are literals.

/// Returns whether `topic_name` contains a wildcard level.
pub fn is_wildcard(topic_name: &str) -> bool {
    let mut levels = topic_name.split('.');
    levels.clone().next_back() == Some(">") || levels.any(|level| level == "*")
}

/// Returns the levels of `pattern` before its first `*` or `>` level.
pub fn get_literal_prefix(pattern: &str) -> &str {
    let literal_levels = pattern.split('.').take_while(|level| !["*", ">"].contains(level));
    let size: usize = literal_levels.map(|level| level.len() + 1).sum();
    &pattern[..size.saturating_sub(1)]
}

/// Returns, once each, every literal prefix that a pattern matching `topic_name` can have.
pub fn list_literal_prefixes(topic_name: &str) -> impl Iterator<Item = &str> {
    let dot_offsets = topic_name.match_indices('.').map(|(end, _)| end).filter(|end| *end > 0);
    [0].into_iter().chain(dot_offsets).chain([topic_name.len()]).map(|end| &topic_name[..end])
}

/// Returns whether a subscription to `pattern` receives the messages sent to `topic_name`.
pub fn matches_wildcard(pattern: &str, topic_name: &str) -> bool {
    let fixed = pattern.trim_end_matches(".>");
    if fixed == ">" {
        return true;
    }
    let mut levels = topic_name.split('.');
    let is_match = |expected| levels.next().is_some_and(|level| ["*", level].contains(&expected));
    let is_prefix_match = fixed.split('.').all(is_match);
    is_prefix_match && (fixed.len() < pattern.len() || levels.next().is_none())
}
