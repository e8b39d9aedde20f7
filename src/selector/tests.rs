use std::time::Duration;

use super::like::Pattern;
use super::*;
use crate::limits::{PATTERN_BYTES, SELECTOR_DEPTH};
use crate::message::{Draft, MapBuf, MessageId, Value};

fn create_message(foreign_id: Option<&str>) -> Message {
    let properties = MapBuf::from_iter([
        ("yes", Value::Bool(true)),
        ("no", Value::Bool(false)),
        ("byte", Value::Byte(-3)),
        ("short", Value::Short(300)),
        ("int", Value::Int(7)),
        ("largest", Value::Int(i32::MAX)),
        ("long", Value::Long((1 << 53) + 1)),
        ("float", Value::Float(1.1)),
        ("double", Value::Double(2.5)),
        ("nan", Value::Double(f64::NAN)),
        ("text", Value::Text("it's 50%_off")),
        ("digits", Value::Text("7")),
        ("$größe_1", Value::Text("é€")),
        ("bytes", Value::Bytes(b"7")),
        ("empty", Value::Null),
    ]);
    let draft = Draft { priority: 6, message_type: Some("order"), ..Draft::text("body") };
    encode_draft(Draft { properties: properties.as_map(), ..draft }, foreign_id)
}

fn encode_draft(draft: Draft<'_>, foreign_id: Option<&str>) -> Message {
    let stamp = draft.stamp(MessageId(0xab), 1_000);
    Message::new(&"orders".parse().unwrap(), &draft, stamp, foreign_id).unwrap()
}

fn is_selected(text: &str, message: &Message) -> bool {
    let selector = Selector::parse(text).unwrap_or_else(|error| panic!("{text:.80}: {error}"));
    selector.unwrap().matches(message, 1)
}

/// Evaluates `text` to a truth value. It is unknown if neither it nor its negation matches.
fn evaluate_truth(text: &str) -> Option<bool> {
    let message = create_message(None);
    let negation = format!("NOT ({text})");
    match (is_selected(text, &message), is_selected(&negation, &message)) {
        (true, true) => panic!("{text} is both true and false"),
        (false, false) => None,
        (truth, _) => Some(truth),
    }
}

#[track_caller]
fn assert_truth_values(expected: Option<bool>, selectors: &str) {
    for text in selectors.split(';') {
        assert_eq!(evaluate_truth(text), expected, "{text}");
    }
}

fn assert_rejected(text: &str) -> String {
    let error = Selector::parse(text).expect_err(text);
    assert_eq!(error.kind(), ErrorKind::InvalidSelector);
    error.to_string()
}

#[test]
fn blank_selector_parses_to_none() {
    assert!(Selector::parse(" \t\r\n\x0c").unwrap().is_none());
    assert_eq!(Selector::parse(" yes").unwrap().unwrap().text(), " yes");
}

#[test]
fn boolean_operators_use_three_valued_logic() {
    let values = [("no", 0), ("absent", 1), ("yes", 2)];
    let from_rank = |rank: usize| [Some(false), None, Some(true)][rank];
    for (left, left_rank) in values {
        assert_truth_values(from_rank(2 - left_rank), &format!("NOT {left}"));
        for (right, right_rank) in values {
            let (lower, higher) = (left_rank.min(right_rank), left_rank.max(right_rank));
            assert_truth_values(from_rank(lower), &format!("{left} AND {right}"));
            assert_truth_values(from_rank(higher), &format!("{left} OR {right}"));
        }
    }
}

#[test]
fn absent_or_null_property_evaluates_to_unknown() {
    assert_truth_values(
        None,
        "absent = 1; empty <> 'a'; absent = absent; absent + 1 > 0; -absent < 0; INT = 7;
         absent IN ('a'); absent NOT IN ('a'); absent LIKE '%'; absent NOT LIKE '%';
         absent BETWEEN 1 AND 2; int BETWEEN 1 AND absent; int / 0 = 1; int % 0 = 1",
    );
    assert_truth_values(
        Some(true),
        "absent IS NULL; empty IS NULL; bytes IS NOT NULL; int NOT BETWEEN 8 AND absent",
    );
}

#[test]
fn type_mismatch_evaluates_to_false() {
    assert_truth_values(
        Some(false),
        "digits = 7; digits <> 7; int = '7'; yes = 1; bytes = '7'; text > digits; yes > no; int;
         digits + 0 = 7; +digits = digits; int IN ('7'); int NOT IN ('7'); int LIKE '7';
         digits BETWEEN 1 AND 9; digits NOT BETWEEN 1 AND 2",
    );
}

#[test]
fn operator_precedence_matches_sql() {
    assert_truth_values(
        Some(true),
        "yes OR no AND no; NOT no AND yes; NOT int = 8; 1 + 2 * 3 = 7; (1 + 2) * 3 = 9;
         10 - 3 - 2 = 5; 24 / 4 / 2 = 3; -int + 8 = 1; - -int = +7; 1--1 = 2; int % 4 = 3;
         int BETWEEN 7 AND 3 + 4 AND yes; (int > 1) = TRUE; yes <> no; int not between 1 aNd 6;
         int>=7 AND int<=7 AND int<8 AND int>6 AND int<>8",
    );
}

#[test]
fn numeric_literals_follow_java_syntax() {
    assert_truth_values(
        Some(true),
        "0x1F = 31; 0XfL = 15; 0xe+1 = 15; 017 = 15; 0b101 = 5; 0 = 0L; 1_000__000 = 1000000;
         7. = 7; .5 = 0.5; 7E3 = 7000; -57.9e+2 = -5790; 25e-1 = double; 2d = 2; 09.5 = 9.5;
         1.1F = float; 0xFFFFFFFFFFFFFFFF = -1; -9223372036854775808 < 9223372036854775807",
    );
    for literal in "9223372036854775808 08 0x 1_ 1_.0 1e 1e999 1e39f 1.2.3 12abc 1.0L".split(' ') {
        assert!(assert_rejected(&format!("int = {literal}")).contains(literal));
    }
}

#[test]
fn numeric_promotion_follows_java() {
    assert_truth_values(
        Some(true),
        "byte * short = -900; int / 2 = 3; int / 2.0 = 3.5; -7 / 2 = -3; float <> 1.1;
         long <> 9007199254740992; long = 9007199254740992.0; 16777217 = 16777216f;
         largest + int < 0; largest + 7 > 0; double / 0 > long; nan <> nan;
         -9223372036854775808 / -1 < 0; -(largest + largest / largest) < 0; 1 / -(0.0) < 0",
    );
    assert_truth_values(Some(false), "nan = nan; nan < 0; nan >= 0");
}

#[test]
fn strings_support_equality_in_and_like() {
    assert_truth_values(
        Some(true),
        r"text = 'it''s 50%_off'; text <> 'IT''S 50%_OFF'; '''' <> ''; $größe_1 LIKE '__';
          digits IN ('6', '7'); digits NOT IN ('77'); text LIKE 'it_s%off'; text NOT LIKE 'it';
          text LIKE '%0\%\_o%' ESCAPE '\'; digits NOT LIKE '!%' ESCAPE '!'; digits NOT LIKE '.';
          digits LIKE '77' ESCAPE '7'; digits LIKE '7' ESCAPE '7'",
    );
}

#[test]
fn identifiers_resolve_jms_headers() {
    assert_truth_values(
        Some(true),
        "JMSDeliveryMode = 'PERSISTENT'; JMSPriority = 6; JMSTimestamp = 1000; JMSType = 'order';
         JMSCorrelationID IS NULL; JMSMessageID = 'ID:000000000000000000000000000000ab'",
    );
    assert!(is_selected("JMSMessageID = 'ID:a'", &create_message(Some("ID:a"))));
}

#[test]
fn identifiers_resolve_activemq_headers() {
    assert_truth_values(
        Some(true),
        "JMSDestination = 'queue://orders'; JMSReplyTo IS NULL; JMSExpiration = 0;
         JMSDeliveryTime = 1000; JMSXDeliveryCount = 1; NOT JMSRedelivered; JMSXGroupSeq IS NULL",
    );
    assert!(is_selected("JMSXGroupSeq = 0", &create_message(Some("ID:a"))));
    let reply_to = "topic://replies".parse().unwrap();
    let draft = Draft {
        reply_to: Some(&reply_to),
        time_to_live: Some(Duration::from_millis(500)),
        delay: Duration::from_millis(20),
        ..Draft::text("")
    };
    let message = encode_draft(draft, None);
    let text = "JMSReplyTo = 'topic://replies' AND JMSExpiration = 1500 AND JMSDeliveryTime = 1020
        AND JMSRedelivered = TRUE AND JMSXDeliveryCount = 3";
    let selector = Selector::parse(text).unwrap().unwrap();
    assert_eq!([2, 3, 4].map(|count| selector.matches(&message, count)), [false, true, false]);
}

#[test]
fn unsupported_header_is_rejected_only_by_parse_supported() {
    for name in UNSUPPORTED_IDENTIFIERS {
        let text = format!("yes OR {name} IS NULL");
        let error = Selector::parse_supported(&text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidSelector);
        assert!(error.to_string().contains(name));
        assert!(is_selected(&text, &create_message(None)));
    }
}

#[test]
fn message_id_matches_own_and_foreign_ids() {
    let message = create_message(Some("foreign"));
    for id in ["foreign", "ID:foreign", "ID:000000000000000000000000000000ab"] {
        assert!(is_selected(&format!("JMSMessageID = '{id}' AND '{id}' = JMSMessageID"), &message));
        assert!(is_selected(&format!("JMSMessageID IN ('other', '{id}')"), &message));
        assert!(!is_selected(&format!("JMSMessageID <> '{id}'"), &message));
        assert!(!is_selected(&format!("JMSMessageID NOT IN ('{id}')"), &message));
    }
    assert!(is_selected("JMSMessageID <> 'other' AND JMSMessageID LIKE 'for%'", &message));
    assert!(!is_selected("JMSMessageID LIKE 'ID:0%'", &message));
}

#[test]
fn many_identifiers_and_many_properties_take_linear_time() {
    let names = Vec::from_iter((0..50_000).map(|index| format!("p{index}")));
    let properties = MapBuf::from_iter(names.iter().map(|name| (&**name, Value::Bool(true))));
    let message = encode_draft(Draft { properties: properties.as_map(), ..Draft::text("") }, None);
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(is_selected(&names.join(" AND "), &message)));
    assert_eq!(receiver.recv_timeout(Duration::from_secs(30)), Ok(true));
}

#[test]
fn parse_rejects_syntax_and_type_errors() {
    let selectors = "7; 'a'; a + 1; NULL = 0; a = NULL; TRUE = 0; NOT = 0; ESCAPE = 0; a == 1;
        a != 1; a = 1 = 2; a > 'b'; TRUE < a; a BETWEEN 'a' AND 'b'; a BETWEEN 1; a IN (); a IN (1);
        a IN ('b',); 7 IN ('7'); a LIKE 7; a LIKE b; 'a' LIKE 'a'; a LIKE 'a' ESCAPE '';
        a LIKE 'a' ESCAPE 'ab'; 7 IS NULL; a IS; a NOT NULL; a IS BETWEEN 1 AND 2; (a; a); a b;
        a AND 1; NOT 'a'; -'a' = b; 'a' + 1 = b; a = \"b\"; a.b = 1";
    for text in selectors.split(';') {
        assert_rejected(text);
    }
}

#[test]
fn parse_error_reports_cause_and_position() {
    let message = assert_rejected("é = 'open");
    assert!(message.ends_with("character 5: the string has no closing quote"));
    assert!(assert_rejected("a AND").ends_with("character 6: expected a value, found the end"));
    assert!(assert_rejected("a < 'b'").ends_with("character 5: expected a number, found a string"));
    assert!(assert_rejected(&"a".repeat(SELECTOR_BYTES + 1)).contains("the limit is"));
}

#[test]
fn small_stack_evaluates_long_selectors_and_rejects_deep_ones() {
    let check = || {
        let terms: Vec<_> = (0..10_000).map(|n| format!("p{n} = {n} OR ")).collect();
        assert!(is_selected(&(terms.concat() + "int = 7"), &create_message(None)));
        assert_truth_values(Some(true), &("1 + ".repeat(50_000) + "0 = 50000"));
        for (open, core, close, suffix) in [
            ("(no OR ", "yes", ")", ""),
            ("NOT ", "yes", "", ""),
            ("(no OR yes AND yes = ", "yes", ")", ""),
            ("(0 + 1 * ", "int", ")", " = 7"),
            ("- ", "int", "", " = 7"),
        ] {
            let nested = |depth| [&open.repeat(depth), core, &close.repeat(depth), suffix].concat();
            assert!(is_selected(&nested(SELECTOR_DEPTH), &create_message(None)));
            assert!(assert_rejected(&nested(SELECTOR_DEPTH + 1)).contains("nests"));
        }
        for opener in ["(", "-", "NOT ", "-("] {
            assert!(assert_rejected(&opener.repeat(200_000)).contains("nests"));
        }
    };
    let thread = std::thread::Builder::new().stack_size(32 << 10);
    thread.spawn(check).unwrap().join().unwrap();
}

#[test]
fn parse_rejects_oversized_like_pattern() {
    let like = |size_bytes| format!("text LIKE '{}'", "%".repeat(size_bytes));
    assert!(is_selected(&like(PATTERN_BYTES), &create_message(None)));
    assert!(assert_rejected(&like(PATTERN_BYTES + 1)).contains("at most 1024 bytes"));
}

#[test]
fn like_does_not_backtrack() {
    let pattern = Pattern::new(&("%a_".repeat(500) + "%b"), None);
    assert!(!pattern.matches(&"a".repeat(100_000)));
}

#[test]
fn like_matches_reference_implementation() {
    fn matches_reference(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['%', rest @ ..] => (0..=text.len()).any(|skip| matches_reference(rest, &text[skip..])),
            [first, rest @ ..] => {
                text.first().is_some_and(|next| [*next, '_'].contains(first))
                    && matches_reference(rest, &text[1..])
            }
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut generate_word = |alphabet: &[char]| -> Vec<char> {
        (0..random.usize(..=7)).map(|_| *random.choice(alphabet).unwrap()).collect()
    };
    for _ in 0..20_000 {
        let (pattern, text) = (generate_word(&['a', 'é', '%', '_']), generate_word(&['a', 'é']));
        let found = Pattern::new(&String::from_iter(&pattern), None);
        let found = found.matches(&String::from_iter(&text));
        assert_eq!(found, matches_reference(&pattern, &text), "{pattern:?} {text:?}");
    }
}

#[test]
fn random_input_is_rejected_or_evaluated_consistently() {
    let fragments = "int text yes absent JMSMessageID nan é ( ) , ' 'a%' '' = <> < >= + - * / % . _ \
        0 1 0x e 9223372036854775807 AND OR NOT IN LIKE ESCAPE IS NULL BETWEEN TRUE \0 😀";
    let fragments: Vec<_> = fragments.split(' ').collect();
    let seeds = [
        "int + 1 * - 0 >= 1 / nan OR NOT ( yes )",
        "text NOT LIKE 'a%' ESCAPE 'a' AND absent IS NOT NULL",
        "text IN ( 'a%' , '' ) OR int BETWEEN 0 AND 1",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted_count = 0;
    for _ in 0..20_000 {
        let mut words: Vec<_> = random.choice(seeds).unwrap().split(' ').collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=words.len());
            let end = random.usize(start..=words.len().min(start + 2));
            words.splice(start..end, random.choice(&fragments).copied());
        }
        let text = words.join(if random.u8(..4) == 0 { "" } else { " " });
        match Selector::parse(&text) {
            Ok(_) => {
                accepted_count += 1;
                let conjunction = format!("({text}) AND TRUE");
                assert_eq!(evaluate_truth(&text), evaluate_truth(&conjunction), "{text}");
            }
            Err(error) => assert!(error.to_string().contains("at character"), "{text}"),
        }
    }
    assert!(accepted_count > 200, "only {accepted_count} reached evaluation");
}

#[test]
fn wildcards_match_whole_levels() {
    for (pattern, matching, others) in [
        ("a.*", "a.b a.* a.", "a a.b.c b.b ab"),
        ("*.b.*", "a.b.c", "b.c a.b a.c.c"),
        ("a.>", "a a.b a.b.c", "ab b.a"),
        ("a.*.>", "a.b a.b.c", "a"),
        ("a.>.>", "a a.b", "b"),
        (">", "a a.b", ""),
        ("a.b", "a.b", "a a.b.c a.*"),
        ("a*.b>", "a*.b>", "aa.b> a*.b.c"),
        ("a.>.c", "a.>.c", "a.b.c a.b"),
    ] {
        assert_eq!(is_wildcard(pattern), pattern != matching, "{pattern}");
        for name in matching.split_whitespace() {
            assert!(matches_wildcard(pattern, name), "{pattern} {name}");
        }
        for name in others.split_whitespace() {
            assert!(!matches_wildcard(pattern, name), "{pattern} {name}");
        }
    }
}

#[test]
fn matching_pattern_has_exactly_one_literal_prefix_of_topic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = || {
        let levels = (0..random.usize(1..5)).map(|_| ["a", "", "*", ">"][random.usize(..4)]);
        Vec::from_iter(levels).join(".")
    };
    let pairs = (0..20_000).map(|_| (name(), name())).filter(|(_, topic)| !topic.is_empty());
    let matching = pairs.filter(|(pattern, topic)| matches_wildcard(pattern, topic));
    let found = matching.map(|(pattern, topic)| {
        list_literal_prefixes(&topic).filter(|it| *it == get_literal_prefix(&pattern)).count()
    });
    let found = Vec::from_iter(found);
    assert!(found.len() > 1000 && found.iter().all(|count| *count == 1));
}
