//! Sending a file: all of it is checked, then it goes in batches, in order, each under its own idempotency key.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use erelong_core::limits::{BATCH_MAX, REQUEST_BYTES_MAX};
use erelong_core::{Code, Command, Error, NewMessage, Outcome, SendReply, SendRequest};
use indicatif::HumanCount;

use super::lines::Defaults;
use super::record::{Doubt, Record, Records};
use super::resume::InDoubt;
use super::spool::Spool;
use super::{Args, resume};
use crate::cli::connection::Client;
use crate::cli::display::text;
use crate::cli::{Signals, output, progress};

/// A batch ends once it is this large, which leaves room in a request for the message that took it there.
const BATCH_BYTES: usize = REQUEST_BYTES_MAX / 2;

pub async fn send(path: &Path, defaults: &Defaults, args: &Args) -> Result<()> {
    let (name, source, reader): (_, _, Box<dyn Read>) = if path == "-" {
        ("standard input".to_owned(), path.to_owned(), Box::new(io::stdin()))
    } else {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        (path.display().to_string(), fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()), Box::new(file))
    };
    let mut client = args.connection.open().await?;
    let records = Records::open(&client.endpoint.url, &args.queue)?;
    let mut spool = Spool::check(reader, defaults, &records.folder)
        .map_err(|fault| anyhow!("{name}: {}\nNothing was sent.", format!("{fault:#}").trim_end()))?;
    let record = resume::start(&records, &mut spool, source.display().to_string(), &args.many)?;
    // Checking may have taken long.
    client.now = client.erelong.now().await?;

    let mut sender = Sender { client, args, spool, record, tally: Tally::default() };
    sender.tally.earlier = sender.record.progress.sent.messages;
    let repeat = sender.batch_in_doubt()?;
    let Err(fault) = sender.send_rest(repeat).await else { return sender.report() };
    let Sender { mut record, .. } = sender;
    if record.progress.sent.messages == 0 && record.progress.doubt.is_none() {
        record.remove()?;
        bail!("{name}: {fault:#}\nNothing was sent.");
    }
    record.save()?;
    bail!("{name}: {fault:#}\nSo far {}. Add --resume to send the rest.", record.progress.describe())
}

struct Sender<'a> {
    client: Client,
    args: &'a Args,
    spool: Spool<'a>,
    record: Record,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    earlier: u64,
    created: u64,
    duplicate: u64,
    replaced: u64,
}

/// Messages, each with the number of its line.
type Batch = (Vec<NewMessage>, Vec<u64>);

impl Sender<'_> {
    /// Reads the batch that an interrupted send left unanswered, and returns it if it is to go again.
    fn batch_in_doubt(&mut self) -> Result<Option<Batch>> {
        let Some(doubt) = self.record.progress.doubt.clone() else { return Ok(None) };
        let batch = self.read_batch(doubt.end.messages)?;
        let progress = &mut self.record.progress;
        ensure!(self.spool.mark().digest == doubt.end.digest, resume::changed(progress));
        match resume::ruling(&doubt, progress, &self.client, self.args.many.in_doubt)? {
            None => {}
            Some(InDoubt::Send) => progress.doubt = None,
            Some(InDoubt::Skip) => {
                (progress.sent, progress.doubt) = (self.spool.mark(), None);
                self.tally.earlier = progress.sent.messages;
                return Ok(None);
            }
        }
        Ok(Some(batch))
    }

    /// Reads as many messages as fit in a request, but none past the file's `end`th.
    fn read_batch(&mut self, end: u64) -> Result<Batch> {
        let (lines, mut batch, mut bytes) = (&mut self.spool.lines, Batch::default(), 0);
        while lines.messages < end && batch.0.len() < BATCH_MAX && bytes < BATCH_BYTES && lines.advance()? {
            let message = lines.message()?;
            bytes += message.body.wire_bytes_max();
            batch.0.push(message);
            batch.1.push(lines.number);
        }
        Ok(batch)
    }

    async fn send_rest(&mut self, mut repeat: Option<Batch>) -> Result<()> {
        let mut signals = Signals::listen()?;
        let bar = progress::bar("Sending", self.spool.messages).with_position(self.tally.earlier);
        while !self.record.progress.is_finished() {
            let batch = repeat.take().map_or_else(|| self.read_batch(self.spool.messages), Ok)?;
            // The first Ctrl-C waits for the batch's answer, so that nothing is left in doubt.
            let mut interrupted = false;
            let second_signal = async {
                signals.next().await;
                interrupted = true;
                bar.suspend(|| output::note("Stopping after this batch; Ctrl-C again stops at once."));
                signals.next().await;
            };
            let reply = tokio::select! {
                biased;
                () = second_signal => bail!("interrupted"),
                reply = self.send_batch(batch) => reply?,
            };
            bar.set_position(self.record.progress.sent.messages);
            if self.args.connection.json {
                // The messages matter more than a reader of their ids.
                bar.suspend(|| output::json(reply)).or_else(|error| error.downcast::<output::Closed>().map(drop))?;
            }
            ensure!(!interrupted || self.record.progress.is_finished(), "interrupted");
        }
        self.record.save()
    }

    async fn send_batch(&mut self, (messages, lines): Batch) -> Result<SendReply> {
        let progress = &mut self.record.progress;
        let is_repeat = progress.doubt.is_some();
        if !is_repeat {
            let since = self.client.erelong.now().await?;
            let caller = resume::caller(&self.client, &progress.run);
            progress.doubt = Some(Doubt { end: self.spool.mark(), since, caller });
        }
        let key = format!("send-file-{}-{}", progress.run, progress.sent.messages).parse()?;
        self.record.save()?;

        let command = Command::Send { queue: self.args.queue.clone(), request: SendRequest { messages } };
        let progress = &mut self.record.progress;
        let reply = self.client.erelong.execute(command, Some(key)).await.and_then(SendReply::try_from);
        let reply = reply.map_err(|error| {
            // The store looks for a receipt before it looks at the messages, so these refusals settle an old doubt too.
            let never_stored = matches!(error.code, Code::KeyConflict | Code::QueueFull);
            if never_stored || !(is_repeat || error.code == Code::UnknownOutcome) {
                progress.doubt = None;
            }
            match split_index(&error) {
                (Some(index), detail) if index < lines.len() => anyhow!("line {}: {detail}", lines[index]),
                _ => error.into(),
            }
        })?;
        (progress.sent, progress.doubt) = (self.spool.mark(), None);
        for sent in &reply.messages {
            *match sent.outcome {
                Outcome::Created => &mut self.tally.created,
                Outcome::Duplicate => &mut self.tally.duplicate,
                Outcome::Replaced => &mut self.tally.replaced,
            } += 1;
        }
        Ok(reply)
    }

    fn report(&self) -> Result<()> {
        let Tally { earlier, created, duplicate, replaced } = self.tally;
        if self.args.connection.json {
            let none_sent = created + duplicate + replaced == 0;
            return if none_sent { output::json(SendReply { messages: Vec::new() }) } else { Ok(()) };
        }
        let mut report = format!("Sent {} to {}", text::count(created, "message"), self.args.queue);
        for (count, what) in [(replaced, "replaced"), (duplicate, "already there by key"), (earlier, "sent earlier")] {
            if count > 0 {
                report += &format!("; {} {what}", HumanCount(count));
            }
        }
        output::line(report + ".")
    }
}

/// Takes the `messages[7]` from the start of an error about one message of a send.
pub fn split_index(error: &Error) -> (Option<usize>, &str) {
    let parts = error.detail.strip_prefix("messages[").and_then(|rest| rest.split_once(']'));
    parts.map_or((None, &error.detail), |(index, rest)| (index.parse().ok(), rest.trim_start_matches(['.', ':', ' '])))
}
