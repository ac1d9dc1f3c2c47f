//! Where in a file a send starts. Whatever cannot be known for sure is refused.

use anyhow::{Context, Result, bail, ensure};
use erelong_core::Interval;
use erelong_core::limits::RECEIPT_LIFE;
use sha2::{Digest, Sha256};

use super::FileArgs;
use super::lines::hex;
use super::record::{Doubt, Mark, Progress, Record, Records};
use super::spool::Spool;
use crate::cli::connection::Client;

/// A batch is repeated only if the store will remember it for at least this much longer.
const RECEIPT_MARGIN: Interval = Interval::from_secs(300);

/// The user's word on a batch that may or may not be stored.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum InDoubt {
    /// They are stored, so go on after them
    Skip,
    /// They are not stored, so send them
    Send,
}

/// The record to send under, with `spool` moved past the messages that are stored.
pub fn start(records: &Records, spool: &mut Spool, source: String, args: &FileArgs) -> Result<Record> {
    let earlier = records.list()?;
    let unfinished = || earlier.iter().filter(|progress| progress.digest == spool.digest && !progress.is_finished());
    if args.resume {
        let same_content = earlier.iter().find(|progress| progress.digest == spool.digest);
        let same_name = earlier.iter().find(|progress| progress.source == source);
        let found = unfinished().next().or(same_content).or(same_name).context(
            "no send of this file to this queue and URL is on record for this user, so what was sent is not known; \
             if nothing was, leave out --resume",
        )?;
        let mut record = records.claim(&found.run)?.context("that send is still running; let it finish, or stop it")?;
        let unchanged = spool.skip_to(&record.progress.sent)?;
        ensure!(unchanged, changed(&record.progress));
        record.progress =
            Progress { source, digest: spool.digest.clone(), messages: spool.messages, ..record.progress };
        return Ok(record);
    }

    for progress in unfinished() {
        let Some(record) = records.claim(&progress.run)?.filter(|record| !record.progress.is_finished()) else {
            continue;
        };
        let stopped = record.progress.describe();
        let choices = "add --resume to send the rest, or --restart to send every line again";
        ensure!(args.restart, "an earlier send of this file was interrupted: {stopped}; {choices}");
        record.remove()?;
    }
    let run = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
    let (digest, messages) = (spool.digest.clone(), spool.messages);
    records.create(Progress { run, source, digest, messages, sent: spool.mark(), doubt: None })
}

/// The user's word on the batch in doubt, if it is needed. While the store remembers the batch, repeating it is safe.
pub fn ruling(doubt: &Doubt, progress: &Progress, client: &Client, word: Option<InDoubt>) -> Result<Option<InDoubt>> {
    let obstacle = if doubt.caller != caller(client, &progress.run) {
        "they went under another API key"
    } else if client.now < doubt.since {
        "its clock has gone back since"
    } else if client.now + RECEIPT_MARGIN > doubt.since + RECEIPT_LIFE {
        "it remembers a request for only an hour"
    } else {
        return Ok(None);
    };
    let Some(word) = word else {
        bail!(
            "{}, and the server cannot tell, since {obstacle}.\nThey are all stored or none is. Look with \
             `erelong list`, then add `--in-doubt skip` if they are, or `--in-doubt send` if they are not.",
            progress.describe()
        )
    };
    Ok(Some(word))
}

/// Stands for the client's API key without giving it away.
pub fn caller(client: &Client, run: &str) -> String {
    hex(&Sha256::digest(format!("{run} {}", client.endpoint.key)))
}

/// The refusal of a file that differs in lines that have left.
pub fn changed(progress: &Progress) -> String {
    format!(
        "the file, or --after, --at or --header, has changed in what was already sent: {}.\nUndo the change and \
         resume, or send the remaining lines as a new file.",
        progress.describe()
    )
}

impl Progress {
    /// What is stored, by the line numbers that the file had.
    pub fn describe(&self) -> String {
        let sent = match self.sent.line {
            0 => "no line is known to be stored".to_owned(),
            line => format!("all up to line {line} is stored"),
        };
        match &self.doubt {
            Some(doubt) => format!("{sent}, and lines {} to {} may be", self.sent.line + 1, doubt.end.line),
            None if self.sent.line == 0 => "nothing was sent".to_owned(),
            None => sent,
        }
    }
}

impl Spool<'_> {
    /// The place after the message that was read last.
    pub fn mark(&self) -> Mark {
        Mark { messages: self.lines.messages, line: self.lines.number, digest: self.lines.digest() }
    }

    /// Moves on to `mark`, and says whether the file up to there is as it was.
    fn skip_to(&mut self, mark: &Mark) -> Result<bool> {
        while self.lines.messages < mark.messages && self.lines.advance()? {}
        Ok(self.lines.digest() == mark.digest)
    }
}
