//! `erelong list`.

use anyhow::Result;
use erelong_core::limits::BATCH_MAX;
use erelong_core::{Message, MessagePage, Name, Paging, Query, Reply, Selector, Time};

use super::display::table::Column::{self, Excerpt, Number, Text};
use super::display::{text, time};
use super::selector::SelectorArgs;
use super::{Connection, output, progress, table};

const EXCERPT_BYTES: usize = 80;
const COLUMNS: [Column; 9] = [
    Text("ID"),
    Text("STATUS"),
    Text("DUE"),
    Number("ATTEMPTS"),
    Excerpt("KEY"),
    Excerpt("GROUP"),
    Excerpt("HELD BY"),
    Excerpt("PAYLOAD"),
    Excerpt("LAST ERROR"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The queue
    queue: Name,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    selector: SelectorArgs,
    #[command(flatten)]
    connection: Connection,
}

/// How much of a list to print.
#[derive(clap::Args)]
pub struct Pages {
    /// Print at most this many
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on where an earlier list stopped
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    #[arg(skip)]
    ended: bool,
}

impl Pages {
    /// The page to ask for, unless enough have been read.
    fn next(&self) -> Option<Paging> {
        let limit = if self.all { BATCH_MAX as u32 } else { self.limit.min(BATCH_MAX as u32) };
        (!self.ended && limit > 0).then(|| Paging { limit, cursor: self.cursor.clone() })
    }

    /// Notes a page that was read.
    fn advance(&mut self, entries: usize, next: Option<&String>) {
        self.limit = self.limit.saturating_sub(entries as u32);
        self.ended = next.is_none();
        self.cursor = next.cloned();
    }

    /// Prints one table, or a line of JSON for each page. `read` gives a page's rows, its cursor and the page itself.
    pub async fn print<const N: usize>(
        mut self,
        columns: [Column; N],
        json: bool,
        if_empty: &str,
        read: impl AsyncFn(Paging) -> Result<(Vec<[String; N]>, Option<String>, Reply)>,
    ) -> Result<()> {
        let mut rows = Vec::new();
        while let Some(paging) = self.next() {
            let (more, next, page) = read(paging).await?;
            self.advance(more.len(), next.as_ref());
            if json { output::json(page)? } else { rows.extend(more) }
        }
        if json {
            return Ok(());
        }
        if rows.is_empty() {
            output::note(if_empty);
        } else {
            output::line(table::rows(columns, &rows))?;
        }
        self.note_rest();
        Ok(())
    }

    /// Says how to go on, if the list stopped before its end.
    fn note_rest(&self) {
        if let Some(cursor) = &self.cursor {
            output::note(format!("There may be more: add --all, or --cursor {}", text::line(cursor)));
        }
    }
}

pub async fn run(Args { queue, mut pages, selector, connection }: Args) -> Result<()> {
    let client = connection.open().await?;
    let selector = selector.at(client.now);
    let (mut rows, mut found) = (Vec::new(), false);
    while let Some(paging) = pages.next() {
        let query = Query::Messages { queue: queue.clone(), selector: selector.clone(), paging };
        let page: MessagePage = progress::spin("Searching", client.read(query)).await?;
        pages.advance(page.messages.len(), page.next.as_ref());
        let (is_empty, is_last) = (page.messages.is_empty(), pages.next().is_none());
        found |= !is_empty;
        if !connection.json {
            rows.extend(page.messages.iter().map(|message| row(message, client.now)));
        } else if is_last || !is_empty {
            output::json(page)?;
        }
        // A long list comes as several tables, so that it starts at once and takes little memory.
        if rows.len() >= BATCH_MAX || (is_last && !rows.is_empty()) {
            output::line(table::rows(COLUMNS, &std::mem::take(&mut rows)))?;
        }
    }
    if !connection.json {
        pages.note_rest();
        if !found {
            output::note(format!(
                "No messages in {queue}{}.",
                if selector == Selector::default() { "" } else { " match" }
            ));
        }
    }
    Ok(())
}

fn row(message: &Message, now: Time) -> [String; 9] {
    let excerpt = |text: Option<&str>| text::cut(text.unwrap_or_default(), EXCERPT_BYTES, text::line);
    [
        message.id.to_string(),
        message.status.to_string(),
        time::relative(message.visible_after.unwrap_or(message.created_at), now),
        message.attempts.to_string(),
        excerpt(message.key.as_ref().map(AsRef::as_ref)),
        excerpt(message.group.as_ref().map(AsRef::as_ref)),
        message.held_by.map(|holder| holder.to_string()).unwrap_or_default(),
        message.payload.as_ref().map(|payload| text::payload(payload, EXCERPT_BYTES)).unwrap_or_default(),
        excerpt(message.last_error.as_deref()),
    ]
}
