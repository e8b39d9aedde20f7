//! The arguments and output of `xamq send`.

use std::thread;

use xamq::limits::BODY_BYTES;

use super::*;

/// Send each line of standard input as a text message, or a file as one message
///
/// Lines are committed in batches, and whenever the input pauses. If the command fails, it reports
/// how many of the first lines were sent. An empty line is an empty message.
#[derive(Args)]
pub struct SendCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// Commit all lines in one transaction
    #[arg(long)]
    atomic: bool,
    /// The queue or topic to send to
    #[arg(value_parser = parse_target)]
    destination: Destination,
    /// Send each of these arguments as a text message, instead of reading standard input
    #[arg(conflicts_with = "file")]
    texts: Vec<String>,
    /// Send this file as one bytes message; - is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Send the file as a text message
    #[arg(long, requires = "file")]
    text: bool,
    #[command(flatten)]
    headers: HeaderArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Headers")]
struct HeaderArguments {
    /// The priority, from 0 to 9; higher priorities are delivered first
    #[arg(long, default_value_t = 4, value_parser = parse_priority)]
    priority: u8,
    /// The time from the send until the message expires, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
    /// The time from the send until the message may be delivered
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    delay: Option<Duration>,
    /// Keep the message in memory only; it is lost when no process has the store open
    #[arg(long)]
    non_persistent: bool,
    /// The JMS correlation id, which links a reply to its request
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// The JMS type: an application-defined name for the kind of message
    #[arg(long = "type", value_name = "TYPE")]
    message_type: Option<String>,
    /// The destination for replies
    #[arg(long, value_name = "DESTINATION", value_parser = parse_target)]
    reply_to: Option<Destination>,
    /// A property: text, such as region=north, or typed, such as total:int=5
    #[arg(short, long = "property", value_name = "NAME[:TYPE]=VALUE")]
    #[arg(value_parser = parse_property)]
    properties: Vec<MapBuf>,
}

fn parse_priority(argument: &str) -> Result<u8, &'static str> {
    let priority = parse_integer(argument).filter(|priority| *priority <= 9);
    priority.ok_or("the priority must be an integer from 0 to 9")
}

fn parse_property(argument: &str) -> Result<MapBuf, String> {
    let (name, text) = argument.split_once('=').ok_or("the property must be NAME[:TYPE]=VALUE")?;
    let (name, type_name) = name.rsplit_once(':').unwrap_or((name, "text"));
    if name.is_empty() || name.trim() != name {
        return Err(format!(
            "the property name {name:?} is empty, or starts or ends with whitespace"
        ));
    }
    let mut map = MapBuf::default();
    parse_value(type_name, text, |value| map.push(name, value)).map(|()| map)
}

impl SendCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let reads_lines = self.file.is_none() && self.texts.is_empty();
        let lines = reads_lines.then(|| Input::open("-".as_ref())).transpose()?;
        let total_bytes = lines.as_ref().and_then(Input::get_file_size);
        let is_interactive = lines.as_ref().is_some_and(Input::is_terminal);
        let bar = create_progress_bar("Sending", total_bytes, is_interactive);
        let (endpoint, is_atomic) = (self.store.to_endpoint(), self.atomic);
        let (sender, mut queue) = SendQueue::create_channel();
        // A separate thread reads the input, so that a commit never waits for a blocked read.
        thread::spawn(move || {
            let maps = self.headers.properties.iter();
            let properties = maps.flat_map(|map| map.as_map().iter()).collect();
            let template = self.build_template(&properties);
            let mut encoder = MessageEncoder::new(&self.destination, template, sender);
            let result = self.encode_bodies(lines, &mut encoder);
            encoder.finish_input(result);
        });
        if !reads_lines {
            // Reading before connecting ensures that an invalid file creates no store.
            queue.fill_batch(true)?;
        }
        let count = queue.send_messages(&endpoint, is_atomic, move |count, input_offset| {
            input_offset.inspect(|offset| bar.set_position(*offset));
            bar.set_message(format_message_count(count));
        })?;
        if output.is_json { output.write_json(&json!({ "sent": count })) } else { Ok(()) }
    }

    fn build_template<'a>(&'a self, properties: &'a MapBuf) -> Draft<'a> {
        let (headers, is_bytes) = (&self.headers, self.file.is_some() && !self.text);
        Draft {
            body_kind: if is_bytes { BodyKind::Bytes } else { BodyKind::Text },
            persistent: !headers.non_persistent,
            priority: headers.priority,
            time_to_live: headers.ttl,
            delay: headers.delay.unwrap_or_default(),
            correlation_id: headers.correlation_id.as_deref(),
            message_type: headers.message_type.as_deref(),
            reply_to: headers.reply_to.as_ref(),
            properties: properties.as_map(),
            ..Draft::bytes(&[])
        }
    }

    /// Passes `lines`, or else the file or the text arguments, to `encoder`.
    fn encode_bodies(&self, lines: Option<Input>, encoder: &mut MessageEncoder) -> Result {
        if let Some(lines) = lines {
            encoder.encode_lines(lines)
        } else if let Some(file) = &self.file {
            let contents = Input::open(file)?.read_all(BODY_BYTES)?;
            let text = contents.strip_prefix(BYTE_ORDER_MARK.as_bytes()).filter(|_| self.text);
            encoder.encode_body(text.unwrap_or(&contents))
        } else {
            self.texts.iter().try_for_each(|text| encoder.encode_body(text.as_bytes()))
        }
    }
}
